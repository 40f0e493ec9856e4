package database

import (
	"encoding/binary"
	"slices"

	"example.com/weir/internal/formats/parse"
)

// Header returns what its rows follow, as CSV.
func (r *Relation) Header() []byte {
	line := []byte(parse.ExactLine)
	for _, c := range r.Columns {
		line = append(appendText(line, []byte(c.Name)), ',')
	}
	line[len(line)-1] = '\n'
	return line
}

// AppendCSV appends one of its rows as a line. A null is an empty cell.
func (r *Relation) AppendCSV(dst []byte, cells [][]byte) []byte {
	if len(cells) == 1 && len(cells[0]) == 0 {
		return append(dst, "\"\"\n"...)
	}
	for i, cell := range cells {
		if kind := r.Columns[i].kind; kind == exactKind || kind == timeKind {
			dst = append(append(dst, cell...), ',')
		} else {
			dst = append(appendText(dst, cell), ',')
		}
	}
	dst[len(dst)-1] = '\n'
	return dst
}

func appendText(dst, text []byte) []byte {
	if !needsQuotes(text) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for _, c := range text {
		if c == '"' {
			dst = append(dst, c)
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}

var isSpecial = [256]bool{',': true, '"': true, '\n': true, '\r': true, 0: true}

func needsQuotes(text []byte) bool {
	// The comma is the highest of those, so words that have no byte up to it are passed over whole.
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for len(text) >= 8 {
		if word := binary.LittleEndian.Uint64(text); (word-ones*(','+1))&^word&tops != 0 {
			break
		}
		text = text[8:]
	}
	return slices.ContainsFunc(text, func(c byte) bool { return isSpecial[c] })
}
