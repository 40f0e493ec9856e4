package parse

import (
	"bytes"
	"errors"
	"regexp"

	"golang.org/x/text/currency"
)

var (
	errTotal = errors.New("this looks like a total of other rows, which would count them twice; " +
		"set collect.total_rows to skip, or to read if it is a record")
	totalLabel = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?|sum):? *$`)
	errFooter  = errors.New(
		"this short row looks like a footer; set collect.total_rows to skip, or to read if it is a record")
	footerLabel = regexp.MustCompile(`(?i)^\W*(\d+ (rows?|records?|lines?)( \w+)?|trailer|footer|eof|end of .*|` +
		`(generated|exported) (on|at|by) .*|` +
		`(total (rows|records|lines)|(row|record|line)[ _]?count)[\s:=\d]*|` +
		`(total|rows|records|lines|count) ?[:=][\s\d.,]*)\W*$`)
	figure = regexp.MustCompile(`^[-+(\p{Sc}\pZ]*[\d.,][\d.,'’\pZ]*[)\p{Sc}]?$`)
)

// isTotal reports a row such as a spreadsheet adds: a label, and then only numbers and currencies.
func isTotal(cells [][]byte) bool {
	for len(cells) > 0 && isBlank(cells[0]) {
		cells = cells[1:]
	}
	if len(cells) < 2 {
		return false
	}
	if label := bytes.TrimLeft(cells[0], " "); !mayBeTotal(label) || !totalLabel.Match(label) {
		return false
	}
	figures := false
	for _, cell := range cells[1:] {
		cell = bytes.TrimSpace(cell)
		if figure.Match(cell) {
			figures = true
		} else if _, err := currency.ParseISO(string(cell)); len(cell) > 0 && err != nil {
			return false
		}
	}
	return figures
}

// isFooter reports a row that padding would make a record of, and whose first cell names a file's end.
func (s *Scanner) isFooter() bool {
	if !s.layout.PadShortRows || s.csv.count >= s.layout.HeaderCells || s.csv.count > footerCells {
		return false
	}
	return footerLabel.Match(s.Cells[0])
}

// A footer has a label, and at most a count and a sum.
const footerCells = 3

func startsTotal(c byte) bool { return c|0x20 == 't' || c|0x20 == 'g' || c|0x20 == 's' }

// mayBeTotal spares nearly every row the pattern.
func mayBeTotal(cell []byte) bool {
	if len(cell) < 3 {
		return false
	}
	const lower = 0x20
	switch [3]byte{cell[0] | lower, cell[1] | lower, cell[2] | lower} {
	case [3]byte{'t', 'o', 't'}, [3]byte{'g', 'r', 'a'}, [3]byte{'s', 'u', 'm'}:
		return true
	case [3]byte{'s', 'u', 'b'}: // many ids start so
		return bytes.ContainsAny(cell[3:min(5, len(cell))], "tT")
	}
	return false
}
