package expr

import (
	"slices"

	"example.com/weir/internal/record"
)

// An operation on an unknown gives that unknown, so that its cause reaches the
// figure that needs it. The exceptions are in this file and in logic.go.

// UndecidedError is the error of a conditional whose condition is unknown.
type UndecidedError struct{ Cause record.Cause }

func (UndecidedError) Error() string {
	return "the condition of a ?: reads a key that the record lacks; mark its field optional: true"
}

// equality builds ==, != or in.
func (c *compiler) equality(op string, operands []*term) (*term, error) {
	var test *term
	var err error
	if op == "in" {
		test, err = membership(operands)
	} else {
		test, err = comparison(op, operands)
	}
	isNull := func(t *term) bool { return t.constant != nil && t.constant.Type == record.Null }
	if err != nil || !c.KeepUnknowns || slices.ContainsFunc(operands, isNull) {
		return test, err
	}
	return derive(record.Bool, operands, nil, func() Evaluator {
		sides := evaluators(operands)
		compare := test.evaluator()
		return func(row []record.Value) (record.Value, error) {
			for _, side := range sides {
				if v, err := side(row); err != nil || v.Cause() != 0 {
					return v, err
				}
			}
			return compare(row)
		}
	})
}

// lostAmount is the result of a + or - of which a side is null. A sum would skip a plain
// null, and the other side's amount with it, so then the result is an unknown.
func lostAmount(sides []record.Value) record.Value {
	for _, side := range sides {
		if side.Cause() != 0 {
			return side
		}
	}
	for _, side := range sides {
		if side.N != 0 || len(side.Text) > 0 {
			return record.Unknown(record.HalfSum)
		}
	}
	return null
}

// calculate applies an operator of numbers.
func calculate(name string, t record.Type, operands []*term, op operation) (*term, error) {
	addsAmounts := (name == "+" || name == "-") && operands[0].constant == nil && operands[1].constant == nil
	if !addsAmounts {
		return strict(name, t, operands, op)
	}
	return apply(name, t, operands, 0, func(a []record.Value, buf *[]byte) (record.Value, error) {
		if a[0].Type == record.Null || a[1].Type == record.Null {
			return lostAmount(a), nil
		}
		return op(a, buf)
	})
}
