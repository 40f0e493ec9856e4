package parse

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// Old systems end a file with Ctrl-Z.
const endOfText = "\x1a"

// fixedColumns lists the columns of all record types, after the one for the type's name.
func fixedColumns(types []profiles.FixedType) (columns []string) {
	if len(types) > 0 && types[0].Name != "" {
		columns = append(columns, profiles.TypeColumn)
	}
	for _, t := range types {
		for _, p := range t.Positions {
			if !slices.Contains(columns, p.Name) {
				columns = append(columns, p.Name)
			}
		}
	}
	return columns
}

// readFixedTop notes a file whose records follow each other with no line ends.
func (l *Layout) readFixedTop(top []byte, _ bool, s Settings) (start int, err error) {
	text := bytes.TrimRight(top, "\r\n")
	if !bytes.ContainsAny(text, "\r\n") && len(text) > s.RecordLength {
		l.Unbroken = s.RecordLength
	}
	return 0, nil
}

// declarePositions takes the columns from the positions of the record types.
func (l *Layout) declarePositions(s Settings) error {
	l.RecordTypes = s.RecordTypes
	l.Decoded = s.Decoded
	l.Columns = fixedColumns(s.RecordTypes)
	for _, name := range s.Numbers {
		if i := Find(l.Columns, name); i >= 0 && s.PadShortRows {
			l.Numbers = append(l.Numbers, l.Columns[i])
		}
	}
	return l.checkDeclared(s, "positions")
}

// fixedFramer finds lines, or in a file that has none, stretches of one length.
type fixedFramer struct{ layout *Layout }

func (f fixedFramer) next(data []byte, final bool, _ *cursor) (segment, error) {
	if f.layout.Unbroken == 0 {
		line, _, ended := bytes.Cut(data, []byte{f.layout.Newline})
		if !ended && !final {
			return segment{}, nil
		}
		return fixedSegment(min(len(line)+1, len(data)), trimNewline(bytes.TrimPrefix(line, byteOrderMark))), nil
	}
	if strings.IndexByte("\r\n"+endOfText, data[0]) >= 0 {
		return segment{size: 1}, nil
	}
	size, length := 0, 0
	for ; length < f.layout.Unbroken && size < len(data) && data[size] != '\r' && data[size] != '\n'; length++ {
		width := 1
		if f.layout.Decoded && data[size] >= utf8.RuneSelf {
			if !final && !utf8.FullRune(data[size:]) {
				return segment{}, nil
			}
			_, width = utf8.DecodeRune(data[size:])
		}
		size += width
	}
	switch {
	case length == f.layout.Unbroken:
		return fixedSegment(size, data[:size]), nil
	case size == len(data) && !final:
		return segment{}, nil
	}
	return segment{}, fmt.Errorf("the file has no line ends, and its last record has %d of %d characters; "+
		"it is cut short, or collect.record_length or collect.encoding is wrong", length, f.layout.Unbroken)
}

func fixedSegment(size int, text []byte) segment {
	if isBlank(text) || string(text) == endOfText {
		return segment{size: size}
	}
	return segment{size: size, record: text}
}

// fixedRecord is a record whose type is known.
type fixedRecord struct {
	text   []byte
	kind   int   // in the layout's types
	starts []int // of each character and of the end; empty where positions count bytes
}

// read finds the first type that a text matches. Where characters and bytes differ,
// positions count whichever gives the record its length.
func (r *fixedRecord) read(text []byte, l *Layout) error {
	r.text, r.starts = text, r.starts[:0]
	if !isASCII(text) {
		for i := range string(text) {
			r.starts = append(r.starts, i)
		}
		r.starts = append(r.starts, len(text))
	}
	starts := r.starts
	for r.kind = range l.RecordTypes {
		t := &l.RecordTypes[r.kind]
		r.starts = starts
		if len(text) == t.Length && !l.Decoded {
			r.starts = starts[:0]
		}
		if r.matches(t) {
			return nil
		}
	}
	return errors.New(
		"the record matches none of collect.record_types; for a type that does not matter, list it with role: skip")
}

func isASCII(text []byte) bool {
	var all byte
	for _, c := range text {
		all |= c
	}
	return all < utf8.RuneSelf
}

// matches reports whether the record meets all of a type's conditions.
func (r *fixedRecord) matches(t *profiles.FixedType) bool {
	for _, m := range t.When {
		cell := r.at(m.Span)
		if !slices.ContainsFunc(m.Texts, func(text string) bool { return strings.Trim(text, " ") == string(cell) }) {
			return false
		}
	}
	return true
}

func (r *fixedRecord) length() int {
	if len(r.starts) > 0 {
		return len(r.starts) - 1
	}
	return len(r.text)
}

// at returns a span without its padding.
func (r *fixedRecord) at(s profiles.Span) []byte {
	start := min(s.Start, r.length())
	end := min(s.End, r.length())
	if len(r.starts) > 0 {
		start, end = r.starts[start], r.starts[end]
	}
	return bytes.Trim(r.text[start:end], " ")
}

// cutsNumber reports a line that ends inside a span, where a number that is padded on
// the left would reach the span's end.
func (r *fixedRecord) cutsNumber(s profiles.Span) bool {
	if r.length() >= s.End || r.length() <= s.Start {
		return false
	}
	digits := bytes.TrimLeft(r.at(s), "+-")
	indented := len(r.at(profiles.Span{Start: s.Start, End: s.Start + 1})) == 0
	return len(digits) > 0 && (indented || (digits[0] == '0' && skipDigits(digits, 0) > 1))
}

func (r *fixedRecord) checkLength(l *Layout) error {
	switch got, want := r.length(), l.RecordTypes[r.kind].Length; {
	case got == want:
	case got > want && len(r.at(profiles.Span{Start: want, End: got})) == 0:
		return fmt.Errorf("the record has %d characters, not %d, and ends in spaces; "+
			"a value that is too long may have moved the others. "+
			"Correct it, or if all are that long set collect.record_length", got, want)
	case len(r.starts) > 0 && !l.Decoded:
		return fmt.Errorf(
			"the record has %d characters in %d bytes, and neither is its length of %d; check collect.encoding",
			got, len(r.text), want)
	case got > want:
		return fmt.Errorf("the record has %d characters, not %d; if all are that long set collect.record_length",
			got, want)
	case !l.PadShortRows:
		return fmt.Errorf(
			"the record has %d characters, not %d; if spaces at the end are left out set collect.short_rows: pad",
			got, want)
	}
	return nil
}

// fixedSplitter cuts a fixed-width record into cells by the positions of its type.
type fixedSplitter struct {
	layout  *Layout
	record  fixedRecord
	columns [][]int    // by type and position
	start   [][][]byte // by type: the cells that do not come from the record
	cells   [][]byte
}

func newFixedSplitter(l *Layout) splitter {
	f := &fixedSplitter{layout: l}
	for _, t := range l.RecordTypes {
		var columns []int
		for _, p := range t.Positions {
			columns = append(columns, slices.Index(l.Columns, p.Name))
		}
		cells := l.fileCells()
		if t.Name != "" {
			cells[0] = []byte(t.Name)
		}
		f.columns = append(f.columns, columns)
		f.start = append(f.start, cells)
	}
	return f
}

// fileCells returns a record's cells, with only those of OfFile set.
func (l *Layout) fileCells() [][]byte {
	cells := make([][]byte, len(l.Columns))
	for i, name := range l.Columns {
		if value := l.OfFile[name]; value != "" {
			cells[i] = []byte(value)
		}
	}
	return cells
}

func (f *fixedSplitter) split(text []byte) ([][]byte, error) {
	r := &f.record
	if err := r.read(text, f.layout); err != nil {
		return nil, err
	}
	t := &f.layout.RecordTypes[r.kind]
	switch {
	case t.Role != profiles.RoleRecord && f.layout.Single:
		return nil, fmt.Errorf("this is a %s, which is no record; write it off", t.Name)
	case t.Role != profiles.RoleRecord:
		return nil, errNoRecord
	}
	if err := r.checkLength(f.layout); err != nil {
		return nil, err
	}
	f.cells = append(f.cells[:0], f.start[r.kind]...)
	for i, p := range t.Positions {
		cell := r.at(p.Span)
		f.cells[f.columns[r.kind][i]] = cell
		if !utf8.Valid(cell) {
			return nil, fmt.Errorf("%s starts or ends inside a character; check its position, and collect.encoding",
				p.Name)
		}
		if r.cutsNumber(p.Span) && slices.Contains(f.layout.Numbers, p.Name) {
			return nil, fmt.Errorf(
				"the line ends inside %s, after %s, so it is cut short; correct it, or check the position",
				p.Name, record.Quote(cell))
		}
	}
	return f.cells, nil
}
