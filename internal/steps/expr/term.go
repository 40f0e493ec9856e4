package expr

import (
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/record"
)

// term is a checked part of an expression.
type term struct {
	typ       record.Type
	evaluator func() Evaluator // a new one, with buffers of its own
	kernel    func() Kernel    // likewise
	constant  *record.Value    // if it reads no field
	field     string           // if it is just a field
	slot      int
	fraction  *fraction // if it rests on a quotient
}

var null record.Value

func boolValue(b bool) record.Value {
	if b {
		return record.Value{Type: record.Bool, N: 1}
	}
	return record.Value{Type: record.Bool}
}

func intValue(n int64) record.Value { return record.Value{Type: record.Int, N: n} }

// stringValue returns null for no text, as for an empty cell.
func stringValue(text []byte) record.Value {
	if len(text) == 0 {
		return null
	}
	return record.Value{Type: record.String, Text: text}
}

func constantTerm(t record.Type, v record.Value) *term {
	v.Text = slices.Clip(v.Text) // goroutines share it, so an append must copy
	return &term{typ: t, constant: &v, kernel: constantKernel(v), evaluator: func() Evaluator {
		return func([]record.Value) (record.Value, error) { return v, nil }
	}}
}

func fieldTerm(name string, slot int, t record.Type) *term {
	return &term{typ: t, field: name, slot: slot, kernel: fieldKernel(slot), evaluator: func() Evaluator {
		return func(row []record.Value) (record.Value, error) { return row[slot], nil }
	}}
}

// derive makes a term of others. If they are all constant it is computed now,
// so that its error shows before any record is read.
// With no kernel, it is worked out row by row.
func derive(t record.Type, parts []*term, kernel func() Kernel, evaluator func() Evaluator) (*term, error) {
	if kernel == nil {
		kernel = byRow(evaluator)
	}
	if slices.ContainsFunc(parts, func(p *term) bool { return p.constant == nil }) {
		return &term{typ: t, evaluator: evaluator, kernel: kernel}, nil
	}
	v, err := evaluator()(nil)
	if err != nil {
		return nil, err
	}
	return constantTerm(t, v), nil
}

func evaluators(terms []*term) []Evaluator {
	all := make([]Evaluator, len(terms))
	for i, t := range terms {
		all[i] = t.evaluator()
	}
	return all
}

// operation computes a value from its arguments, which it must not change. It
// may build the result's text in buf, which nothing else writes to.
type operation func(a []record.Value, buf *[]byte) (record.Value, error)

// strict applies an operation, but gives null if any argument is null.
func strict(name string, t record.Type, args []*term, op operation) (*term, error) {
	return apply(name, t, args, len(args), op)
}

// apply applies an operation, but gives null if one of the first few arguments is null.
func apply(name string, t record.Type, args []*term, few int, op operation) (*term, error) {
	return derive(t, args, applyKernel(shortcutFor(name, t, len(args)), args, few, op), func() Evaluator {
		evaluate := evaluators(args)
		values := make([]record.Value, len(args))
		var buf []byte
		return func(row []record.Value) (record.Value, error) {
			for i, arg := range args {
				var err error
				if arg.field != "" {
					values[i] = row[arg.slot]
				} else if values[i], err = evaluate[i](row); err != nil {
					return null, err
				}
				if values[i].Type == record.Null && i < few {
					return values[i], nil // which keeps the cause of an unknown
				}
			}
			v, err := op(values, &buf)
			if err != nil {
				return null, fmt.Errorf("%s: %w", showCall(name, values), err)
			}
			return v, nil
		}
	})
}

// showCall writes an operator or a function with the values that it was given.
func showCall(name string, values []record.Value) string {
	shown := make([]string, len(values))
	for i, v := range values {
		shown[i] = show(v)
	}
	if _, ok := arithmetic[name]; ok && len(shown) == 2 {
		return shown[0] + " " + name + " " + shown[1]
	}
	return name + "(" + strings.Join(shown, ", ") + ")"
}

func show(v record.Value) string {
	switch v.Type {
	case record.Null:
		return "null"
	case record.String:
		return record.Quote(v.Text)
	}
	return v.String()
}
