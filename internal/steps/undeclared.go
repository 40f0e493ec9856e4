package steps

import (
	"fmt"

	"example.com/weir/internal/record"
)

// NoAmount rejects a row that has an amount in a field which a function would take as text.
func NoAmount(function, name string, slot int) Step {
	reason := fmt.Errorf("%s(%s) would order numbers as text; "+
		"give %[2]s a type under collect.fields, such as decimal or string, and replay",
		function, name)
	start := func(*Env) Func {
		return func(row []record.Value, o *Outcome) {
			if record.IsAmount(row[slot].Text) {
				o.reject(reason)
			}
		}
	}
	return Step{Start: start, Reads: []int{slot}}
}
