package steps

import (
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps/expr"
)

// Route marks a row for an output if the condition is true. Unless that takes a
// copy, the row goes no further. A row is rejected if the condition is unknown.
func Route(condition *expr.Expression, output int, takesCopy bool, causes *Causes) Step {
	mark := func(o *Outcome) {
		o.Routes |= 1 << output
		if !takesCopy {
			o.Fate = tally.Routed
		}
	}
	start := evaluate("route", condition, causes, func(v record.Value, _ []record.Value, o *Outcome) {
		if o.Passing {
			return
		}
		if v.Cause() != 0 {
			o.reject(causes.reason("route", v.Cause()))
		}
		if v.N != 0 {
			mark(o)
		}
	})
	return Step{Start: start, StartKernel: func(*Env) Kernel {
		compute := condition.Kernel()
		return func(c *record.Chunk, rows record.Rows, to *Sorted) {
			v := compute(c, rows)
			numbers := v.Numbers()
			for _, i := range rows {
				o := &to.Outcomes[i]
				switch {
				case v.Tags[i] != record.TagBool || o.Passing:
					to.Unusual = append(to.Unusual, i)
					continue
				case numbers[i] != 0:
					mark(o)
				}
				if o.Fate == tally.Accepted {
					to.Passed = append(to.Passed, i)
				}
			}
		}
	}}
}
