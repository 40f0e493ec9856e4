package parse

import (
	"bytes"
	"slices"
)

// The spaces that are trimmed. Exports of fixed-size fields pad with zero bytes, and
// text from a web page brings no-break spaces.
const (
	spaces       = " \t\x00" + noBreakSpace
	noBreakSpace = "\u00a0"
)

// hasSpaces reports whether a block has any byte that could be trimmed. Most have none, which spares their
// cells a look at their ends.
func hasSpaces(block []byte, delimiter byte) bool {
	const cached = 16 << 10 // so that only the first search waits for memory
	for part := range slices.Chunk(block, cached) {
		has := func(c byte) bool { return bytes.IndexByte(part, c) >= 0 }
		if has(' ') || has(0) || has(noBreakSpace[1]) || (delimiter != '\t' && has('\t')) {
			return true
		}
	}
	return false
}

// mayEndInSpace marks each byte that starts or ends a space.
var mayEndInSpace = [256]bool{0: true, ' ': true, '\t': true, 0xc2: true, 0xa0: true}

func mayHaveSpaces(cell []byte) bool {
	return len(cell) > 0 && (mayEndInSpace[cell[0]] || mayEndInSpace[cell[len(cell)-1]])
}

// unquoted returns what a cell with no quotes holds, and notes any spaces around it.
func (c *csvSplitter) unquoted(cell []byte) []byte {
	trimmed := bytes.Trim(cell, spaces)
	c.spaced = c.spaced || len(trimmed) < len(cell)
	switch {
	case !c.trim:
		return cell
	case len(trimmed) == 0:
		return cell[:0] // empty, but there
	}
	return trimmed
}

func (c *csvSplitter) addUnquoted(cell []byte) {
	if mayHaveSpaces(cell) {
		cell = c.unquoted(cell)
	}
	if c.sheet {
		cell = c.typed(cell)
	}
	c.add(cell)
}

// trimPlain trims the cells that plain has split, which are all unquoted.
func (c *csvSplitter) trimPlain() {
	for i, cell := range c.cells {
		if mayHaveSpaces(cell) {
			c.cells[i] = c.unquoted(cell)
		}
	}
}

// Spaced reports whether trimming makes a difference to the record.
func (s *Scanner) Spaced() bool { return s.csv.spaced }

// CellsWithTrim returns the cells of a sound CSV record as another trim setting gives them.
func (s *Scanner) CellsWithTrim(raw []byte, trim bool) [][]byte {
	s.other.trim = trim
	_, _ = s.other.quoted(raw, true) // it was split once already
	for len(s.other.cells) < len(s.layout.Columns) {
		s.other.cells = append(s.other.cells, nil)
	}
	return s.other.cells
}
