package steps

import (
	"errors"
	"fmt"
	"slices"

	"example.com/weir/internal/record"
	"example.com/weir/internal/steps/expr"
)

// Causes holds the words for each record.Cause of a workflow.
type Causes struct{ texts []string }

// Add numbers a cause. Its text says what is lacking, and the way on.
func (c *Causes) Add(text string) record.Cause {
	c.texts = append(c.texts, text)
	return record.FirstPlanned + record.Cause(len(c.texts)-1)
}

// reason says why a record is rejected, when the user needs a value that is unknown.
func (c *Causes) reason(user string, cause record.Cause) error {
	text := "a value is missing"
	switch {
	case cause == record.HalfSum:
		text = "one side of a + or - is null, so the amount on the other would be lost; " +
			"if null means nought there, write it as in a + (b ?? 0)"
	case cause >= record.FirstPlanned:
		text = c.texts[cause-record.FirstPlanned]
	}
	return fmt.Errorf("%s: %s", user, text)
}

// failure says why a record is rejected, when an expression gives an error.
func (c *Causes) failure(user string, err error) error {
	if undecided, ok := errors.AsType[expr.UndecidedError](err); ok {
		return c.reason(user, undecided.Cause)
	}
	return fmt.Errorf("%s: %w", user, err)
}

// Need is a slot that a figure depends on.
type Need struct {
	User string // the figure, in words
	Slot int
	If   int // the slot of a condition under which it does, or -1 for always
}

// Known rejects a row in which a needed value is unknown.
func Known(needs []Need, causes *Causes) Step {
	start := func(*Env) Func {
		return func(row []record.Value, o *Outcome) {
			for i := range needs {
				need := &needs[i]
				cause := row[need.Slot].Cause()
				if cause != 0 && (need.If < 0 || row[need.If].N != 0) {
					o.reject(causes.reason(need.User, cause))
					return
				}
			}
		}
	}
	return Step{Start: start, StartKernel: func(*Env) Kernel {
		return func(c *record.Chunk, rows record.Rows, to *Sorted) {
			to.Passed = append(to.Passed, rows...)
			for _, need := range needs {
				v := &c.Vectors[need.Slot]
				if tag, same := v.SameTag(to.Passed); same && tag != record.TagUnknown {
					continue
				}
				to.Passed = slices.DeleteFunc(to.Passed, func(i uint16) bool {
					if v.Tags[i] == record.TagUnknown {
						to.Unusual = append(to.Unusual, i)
					}
					return v.Tags[i] == record.TagUnknown
				})
			}
		}
	}}
}

// passOnUnknown gives the cause of the first unknown input to each output that is null.
func passOnUnknown(inputs, outputs []record.Value) {
	for _, in := range inputs {
		if in.Cause() == 0 {
			continue
		}
		for i := range outputs {
			if outputs[i].Type == record.Null {
				outputs[i] = in
			}
		}
		return
	}
}
