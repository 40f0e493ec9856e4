package parse

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"example.com/weir/internal/record"
)

// xmlWalker takes the tokens of some XML, and finds the values at some paths.
type xmlWalker struct {
	xmlScope
	root xmlStep
	// fromAbove means that paths start with the outermost element's name, and not inside it.
	fromAbove bool
	// take is given each value at a column's path. Its element is nil for an attribute or a name.
	take func(column int, text []byte, of *xmlElement) error
	// lack is told of a column whose path goes on from an element that is nil, or else empty.
	lack func(column int, isNil bool)

	matcher xmlMatcher
	open    []xmlElement
	text    []byte // of the innermost element
	found   []*xmlStep
	input   bytes.Reader
}

// xmlElement is an element that is open.
type xmlElement struct {
	name        xml.Name
	steps       []*xmlStep // that lead to it
	bindings    int        // that it declares
	hasChildren bool
	isNil       bool
	start       int    // in the text that is read
	source      []byte // all of it as written, once it has ended
}

func (w *xmlWalker) reset() { w.open, w.bindings = w.open[:0], w.bindings[:0] }

// read goes through some whole tokens. It shows each to see first, unless that is nil.
func (w *xmlWalker) read(text []byte, see func(xml.Token) error) error {
	w.input.Reset(text)
	d := xml.NewDecoder(&w.input)
	for {
		from := int(d.InputOffset())
		token, err := d.RawToken() // which knows no entities but XML's own five
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return explainXML(err)
		}
		if see != nil {
			if err := see(token); err != nil {
				return err
			}
		}
		switch t := token.(type) {
		case xml.StartElement:
			err = w.start(t, from)
		case xml.EndElement:
			err = w.end(t, text[:d.InputOffset()])
		case xml.CharData:
			w.text = append(w.text, t...)
		case xml.Directive:
			err = errors.New("not valid XML: there is a <! that starts no comment and no CDATA")
		}
		if err != nil {
			return err
		}
	}
}

func explainXML(err error) error {
	problem := err.Error()
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		problem = syntax.Msg
	}
	switch {
	case strings.Contains(problem, "invalid UTF-8"):
		return errNotUTF8
	case strings.Contains(problem, "character entity"):
		_, entity, _ := strings.Cut(strings.TrimSuffix(problem, " (no semicolon)"), "entity ")
		return fmt.Errorf("not valid XML: %s is no entity of XML's own; "+
			"write &amp; for &, and any other character as itself or by its number", record.Quote([]byte(entity)))
	}
	// What follows may be a value, and only quoted ones can be hidden from observers.
	problem, _, _ = strings.Cut(problem, ":")
	return fmt.Errorf("not valid XML: %.200s", problem)
}

func (w *xmlWalker) start(t xml.StartElement, offset int) error {
	depth, bindings := len(w.open), len(w.bindings)
	if depth == maxXMLDepth {
		return errXMLTooDeep
	}
	if err := w.enter(t.Attr); err != nil {
		return err
	}
	name, err := w.nameOf(t.Name)
	if err != nil {
		return err
	}
	var steps []*xmlStep
	if depth < cap(w.open) {
		steps = w.open[:depth+1][depth].steps[:0]
	}
	switch {
	case depth > 0:
		w.open[depth-1].hasChildren = true
		steps = w.matcher.byElement(steps, w.open[depth-1].steps, name, t.Attr)
	case w.fromAbove:
		steps = w.matcher.byElement(steps, addStep(nil, &w.root), name, t.Attr)
	default:
		steps = addStep(steps, &w.root)
	}
	w.open = append(w.open, xmlElement{name: t.Name, steps: steps, bindings: len(w.bindings) - bindings, start: offset})
	w.text = w.text[:0]
	if err := w.takeNamed(elementName, name); err != nil {
		return err
	}
	return w.takeAttributes(t.Attr)
}

func (w *xmlWalker) takeAttributes(attributes []xml.Attr) error {
	e := &w.open[len(w.open)-1]
	for _, a := range attributes {
		if _, declares := declaredPrefix(a); declares || len(e.steps) == 0 {
			continue
		}
		value := strings.Trim(a.Value, xmlSpaces)
		if isNilMark(a) {
			e.isNil = value == "true" || value == "1"
			continue
		}
		name, err := w.attributeName(a.Name)
		if err == nil {
			err = w.takeNamed(name, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeNamed takes a value that the innermost element has in its tag.
func (w *xmlWalker) takeNamed(name, value string) error {
	w.found = w.found[:0]
	for _, step := range w.open[len(w.open)-1].steps {
		w.found = w.matcher.byName(w.found, step, name, nil)
	}
	for _, step := range w.found {
		for _, column := range step.columns {
			if err := w.take(column, []byte(value), nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// end takes the innermost element, which some text ends with.
func (w *xmlWalker) end(t xml.EndElement, through []byte) error {
	if len(w.open) == 0 {
		return fmt.Errorf("not valid XML: the end tag of %.60q ends no element", t.Name.Local)
	}
	e := &w.open[len(w.open)-1]
	if e.name != t.Name {
		return fmt.Errorf("not valid XML: the element %.60q has the end tag of %.60q", e.name.Local, t.Name.Local)
	}
	text := bytes.Trim(w.text, xmlSpaces)
	isEmpty := !e.hasChildren && len(text) == 0
	if e.isNil && !isEmpty {
		return fmt.Errorf("the element %.60q is marked as nil, and is not empty", e.name.Local)
	}
	if !w.fromAbove { // whose elements come in pieces
		e.source = through[e.start:]
	}
	for _, step := range e.steps {
		for _, column := range step.columns {
			if err := w.take(column, text, e); err != nil {
				return err
			}
		}
		if isEmpty && step.name != "**" && (step.named != nil || step.one != nil) {
			step.eachBelow(func(column int) { w.lack(column, e.isNil) })
		}
	}
	w.open, w.bindings, w.text = w.open[:len(w.open)-1], w.bindings[:len(w.bindings)-e.bindings], w.text[:0]
	return nil
}
