package parse

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"example.com/weir/internal/record"
)

// A workbook's sheet comes as CSV that keeps what the cells are. Text is in quotes. A number has none, and has a
// point. A date has none, and is as in ISO 8601. So the workflow's decimal_mark and layouts bear only on text.
// A cell that has no sure value has a mark, which rejects its row if the column is read.

// SheetRowEnd differs from a line break in a cell, so a row's line is its number in the sheet.
const SheetRowEnd = '\r'

// The marks. A value follows those that end in a space.
const (
	UncalculatedMark = "#UNCALCULATED"
	RoundedMark      = "#ROUNDED "
	NoDateMark       = "#NODATE "
	MergedMark       = "#MERGED "
	TotalMark        = "#TOTAL " // on one cell of a row that adds up others
)

var (
	sheetError = regexp.MustCompile(`^#(N/A|[A-Z_/0]+[!?]|GETTING_DATA)$`)
	sheetDate  = regexp.MustCompile(`^\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d+)?)?$`)
)

// ErrorMark returns the mark for a cell that holds an error, such as #N/A.
func ErrorMark(stored string) string {
	if sheetError.MatchString(stored) {
		return stored
	}
	return "#VALUE!"
}

// typed takes a sheet's cell that has no quotes. It notes a total, and spells a number as the workflow expects.
func (c *csvSplitter) typed(cell []byte) []byte {
	cell, isTotal := bytes.CutPrefix(cell, []byte(TotalMark))
	c.isTotal = c.isTotal || isTotal
	point := bytes.IndexByte(cell, '.')
	if !c.decimalComma || point < 0 || !numeric.Match(bytes.TrimPrefix(cell, []byte(MergedMark))) {
		return cell
	}
	start := len(c.unescaped)
	c.unescaped = append(c.unescaped, cell...)
	c.unescaped[start+point] = ','
	return c.unescaped[start:]
}

// unmarked returns what a field of some type is to read of a sheet's cell.
func unmarked(cell []byte, t record.Type) ([]byte, error) {
	if !isAt(cell, 0, '#') {
		return cell, nil
	}
	word, value, _ := strings.Cut(string(cell), " ")
	switch mark := word + " "; {
	case mark == MergedMark && (t == record.String || t == record.Timestamp): // which holds for each row
		return cell[len(mark):], nil
	case mark == MergedMark:
		return nil, fmt.Errorf("the cell is merged with others, so its %s could count once or for each; "+
			"unmerge them, and give each its value", value)
	case mark == RoundedMark:
		return nil, fmt.Errorf("the number %s has more than the 15 digits that a spreadsheet keeps; "+
			"format its column as text, and type it again", value)
	case mark == NoDateMark:
		return nil, fmt.Errorf("the cell is formatted as a date, and its number %s is none", value)
	case string(cell) == UncalculatedMark:
		return nil, errors.New("the cell's formula has no stored result; " +
			"open the workbook in a spreadsheet, recalculate it, and save it")
	case sheetError.Match(cell):
		return nil, fmt.Errorf("the cell has the error %s; mend it, "+
			"or if that means no value list it in collect.null_values", cell)
	}
	return cell, nil
}

// parseInSheet is the parser's Parse, for a sheet's cell.
func (b *boundCell) parseInSheet(cell []byte, v *record.Value) error {
	cell, err := unmarked(cell, b.parser.Type)
	if err != nil {
		return err
	}
	parser := b.parser
	if parser.Layout != "" && sheetDate.Match(cell) {
		parser.Layout = ""
	}
	return parser.Parse(cell, v)
}
