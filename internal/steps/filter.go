package steps

import (
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps/expr"
)

// Filter drops the rows for which a condition is false. A dropped row is not kept,
// so one of which the condition cannot tell is rejected instead.
type Filter struct {
	Label        string // "filter", or a branch's "when"
	Condition    *expr.Expression
	WithUnknowns *expr.Expression // the same, compiled with Options.KeepUnknowns
	Names        []string         // of the Condition's slots
	Causes       *Causes
}

// Step returns the step.
func (f Filter) Step() Step { return Step{Start: f.start, StartKernel: f.startKernel} }

func (f Filter) start(env *Env) Func {
	condition := f.Condition.Evaluator()
	withUnknowns := f.WithUnknowns.Evaluator()
	var unmet error // for one who traces rows
	if env != nil && env.Used != nil {
		unmet = fmt.Errorf("%s: %s is false", f.Label, f.Condition)
	}
	slots := f.Condition.Slots()
	return func(row []record.Value, o *Outcome) {
		v, err := condition(row)
		if err == nil && v.N != 0 {
			return
		}
		if err == nil && slices.ContainsFunc(slots, func(slot int) bool { return row[slot].Cause() != 0 }) {
			v, err = withUnknowns(row)
		}
		switch {
		case err != nil:
			o.reject(f.Causes.failure(f.Label, err))
		case v.Type == record.Null:
			o.reject(f.undecided(row))
		default:
			o.Fate, o.Reason = tally.Filtered, unmet
		}
	}
}

func (f Filter) startKernel(*Env) Kernel {
	compute, slots := f.Condition.Kernel(), f.Condition.Slots()
	return func(c *record.Chunk, rows record.Rows, to *Sorted) {
		v := compute(c, rows)
		to.passTrue(v, rows)
		others := to.Unusual
		to.Unusual = others[:0]
		for _, i := range others {
			isFalse := v.Tags[i] == record.TagBool
			for _, slot := range slots {
				isFalse = isFalse && c.Vectors[slot].Tags[i] != record.TagUnknown
			}
			if isFalse {
				to.Outcomes[i].Fate = tally.Filtered
			} else {
				to.Unusual = append(to.Unusual, i)
			}
		}
	}
}

// undecided is the reason for rejecting a row of which the condition is null. It names the empty fields.
func (f Filter) undecided(row []record.Value) error {
	var nulls []string
	for i, slot := range f.Condition.Slots() {
		if row[slot].Type == record.Null {
			nulls = append(nulls, f.Names[i])
		}
	}
	why := ""
	if len(nulls) > 0 {
		why = ", as it has no value for " + strings.Join(nulls, " or ")
	}
	return fmt.Errorf("%s: the condition is neither true nor false%s; "+
		"to drop such records write (%s) ?? false, or to keep them ?? true",
		f.Label, why, f.Condition)
}
