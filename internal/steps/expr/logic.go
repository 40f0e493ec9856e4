package expr

import (
	"cmp"
	"fmt"

	"example.com/weir/internal/record"
)

func checkCondition(name string, t *term) error {
	if t.is(record.Bool) {
		return nil
	}
	return fmt.Errorf(
		"%s needs a condition, not %s; compare it with something, or declare the field a bool under collect.fields",
		name, t)
}

func negation(operand *term) (*term, error) {
	if !operand.is(record.Bool) {
		return nil, fmt.Errorf("not needs a condition, not %s; put a comparison in brackets, as in not (a == b)",
			operand)
	}
	return strict("not", record.Bool, []*term{operand}, func(a []record.Value, _ *[]byte) (record.Value, error) {
		return boolValue(a[0].N == 0), nil
	})
}

// connective is and, which false decides, or or, which true decides. If neither
// side decides it and one is null, so is the result.
func connective(name string, decisive bool, operands []*term) (*term, error) {
	for _, t := range operands {
		if err := checkCondition(name, t); err != nil {
			return nil, err
		}
	}
	decides := boolValue(decisive).N
	return derive(record.Bool, operands, connectiveKernel(decides, operands), func() Evaluator {
		left := operands[0].evaluator()
		right := operands[1].evaluator()
		return func(row []record.Value) (record.Value, error) {
			a, err := left(row)
			if err != nil || a.Type != record.Null && a.N == decides {
				return a, err
			}
			b, err := right(row)
			if a.Type == record.Null && (b.Type == record.Null || b.N != decides) {
				return record.Unknown(cmp.Or(a.Cause(), b.Cause())), err
			}
			return b, err
		}
	})
}

// conditional takes a condition and two branches, and computes only one of them.
func conditional(parts []*term) (*term, error) {
	if err := checkCondition("?:", parts[0]); err != nil {
		return nil, err
	}
	t, err := unifyResult("?:", parts[1:])
	if err != nil {
		return nil, err
	}
	return derive(t, parts, conditionalKernel(parts), func() Evaluator {
		condition := parts[0].evaluator()
		then := parts[1].evaluator()
		otherwise := parts[2].evaluator()
		return func(row []record.Value) (record.Value, error) {
			switch v, err := condition(row); {
			case err != nil:
				return null, err
			case v.Cause() != 0:
				return null, UndecidedError{v.Cause()}
			case v.Type != record.Null && v.N != 0:
				return then(row)
			}
			return otherwise(row)
		}
	})
}

// firstValue gives the first choice that is not null, and computes none after it.
// The result is unknown only if every choice is.
func firstValue(name string, choices []*term) (*term, error) {
	t, err := unifyResult(name, choices)
	if err != nil {
		return nil, err
	}
	return derive(t, choices, firstValueKernel(choices), func() Evaluator {
		all := evaluators(choices)
		return func(row []record.Value) (record.Value, error) {
			var result record.Value
			for i, evaluate := range all {
				v, err := evaluate(row)
				if err != nil || v.Type != record.Null {
					return v, err
				}
				if i == 0 || v.Cause() == 0 {
					result = v
				}
			}
			return result, nil
		}
	})
}
