package expr

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"example.com/weir/internal/record"
)

// A field with no declared type is text. Beside a number that is a type error, but
// beside another such field nothing shows what was meant until a record comes.

// guardUndeclared makes an order or a + of undeclared fields fail where text and numbers differ.
func (c *compiler) guardUndeclared(t *term, op string, operands []*term) (*term, error) {
	isDeclared := func(o *term) bool { return o.field == "" || !c.Undeclared(o.slot) }
	if c.Undeclared == nil || slices.ContainsFunc(operands, isDeclared) {
		return t, nil
	}
	misleads := ordersDiffer
	if op == "+" {
		misleads = func(a, b []byte) bool { return record.IsAmount(a) && record.IsAmount(b) }
	}
	return derive(t.typ, operands, nil, func() Evaluator {
		evaluate := t.evaluator()
		return func(row []record.Value) (record.Value, error) {
			for i, first := range operands {
				for _, second := range operands[i+1:] {
					if misleads(row[first.slot].Text, row[second.slot].Text) {
						return null, fmt.Errorf("%s would take the numbers in %s and %s as text; "+
							"give them a type under collect.fields, "+
							"such as decimal or string, and replay", op, first.field, second.field)
					}
				}
			}
			return evaluate(row)
		}
	})
}

// ordersDiffer reports whether two texts are numbers that sort one way as text and another as numbers.
func ordersDiffer(a, b []byte) bool {
	x, isNumber := asNumber(a)
	y, alsoNumber := asNumber(b)
	return isNumber && alsoNumber && cmp.Compare(x, y) != bytes.Compare(a, b)
}

// asNumber takes only what a float holds exactly enough to be ordered.
func asNumber(text []byte) (float64, bool) {
	const exactDigits = 15
	if len(text) > exactDigits || len(bytes.Trim(text, "-.0123456789")) > 0 {
		return 0, false
	}
	f, err := strconv.ParseFloat(string(text), 64)
	return f, err == nil
}
