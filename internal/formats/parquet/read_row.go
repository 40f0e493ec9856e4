package parquet

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"example.com/weir/internal/formats/parse"
)

// field is a node of a Parquet schema.
type field struct {
	key                 []byte // quoted, with its colon
	repeated            bool
	defined, repetition int // its levels
	first, end          int // the leaf columns under it

	children []*field
	leaf     appendValue
	wrapper  bool // it is written as its only child
	entry    bool // of a map: a key and a value
}

var errUneven = errors.New("its columns do not agree")

func tooLarge(maxBytes int) error {
	return fmt.Errorf("the row is larger than the limit of %s; to read it raise collect.max_record_size",
		humanize.Bytes(uint64(maxBytes)))
}

// rowWriter writes a Parquet row as a JSON object.
type rowWriter struct {
	values   [][]parquet.Value // by leaf column: those of the row that are not yet written
	text     []byte
	maxBytes int
	err      error
}

func logicalType(c *parquet.Column) format.LogicalTypeValue {
	if logical := c.Type().LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// describe turns a column of the schema, and all under it, into fields.
func (w *rowWriter) describe(c *parquet.Column) (f *field, err error) {
	f = &field{
		key: append(parse.AppendJSONString(nil, []byte(c.Name())), ':'), repeated: c.Repeated() && c.Depth() > 0,
		defined: c.MaxDefinitionLevel(), repetition: c.MaxRepetitionLevel(), first: len(w.values),
	}
	if c.Leaf() {
		w.values = append(w.values, nil)
		f.leaf = leafWriter(c)
	}
	for _, column := range c.Columns() {
		child, err := w.describe(column)
		if err != nil {
			return nil, err
		}
		f.children = append(f.children, child)
	}
	f.end = len(w.values)
	if f.end == f.first {
		return nil, fmt.Errorf("the group %q has no columns", c.Name())
	}
	if len(f.children) == 1 && f.children[0].repeated {
		items := f.children[0]
		switch logicalType(c).(type) {
		case *format.ListType:
			f.wrapper, items.wrapper = true, len(items.children) == 1 && c.Columns()[0].Name() != "array"
		case *format.MapType:
			items.entry = len(items.children) == 2 && items.children[0].leaf != nil
			f.wrapper = true
		}
	}
	return f, nil
}

// line returns a row as a line of JSON, which is valid until the next call.
func (w *rowWriter) line(root *field, row parquet.Row) ([]byte, error) {
	clear(w.values)
	row.Range(func(column int, values []parquet.Value) bool {
		w.values[column] = values
		return true
	})
	w.text = w.text[:0]
	w.content(root)
	w.text = append(w.text, '\n')
	return w.text, w.err
}

// take uses up the next value of a leaf column.
func (w *rowWriter) take(column int) (v parquet.Value) {
	switch {
	case len(w.values[column]) == 0:
		w.err = errUneven
	case len(w.text) > w.maxBytes:
		w.err = tooLarge(w.maxBytes)
	default:
		v, w.values[column] = w.values[column][0], w.values[column][1:]
	}
	return v
}

// field writes a field: null if it is absent, all its items if it repeats, and otherwise its value.
func (w *rowWriter) field(f *field) {
	brackets := "[]"
	if f.entry {
		brackets = "{}"
	}
	switch next := w.values[f.first]; {
	case w.err != nil:
	case len(next) == 0 || next[0].DefinitionLevel() < f.defined:
		for column := f.first; column < f.end; column++ {
			w.take(column)
		}
		if !f.repeated {
			brackets = "null"
		}
		w.text = append(w.text, brackets...)
	case f.repeated:
		w.text = append(w.text, brackets[0])
		w.content(f)
		for w.err == nil && w.repeats(f) {
			w.text = append(w.text, ',')
			w.content(f)
		}
		w.text = append(w.text, brackets[1])
	default:
		w.content(f)
	}
}

// repeats reports whether the next value is a further item of a repeated field.
func (w *rowWriter) repeats(f *field) bool {
	next := w.values[f.first]
	return len(next) > 0 && next[0].RepetitionLevel() == f.repetition
}

// content writes one value of a field that is known to be there.
func (w *rowWriter) content(f *field) {
	switch {
	case f.leaf != nil:
		if v := w.take(f.first); w.err == nil {
			w.text = f.leaf(w.text, v)
		}
	case f.wrapper:
		w.field(f.children[0])
	case f.entry:
		start := len(w.text)
		w.field(f.children[0])
		if !bytes.HasPrefix(w.text[start:], []byte(`"`)) {
			w.text = parse.AppendJSONString(w.text[:start], bytes.Clone(w.text[start:]))
		}
		w.text = append(w.text, ':')
		w.field(f.children[1])
	default:
		before := byte('{')
		for _, child := range f.children {
			w.text = append(append(w.text, before), child.key...)
			before = ','
			w.field(child)
		}
		w.text = append(w.text, '}')
	}
}
