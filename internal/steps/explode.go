package steps

import (
	"fmt"

	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/profiles"
)

// A step that makes several records of one has two halves. The first is a Step like any other, which
// packs the fields of all the new records into one slot, so a failure rejects the whole record. The
// second is EachPart, which cannot fail. Rows can travel between the two.

// Explode packs the elements of an array.
type Explode struct {
	Name      string // of the array
	Array     int
	Parts     int // the slot that it fills
	Format    *profiles.Format
	Fields    []profiles.Field
	Absences  []record.Cause // for each field
	KeepEmpty bool
	Causes    *Causes
}

// Step returns the step.
func (e Explode) Step() Step {
	return Step{Start: e.start, Reads: []int{e.Array}, Writes: []int{e.Parts}}
}

func (e Explode) start(*Env) Func {
	elements := parse.NewElements(e.Format, e.Fields)
	values := make([]record.Value, len(e.Fields))
	var packed []byte
	add := func(lacks func(field int) bool) {
		for i := range values {
			if values[i].Type == record.Null && !e.Fields[i].Optional && lacks(i) {
				values[i] = record.Unknown(e.Absences[i])
			}
		}
		packed = appendPart(packed, values)
	}
	return func(row []record.Value, o *Outcome) {
		array := &row[e.Array]
		packed = packed[:0]
		if cause := array.Cause(); cause != 0 && !e.KeepEmpty {
			o.reject(e.Causes.reason("explode", cause))
			return
		}
		if array.Type != record.Null {
			if err := elements.Each(array.Text, values, add); err != nil {
				o.reject(fmt.Errorf("explode: %s: %w", e.Name, err))
				return
			}
		}
		if len(packed) == 0 && e.KeepEmpty {
			clear(values)
			packed = appendPart(packed, values)
		}
		setParts(&row[e.Parts], packed, o)
	}
}

// appendPart packs the fields of one new record.
func appendPart(packed []byte, values []record.Value) []byte {
	packed = append(packed, 0) // so that a part with no fields counts
	for i := range values {
		packed = record.AppendInTransit(packed, values, []int{i})
	}
	return packed
}

// setParts stores packed parts. A record that has none is filtered.
func setParts(slot *record.Value, packed []byte, o *Outcome) {
	slot.SetText(packed)
	if len(packed) == 0 {
		o.Fate = tally.Filtered
	}
}

// EachPart fills some slots of a row with each of the parts that a step has packed, and visits it.
func EachPart(packed []byte, row []record.Value, slots []int, visit func() error) (err error) {
	for len(packed) > 0 && err == nil {
		if packed, err = record.UnpackFields(packed[1:], row, slots); err == nil {
			err = visit()
		}
	}
	return err
}
