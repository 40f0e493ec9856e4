package parse

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"example.com/weir/internal/record"
)

// detailTime is the column for the date line that starts a RADIUS detail record.
const detailTime = "Detail-Time"

var (
	attributeLine = regexp.MustCompile(`(?m)(^|\r)[ \t]+\S+ *=`)
	errNoDateLine = errors.New(
		"the record does not start with a date line; it may be the rest of one that was collected while it was written")
)

// readDetailTop refuses a file that is plainly of another format.
func (*Layout) readDetailTop(top []byte, _ bool, _ Settings) (start int, err error) {
	if !isBlank(top) && !attributeLine.Match(top) {
		return 0, errorf(1, "this is not a RADIUS detail file, which has indented lines of Name = value; "+
			"check collect.format")
	}
	return 0, nil
}

func isIndent(c byte) bool { return c == ' ' || c == '\t' }

// detailFramer finds a line and the indented lines below it.
type detailFramer struct{ newline byte }

func (f detailFramer) next(data []byte, final bool, _ *cursor) (segment, error) {
	size := 0
	for size < len(data) && (size == 0 || isIndent(data[size])) {
		line, _, ended := bytes.Cut(data[size:], []byte{f.newline})
		switch blank := isBlank(line); {
		case !ended && !final:
			return segment{}, nil
		case blank && size == 0:
			return segment{size: min(len(line)+1, len(data))}, nil
		case blank:
			return segment{size: size, record: trimNewline(data[:size])}, nil
		case !ended:
			return segment{size: len(data), record: data,
				err: errors.New("the file ends in the middle of a line, so this record may be cut short; " +
					"if it is whole, replay it")}, nil
		}
		size += len(line) + 1
	}
	if size == len(data) && !final {
		return segment{}, nil
	}
	return segment{size: size, record: trimNewline(data[:size])}, nil
}

// detailSplitter picks attributes by name. The different values of one that repeats
// are joined by line feeds, which no type but string reads.
type detailSplitter struct {
	root  jsonKey
	cells [][]byte
	owned []bool // the cell is a buffer of its own
}

func newDetailSplitter(l *Layout) splitter {
	d := &detailSplitter{cells: make([][]byte, len(l.Columns)), owned: make([]bool, len(l.Columns))}
	for i, name := range l.Columns {
		d.root.child(name).column = i
	}
	return d
}

func (d *detailSplitter) names(text []byte, visit func(name []byte)) error {
	return eachAttribute(text, func(name, _ []byte) { visit(name) })
}

func (d *detailSplitter) split(text []byte) ([][]byte, error) {
	clear(d.cells)
	clear(d.owned)
	place := 0
	return d.cells, eachAttribute(text, func(name, value []byte) {
		key := d.root.findAt(place, name)
		place++
		if key == nil {
			return
		}
		switch cell := &d.cells[key.column]; {
		case *cell == nil:
			*cell = value
		case !bytes.Equal(*cell, value):
			if !d.owned[key.column] {
				*cell, d.owned[key.column] = slices.Clone(*cell), true
			}
			*cell = append(append(*cell, '\n'), value...)
		}
	})
}

// eachAttribute visits a record's date line, and then each of its lines of Name = value.
func eachAttribute(text []byte, visit func(name, value []byte)) error {
	newline := []byte("\n")
	if !bytes.Contains(text, newline) {
		newline = []byte("\r")
	}
	date, rest, _ := bytes.Cut(bytes.TrimPrefix(text, byteOrderMark), newline)
	switch {
	case bytes.IndexByte(date, '=') >= 0:
		return errNoDateLine
	case isBlank(rest):
		return errors.New("the record has no attributes, which are indented lines of Name = value")
	}
	visit([]byte(detailTime), bytes.TrimSpace(date))
	for line := range bytes.SplitSeq(rest, newline) {
		name, value, found := bytes.Cut(line, []byte("="))
		name, value = bytes.TrimSpace(bytes.TrimRight(name, ":+")), bytes.TrimSpace(value)
		if !found || len(name) == 0 || bytes.ContainsAny(name, " \t\"") {
			return fmt.Errorf("%s is not Name = value", record.Quote(bytes.TrimSpace(line)))
		}
		if len(value) == 0 {
			value = line[:0] // empty, but there
		} else if value[0] == '"' {
			var ok bool
			if value, ok = unquoteAttribute(value); !ok {
				return fmt.Errorf("%s has a broken quote, or an escape that is not UTF-8",
					record.Quote(bytes.TrimSpace(line)))
			}
		}
		visit(name, value)
	}
	return nil
}

// unquoteAttribute keeps a backslash that starts no escape, as in DOMAIN\user.
func unquoteAttribute(quoted []byte) (text []byte, ok bool) {
	if len(quoted) < 2 || quoted[len(quoted)-1] != '"' {
		return nil, false
	}
	rest := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(rest, '\\') < 0 {
		return rest, bytes.IndexByte(rest, '"') < 0
	}
	for len(rest) > 0 {
		c, size := rest[0], 1
		switch {
		case c == '"' || (c == '\\' && len(rest) == 1):
			return nil, false
		case c != '\\':
		case bytes.IndexByte([]byte(`\"nrt`), rest[1]) >= 0:
			c = "\\\"\n\r\t"[bytes.IndexByte([]byte(`\"nrt`), rest[1])]
			size = 2
		case len(rest) >= 4:
			if octal, err := strconv.ParseUint(string(rest[1:4]), 8, 8); err == nil {
				c, size = byte(octal), 4
			}
		}
		text, rest = append(text, c), rest[size:]
	}
	return text, utf8.Valid(text)
}
