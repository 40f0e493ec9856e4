package aggregate

import (
	"errors"
	"fmt"
	"slices"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
)

// Spec describes an aggregate over rows whose fields are known by index.
type Spec struct {
	By     []int
	Values []Call
	Time   int    // the field that orders records; -1 means the batch's clock
	Rules  *Rules // nil if nothing outlives a batch
}

// Uses reports whether any of the values is one of some functions.
func (s Spec) Uses(functions ...string) bool {
	return slices.ContainsFunc(s.Values, func(c Call) bool { return slices.Contains(functions, c.Function) })
}

// Call is one function of one field.
type Call struct {
	Name     string // of the result
	Function string
	Field    int // -1 for a function that takes none
	Type     record.Type
	Argument string // as the workflow writes it
	// Parameter is percentile's percentage, or where delta's counter goes back to 0. It is null for none.
	Parameter record.Value
	Gauge     bool // the field of last or max is no counter
	Untyped   bool // the field of last is text for want of a type, and may be a counter
}

// Result returns the type of the call's result, or why it cannot have one.
func (c Call) Result() (record.Type, error) {
	exact := c.Type == record.Int || c.Type == record.Decimal
	switch c.Function {
	case "count", "count_distinct":
		return record.Int, nil
	case "close_reason":
		return record.String, nil
	case "min", "max", "first", "last":
		return c.Type, nil
	case "delta":
		if !exact {
			return record.Null, errors.New("delta needs an int or a decimal")
		}
		return c.Type, nil
	case "time_weighted":
		if !exact {
			return record.Null, errors.New("time_weighted needs an int or a decimal")
		}
		return record.Decimal, nil
	case "percentile":
		if !exact && c.Type != record.Float {
			return record.Null, errors.New("percentile needs an int, a decimal or a float")
		}
		return c.Type, nil
	case "sum", "avg":
		if !exact && c.Type != record.Float {
			return record.Null, fmt.Errorf("%s needs an int, a decimal or a float", c.Function)
		}
		if c.Function == "avg" && exact {
			return record.Decimal, nil
		}
		return c.Type, nil
	}
	return registry.Functions.Get(c.Function).Type, nil
}

// A column holds one function's running value for every group.
type column interface {
	// grow adds an empty group, and empty drops them all.
	grow()
	empty()
	// add takes in a value that is not null. The stamp may be nil for a function that has no order.
	add(group int, v *record.Value, at *stamp)
	// save appends a group's running value, and merge takes one in.
	save(dst []byte, group int) []byte
	merge(group int, src []byte) (rest []byte, err error)
	// result gives the final value. One that overflows its type comes back
	// exact, in a wider type, along with the error.
	result(group int) (record.Value, error)
	// sizeBytes is about how much memory the column holds.
	sizeBytes() int
}

// A bulkColumn takes in the field of many rows in one loop with no calls, so that
// the processor waits for all their groups' memory at once.
type bulkColumn interface {
	addAll(groups []int32, field *record.Vector, rows record.Rows) // the field is nil for none
}

var errOverflow = errors.New("the sum overflows its type; make the field a decimal")

func newSum(c Call, w *words) sumColumn {
	if c.Type == record.Float {
		return &floatSum{}
	}
	return &exactSum{ints: c.Type == record.Int, digits: w.newColumn()}
}

func newColumn(c Call, w *words) column {
	switch c.Function {
	case "count":
		return &count{w.newColumn()}
	case "sum":
		return newSum(c, w)
	case "min":
		return &minOrMax{sign: -1}
	case "max":
		return &minOrMax{sign: 1}
	case "avg":
		return &average{sum: newSum(c, w), count: count{w.newColumn()}}
	case "first":
		return &firstOrLast{sign: -1}
	case "last":
		return &firstOrLast{sign: 1}
	case "count_distinct":
		return &distinct{}
	case "percentile":
		return &percentile{percent: c.Parameter}
	case "time_weighted":
		return &level{}
	case "delta":
		return &counter{Call: c, field: fieldID(&c)}
	case "close_reason":
		return &closeReason{reason: closedByBatch}
	}
	return &registered{Function: registry.Functions.Get(c.Function)}
}

// appendZero doubles the slice when that is full, where append would copy a large slice for every quarter more.
func appendZero[T any](items []T) []T {
	var zero T
	return append(withRoom(items, 1), zero)
}

// withRoom returns items with the capacity for n more.
func withRoom[T any](items []T, n int) []T {
	if cap(items)-len(items) >= n {
		return items
	}
	return append(make([]T, 0, 2*len(items)+n), items...)
}

// columns is a column for each of a spec's values.
type columns []column

func newColumns(calls []Call, w *words) (c columns) {
	for _, call := range calls {
		c = append(c, newColumn(call, w))
	}
	return c
}

func (cs columns) grow(groups int) {
	for _, c := range cs {
		for range groups {
			c.grow()
		}
	}
}

func (cs columns) save(dst []byte, group int) []byte {
	for _, c := range cs {
		dst = c.save(dst, group)
	}
	return dst
}

func (cs columns) merge(group int, src []byte) (rest []byte, err error) {
	for i := 0; err == nil && i < len(cs); i++ {
		src, err = cs[i].merge(group, src)
	}
	return src, err
}

// results fills values, and returns why one of them cannot be written.
func (cs columns) results(calls []Call, group int, values []record.Value) (flaw error) {
	for i, c := range cs {
		var err error
		if values[i], err = c.result(group); err != nil {
			flaw = fmt.Errorf("%s: %w", calls[i].Name, err)
		}
	}
	return flaw
}

// addPacked is merge for a column whose running value can be added like any other, as a sum can.
func addPacked(c column, group int, src []byte) ([]byte, error) {
	var v record.Value
	rest, err := v.Unpack(src)
	if err == nil && v.Type != record.Null {
		c.add(group, &v, nil)
	}
	return rest, err
}
