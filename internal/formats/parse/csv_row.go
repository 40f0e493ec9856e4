package parse

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
)

// scanCSV reads the row that starts with a line of that size. It reports whether the row is to be passed
// over, as an empty one or a repeated header is.
func (s *Scanner) scanCSV(lineBytes int) (blank bool) {
	if s.untilQuote < 0 {
		s.untilQuote = bytes.IndexByte(s.data, '"')
		if s.untilQuote < 0 {
			s.untilQuote = len(s.data)
		}
	}
	if s.untilQuote >= lineBytes && s.csv.escape == 0 && !s.csv.sheet {
		s.take(lineBytes)
		s.csv.plain(s.Raw)
		if s.hasSpaces() {
			s.csv.trimPlain()
		}
	} else {
		var size int
		size, s.Err = s.csv.quoted(s.data, true)
		if size > lineBytes {
			s.nextLine += int64(bytes.Count(s.data[lineBytes-1:size-1], []byte{s.layout.Newline}))
		}
		s.take(size)
	}
	s.Cells = s.csv.cells
	if s.Err != nil {
		return false
	}
	if len(s.Raw) > 0 && s.startsRecord[s.Raw[0]] && s.csv.count == s.csv.maxCells && !s.csv.isTotal {
		return false
	}
	if s.layout.Exact {
		s.Err = s.checkCells()
		return false
	}
	if s.csv.blank() || s.repeatsHeader() {
		return true
	}
	if s.mayRepeatLoneHeader() {
		s.Err = errLoneHeader
		return false
	}
	if s.layout.TotalRows != "read" && (s.csv.isTotal || isTotal(s.Cells)) {
		s.Err = errTotal
		return s.layout.TotalRows == "skip"
	}
	if s.layout.TotalRows != "read" && s.isFooter() {
		s.Err = errFooter
		return s.layout.TotalRows == "skip"
	}
	s.Err = s.checkCells()
	return false
}

// checkCells holds a row to the number of columns, and pads a short one if the settings allow that.
func (s *Scanner) checkCells() error {
	switch count := s.csv.count; {
	case count == len(s.layout.Columns) || (count == s.layout.HeaderCells && !s.csv.surplus):
	case count == s.layout.HeaderCells:
		return errors.New("a cell at the end has a value, but its column has no name")
	case count < len(s.layout.Columns) && s.layout.PadShortRows:
		s.csv.cells = append(s.csv.cells, make([][]byte, len(s.layout.Columns)-count)...)
		s.Cells = s.csv.cells
	default:
		hint := ""
		if count < s.layout.HeaderCells {
			hint = "; if rows leave out empty cells at their end set collect.short_rows: pad"
		}
		return fmt.Errorf("the row has %s, and the file has %s%s",
			english.Plural(count, "cell", ""), english.Plural(s.layout.HeaderCells, "column", ""), hint)
	}
	for _, i := range s.unnamed {
		if i < len(s.Cells) && !isBlank(s.Cells[i]) {
			return fmt.Errorf("cell %d has a value, but its column has no name", i+1)
		}
	}
	return nil
}
