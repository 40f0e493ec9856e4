package aggregate

import (
	"cmp"
	"slices"
	"time"

	"example.com/weir/internal/record"
)

// stamp is a record's place in the order: by time, then batch, file and line.
type stamp struct {
	time   time.Time
	batch  uint64
	origin record.Origin
}

func (b *Batch) stamp(row []record.Value, timeField int, origin record.Origin) stamp {
	if timeField < 0 {
		return stamp{b.Clock, b.Number, origin}
	}
	return stamp{row[timeField].Time(), b.Number, origin}
}

func (s *stamp) append(dst []byte) []byte {
	return appendInt(appendInt(appendInt(appendTime(dst, s.time), s.batch), s.origin.File), s.origin.Line)
}

func (r *reader) stamp() stamp {
	return stamp{r.time(), uint64(r.int()), record.Origin{File: int(r.int()), Line: r.int()}}
}

// reading is a value and its stamp.
type reading struct {
	stamp
	value record.Value
}

const readingBytes = 96

// compareReadings lets the values decide between an aggregate's rows, which have no origin.
func compareReadings(a, b *reading) int {
	if order := cmp.Or(a.time.Compare(b.time), cmp.Compare(a.batch, b.batch),
		cmp.Compare(a.origin.File, b.origin.File), cmp.Compare(a.origin.Line, b.origin.Line)); order != 0 {
		return order
	}
	return cmp.Or(record.Compare(&a.value, &b.value), cmp.Compare(a.value.Scale, b.value.Scale))
}

func (r *reading) append(dst []byte) []byte {
	if dst = r.value.Pack(dst); r.value.Type == record.Null {
		return dst
	}
	return r.stamp.append(dst)
}

func (r *reader) reading() (got reading) {
	if got.value = r.value(); got.value.Type != record.Null {
		got.stamp = r.stamp()
	}
	return got
}

// edge is first or last.
type edge struct {
	sign      int
	best      []reading
	textBytes int
}

func (e *edge) grow()          { e.best = grown(e.best) }
func (e *edge) empty()         { e.best, e.textBytes = e.best[:0], 0 }
func (e *edge) sizeBytes() int { return readingBytes*cap(e.best) + e.textBytes }

func (e *edge) add(group int, v *record.Value, at *stamp) {
	best, next := &e.best[group], reading{*at, *v}
	if best.value.Type != record.Null && compareReadings(&next, best)*e.sign <= 0 {
		return
	}
	next.value.Text = best.value.Text[:0]
	next.value.Text = append(next.value.Text, v.Text...)
	e.textBytes += cap(next.value.Text) - cap(best.value.Text)
	*best = next
}

func (e *edge) save(dst []byte, group int) []byte      { return e.best[group].append(dst) }
func (e *edge) result(group int) (record.Value, error) { return e.best[group].value, nil }

func (e *edge) merge(group int, src []byte) ([]byte, error) {
	r := reader{rest: src}
	if got := r.reading(); got.value.Type != record.Null {
		e.add(group, &got.value, &got.stamp)
	}
	return r.rest, r.err
}

// counter is delta. It keeps every reading of an open group, since a straggler
// between any two of them can show that the counter was reset.
type counter struct {
	ints     bool
	readings [][]reading
	// billed is the latest reading in any of the key's earlier rows. result moves it on.
	billed *reading
}

func (c *counter) empty()         { c.readings = c.readings[:0] }
func (c *counter) sizeBytes() int { return 0 } // it holds one key at a time

func (c *counter) grow() {
	n := len(c.readings)
	c.readings = slices.Grow(c.readings, 1)[:n+1]
	c.readings[n] = c.readings[n][:0]
}

func (c *counter) add(group int, v *record.Value, at *stamp) {
	c.readings[group] = append(c.readings[group], reading{*at, *v})
}

func (c *counter) save(dst []byte, group int) []byte {
	dst = appendInt(dst, len(c.readings[group]))
	for i := range c.readings[group] {
		dst = c.readings[group][i].append(dst)
	}
	return dst
}

func (c *counter) merge(group int, src []byte) ([]byte, error) {
	r := reader{rest: src}
	for n := r.int(); n > 0 && r.err == nil; n-- {
		c.readings[group] = append(c.readings[group], r.reading())
	}
	return r.rest, r.err
}

func (c *counter) result(group int) (record.Value, error) {
	readings := c.readings[group]
	if len(readings) == 0 {
		return record.Value{}, nil
	}
	slices.SortFunc(readings, func(a, b reading) int { return compareReadings(&a, &b) })
	growth := exactSum{ints: c.ints, cells: []sumCell{{set: true}}}
	before, last := *c.billed, c.billed
	for _, next := range readings {
		dropped := last.value.Type == record.Null || record.Compare(&next.value, &last.value) < 0
		// A lower reading of the very time that was billed is a straggler, not a reset.
		if order := next.time.Compare(before.time); before.value.Type != record.Null && (order < 0 || (order == 0 && dropped)) {
			continue
		}
		step := next.value
		if !dropped {
			step = record.DecimalValue(next.value.Decimal().Sub(last.value.Decimal()))
		}
		growth.add(0, &step, nil)
		*last = next
	}
	return growth.result(0)
}
