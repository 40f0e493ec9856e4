package xlsx

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"example.com/weir/internal/formats/parse"
)

// value is a cell as it is written.
type value struct {
	text     string
	isText   bool // so it is quoted
	isNumber bool
}

// sheetWriter writes the rows of one sheet.
type sheetWriter struct {
	*survey
	out      *bufio.Writer
	shapes   []shape
	from1904 bool
	// stale means that the file's writer has left it to a spreadsheet to work out the formulas.
	stale bool

	row    []value
	merged []mergedValue // those that reach the row
}

type mergedValue struct {
	merge
	value
}

func (w workbook) write(out io.Writer, name string) error {
	parts, err := w.sheetParts()
	if err != nil {
		return err
	}
	s := &sheetWriter{out: bufio.NewWriterSize(out, 64<<10), shapes: w.shapes()}
	if s.survey, err = surveyOf(parts[name]); err != nil || len(s.cells) == 0 {
		return err
	}
	s.row = make([]value, s.width)
	s.from1904 = w.WorkBook.WorkbookPr != nil && w.WorkBook.WorkbookPr.Date1904
	if settings := w.WorkBook.CalcPr; settings != nil && settings.FullCalcOnLoad != nil {
		s.stale = *settings.FullCalcOnLoad
	}
	rows, err := w.Rows(name)
	if err != nil {
		return err
	}
	for number := 1; len(s.cells) > 0; number++ {
		if !rows.Next() {
			return damaged(errors.New("its rows end early"))
		}
		stored, err := rows.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return damaged(err)
		}
		// The library loads the texts with the first row that the sheet has.
		if w.SharedStrings != nil && s.sharedTexts > len(w.SharedStrings.SI) {
			return damaged(errNoSuchText)
		}
		if err := s.writeRow(number, stored); err != nil {
			return err
		}
	}
	return cmp.Or(rows.Close(), s.out.Flush())
}

func (s *sheetWriter) writeRow(number int, stored []string) error {
	count := 0
	for count < len(s.cells) && int(s.cells[count].row) == number {
		count++
	}
	cells := s.cells[:count]
	s.cells = s.cells[count:]
	if count == 0 {
		return s.out.WriteByte(parse.SheetRowEnd)
	}
	clear(s.row)
	for _, c := range cells {
		if i := int(c.column) - 1; i < len(stored) {
			s.row[i] = s.valueOf(c, stored[i])
		}
	}
	s.markTotal(cells)
	if err := s.fillMerged(number); err != nil {
		return err
	}
	line := s.out.AvailableBuffer()
	for _, v := range s.row {
		if v.isText && v.text != "" {
			line = append(append(append(line, '"'), inQuotes.Replace(v.text)...), '"', ',')
		} else {
			line = append(append(line, v.text...), ',')
		}
	}
	line[len(line)-1] = parse.SheetRowEnd
	_, err := s.out.Write(line)
	return err
}

var inQuotes = strings.NewReplacer(`"`, `""`, "\r\n", "\n", "\r", "\n")

func (s *sheetWriter) valueOf(c cell, stored string) value {
	stored = strings.TrimSpace(stored)
	// Such a writer puts 0 for each result.
	if c.kind == uncalculated || (c.formula != constant && s.stale && stored == "0") {
		return value{text: parse.UncalculatedMark}
	}
	var format shape
	if c.style >= 0 && int(c.style) < len(s.shapes) {
		format = s.shapes[c.style]
	}
	switch c.kind {
	case boolean:
		isTrue, err := strconv.ParseBool(stored)
		if err != nil {
			return value{text: parse.ErrorMark("#VALUE!")}
		}
		return value{text: strings.ToUpper(strconv.FormatBool(isTrue))}
	case failure:
		return value{text: parse.ErrorMark(stored)}
	case number:
		n, err := strconv.ParseFloat(stored, 64)
		switch {
		case err != nil || math.IsNaN(n) || math.IsInf(n, 0):
			return value{text: parse.ErrorMark("#NUM!")}
		case format.isTime():
			return value{text: format.spellTime(n, s.from1904)}
		}
		spelt := format.spell(n)
		return value{text: spelt, isNumber: spelt[0] != '#'}
	}
	return value{text: stored, isText: true}
}

// fillMerged gives a row that has any values those of the merged cells that cover it. A label goes for each
// row that it spans, and not for each column, or a title would look like a header. A number may be meant
// once or for each cell, so it is marked, and so is a text that may be read as one.
func (s *sheetWriter) fillMerged(number int) error {
	for len(s.merges) > 0 && s.merges[0].top <= number {
		m := s.merges[0]
		s.merges = s.merges[1:]
		if m.top == number && m.left <= s.width {
			s.merged = append(s.merged, mergedValue{m, s.row[m.left-1]})
		}
	}
	s.merged = slices.DeleteFunc(s.merged, func(m mergedValue) bool { return m.bottom < number })
	if !slices.ContainsFunc(s.row, func(v value) bool { return v.text != "" }) {
		return nil
	}
	covered := 0
	for _, m := range s.merged {
		cells := s.row[m.left-1 : min(m.right, s.width)]
		covered += len(cells)
		if covered > s.width {
			return damaged(errors.New("merged cells overlap"))
		}
		clear(cells)
		for i := 0; m.isNumber && i < len(cells); i++ {
			cells[i] = value{text: parse.MergedMark + m.text}
		}
		if !m.isNumber || m.top == number {
			cells[0] = m.value
		}
		if m.isText && m.top < number && mayBeNumber.MatchString(m.text) {
			cells[0].text = parse.MergedMark + m.text
		}
	}
	return nil
}

var mayBeNumber = regexp.MustCompile(`^\PL*\d\PL*([eE][-+]?\d+)?$`)
