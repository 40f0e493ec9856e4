package parse

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/record"
)

// maxRepeatsBytes bounds a cell, which outgrows its record where repeats nest or need their namespaces.
const maxRepeatsBytes = 64 << 20

// setPaths takes from the workflow file what says how the paths of an XML layout are read.
func (l *Layout) setPaths(s Settings) error {
	l.Namespaces, l.Repeats, l.Lone = s.Namespaces, nil, nil
	for _, path := range l.Columns {
		if err := checkXMLPath(path, s.Namespaces); err != nil {
			return errorf(0, "%v", err)
		}
		switch repeats := Find(s.Repeats, path) >= 0; {
		case repeats && isOfFile(path):
			return errorf(0, "%s is outside the records, so it has one value and cannot be exploded", path)
		case repeats:
			l.Repeats = append(l.Repeats, path)
		default:
			l.Lone = append(l.Lone, path)
		}
	}
	return nil
}

// xmlSplitter picks the cells out of an element. An attribute, or an element with no children, gives
// its text. Any other element gives its XML as written, and so does each repeat that is to be exploded.
type xmlSplitter struct {
	xmlWalker
	columns       []string
	lone, repeats []bool // by column, as in the layout
	ofFile, cells [][]byte
	counts        []int // of the values that each column has had
	copies        []byte
}

func newXMLSplitter(l *Layout) *xmlSplitter {
	x := &xmlSplitter{columns: l.Columns, counts: make([]int, len(l.Columns))}
	x.ofFile = make([][]byte, len(l.Columns))
	x.layout, x.take, x.lack = l, x.takeValue, x.takeNull
	x.copies = make([]byte, 0, 256)
	for i, path := range l.Columns {
		x.lone = append(x.lone, slices.Contains(l.Lone, path))
		x.repeats = append(x.repeats, slices.Contains(l.Repeats, path))
		if isOfFile(path) {
			x.ofFile[i] = append([]byte{}, l.OfFile[path]...)
		} else {
			x.root.addPath(path, i) // as setPaths has checked, unless it is a name that the file has
		}
	}
	return x
}

func (x *xmlSplitter) split(element []byte) ([][]byte, error) {
	err := x.splitSeeing(element, nil)
	return x.cells, err
}

// splitSeeing fills the cells, and shows each token to see, unless that is nil.
func (x *xmlSplitter) splitSeeing(element []byte, see func(xml.Token)) error {
	x.reset()
	x.cells, x.copies = append(x.cells[:0], x.ofFile...), x.copies[:0]
	clear(x.counts)
	elements := 0
	err := x.read(element, func(token xml.Token) error {
		if see != nil {
			see(token)
		}
		if len(x.open) > 0 {
			return nil
		}
		if _, starts := token.(xml.StartElement); starts {
			elements++
		}
		if text, _ := token.(xml.CharData); elements > 1 || !isBlank(text) {
			return errNotOneElement
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case len(x.open) > 0:
		return fmt.Errorf("not valid XML: the element %.60q has no end tag", x.open[len(x.open)-1].name.Local)
	case elements == 0:
		return errNotOneElement
	}
	return nil
}

var errNotOneElement = errors.New("a record in XML is one element, with nothing around it")

func (x *xmlSplitter) takeValue(column int, text []byte, of *xmlElement) error {
	cell := &x.cells[column]
	x.counts[column]++
	if of != nil && of.hasChildren {
		text = of.source
	}
	switch {
	case x.repeats[column] && of == nil:
		return fmt.Errorf("%s is no element; explode the element that has it", x.columns[column])
	case x.repeats[column] && of.isNil:
		x.takeNull(column, true)
	case len(*cell) > maxRepeatsBytes:
		return fmt.Errorf("the repeats of %s take over 64 MiB; make them the records", x.columns[column])
	case x.repeats[column]:
		*cell = x.appendAlone(*cell, of.source, of.bindings)
	case x.counts[column] == 1:
		start := len(x.copies)
		x.copies = append(x.copies, text...)
		*cell = slices.Clip(x.copies[start:])
	case x.lone[column]:
		return fmt.Errorf("the record has %s more than once, and it is read as one value; explode it, make the path "+
			"exact, or if the names differ in their prefixes set collect.namespaces", x.columns[column])
	default: // it only passes through
		*cell = append(append(*cell, '\n'), text...)
	}
	return nil
}

// takeNull states a null for what a nil element would hold. An element that is only empty is an empty list.
func (x *xmlSplitter) takeNull(column int, isNil bool) {
	if x.cells[column] == nil && (isNil || x.repeats[column]) {
		x.cells[column] = []byte{}
	}
}

// names visits a record's attributes, its children, and their attributes.
func (x *xmlSplitter) names(element []byte, visit func(name []byte)) error {
	// The token is seen before the walker takes it, so a scope of its own has the element's prefixes.
	scope := xmlScope{layout: x.layout}
	return x.splitSeeing(element, func(token xml.Token) {
		t, starts := token.(xml.StartElement)
		if !starts || len(x.open) > 1 {
			return
		}
		scope.bindings = append(scope.bindings[:0], x.bindings...)
		_ = scope.enter(t.Attr) // the walker meets any error too
		holder := ""
		if len(x.open) == 1 {
			holder, _ = scope.nameOf(t.Name)
			visit([]byte(holder))
			if len(x.layout.Repeats) > 0 && Find(x.layout.Repeats, holder) >= 0 {
				return
			}
			holder += "."
		}
		for _, a := range t.Attr {
			if _, declares := declaredPrefix(a); !declares && !isNilMark(a) {
				name, _ := scope.attributeName(a.Name)
				visit([]byte(holder + name))
			}
		}
	})
}

// xmlRepeats reads the elements that a splitter has kept for an explode step.
type xmlRepeats struct {
	splitter *xmlSplitter
	err      error // what is wrong with the paths
	columns  int
}

// newXMLRepeats returns a reader of some columns, whose paths start at the element.
func newXMLRepeats(columns []string, s Settings) *xmlRepeats {
	layout := &Layout{Kind: "xml", Columns: append(slices.Clone(columns), Itself)}
	err := layout.setPaths(s)
	if i := slices.IndexFunc(columns, isOfFile); i >= 0 {
		err = fmt.Errorf("the path %s starts at the top of the file, so list it under collect.fields", columns[i])
	}
	return &xmlRepeats{splitter: newXMLSplitter(layout), err: err, columns: len(columns)}
}

// next returns the cells of the first of some elements, and the others.
func (r *xmlRepeats) next(elements []byte) (cells [][]byte, rest []byte, err error) {
	size := 0
	if start := nextXMLPiece(elements, true); start.kind == xmlStart || start.kind == xmlEmpty {
		size = xmlElementSize(elements, start)
	}
	if r.err != nil || size == 0 {
		return nil, nil, cmp.Or(r.err, fmt.Errorf("%s is not an XML element", record.Quote(elements)))
	}
	cells, err = r.splitter.split(elements[:size])
	// As in JSON, a lone field takes an element that is a single value.
	itself := cells[r.columns]
	isValue := len(itself) > 0 && !r.splitter.open[:1][0].hasChildren
	if err == nil && r.columns == 1 && cells[0] == nil && isValue && !strings.ContainsAny(r.splitter.columns[0], "@.") {
		cells[0] = itself
	}
	return cells, bytes.TrimLeft(elements[size:], xmlSpaces), err
}
