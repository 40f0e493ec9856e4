package aggregate

import (
	"fmt"

	"example.com/weir/internal/record"
)

// Spec describes an aggregate over rows whose fields are known by index.
type Spec struct {
	By     []int
	Values []Call
}

// Call is one function of one field.
type Call struct {
	Name     string // of the result
	Function string
	Field    int // -1 for count()
	Type     record.Type
}

// Functions lists the names that a Call may use.
func Functions() []string { return []string{"count", "sum", "min", "max", "avg"} }

// Result returns the type of the call's result, or why it cannot have one.
func (c Call) Result() (record.Type, error) {
	switch {
	case c.Function == "count":
		return record.Int, nil
	case c.Function == "min" || c.Function == "max":
		return c.Type, nil
	case c.Type != record.Int && c.Type != record.Decimal && c.Type != record.Float:
		return record.Null, fmt.Errorf("%s needs an int, a decimal or a float", c.Function)
	case c.Function == "avg" && c.Type == record.Int:
		return record.Decimal, nil
	}
	return c.Type, nil
}

// A column holds one function's running value for every group.
type column interface {
	// grow adds an empty group.
	grow()
	// add takes in a value that is not null.
	add(group int, v *record.Value)
	// save appends a group's running value, and merge takes one in.
	save(dst []byte, group int) []byte
	merge(group int, src []byte) (rest []byte, err error)
	// result gives the final value. One that overflows its type comes back
	// exact, in a wider type.
	result(group int) (v record.Value, overflow bool)
	sizeBytes() int
}

func newColumn(c Call) column {
	var sum summer = &exactSum{ints: c.Type == record.Int}
	if c.Type == record.Float {
		sum = &floatSum{}
	}
	switch c.Function {
	case "count":
		return &count{}
	case "min":
		return &extreme{sign: -1}
	case "max":
		return &extreme{sign: 1}
	case "avg":
		return &average{sum: sum}
	default:
		return sum
	}
}

// addPacked merges a running value that is itself a value of the column.
func addPacked(c column, group int, src []byte) ([]byte, error) {
	var v record.Value
	rest, err := v.Unpack(src)
	if err == nil && v.Type != record.Null {
		c.add(group, &v)
	}
	return rest, err
}

type count struct{ n []int64 }

func (c *count) grow()                          { c.n = append(c.n, 0) }
func (c *count) add(group int, _ *record.Value) { c.n[group]++ }
func (c *count) sizeBytes() int                 { return 8 * cap(c.n) }

func (c *count) save(dst []byte, group int) []byte {
	v, _ := c.result(group)
	return v.Pack(dst)
}

func (c *count) merge(group int, src []byte) ([]byte, error) {
	var v record.Value
	rest, err := v.Unpack(src)
	c.n[group] += v.N
	return rest, err
}

func (c *count) result(group int) (record.Value, bool) {
	return record.Value{Type: record.Int, N: c.n[group]}, false
}

// extreme is min or max.
type extreme struct {
	sign      int
	best      []record.Value
	textBytes int
}

func (e *extreme) grow()          { e.best = append(e.best, record.Value{}) }
func (e *extreme) sizeBytes() int { return 40*cap(e.best) + e.textBytes }

func (e *extreme) add(group int, v *record.Value) {
	best := &e.best[group]
	if best.Type != record.Null {
		// Between 1.5 and 1.50 the longer wins, whichever came first.
		if order := record.Compare(v, best) * e.sign; order < 0 || (order == 0 && v.Scale <= best.Scale) {
			return
		}
	}
	text := append(best.Text[:0], v.Text...)
	e.textBytes += cap(text) - cap(best.Text)
	*best = *v
	best.Text = text
}

func (e *extreme) save(dst []byte, group int) []byte           { return e.best[group].Pack(dst) }
func (e *extreme) merge(group int, src []byte) ([]byte, error) { return addPacked(e, group, src) }
func (e *extreme) result(group int) (record.Value, bool)       { return e.best[group], false }

// A summer is a sum that can also be divided before it is rounded.
type summer interface {
	column
	mean(group int, n int64) record.Value
}

type average struct {
	sum   summer
	count count
}

func (a *average) grow() {
	a.sum.grow()
	a.count.grow()
}

func (a *average) add(group int, v *record.Value) {
	a.sum.add(group, v)
	a.count.add(group, v)
}

func (a *average) sizeBytes() int { return a.sum.sizeBytes() + a.count.sizeBytes() }

func (a *average) save(dst []byte, group int) []byte {
	return a.count.save(a.sum.save(dst, group), group)
}

func (a *average) merge(group int, src []byte) ([]byte, error) {
	src, err := a.sum.merge(group, src)
	if err != nil {
		return nil, err
	}
	return a.count.merge(group, src)
}

func (a *average) result(group int) (record.Value, bool) {
	if a.count.n[group] == 0 {
		return record.Value{}, false
	}
	return a.sum.mean(group, a.count.n[group]), false
}
