package parse

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/weir/internal/record"
)

// A file can use any number of keys that no field wants. Only some are remembered.
const (
	maxCachedKeys     = 4 * MaxColumns
	maxCachedKeyBytes = 256
)

// jsonKey is a key that a column reads, or that leads to one.
type jsonKey struct {
	column   int // -1 for none
	children map[string]*jsonKey
	base64Of *jsonKey // whose object this key holds in base64
	members  jsonMembers
	recent   []recentKey // by place in the last object
	leads    [][]lead    // by place
}

type recentKey struct {
	name []byte
	key  *jsonKey
}

// child returns the key under this one that has a name, and adds it if need be.
func (k *jsonKey) child(name string) *jsonKey {
	if k.children == nil {
		k.children = map[string]*jsonKey{}
	}
	if k.children[name] == nil {
		k.children[name] = &jsonKey{column: -1}
	}
	return k.children[name]
}

// addPath makes a column reachable. A dot in its path may be a step into an
// object, or part of a key.
func (k *jsonKey) addPath(path string, column int) {
	k.child(path).column = column
	if first, rest, nested := strings.Cut(path, "."); nested {
		k.child(first).addPath(rest, column)
	}
}

// findAt is find for the member at a place in its object. Objects mostly have their keys in one order, so
// it first tries the key that the last one had there.
func (k *jsonKey) findAt(place int, name []byte) *jsonKey {
	switch {
	case place >= MaxColumns || place > len(k.recent) || len(name) > maxCachedKeyBytes:
		return k.find(name)
	case place == len(k.recent):
		k.recent = append(k.recent, recentKey{})
	case bytes.Equal(k.recent[place].name, name):
		return k.recent[place].key
	}
	r := &k.recent[place]
	r.name, r.key = append(r.name[:0], name...), k.find(name)
	return r.key
}

// find matches a key as a CSV header is matched.
func (k *jsonKey) find(name []byte) *jsonKey {
	if found, known := k.children[string(name)]; known {
		return found
	}
	var found *jsonKey
	folded := record.Fold(string(name))
	for other, child := range k.children {
		if child != nil && record.Fold(other) == folded {
			if found != nil && found != child {
				return nil
			}
			found = child
		}
	}
	if k.children != nil && len(k.children) < maxCachedKeys && len(name) <= maxCachedKeyBytes {
		k.children[string(name)] = found
	}
	return found
}

// jsonSplitter picks the cells out of an object. A string gives its text, null
// gives an empty cell, and anything else its JSON as written.
type jsonSplitter struct {
	root      jsonKey
	columns   []string
	surplus   bool
	cells     [][]byte
	unescaped []byte
	// filled counts the lines that readUsual has begun, and filledBy has the last of them with each column.
	filled   int
	filledBy []int
}

func newJSONSplitter(l *Layout) *jsonSplitter {
	j := &jsonSplitter{columns: l.Columns, surplus: l.Surplus, cells: make([][]byte, len(l.Columns))}
	j.filledBy = make([]int, len(l.Columns))
	for i, path := range l.Columns {
		j.root.addPath(path, i)
	}
	if data := j.root.children["data"]; data != nil && data.children != nil { // a CloudEvent has one or the other
		j.root.child("data_base64").base64Of = data
	}
	return j
}

func (j *jsonSplitter) split(line []byte) ([][]byte, error) {
	clear(j.cells)
	j.unescaped = j.unescaped[:0]
	if err := j.read(&j.root, line); err != nil {
		return j.cells, explainUnread(line, err)
	}
	return j.cells, nil
}

func (j *jsonSplitter) names(object []byte, visit func(name []byte)) error {
	m := &j.root.members
	m.reset(object)
	for m.next() {
		visit(m.name)
	}
	return m.err
}

// read fills the cells that the members of an object give, and follows paths into them.
func (j *jsonSplitter) read(parent *jsonKey, object []byte) error {
	m := &parent.members
	m.reset(object)
	for i := 0; m.next(); i++ {
		key := parent.findAt(i, m.name)
		value := m.value
		if key == nil && j.surplus && parent == &j.root {
			return errSurplusKey
		}
		if key == nil {
			continue
		}
		if key.column >= 0 {
			if j.cells[key.column] != nil {
				return j.twice(key, m.name)
			}
			j.cells[key.column] = j.text(value)
		}
		if key.base64Of != nil && value[0] == '"' {
			var err error
			if value, err = base64.StdEncoding.AppendDecode(nil, j.text(value)); err != nil {
				return fmt.Errorf("data_base64 is not base64: %w", err)
			}
			key, value = key.base64Of, bytes.TrimSpace(value)
		}
		if key.children == nil {
			continue
		}
		if err := j.readInside(key, m.name, value); err != nil {
			return err
		}
	}
	return m.err
}

func (j *jsonSplitter) twice(key *jsonKey, name []byte) error {
	return fmt.Errorf("the object has the key %q twice, the second time as %s; "+
		"if two spellings are two fields, list both under collect.fields", j.columns[key.column], record.Quote(name))
}

// readInside follows paths into an object, or into a string that holds one.
func (j *jsonSplitter) readInside(key *jsonKey, name, value []byte) error {
	if isAt(value, 0, '{') {
		return j.read(key, value)
	}
	if len(value) < 2 || value[0] != '"' {
		return nil
	}
	return j.readInText(key, name, j.text(value))
}

// readInText follows paths into the text of a string, if that is an object.
func (j *jsonSplitter) readInText(key *jsonKey, name, text []byte) error {
	text = bytes.TrimSpace(text)
	if !isAt(text, 0, '{') {
		return nil
	}
	if err := j.read(key, text); err != nil {
		return fmt.Errorf("in the text of %s: %w", record.Quote(name), err)
	}
	return nil
}

// isJSONNumber tells a number from a string that spells one, by the byte after a
// jsonSplitter's cell. After a string that is a quote.
func isJSONNumber(cell []byte) bool {
	return cap(cell) > len(cell) && cell[:len(cell)+1][len(cell)] != '"'
}

// text returns the cell for a JSON value: nothing for null, the text of a string, and otherwise the JSON.
func (j *jsonSplitter) text(value []byte) []byte {
	switch {
	case value[0] == 'n':
		return value[:0]
	case value[0] != '"':
		return value
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	}
	start := len(j.unescaped)
	j.unescaped, _ = jsontext.AppendUnquote(j.unescaped, value) // the decoder has checked it
	j.unescaped = append(j.unescaped, '"')                      // for isJSONNumber
	return j.unescaped[start : len(j.unescaped)-1]
}

// IsJSONNumber reports whether a cell of a JSON record that looks like a number is one, and not text.
func (r *Records) IsJSONNumber(column, i int) bool {
	if column < 0 {
		return false
	}
	if r.table != nil && r.table.vector(column) != nil {
		return r.table.vector(column).Tags[r.firstRow+i].IsShort()
	}
	return isJSONNumber(r.cellsOf(column)[i])
}
