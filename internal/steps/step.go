// Package steps holds the steps that see one record at a time.
//
// A step is a pure function of the row and of its batch's Env, so it gives the
// same answer wherever and however often it runs. It writes only to slots of its
// own, and never changes a value that an earlier step has seen. A slot is a place in
// the row, which the planner gives to each field.
//
// To add a step:
//
//  1. Write it here, in a file of its own, as validate.go does, or Assign if it writes a field.
//     Its Func says what it does. A Kernel is only a quicker way for the usual rows, and can come later.
//  2. Read its settings in profiles/steps.go, and add its name to StepNames there.
//  3. Check its fields and give it its slots in internal/engine/plan, whose comment says how.
//
// Steps that keep state are the packages dedup and aggregate.
package steps

import (
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps/expr"
	"example.com/weir/internal/steps/lookup"
)

// Env is what steps know of a batch.
type Env struct {
	Clock      time.Time
	References []*lookup.Table
	// AsStored is set if stored keys were made with other tables: those of the same files, untrimmed.
	AsStored []*lookup.Table

	// Used, which may be nil, is told of each row of a reference file that a Func takes.
	Used func(row lookup.Row)
}

// Outcome is what steps have made of a row. The zero value lets it go on.
type Outcome struct {
	Fate   tally.Fate
	Reason error  // of a reject. A Func that filters a row may give one too
	Routes uint64 // a bit for each output that is to have it
	// Passing means that the row is replayed for a later place, so no route here takes it.
	Passing bool
}

func (o *Outcome) reject(reason error) { *o = Outcome{Fate: tally.Rejected, Reason: reason} }

// Step is a step that is ready to be started, for one batch and one goroutine.
type Step struct {
	Start func(*Env) Func
	// StartKernel may be nil, and every row is then left to the Func.
	StartKernel func(*Env) Kernel
	Reads       []int // the slots that its Func looks at, if that is known
	Writes      []int // the slots that it fills
}

// Func takes a row through a step. Text that it writes is valid until its next call.
type Func func(row []record.Value, o *Outcome)

// Start starts each of some steps.
func Start(steps []Step, env *Env) (funcs []Func) {
	for _, step := range steps {
		funcs = append(funcs, step.Start(env))
	}
	return funcs
}

// Run takes a row through steps, until one of them settles its fate.
func Run(funcs []Func, row []record.Value, o *Outcome) {
	for i := 0; i < len(funcs) && o.Fate == tally.Accepted; i++ {
		funcs[i](row, o)
	}
}

// evaluate starts a step that acts on an expression's value. An error rejects the row.
func evaluate(
	label string, e *expr.Expression, causes *Causes, use func(v record.Value, row []record.Value, o *Outcome),
) func(*Env) Func {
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
