package avro

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/avro"
)

// A decoded value takes up to a few hundred bytes, and a stored one may take none.
// So a record is measured first, which takes no memory.

const (
	maxValues = 1_000_000
	// valuesPerByte is how many more a record may have for each of its bytes, and still be followed to its end.
	valuesPerByte = 8
	// nameBytes of a field's name or a symbol count as a further value, since JSON spells those out each time.
	nameBytes = 64
	maxDepth  = 1000
)

var (
	errTooManyValues = errors.New("a record has over a million values; have it written as several")
	errEndsEarly     = errors.New("the record does not fit its schema, as it ends before its last field")
	errMisfit        = errors.New("the record does not fit its schema, as a length or a union's choice is out of range")
	errTooDeep       = fmt.Errorf("the record does not fit its schema, or is nested over %d deep", maxDepth)
)

// shape is how the values of a type are stored.
type shape struct {
	kind  shapeKind
	size  int      // of one that is fixed
	inner []*shape // a record's fields, a union's branches, or the parts of an array's or a map's entry
	names int      // what its names or its longest symbol count for
}

type shapeKind uint8

const (
	fixedShape shapeKind = iota
	numberShape
	sizedShape
	recordShape
	unionShape
	blocksShape
)

var primitiveShapes = map[string]*shape{
	"null": {}, "boolean": {size: 1}, "float": {size: 4}, "double": {size: 8},
	"int": {kind: numberShape}, "long": {kind: numberShape}, "bytes": {kind: sizedShape}, "string": {kind: sizedShape},
}

// namedShapes has those of records, enums and fixed types, by their full names.
type namedShapes map[string]*shape

// shapeOf returns that of a type within a namespace.
func (n namedShapes) shapeOf(t *avro.SchemaNode, namespace string) *shape {
	switch t.Type {
	case "record", "error", "enum", "fixed":
		return n.define(t)
	case "array":
		return &shape{kind: blocksShape, inner: []*shape{n.shapeOf(t.Items, namespace)}}
	case "map":
		return &shape{kind: blocksShape, inner: []*shape{primitiveShapes["string"], n.shapeOf(t.Values, namespace)}}
	case "union":
		union := &shape{kind: unionShape}
		for i := range t.Branches {
			union.inner = append(union.inner, n.shapeOf(&t.Branches[i], namespace))
		}
		return union
	}
	name := fullName(namespace, t.Type)
	if known := cmp.Or(primitiveShapes[t.Type], n[name], n[fullName("", t.Type)]); known != nil {
		return known
	}
	return n.named(name) // which is defined further on
}

// fullName always has a dot.
func fullName(namespace, name string) string {
	if strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (n namedShapes) named(name string) *shape {
	if n[name] == nil {
		n[name] = &shape{}
	}
	return n[name]
}

func (n namedShapes) define(t *avro.SchemaNode) *shape {
	name := fullName(t.Namespace, t.Name)
	s := n.named(name)
	switch t.Type {
	case "fixed":
		*s = shape{size: t.Size}
	case "enum":
		*s = shape{kind: numberShape}
		for _, symbol := range t.Symbols {
			s.names = max(s.names, len(symbol)/nameBytes)
		}
	default:
		*s = shape{kind: recordShape}
		for i, field := range t.Fields {
			s.inner = append(s.inner, n.shapeOf(&t.Fields[i].Type, name[:strings.LastIndexByte(name, '.')]))
			s.names += len(field.Name) / nameBytes
		}
	}
	return s
}

// measure returns the size of the record at the start of some data, and how many values it has.
func (s *Schema) measure(data []byte) (size, values int, err error) {
	m := measuring{data: data}
	err = m.pass(s.shape, 0)
	return m.at, m.values, err
}

type measuring struct {
	data       []byte
	at, values int
}

func (m *measuring) pass(s *shape, depth int) error {
	if s.kind != unionShape {
		m.values += 1 + s.names
	}
	switch {
	case m.values > maxValues+valuesPerByte*m.at:
		return errTooManyValues
	case depth > maxDepth:
		return errTooDeep
	case s.kind == fixedShape:
		return m.passBytes(int64(s.size))
	case s.kind == recordShape:
		return m.passEach(s.inner, depth)
	case s.kind == blocksShape:
		return m.passBlocks(s.inner, depth)
	}
	n, err := m.number()
	switch {
	case err != nil || s.kind == numberShape:
		return err
	case s.kind == sizedShape:
		return m.passBytes(n)
	case n < 0 || n >= int64(len(s.inner)):
		return errMisfit
	}
	return m.pass(s.inner[n], depth+1)
}

func (m *measuring) passEach(shapes []*shape, depth int) error {
	for _, s := range shapes {
		if err := m.pass(s, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (m *measuring) passBlocks(entry []*shape, depth int) error {
	for {
		count, err := m.number()
		if err == nil && count < 0 { // the size of the entries follows
			count = -count
			_, err = m.number()
		}
		if err != nil || count == 0 {
			return err
		}
		for range uint64(count) {
			if err := m.passEach(entry, depth); err != nil {
				return err
			}
		}
	}
}

func (m *measuring) passBytes(size int64) error {
	switch {
	case size < 0:
		return errMisfit
	case size > int64(len(m.data)-m.at):
		return errEndsEarly
	}
	m.at += int(size)
	return nil
}

func (m *measuring) number() (int64, error) {
	n, size := binary.Varint(m.data[m.at:])
	switch {
	case size < 0:
		return 0, errMisfit
	case size == 0:
		return 0, errEndsEarly
	}
	m.at += size
	return n, nil
}
