package expr

import (
	"bytes"
	"fmt"
	"slices"

	"example.com/weir/internal/record"
)

// compare is record.Compare, but does not allocate for a long decimal.
func compare(a, b *record.Value) int {
	if a.Type == record.Decimal && (!isShort(a) || !isShort(b)) {
		return longDecimal(a).Cmp(longDecimal(b))
	}
	return record.Compare(a, b)
}

// equal takes two values of one type. Null equals null and nothing else.
func equal(a, b *record.Value) bool {
	switch {
	case a.Type == record.Null || b.Type == record.Null:
		return a.Type == b.Type
	case a.Type == record.String:
		return bytes.Equal(a.Text, b.Text)
	}
	return compare(a, b) == 0
}

// orderings say whether an operator holds for less, equal and greater.
var orderings = map[string][3]bool{
	"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true},
}

func comparison(op string, operands []*term) (*term, error) {
	t, err := unify(op, operands)
	if err != nil {
		return nil, err
	}
	holds, ordered := orderings[op]
	if !ordered {
		want := op == "=="
		return apply(op, record.Bool, operands, 0, func(a []record.Value, _ *[]byte) (record.Value, error) {
			return boolValue(equal(&a[0], &a[1]) == want), nil
		})
	}
	if t == record.Bool {
		return nil, fmt.Errorf("%s cannot order bools; use == or !=", op)
	}
	return strict(op, record.Bool, operands, func(a []record.Value, _ *[]byte) (record.Value, error) {
		return boolValue(holds[compare(&a[0], &a[1])+1]), nil
	})
}

// membership asks whether the first operand equals any of the others.
func membership(operands []*term) (*term, error) {
	if _, err := unify("in", operands); err != nil {
		return nil, err
	}
	// Constants are sorted once, so that a long list is searched by halves.
	var sorted []*record.Value
	rest := []*term{operands[0]}
	for _, item := range operands[1:] {
		if item.constant != nil && item.constant.Type != record.Null {
			sorted = append(sorted, item.constant)
		} else {
			rest = append(rest, item)
		}
	}
	slices.SortFunc(sorted, compare)
	return apply("in", record.Bool, rest, 0, func(a []record.Value, _ *[]byte) (record.Value, error) {
		found := false
		if a[0].Type != record.Null {
			_, found = slices.BinarySearchFunc(sorted, &a[0], compare)
		}
		for i := 1; i < len(a) && !found; i++ {
			found = equal(&a[0], &a[i])
		}
		return boolValue(found), nil
	})
}

// extreme builds min, for the sign -1, or max, for 1.
func extreme(sign int) builder {
	return func(name string, args []*term) (*term, error) {
		t, err := unifyResult(name, args)
		if err != nil {
			return nil, err
		}
		return strict(name, t, args, func(a []record.Value, _ *[]byte) (record.Value, error) {
			best := &a[0]
			for i := 1; i < len(a); i++ {
				if compare(&a[i], best) == sign {
					best = &a[i]
				}
			}
			return *best, nil
		})
	}
}
