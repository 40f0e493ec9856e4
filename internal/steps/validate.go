package steps

import (
	"errors"

	"example.com/weir/internal/record"
	"example.com/weir/internal/steps/expr"
)

// Validate rejects a row unless the condition is true.
func Validate(condition *expr.Expression, reason string, causes *Causes) Step {
	err := errors.New(reason)
	return evaluate("validate", condition, causes, func(v record.Value, _ []record.Value, o *Outcome) {
		if v.N == 0 {
			o.reject(err)
		}
	})
}
