package steps

import (
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps/expr"
)

// Assign is one line of a map step: it fills a slot with the value of an expression.
func Assign(name string, slot int, e *expr.Expression, causes *Causes) Step {
	start := evaluate(name, e, causes, func(v record.Value, row []record.Value, _ *Outcome) { row[slot] = v })
	return Step{Start: start, Writes: []int{slot}, StartKernel: func(*Env) Kernel {
		compute := e.Kernel()
		return func(c *record.Chunk, rows record.Rows, to *Sorted) {
			v := compute(c, rows)
			if tag, same := v.SameTag(rows); same && tag != record.TagFailed {
				to.Passed = append(to.Passed, rows...)
				rows = nil
			}
			for _, i := range rows {
				if v.Tags[i] == record.TagFailed {
					to.Unusual = append(to.Unusual, i)
				} else {
					to.Passed = append(to.Passed, i)
				}
			}
			c.Vectors[slot].Copy(v, to.Passed)
		}
	}}
}
