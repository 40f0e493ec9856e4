package steps

import (
	"errors"

	"example.com/weir/internal/record"
	"example.com/weir/internal/steps/expr"
)

// Validate rejects a row unless the condition is true.
func Validate(condition *expr.Expression, reason string, causes *Causes) Step {
	err := errors.New(reason)
	start := evaluate("validate", condition, causes, func(v record.Value, _ []record.Value, o *Outcome) {
		if v.N == 0 {
			o.reject(err)
		}
	})
	return Step{Start: start, StartKernel: func(*Env) Kernel {
		compute := condition.Kernel()
		return func(c *record.Chunk, rows record.Rows, to *Sorted) { to.passTrue(compute(c, rows), rows) }
	}}
}

// passTrue takes the rows for which a condition is true as passed, and all others as unusual.
func (s *Sorted) passTrue(condition *record.Vector, rows record.Rows) {
	tags, numbers := condition.Tags, condition.Numbers()
	passed, unusual := s.Passed, s.Unusual
	for _, i := range rows {
		if tags[i] == record.TagBool && numbers[i] != 0 {
			passed = append(passed, i)
		} else {
			unusual = append(unusual, i)
		}
	}
	s.Passed, s.Unusual = passed, unusual
}
