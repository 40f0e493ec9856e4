package collector

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
)

// numeral is a number as JSON spells it, with an exponent small enough to write out.
var numeral = regexp.MustCompile(`^(-?)(0|[1-9][0-9]*)(?:\.([0-9]+))?(?:[eE]([+-]?[0-9]{1,2}))?$`)

// shortNumeral returns one spelling for all of a number's: 1 for 1.00 and for 10e-1.
// It returns any other text as it is, 007 among it.
func shortNumeral(text []byte) []byte {
	n := len(text)
	if n < 3 || text[0] > '9' {
		return text
	}
	// This runs for every record, and most numerals can be seen to be short by their end.
	if text[n-1] != '0' && text[n-2] <= '9' && text[n-3] <= '9' && text[max(0, n-4)] <= '9' {
		return text
	}
	return shorten(text)
}

func shorten(text []byte) []byte {
	point, exponent := -1, false
	for i, c := range text {
		switch {
		case c-'0' <= 9:
		case c == '.' && point < 0 && i > 0:
			point = i
		case c|0x20 == 'e' && len(text)-i <= len("e+00"):
			exponent = true
		case c == '-' && i == 0, exponent && (c == '-' || c == '+'):
		default:
			return text
		}
	}
	switch {
	case exponent:
		return writeOut(text)
	case point >= 0:
		return dropZeros(text)
	}
	return text
}

// dropZeros takes a number with a point.
func dropZeros(text []byte) []byte {
	text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	if string(text) == "-0" {
		return text[1:]
	}
	return text
}

// writeOut moves a number's point as its exponent says.
func writeOut(text []byte) []byte {
	parts := numeral.FindSubmatch(text)
	if parts == nil {
		return text
	}
	sign := parts[1]
	whole := parts[2]
	fraction := parts[3]
	exponent, _ := strconv.Atoi(string(parts[4])) // the pattern has checked it
	zeros := bytes.Repeat([]byte("0"), 1+max(exponent, -exponent))
	digits := bytes.Join([][]byte{zeros, whole, fraction, zeros}, nil)
	point := len(zeros) + len(whole) + exponent
	start := min(len(digits)-len(bytes.TrimLeft(digits, "0")), point-1)
	return dropZeros(bytes.Join([][]byte{sign, digits[start:point], []byte("."), digits[point:]}, nil))
}

// numerals finds the untyped fields of a dedup key that a record has as numbers. JSON and
// Parquet can tell a number from text, and one number has many spellings. CSV has only text.
type numerals struct {
	shortened bool
	slots     []int
	columns   []int // for those slots
	found     []int
}

// bind starts on a file, for the slots of a key.
func (n *numerals) bind(p *plan.Plan, f *catalog.File, key []int) {
	n.slots, n.columns = nil, nil
	if !n.shortened || !f.Layout.TellsNumbers() {
		return
	}
	for _, slot := range key {
		column := -1
		if slot < len(p.Fields) {
			column = parse.Find(f.Layout.Columns, p.Fields[slot].From)
		} else if slot >= p.FirstExtra() {
			column = slices.Index(f.Extras, slot-p.FirstExtra())
		}
		n.slots, n.columns = append(n.slots, slot), append(n.columns, column)
	}
}

// find returns the slots in which a record has a number that has a shorter spelling.
func (n *numerals) find(r *parse.Records, c *record.Chunk, i int) []int {
	n.found = n.found[:0]
	for k, slot := range n.slots {
		v := &c.Vectors[slot]
		if v.Tags[i] != record.TagString || !r.IsJSONNumber(n.columns[k], i) {
			continue
		}
		if text := v.Texts()[i]; !bytes.Equal(shortNumeral(text), text) {
			n.found = append(n.found, slot)
		}
	}
	return n.found
}
