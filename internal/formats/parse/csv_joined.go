package parse

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"
	"unicode/utf8"

	"example.com/weir/internal/record"
)

// Where CSV files were joined, a header comes again.

// bareName returns a cell without the quotes, spaces or byte order mark that a header might have around
// it.
func bareName(cell []byte) []byte {
	if len(cell) > 0 && cell[0] > '"' && cell[0] != byteOrderMark[0] && cell[len(cell)-1] > '"' {
		return cell
	}
	return bytes.Trim(bytes.TrimPrefix(cell, byteOrderMark), "\" \t\r")
}

// edgeBytes packs a name's first and last byte, in lower case. All spellings of a name share those, so
// comparing them spares nearly every row a closer look.
func edgeBytes[Text string | []byte](name Text) (both uint16) {
	if len(name) == 0 {
		return 0
	}
	const lower = 0x20
	return uint16(min(name[0], 0x80)|lower)<<8 | uint16(min(name[len(name)-1], 0x80)|lower)
}

// mayFoldAlike is a quick test for a cell that record.Fold could make the same as a name.
func mayFoldAlike(cell []byte, name string) bool {
	isJoint := func(c byte) bool { return c <= ' ' || c == '_' || c == '-' }
	for {
		switch {
		case len(cell) > 0 && isJoint(cell[0]):
			cell = cell[1:]
		case len(name) > 0 && isJoint(name[0]):
			name = name[1:]
		case (len(cell) > 0 && cell[0] >= utf8.RuneSelf) || (len(name) > 0 && name[0] >= utf8.RuneSelf):
			return true
		case len(cell) == 0 || len(name) == 0 || cell[0]|0x20 != name[0]|0x20:
			return len(cell)+len(name) == 0
		default:
			cell, name = cell[1:], name[1:]
		}
	}
}

// repeatsHeader reports whether the row names the same columns as the header.
func (s *Scanner) repeatsHeader() bool {
	l := s.layout
	if l.HeaderCells < 2 { // a lone cell could be a value
		return false
	}
	if bytes.Equal(bytes.TrimPrefix(s.Raw, byteOrderMark), l.Header) {
		return true
	}
	if !l.mayNameFirstColumn(bareName(s.Cells[0])) || s.csv.surplus || s.csv.count < l.HeaderCells {
		return false
	}
	return slices.EqualFunc(s.Cells, l.Columns[:len(s.Cells)], func(cell []byte, name string) bool {
		return record.Fold(string(bareName(cell))) == record.Fold(name)
	})
}

func (l *Layout) mayNameFirstColumn(cell []byte) bool {
	return edgeBytes(cell) == edgeBytes(l.Columns[0]) && mayFoldAlike(cell, l.Columns[0])
}

var errLoneHeader = errors.New("the row is the same as the header, and with one column " +
	"nothing tells whether it is a value; " +
	"if it is, replay it, and if files were joined here, write it off")

// mayRepeatLoneHeader reports a row that has the name of a file's only column.
func (s *Scanner) mayRepeatLoneHeader() bool {
	l := s.layout
	return l.HeaderCells == 1 && len(l.Header) > 0 && string(bareName(s.Cells[0])) == l.Columns[0]
}

// headerFinder refuses files that were joined though their columns differ.
type headerFinder struct {
	layout *Layout
	names  map[string]bool // folded
	ends   [1 << 16 / 8]byte
	// These spare most lines the search for their cells. They are the bytes that a name can
	// start with, those that can follow each of those, and those that can come before each last one.
	first              [256]bool
	second, nextToLast [256]byteSet
}

type byteSet [4]uint64

func (s *byteSet) add(c byte)      { s[c/64] |= 1 << (c % 64) }
func (s *byteSet) has(c byte) bool { return s[c/64]&(1<<(c%64)) != 0 }

// noteNeighbours fills in second and nextToLast for a name.
// Its spellings differ in case, and in all but letters and digits.
func (h *headerFinder) noteNeighbours(name string) {
	edges := edgeBytes(name)
	note := func(to *byteSet, neighbour byte) {
		var barred byteSet
		if isAlphanumeric(neighbour) {
			barred = alphanumerics
		}
		for i := range to {
			to[i] |= ^barred[i]
		}
		to.add(neighbour | 0x20)
		to.add(neighbour &^ 0x20)
	}
	padded := " " + name + " "
	if !isAlphanumeric(name[0]) || !isAlphanumeric(name[len(name)-1]) {
		padded = "   "
	}
	note(&h.second[edges>>8], padded[2])
	note(&h.nextToLast[byte(edges)], padded[len(padded)-3])
}

func isAlphanumeric(c byte) bool { return c-'0' <= 9 || (c|0x20)-'a' <= 'z'-'a' }

var alphanumerics = func() (all byteSet) {
	for c := range byte(utf8.RuneSelf) {
		if isAlphanumeric(c) {
			all.add(c)
		}
	}
	return all
}()

func newHeaderFinder(l *Layout, _ Settings) inspector {
	h := &headerFinder{layout: l, names: map[string]bool{}}
	for _, name := range l.Columns {
		if both := edgeBytes(name); name != "" {
			h.names[record.Fold(name)] = true
			h.ends[both/8] |= 1 << (both % 8)
			h.first[both>>8] = true
			h.noteNeighbours(name)
		}
	}
	return h
}

func (*headerFinder) finish() error { return nil }

func (h *headerFinder) isName(cell []byte) bool {
	cell = bareName(cell)
	both := edgeBytes(cell)
	return h.ends[both/8]&(1<<(both%8)) != 0 && h.names[record.Fold(string(cell))]
}

// mayEdge reports whether c can be at the edge of a name, or is something that bareName drops.
func mayEdge(edges *[256]bool, c byte) bool { return c <= '"' || c >= 0x80 || edges[c|0x20] }

// mayEdgeWith is like mayEdge, and also looks at the byte beside.
func mayEdgeWith(neighbours *[256]byteSet, c, beside byte) bool {
	return neighbours[c|0x20].has(beside) || c <= '"' || c >= 0x80
}

// mayHoldHeader is a quick test for a line that could be a header. It looks only at the first and the last
// cell of each.
func (h *headerFinder) mayHoldHeader(block []byte) bool {
	for l := h.layout; len(block) > 0 && !l.Exact; {
		line := block
		if end := bytes.IndexByte(block, l.Newline); end >= 0 {
			line = block[:end]
		}
		block = block[min(len(line)+1, len(block)):]
		line = trimNewline(line)
		last := len(line) - 1
		if last < 1 ||
			(!mayEdgeWith(&h.second, line[0], line[1]) && !mayEdgeWith(&h.nextToLast, line[last], line[last-1])) {
			continue
		}
		if !h.mayHaveMostNames(line) {
			continue
		}
		first := bytes.IndexByte(line, l.Delimiter)
		if first >= 0 && (h.isName(line[:first]) || h.isName(line[bytes.LastIndexByte(line, l.Delimiter)+1:])) {
			return true
		}
	}
	return false
}

// mayHaveMostNames goes by the first byte of each cell.
func (h *headerFinder) mayHaveMostNames(line []byte) bool {
	if bytes.IndexByte(line, '"') >= 0 { // a name may have a line break
		return true
	}
	names := 1
	for from := 0; from < len(line)-1; from += 64 {
		for found := findAll(line[from:len(line)-1], h.layout.Delimiter); found != 0; found &= found - 1 {
			if mayEdge(&h.first, line[from+bits.TrailingZeros64(found)+1]) {
				names++
			}
		}
	}
	return 2*names > len(h.names)
}

func (h *headerFinder) visit(block []byte, line int64) error {
	if len(h.layout.Header) == 0 || len(h.names) < 2 || !h.mayHoldHeader(block) {
		return nil
	}
	s := NewScanner(h.layout, len(block))
	found := map[string]bool{}
	for s.Reset(Block{Line: line}, block); s.Scan(); clear(found) {
		for _, cell := range s.Cells {
			if h.isName(cell) {
				found[record.Fold(string(bareName(cell)))] = true
			}
		}
		if 2*len(found) > len(h.names) {
			return errorf(s.Line, "the header comes again here with other columns, or in another order; "+
				"split the file at this line")
		}
	}
	return nil
}
