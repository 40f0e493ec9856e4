// Package avro reads Avro, from container files and from messages that are framed for a schema registry.
//
// Both become the same text for package parse: a first line that holds no record, and then a line
// for each Message, in base64. So the text can be cut into blocks at any line, and depends neither on a
// file's codec nor on where its blocks end. In a file's text, the first line is the schema, whose id is 0.
package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"
)

// MaxSchemaBytes is the size of the largest schema, with all that it refers to.
const MaxSchemaBytes = 1_000_000

// Definition is what is known of the schema with some id. The catalog stores it.
type Definition struct {
	// Texts has the schemas that it refers to, each before its first use, and then itself.
	Texts []string `json:"texts,omitempty"`
	// Fault, in place of those, is why no message with that id can be read.
	Fault string `json:"fault,omitempty"`
}

// Schema decodes records. It is safe for concurrent use.
type Schema struct {
	schema *avro.Schema
	shape  *shape
	// Fields names those of a record in their order, or of all the records of a union.
	Fields []string
}

// Shorten returns a schema on one line, without its documentation and defaults. Neither bears on
// what a record says, and writers have long got away with defaults that a strict reader refuses.
func Shorten(text string) (string, error) {
	var schema any
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&schema); err != nil {
		return "", fmt.Errorf("the schema is not JSON: %w", err)
	}
	dropNotes(schema)
	short, err := json.Marshal(schema)
	return string(short), err
}

func dropNotes(schema any) {
	switch v := schema.(type) {
	case []any:
		for _, item := range v {
			dropNotes(item)
		}
	case map[string]any:
		delete(v, "doc")
		delete(v, "default")
		for _, member := range v {
			dropNotes(member)
		}
	}
}

// Parse returns the schema, or why it cannot be used.
func (d Definition) Parse() (*Schema, error) {
	if len(d.Texts) == 0 {
		return nil, errors.New(d.Fault)
	}
	var named avro.SchemaCache
	s, free, shapes := &Schema{}, freeValues{}, namedShapes{}
	for _, text := range d.Texts {
		var err error
		if s.schema, err = named.Parse(text, parseOptions...); err != nil {
			return nil, fmt.Errorf("the schema is not valid: %.300s", err.Error())
		}
		if _, ok := free.count(s.schema.Root()); !ok {
			return nil, fmt.Errorf("a record of the schema has over %d nulls and inner records, "+
				"each of which takes no bytes", maxFreeValues)
		}
		s.shape = shapes.shapeOf(s.schema.Root(), "")
	}
	root := s.schema.Root()
	records := []avro.SchemaNode{*root}
	isUnion := root.Type == "union"
	if isUnion {
		records = root.Branches
	}
	for _, r := range records {
		if r.Type != "record" { // it may be the name of one
			if referred, err := r.Schema(parseOptions...); err == nil {
				r = *referred.Root()
			}
		}
		for _, field := range r.Fields {
			if !isUnion || !slices.Contains(s.Fields, field.Name) {
				s.Fields = append(s.Fields, field.Name)
			}
		}
	}
	if len(s.Fields) == 0 {
		return nil, fmt.Errorf("the schema is of the type %.60s, and must be a record with fields", root.Type)
	}
	return s, nil
}

// maxFreeValues keeps each byte of a file from standing for more values than there is time for.
const maxFreeValues = 1000

// freeValues has, by the last part of a type's name, how many values it always holds that take no bytes.
type freeValues map[string]int

// count returns that for a type, and whether it and all types in it are within the limit.
func (f freeValues) count(t *avro.SchemaNode) (count int, ok bool) {
	lastPart := func(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
	for _, inner := range slices.Concat(t.Branches, valueOf(t.Items), valueOf(t.Values)) {
		if _, ok := f.count(&inner); !ok {
			return 0, false
		}
	}
	count = f[lastPart(t.Type)]
	if t.Type == "null" || t.Type == "record" || t.Type == "error" || (t.Type == "fixed" && t.Size == 0) {
		count = 1
	}
	for i := range t.Fields {
		inner, ok := f.count(&t.Fields[i].Type)
		count += inner
		if !ok || count > maxFreeValues {
			return 0, false
		}
	}
	if name := lastPart(t.Name); name != "" {
		f[name] = max(f[name], count)
	}
	return count, true
}

func valueOf(t *avro.SchemaNode) []avro.SchemaNode {
	if t == nil {
		return nil
	}
	return []avro.SchemaNode{*t}
}

// Decode returns a record's fields. A value is nil, a bool, an int32, an int64, a float32, a float64,
// a Decimal, a string, a []byte, a []any or a map[string]any. Dates, times and UUIDs are strings.
func (s *Schema) Decode(datum []byte) (map[string]any, error) {
	_, values, err := s.measure(datum)
	if values > maxValues {
		return nil, errTooManyValues
	}
	if err != nil {
		return nil, err
	}
	var value any
	rest, err := s.schema.Decode(datum, &value)
	fields, isRecord := value.(map[string]any)
	switch {
	case err != nil:
		for errors.Unwrap(err) != nil { // what is around the cause speaks of Go's types
			err = errors.Unwrap(err)
		}
		return nil, fmt.Errorf("the record does not fit its schema: %.300s", err.Error())
	case len(rest) > 0:
		return nil, errors.New("the record does not fit its schema, as it goes on after its last field")
	case !isRecord:
		return nil, errors.New("the value is not a record")
	}
	return fields, nil
}
