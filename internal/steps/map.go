package steps

import (
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps/expr"
)

// Assign is one line of a map step: it fills a slot with the value of an expression.
func Assign(name string, slot int, e *expr.Expression, causes *Causes) Step {
	return evaluate(name, e, causes, func(v record.Value, row []record.Value, _ *Outcome) { row[slot] = v })
}
