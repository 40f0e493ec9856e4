package parse

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"example.com/weir/internal/formats/avro"
)

// Avro comes as the text of package avro, with a message on each line. People see a record as JSON, and
// correct it so. That is spelt only for the records that are shown, and gives the same cells.

// maxAvroSchemas bounds what a stretch of a topic can make Weir ask its registry for.
const maxAvroSchemas = 1000

var (
	errNotFramed = errors.New("the message is not framed for a schema registry, with a zero byte and a schema's id; " +
		"if it is a JSON object, replay it")
	errAvroNotUTF8    = errors.New("a string is not UTF-8")
	errTooManySchemas = fmt.Errorf("the batch has met over %d schemas in this partition; replay the message",
		maxAvroSchemas)
)

// readAvroTop takes a file's schema from its first line.
func (l *Layout) readAvroTop(top []byte, _ bool, s Settings) (start int, err error) {
	first, _, _ := bytes.Cut(top, []byte("\n"))
	l.Schemas = map[uint32]avro.Definition{}
	if s.Schemas == nil {
		l.Schemas[0] = avro.Definition{Texts: []string{string(first)}}
	}
	return min(len(first)+1, len(top)), nil
}

// avroInspector keeps the schemas of a topic's messages in the layout, so that no reader needs the registry.
type avroInspector struct {
	*keyFinder
	message avro.Message
}

func newAvroInspector(l *Layout, s Settings) inspector {
	return &avroInspector{keyFinder: findKeys(l, s)}
}

func (a *avroInspector) visit(lines []byte, line int64) error {
	for text := range bytes.Lines(lines) {
		if a.settings.Schemas == nil && a.done() {
			break
		}
		if err := a.keepSchema(trimNewline(text)); err != nil {
			return err
		}
		if err := a.visitRecord(trimNewline(text), line); err != nil {
			return err
		}
		line++
	}
	return nil
}

func (a *avroInspector) keepSchema(line []byte) (err error) {
	const headerLetters = 8
	schemas := a.layout.Schemas
	a.message, _ = avro.FromLine(a.message[:0], line[:min(len(line), headerLetters)]) // or else it is rejected
	if a.settings.Schemas == nil || !a.message.IsFramed() || len(schemas) == maxAvroSchemas {
		return nil
	}
	if _, known := schemas[a.message.SchemaID()]; !known {
		schemas[a.message.SchemaID()], err = a.settings.Schemas(a.message.SchemaID())
	}
	return err
}

// avroDecoder decodes the messages of one file.
type avroDecoder struct {
	layout  *Layout
	parsed  map[uint32]parsedSchema
	message avro.Message
}

type parsedSchema struct {
	*avro.Schema
	err error
}

// schemaOf reads a line's message, and returns its schema.
func (d *avroDecoder) schemaOf(line []byte) (_ *avro.Schema, err error) {
	if d.message, err = avro.FromLine(d.message[:0], line); err != nil || !d.message.IsFramed() {
		return nil, errNotFramed
	}
	id := d.message.SchemaID()
	schema, known := d.parsed[id]
	if known {
		return schema.Schema, schema.err
	}
	definition, kept := d.layout.Schemas[id]
	if !kept {
		return nil, errTooManySchemas
	}
	if schema.Schema, schema.err = definition.Parse(); schema.err != nil {
		schema.err = fmt.Errorf("schema %d: %w", id, schema.err)
	}
	if d.parsed == nil {
		d.parsed = map[uint32]parsedSchema{}
	}
	d.parsed[id] = schema
	return schema.Schema, schema.err
}

func (d *avroDecoder) decode(line []byte) (*avro.Schema, map[string]any, error) {
	schema, err := d.schemaOf(line)
	if err != nil {
		return nil, nil, err
	}
	fields, err := schema.Decode(d.message.Datum())
	return schema, fields, err
}

// appendShown appends a line's record as people see it.
func (d *avroDecoder) appendShown(dst, line []byte) []byte {
	schema, fields, err := d.decode(line)
	if err != nil {
		return d.message.AppendUnread(dst)
	}
	return avro.AppendObject(dst, fields, schema.Fields)
}

// avroSplitter picks the cells out of a record, by the same paths as in JSON.
type avroSplitter struct {
	avroDecoder
	json *jsonSplitter // has the paths and the cells, and reads a string that holds JSON
	text []byte
}

func newAvroSplitter(l *Layout) splitter {
	return &avroSplitter{avroDecoder: avroDecoder{layout: l}, json: newJSONSplitter(l)}
}

func (a *avroSplitter) names(line []byte, visit func(name []byte)) error {
	schema, err := a.schemaOf(line)
	for i := 0; err == nil && i < len(schema.Fields); i++ {
		a.text = append(a.text[:0], schema.Fields[i]...)
		visit(a.text)
	}
	return err
}

func (a *avroSplitter) split(line []byte) ([][]byte, error) {
	j := a.json
	clear(j.cells)
	j.unescaped, a.text = j.unescaped[:0], a.text[:0]
	schema, fields, err := a.decode(line)
	for i := 0; err == nil && i < len(schema.Fields); i++ {
		name := schema.Fields[i]
		value, has := fields[name]
		key := j.root.findAt(i, []byte(name))
		if key == nil && j.surplus {
			err = errSurplusKey
		} else if key != nil && has {
			err = a.take(key, name, value)
		}
	}
	return j.cells, err
}

// take fills the cells that a value gives, and follows paths into it.
func (a *avroSplitter) take(key *jsonKey, name string, value any) error {
	if key.column >= 0 {
		cell := &a.json.cells[key.column]
		if *cell != nil {
			return a.json.twice(key, []byte(name))
		}
		*cell = a.cellOf(value)
		if !utf8.Valid(*cell) {
			return fmt.Errorf("%s: %w", name, errAvroNotUTF8)
		}
	}
	if key.children == nil {
		return nil
	}
	switch v := value.(type) {
	case nil:
		a.takeNull(key)
	case string:
		return a.json.readInText(key, []byte(name), []byte(v))
	case map[string]any:
		return a.takeMembers(key, v)
	}
	return nil
}

func (a *avroSplitter) takeMembers(parent *jsonKey, members map[string]any) error {
	names := make([]string, 0, 8)
	for name := range members {
		if parent.find([]byte(name)) != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names) // so that a record always has the same error
	for _, name := range names {
		if err := a.take(parent.find([]byte(name)), name, members[name]); err != nil {
			return err
		}
	}
	return nil
}

// takeNull states a null for all that a null would hold.
func (a *avroSplitter) takeNull(key *jsonKey) {
	for _, child := range key.children {
		if child == nil {
			continue
		}
		if child.column >= 0 && a.json.cells[child.column] == nil {
			a.json.cells[child.column] = []byte{}
		}
		a.takeNull(child)
	}
}

// cellOf returns a value's text, with the byte after it that isJSONNumber goes by.
func (a *avroSplitter) cellOf(value any) []byte {
	if value == nil {
		return []byte{}
	}
	start, after := len(a.text), byte(',')
	var isString bool
	a.text, isString = avro.AppendText(a.text, value)
	if isString {
		after = '"'
	}
	a.text = append(a.text, after)
	return a.text[start : len(a.text)-1]
}

// explainUnread rewords the error for a line of JSON that is a message in hex.
func explainUnread(line []byte, err error) error {
	message := avro.FromUnread(line)
	if message == nil {
		return err
	}
	return fmt.Errorf("the message is framed for a schema registry, with the schema %d; set collect.schema_registry "+
		"and replay it, or if that cannot read it correct it as a JSON object", message.SchemaID())
}
