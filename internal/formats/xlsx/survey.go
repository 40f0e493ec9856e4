package xlsx

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"example.com/weir/internal/formats/parse"
)

// survey is what a sheet has besides its values.
type survey struct {
	cells  []cell // that have a value or a formula, in order
	merges []merge
	width  int
	// sharedTexts is how many the workbook must have. The library reads a cell that refers to another as empty.
	sharedTexts int
}

// cell is small, as there may be millions. Rows and columns count from 1.
type cell struct {
	row, style int32
	column     uint16
	kind       kind
	formula    formula
}

type kind uint8

const (
	number kind = iota
	text
	boolean
	isoDate
	failure      // such as #N/A
	uncalculated // a formula with no result
)

var kinds = map[string]kind{
	"": number, "n": number, "s": text, "str": text, "inlineStr": text, "b": boolean, "d": isoDate, "e": failure,
}

type formula uint8

const (
	constant formula = iota
	computed
	columnTotal // it adds up other cells of its column
)

// merge is some cells that are shown as one.
type merge struct{ left, top, right, bottom int }

// cellXML is a cell as it is stored.
type cellXML struct {
	Formula *string   `xml:"f"`
	Value   *string   `xml:"v"`
	Inline  *struct{} `xml:"is"`
}

var (
	errFound      = errors.New("found")
	errNoSuchText = errors.New("a cell refers to a text that the workbook lacks")
)

func hasValues(sheet []byte) (bool, error) {
	err := eachCell(sheet, func(cell, int) error { return errFound }, func(string) error { return nil })
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

func surveyOf(sheet []byte) (*survey, error) {
	s := &survey{}
	err := eachCell(sheet, s.addCell, s.addMerge)
	slices.SortFunc(s.merges, func(a, b merge) int { return cmp.Compare(a.top, b.top) })
	return s, err
}

func (s *survey) addCell(c cell, sharedText int) error {
	if c.column > parse.MaxColumns {
		return fmt.Errorf("row %d has more than %d columns", c.row, parse.MaxColumns)
	}
	s.cells, s.width = append(s.cells, c), max(s.width, int(c.column))
	s.sharedTexts = max(s.sharedTexts, sharedText)
	return nil
}

func (s *survey) addMerge(area string) error {
	first, last, _ := strings.Cut(area, ":")
	left, top, err := excelize.CellNameToCoordinates(first)
	right, bottom, lastErr := excelize.CellNameToCoordinates(cmp.Or(last, first))
	s.merges = append(s.merges, merge{min(left, right), min(top, bottom), max(left, right), max(top, bottom)})
	return cmp.Or(err, lastErr)
}

// cellFunc takes a cell, and the number of the shared text that it has, from 1, or else 0.
type cellFunc func(c cell, sharedText int) error

// eachCell visits the cells that have a value or a formula, and the areas that are merged.
func eachCell(sheet []byte, visit cellFunc, visitMerge func(area string) error) error {
	const maxDepth = 64
	d := xml.NewDecoder(bytes.NewReader(sheet))
	var row, column, depth int
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if _, ends := token.(xml.EndElement); ends {
			depth--
		}
		tag, starts := token.(xml.StartElement)
		if starts {
			depth++
		}
		switch {
		case err != nil || !starts:
		case depth > maxDepth:
			err = errors.New("its XML is nested too deeply")
		case tag.Name.Local == "row" && depth == 3:
			row, err = nextRow(attribute(tag, "r"), row)
			column = 0
		case tag.Name.Local == "mergeCell" && depth == 3:
			err = visitMerge(attribute(tag, "ref"))
		case tag.Name.Local == "c" && depth == 4 && row > 0:
			if column, err = nextColumn(attribute(tag, "r"), row, column); err == nil {
				err = readCell(d, tag, cell{row: int32(row), column: uint16(column)}, visit)
			}
			depth--
		}
		if err != nil {
			return err
		}
	}
}

func attribute(tag xml.StartElement, name string) string {
	for _, a := range tag.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// nextRow returns a row's number. One that states none follows the last.
func nextRow(stated string, last int) (int, error) {
	row, err := strconv.Atoi(cmp.Or(stated, strconv.Itoa(last+1)))
	if err != nil || row <= last || row > excelize.TotalRows {
		return 0, fmt.Errorf("the row after row %d is out of order", last)
	}
	return row, nil
}

// nextColumn is like nextRow, for a cell's name.
func nextColumn(name string, row, last int) (column int, err error) {
	column, itsRow := last+1, row
	if name != "" {
		column, itsRow, err = excelize.CellNameToCoordinates(name)
	}
	if err != nil || column <= last || column > excelize.MaxColumns || itsRow != row {
		return 0, fmt.Errorf("a cell of row %d is out of order", row)
	}
	return column, nil
}

// readCell reads to the end of a cell, and visits it unless it is empty.
func readCell(d *xml.Decoder, tag xml.StartElement, c cell, visit cellFunc) error {
	var stored cellXML
	if err := d.DecodeElement(&stored, &tag); err != nil {
		return err
	}
	style, err := strconv.ParseInt(cmp.Or(attribute(tag, "s"), "0"), 10, 32)
	storedAs := attribute(tag, "t")
	kind, known := kinds[storedAs]
	if err != nil || !known || (stored.Inline != nil && stored.Value == nil && storedAs != "inlineStr") {
		return fmt.Errorf("a cell of row %d has no valid type or style", c.row)
	}
	c.kind, c.style = kind, int32(style)
	hasValue := stored.Inline != nil || (stored.Value != nil && (*stored.Value != "" || kind == text))
	if stored.Formula == nil && !hasValue {
		return nil
	}
	if stored.Formula != nil {
		c.formula = formulaOf(*stored.Formula, c)
	}
	if !hasValue {
		c.kind = uncalculated
	}
	if storedAs != "s" || stored.Value == nil || *stored.Value == "" {
		return visit(c, 0)
	}
	index, err := strconv.ParseUint(strings.TrimSpace(*stored.Value), 10, 30)
	if err != nil {
		return errNoSuchText
	}
	return visit(c, int(index)+1)
}
