package aggregate

import "example.com/weir/internal/record"

// count is the column of count.
type count struct{ wordColumn }

func (c *count) add(group int, _ *record.Value, _ *stamp) { *c.of(group)++ }

func (c *count) addAll(groups []int32, field *record.Vector, rows record.Rows) {
	if len(groups) == 0 {
		return
	}
	counts, stride := c.all[c.offset:], c.stride
	for i, group := range groups {
		if field == nil || !field.Tags[rows[i]].IsNull() {
			counts[int(group)*stride]++
		}
	}
}

func (c *count) save(dst []byte, group int) []byte {
	v, _ := c.result(group)
	return v.Pack(dst)
}

func (c *count) merge(group int, src []byte) ([]byte, error) {
	var v record.Value
	rest, err := v.Unpack(src)
	*c.of(group) += v.N
	return rest, err
}

func (c *count) result(group int) (record.Value, error) {
	return record.Value{Type: record.Int, N: *c.of(group)}, nil
}

// minOrMax is the column of min or max.
type minOrMax struct {
	sign      int // -1 for min, and 1 for max
	best      []record.Value
	textBytes int
}

func (e *minOrMax) grow()          { e.best = appendZero(e.best) }
func (e *minOrMax) empty()         { e.best, e.textBytes = e.best[:0], 0 }
func (e *minOrMax) sizeBytes() int { return 40*cap(e.best) + e.textBytes }

func (e *minOrMax) add(group int, v *record.Value, _ *stamp) {
	best := &e.best[group]
	if best.Type != record.Null {
		// Between 1.5 and 1.50 the longer wins, whichever came first.
		order := record.Compare(v, best) * e.sign
		if order < 0 || (order == 0 && v.Scale <= best.Scale) {
			return
		}
	}
	text := best.Text[:0]
	text = append(text, v.Text...)
	e.textBytes += cap(text) - cap(best.Text)
	*best = *v
	best.Text = text
}

func (e *minOrMax) save(dst []byte, group int) []byte           { return e.best[group].Pack(dst) }
func (e *minOrMax) merge(group int, src []byte) ([]byte, error) { return addPacked(e, group, src) }
func (e *minOrMax) result(group int) (record.Value, error)      { return e.best[group], nil }

// A sumColumn is a sum that can also be divided before it is rounded.
type sumColumn interface {
	column
	mean(group int, n int64) record.Value
}

// average is the column of avg.
type average struct {
	sum   sumColumn
	count count
}

func (a *average) grow() {
	a.sum.grow()
	a.count.grow()
}

func (a *average) empty() {
	a.sum.empty()
	a.count.empty()
}

func (a *average) add(group int, v *record.Value, _ *stamp) {
	a.sum.add(group, v, nil)
	a.count.add(group, v, nil)
}

func (a *average) sizeBytes() int { return a.sum.sizeBytes() + a.count.sizeBytes() }

func (a *average) save(dst []byte, group int) []byte {
	dst = a.sum.save(dst, group)
	return a.count.save(dst, group)
}

func (a *average) merge(group int, src []byte) ([]byte, error) {
	src, err := a.sum.merge(group, src)
	if err != nil {
		return nil, err
	}
	return a.count.merge(group, src)
}

func (a *average) result(group int) (record.Value, error) {
	if *a.count.of(group) == 0 {
		return record.Value{}, nil
	}
	return a.sum.mean(group, *a.count.of(group)), nil
}

// closeReason is no function of records. Whoever closes a group sets the reason.
type closeReason struct{ reason string }

func (*closeReason) grow()                                   {}
func (*closeReason) empty()                                  {}
func (*closeReason) add(int, *record.Value, *stamp)          {}
func (*closeReason) save(dst []byte, _ int) []byte           { return dst }
func (*closeReason) merge(_ int, src []byte) ([]byte, error) { return src, nil }
func (*closeReason) sizeBytes() int                          { return 0 }

func (c *closeReason) result(int) (record.Value, error) {
	return record.Value{Type: record.String, Text: []byte(c.reason)}, nil
}
