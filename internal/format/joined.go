package format

import (
	"bytes"
	"slices"
	"strings"
)

// headerFinder refuses CSV files that were joined though their columns differ in order.
type headerFinder struct {
	layout  *Layout
	letters []byte // of the names, and in no record so far
	started bool
}

func (*headerFinder) finish() error { return nil }

// mayHoldHeader looks for one byte if it can, which is many times faster than looking for a name.
func (h *headerFinder) mayHoldHeader(block []byte) bool {
	columns := h.layout.Columns
	if !h.started {
		h.letters, h.started = slices.Compact(slices.Sorted(slices.Values([]byte(strings.Join(columns, ""))))), true
	}
	for ; len(h.letters) > 0; h.letters = h.letters[1:] {
		if bytes.IndexByte(block, h.letters[0]) < 0 {
			return false
		}
	}
	return !slices.ContainsFunc(columns, func(name string) bool { return !strings.Contains(name, `"`) && !bytes.Contains(block, []byte(name)) })
}

func (h *headerFinder) visit(block []byte, line int64) error {
	l := h.layout
	if len(l.Header) == 0 || len(l.Columns) < 2 || !h.mayHoldHeader(block) {
		return nil
	}
	s := NewScanner(l, len(block))
	for s.Reset(Block{Line: line}, block); s.Scan(); {
		names, moved := 0, false
		for i, cell := range s.Cells {
			name := string(bytes.TrimSpace(bytes.TrimPrefix(cell, byteOrderMark)))
			if name != "" && !slices.Contains(l.Columns, name) {
				names = 0
				break
			}
			if name != "" && !slices.ContainsFunc(s.Cells[:i], func(c []byte) bool { return bytes.Equal(c, cell) }) {
				names, moved = names+1, moved || name != l.Columns[i]
			}
		}
		if moved && names == len(l.Columns)-len(s.unnamed) {
			return errorf(s.Line, "the header comes again here with its columns in another order; split the file at this line")
		}
	}
	return nil
}
