package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/weir/internal/record"
)

// A file can use any number of keys that no field wants. This many are remembered.
const maxCachedKeys = 4 * MaxColumns

var errNotObject = errors.New("the line is not a JSON object")

// checkJSONLines refuses JSON in another arrangement, each of whose lines would be a reject.
func checkJSONLines(top []byte, newline byte) error {
	first, _, _ := bytes.Cut(bytes.TrimSpace(top), []byte{newline})
	if first = bytes.TrimSpace(first); string(first) == "{" || bytes.HasPrefix(first, []byte("[")) {
		return errorf(1, "this is a JSON array or indented JSON; JSON Lines has one object on each line")
	}
	if len(first) > 0 && !bytes.Contains(top, []byte("{")) {
		return errorf(1, "this is not JSON Lines, which has one object on each line; check collect.format")
	}
	return nil
}

// jsonKey is a key that a column reads, or that leads to one.
type jsonKey struct {
	column   int // -1 for none
	children map[string]*jsonKey
	objects  jsonObjects
}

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
	if k.children != nil && len(k.children) < maxCachedKeys {
		k.children[string(name)] = found
	}
	return found
}

// jsonObjects walks objects, one at a time.
type jsonObjects struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	name    []byte
}

// members visits the members of an object, and checks all of its syntax.
func (o *jsonObjects) members(object []byte, visit func(name []byte, value jsontext.Value) error) error {
	o.input = *bytes.NewBuffer(object) // the decoder reads a Buffer in place
	d := &o.decoder
	d.Reset(&o.input, jsontext.AllowDuplicateNames(true))
	if token, err := d.ReadToken(); err != nil || token.Kind() != '{' {
		return errNotObject
	}
	for d.PeekKind() != '}' {
		name, err := d.ReadValue()
		if err != nil {
			return invalidJSON(err)
		}
		o.name, _ = jsontext.AppendUnquote(o.name[:0], name) // the decoder has checked it
		value, err := d.ReadValue()
		if err != nil {
			return invalidJSON(err)
		}
		// A value is good only until the next read, but the same bytes are in object.
		end := int(d.InputOffset())
		if err := visit(o.name, object[end-len(value):end]); err != nil {
			return err
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return invalidJSON(err)
	}
	if !isBlank(object[d.InputOffset():]) {
		return errors.New("the line goes on after its JSON object")
	}
	return nil
}

func invalidJSON(err error) error {
	if syntax := (*jsontext.SyntacticError)(nil); errors.As(err, &syntax) {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return errors.New("not valid JSON: the line ends inside its object")
		}
		return fmt.Errorf("not valid JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	}
	return fmt.Errorf("not valid JSON: %w", err)
}

// jsonSplitter picks the cells out of a line. A string gives its text, null
// gives an empty cell, and anything else its JSON as written.
type jsonSplitter struct {
	root      jsonKey
	columns   []string
	cells     [][]byte
	unescaped []byte
}

func newJSONSplitter(columns []string) *jsonSplitter {
	j := &jsonSplitter{columns: columns, cells: make([][]byte, len(columns))}
	for i, path := range columns {
		j.root.addPath(path, i)
	}
	return j
}

func (j *jsonSplitter) split(line []byte) ([][]byte, error) {
	clear(j.cells)
	j.unescaped = j.unescaped[:0]
	return j.cells, j.read(&j.root, line)
}

func (j *jsonSplitter) read(parent *jsonKey, object []byte) error {
	return parent.objects.members(object, func(name []byte, value jsontext.Value) error {
		key := parent.find(name)
		if key == nil {
			return nil
		}
		if key.column >= 0 {
			if j.cells[key.column] != nil {
				return fmt.Errorf("the object has the key %q twice, the second time as %s; "+
					"if two spellings are two fields, list both under collect.fields", j.columns[key.column], record.Quote(name))
			}
			j.cells[key.column] = j.text(value)
		}
		if key.children != nil && value[0] == '{' {
			return j.read(key, value)
		}
		return nil
	})
}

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
	return j.unescaped[start:]
}

// keyFinder adds a file's top-level keys to its layout, when all columns matter.
type keyFinder struct {
	layout         *Layout
	maxRecordBytes int
	wanted         []string
	seen           map[string]bool
	objects        jsonObjects
}

// newKeyFinder returns nil, which finds nothing, if there is no need for one.
func newKeyFinder(layout *Layout, s Settings) *keyFinder {
	if layout.Kind != "jsonl" || !s.WantAll {
		return nil
	}
	f := &keyFinder{layout: layout, maxRecordBytes: s.MaxRecordBytes, wanted: layout.Columns, seen: map[string]bool{}}
	layout.Columns = nil // they are added as met, so that they keep the file's order
	return f
}

func (f *keyFinder) visit(block []byte, line int64) error {
	if f == nil {
		return nil
	}
	var unseen []string
	for text := range bytes.SplitSeq(block, []byte{f.layout.Newline}) {
		unseen = unseen[:0]
		err := f.objects.members(bytes.TrimPrefix(text, byteOrderMark), func(name []byte, _ jsontext.Value) error {
			if !f.seen[string(name)] && len(unseen) <= MaxColumns {
				unseen = append(unseen, string(name))
			}
			return nil
		})
		for i := 0; err == nil && len(trimNewline(text)) <= f.maxRecordBytes && i < len(unseen); i++ {
			f.add(unseen[i])
		}
		if len(f.layout.Columns) > MaxColumns {
			return errorf(line, "by this line the file has used more than %d different keys", MaxColumns)
		}
		line++
	}
	return nil
}

func (f *keyFinder) add(key string) {
	column := key
	if i := Find(f.wanted, key); i >= 0 {
		column = f.wanted[i]
	}
	if !f.seen[column] {
		f.layout.Columns = append(f.layout.Columns, column)
	}
	f.seen[key], f.seen[column] = true, true
}

// finish adds the wanted columns that are no top-level key of the file.
func (f *keyFinder) finish() {
	if f == nil {
		return
	}
	for _, path := range f.wanted {
		f.add(path)
	}
}
