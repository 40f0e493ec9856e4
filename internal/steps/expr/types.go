package expr

import (
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/record"
)

var numberTypes = []record.Type{record.Int, record.Decimal, record.Float}

func isNumber(t record.Type) bool { return slices.Contains(numberTypes, t) }

// untyped is true of null and of "", which may stand for a value of any type.
func (t *term) untyped() bool {
	return t.typ == record.Null || t.typ == record.String && t.constant != nil && t.constant.Type == record.Null
}

// is reports whether the term can be used as one of the types.
func (t *term) is(types ...record.Type) bool { return t.untyped() || slices.Contains(types, t.typ) }

// String describes the term in a message.
func (t *term) String() string {
	kind := "a " + t.typ.String()
	if t.typ == record.Int {
		kind = "an int"
	}
	switch {
	case t.untyped():
		return "null"
	case t.field != "":
		return fmt.Sprintf("field %s (%s)", record.Quote([]byte(t.field)), kind)
	case t.constant != nil:
		return fmt.Sprintf("%s (%s)", show(*t.constant), kind)
	}
	return kind
}

// mismatch is the error for operands of the wrong types.
func mismatch(name string, operands ...*term) error {
	described := make([]string, len(operands))
	for i, t := range operands {
		described[i] = t.String()
	}
	return fmt.Errorf("%s cannot take %s; %s", name, strings.Join(described, " and "), typeAdvice(operands...))
}

// typeAdvice says how to mend operands whose types do not fit.
func typeAdvice(operands ...*term) string {
	const declare = "declare the field's type under collect.fields (undeclared fields are strings)"
	has := func(t record.Type) bool {
		return slices.ContainsFunc(operands, func(o *term) bool { return o.typ == t && !o.untyped() })
	}
	isQuoted := func(o *term) bool { return o.typ == record.String && o.constant != nil && !o.untyped() }
	switch {
	case slices.ContainsFunc(operands, isQuoted):
		return "write a number or a bool without quotes, or " + declare
	case has(record.String):
		return declare + ", or convert with int(), decimal(), timestamp() or string()"
	case has(record.Timestamp):
		return `write a time in quotes, as in "2025-01-31", or use add_seconds() or unix()`
	}
	return "convert with int(), decimal() or string(), or change the field's type under collect.fields"
}

// commonType finds the type that holds all the terms: the widest of numbers, or
// a timestamp for timestamps and string literals. It is Null if they all are.
func commonType(name string, terms []*term) (record.Type, error) {
	var widest *term
	literalTime := func(text, other *term) bool {
		return text.typ == record.String && text.constant != nil && other.typ == record.Timestamp
	}
	for _, t := range terms {
		switch {
		case widest == nil || widest.typ == record.Null:
			widest = t
		case t.untyped() || literalTime(t, widest):
		case widest.untyped() || literalTime(widest, t):
			widest = t
		case t.typ == widest.typ:
			if widest.constant != nil {
				widest = t
			}
		case isNumber(t.typ) && isNumber(widest.typ):
			if t.typ > widest.typ {
				widest = t
			}
		default:
			return 0, mismatch(name, widest, t)
		}
	}
	return widest.typ, nil
}

// unify converts the terms, in place, to their common type.
func unify(name string, terms []*term) (record.Type, error) {
	common, err := commonType(name, terms)
	for i := 0; i < len(terms) && err == nil; i++ {
		terms[i], err = widen(terms[i], common)
	}
	return common, err
}

// unifyResult is unify for terms of which one becomes the result.
func unifyResult(name string, terms []*term) (record.Type, error) {
	common, err := unify(name, terms)
	if err == nil && common == record.Null {
		err = alwaysNull(name)
	}
	return common, err
}

func alwaysNull(name string) error {
	return fmt.Errorf("%s has only nulls to work on; give it a value, or write just null", name)
}

// widen converts a term to the type that commonType has found.
func widen(t *term, to record.Type) (*term, error) {
	switch {
	case t.typ == to:
		return t, nil
	case t.untyped():
		return constantTerm(to, null), nil
	case to == record.Timestamp:
		var v record.Value
		if (&record.Parser{Type: to}).Parse(t.constant.Text, &v) != nil || v.Type == record.Null {
			return nil, fmt.Errorf(
				`%s is not an ISO 8601 timestamp; write it as "2025-01-31" or "2025-01-31T08:00:00+01:00"`,
				show(*t.constant))
		}
		return constantTerm(to, v), nil
	case to == record.Float:
		return strict("float", to, []*term{t}, toFloat)
	}
	return strict("decimal", to, []*term{t}, toDecimal)
}
