// Package steps holds the steps that see one record at a time.
//
// A step is a pure function of the row and of its batch's Env, so it gives the
// same answer wherever and however often it runs. It writes only to slots of its
// own, and never changes a value that an earlier step has seen.
package steps

import (
	"errors"
	"fmt"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps/expr"
	"example.com/weir/internal/steps/lookup"
)

// maxFuture is how far ahead of its batch's clock a record may be dated.
const maxFuture = 24 * time.Hour

// Env is what steps know of a batch.
type Env struct {
	Clock      time.Time
	References []*lookup.Table
	// AsStored is set if stored keys were made with other tables: those of the same files, untrimmed.
	AsStored []*lookup.Table
}

// Outcome is what steps have made of a row. The zero value lets it go on.
type Outcome struct {
	Fate   tally.Fate
	Reason error  // of a reject
	Routes uint64 // a bit for each output that is to have it
}

func (o *Outcome) reject(reason error) { *o = Outcome{Fate: tally.Rejected, Reason: reason} }

// Step starts a step for one batch and one goroutine.
type Step func(*Env) Func

// Func takes a row through a step. Text that it writes is valid until its next call.
type Func func(row []record.Value, o *Outcome)

// Start starts each of some steps.
func Start(steps []Step, env *Env) (funcs []Func) {
	for _, start := range steps {
		funcs = append(funcs, start(env))
	}
	return funcs
}

// Run takes a row through steps, until one of them settles its fate.
func Run(funcs []Func, row []record.Value, o *Outcome) {
	for i := 0; i < len(funcs) && o.Fate == tally.Accepted; i++ {
		funcs[i](row, o)
	}
}

// evaluate is a step that acts on an expression's value. An error rejects the row.
func evaluate(
	label string, e *expr.Expression, causes *Causes, use func(v record.Value, row []record.Value, o *Outcome),
) Step {
	return func(*Env) Func {
		eval := e.Evaluator()
		return func(row []record.Value, o *Outcome) {
			if v, err := eval(row); err != nil {
				o.reject(causes.failure(label, err))
			} else {
				use(v, row, o)
			}
		}
	}
}

// Validate rejects a row unless the condition is true.
func Validate(condition *expr.Expression, reason string, causes *Causes) Step {
	err := errors.New(reason)
	return evaluate("validate", condition, causes, func(v record.Value, _ []record.Value, o *Outcome) {
		if v.N == 0 {
			o.reject(err)
		}
	})
}

// Assign fills a slot.
func Assign(name string, slot int, e *expr.Expression, causes *Causes) Step {
	return evaluate(name, e, causes, func(v record.Value, row []record.Value, _ *Outcome) { row[slot] = v })
}

// Route marks a row for an output if the condition is true. Unless that takes a
// copy, the row goes no further. A row is rejected if the condition is unknown.
func Route(condition *expr.Expression, output int, takesCopy bool, causes *Causes) Step {
	return evaluate("route", condition, causes, func(v record.Value, _ []record.Value, o *Outcome) {
		if v.Cause() != 0 {
			o.reject(causes.reason("route", v.Cause()))
		}
		if v.N != 0 {
			o.Routes |= 1 << output
			if !takesCopy {
				o.Fate = tally.Routed
			}
		}
	})
}

// Dated rejects a row whose time is missing or in the future.
func Dated(name string, slot int, user string) Step {
	return func(env *Env) Func {
		last := record.TimeValue(env.Clock.Add(maxFuture))
		return func(row []record.Value, o *Outcome) {
			switch t := &row[slot]; {
			case t.Type == record.Null:
				o.reject(fmt.Errorf("%s: is empty, and %s needs it as its time_field", name, user))
			case record.Compare(t, &last) > 0:
				o.reject(fmt.Errorf("future: %s is %s, more than a day after the batch began; "+
					"check the field's layout and zone", name, t))
			}
		}
	}
}

// Kind is a type of record that feeds an aggregate.
type Kind struct {
	When  *expr.Expression
	By    []int
	Opens bool
}

var errNoKind = errors.New("unmatched: the record is none of the kinds that the aggregate lists under records")

// Classify copies the key of a row's first kind to the slots by, and notes in the
// slot joins whether that kind cannot open a session.
func Classify(kinds []Kind, by []int, joins int) Step {
	return func(*Env) Func {
		var conditions []expr.Evaluator
		for _, kind := range kinds {
			conditions = append(conditions, kind.When.Evaluator())
		}
		return func(row []record.Value, o *Outcome) {
			for i, kind := range kinds {
				v, err := conditions[i](row)
				if err != nil {
					o.reject(fmt.Errorf("records: %w", err))
					return
				}
				if v.N == 0 {
					continue
				}
				for j, from := range kind.By {
					row[by[j]] = row[from]
				}
				if !kind.Opens {
					row[joins] = record.Value{Type: record.Bool, N: 1}
				}
				return
			}
			o.reject(errNoKind)
		}
	}
}

// Registered runs a user's step, which reads some slots and writes those from first on.
func Registered(name string, s *registry.Step, reads []int, first int) Step {
	return func(*Env) Func {
		in := make([]record.Value, len(reads))
		return func(row []record.Value, o *Outcome) {
			for i, slot := range reads {
				in[i] = row[slot]
			}
			var keep bool
			if err := registry.Guard(func() (err error) {
				keep, err = s.Run(in, row[first:first+len(s.Writes)])
				return err
			}); err != nil {
				o.reject(fmt.Errorf("%s: %w", name, err))
			} else if !keep {
				o.Fate = tally.Filtered
			}
			passOnUnknown(in, row[first:first+len(s.Writes)])
		}
	}
}
