package parse

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// Itself is the path of an element that is a single value, and no object.
const Itself = "."

// Elements reads the elements of JSON arrays, or the repeats of an XML element, one list at a time.
type Elements struct {
	fields   []profiles.Field
	binding  *Binding
	xml      *xmlRepeats
	inXML    *Binding
	splitter *jsonSplitter
	single   int // the field that takes an element which is no object, or -1
	decoder  jsontext.Decoder
	input    bytes.Buffer
}

// NewElements returns a reader of some fields, whose paths start at the element.
func NewElements(format *profiles.Format, fields []profiles.Field) *Elements {
	layout := &Layout{Kind: "jsonl"}
	for _, f := range fields {
		if Find(layout.Columns, f.From) < 0 {
			layout.Columns = append(layout.Columns, f.From)
		}
	}
	binding, _ := Bind(layout, format, fields) // the layout has every field's column
	e := &Elements{fields: fields, binding: binding, splitter: newJSONSplitter(layout)}
	e.xml = newXMLRepeats(layout.Columns, SettingsFor(format, fields))
	e.inXML, _ = Bind(&Layout{Kind: "xml", Columns: layout.Columns}, format, fields)
	e.single = Find(layout.Columns, Itself)
	if len(layout.Columns) == 1 {
		e.single = 0
	}
	return e
}

// Each parses each element of an array into values, and visits it. Lacks reports a field that it does not have.
func (e *Elements) Each(array []byte, values []record.Value, visit func(lacks func(field int) bool)) error {
	var cells [][]byte
	lacks := func(field int) bool { return cells[Find(e.splitter.columns, e.fields[field].From)] == nil }
	if isAt(array, 0, '<') {
		return e.eachInXML(array, values, func(of [][]byte) {
			cells = of
			visit(lacks)
		})
	}
	e.input = *bytes.NewBuffer(array)
	e.decoder.Reset(&e.input, jsontext.AllowDuplicateNames(true))
	if token, err := e.decoder.ReadToken(); err != nil || token.Kind() != '[' {
		return fmt.Errorf("%s is not a JSON array", record.Quote(array))
	}
	for n := 1; e.decoder.PeekKind() != ']'; n++ {
		element, err := e.decoder.ReadValue()
		if err == nil {
			// The array has the byte after the element, which tells a number from a string.
			end := int(e.decoder.InputOffset())
			cells, err = e.split(array[end-len(element) : end])
		}
		if err == nil {
			err = e.binding.Parse(cells, values)
		}
		if err != nil {
			return fmt.Errorf("element %d: %w", n, err)
		}
		visit(lacks)
	}
	_, _ = e.decoder.ReadToken() // the ] that was just seen
	if !isBlank(array[e.decoder.InputOffset():]) {
		return errors.New("the text goes on after its JSON array")
	}
	return nil
}

func (e *Elements) eachInXML(elements []byte, values []record.Value, visit func(cells [][]byte)) error {
	for n := 1; len(elements) > 0; n++ {
		cells, rest, err := e.xml.next(elements)
		if err == nil {
			err = e.inXML.Parse(cells, values)
		}
		if err != nil {
			return fmt.Errorf("element %d: %w", n, err)
		}
		visit(cells)
		elements = rest
	}
	return nil
}

// split returns an element's cells.
func (e *Elements) split(element []byte) (cells [][]byte, err error) {
	itself := Find(e.splitter.columns, Itself)
	switch {
	case element[0] == '{':
		cells, err = e.splitter.split(element)
	case e.single >= 0:
		cells, err = e.splitter.split([]byte("{}"))
		itself = e.single
	default:
		return nil, fmt.Errorf("%s is not a JSON object", record.Quote(element))
	}
	if itself >= 0 {
		cells[itself] = e.splitter.text(element)
	}
	return cells, err
}
