package scaffold

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	figure  = regexp.MustCompile(`^[-+]?\d[\d.,:/ TZ+-]*$`)
	sqlType = regexp.MustCompile(`(?i)^(\w*int|integer|n?(var)?char|text|uniqueidentifier|decimal|numeric|` +
		`float|double|date(time)?|timestamp|boolean)(\([\d, ]+\))?$`)
)

// findHeader takes the first row of the table as the header, unless it holds figures.
func (s *sample) findHeader(top []byte) {
	table := findTable(top)
	if table == nil {
		return
	}
	header, rows := table[0], table[1:]
	if hasFigure(header) {
		for i := range header {
			s.settings.Columns = append(s.settings.Columns, fmt.Sprintf("column_%d", i+1))
		}
		s.guess(
			"columns",
			"["+strings.Join(s.settings.Columns, ", ")+"]",
			"the first row is a record, not a header; name the columns",
		)
		return
	}
	s.settings.Wanted = []string{
		strings.TrimSpace(slices.MaxFunc(header, func(a, b string) int { return len(a) - len(b) })),
	}
	if !slices.ContainsFunc(rows, hasFigure) {
		s.keys = append(s.keys, line{
			"# columns: [a, b]", "guess: the first row is the header; if it is a record, name the columns here",
		})
	}
	if len(rows) > 0 && !slices.ContainsFunc(rows[0], func(cell string) bool { return !sqlType.MatchString(cell) }) {
		s.settings.SkipRows = 1
		s.guess("skip_after_header", "1", "the row below the header holds types")
	}
	short := 0
	for _, row := range rows {
		if len(row) < filledWidth(header) {
			short++
		}
	}
	// One short row among others is more likely to be cut, or a footer.
	if short > 0 && (short == len(rows) || short > max(1, len(rows)/4)) {
		s.settings.PadShortRows = true
		s.guess("short_rows", "pad", "rows have fewer cells than the header; check that those left out are the last")
	}
}

// findTable returns the rows at the top of a file, without any titles above them.
// The delimiter is the one that gives most cells in rows of one width.
func findTable(top []byte) (table [][]string) {
	most := 0
	for _, delimiter := range ",;\t|" {
		rows := splitRows(top, delimiter)
		cells := map[int]int{} // by width
		for _, row := range rows {
			cells[len(row)] += len(row)
			if cells[len(row)] > most {
				most, table = cells[len(row)], rows[firstOfTable(rows, len(row)):]
			}
		}
	}
	return table
}

// splitRows returns the first rows that have more than one value.
func splitRows(top []byte, delimiter rune) (rows [][]string) {
	reader := csv.NewReader(strings.NewReader(strings.ReplaceAll(string(top), "\r", "\n")))
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	for range 50 {
		row, err := reader.Read()
		if err != nil {
			break
		}
		if len(slices.DeleteFunc(slices.Clone(row), isBlank)) > 1 {
			rows = append(rows, row)
		}
	}
	return rows
}

// firstOfTable finds the first row of a width, or a header of another width above it.
func firstOfTable(rows [][]string, width int) int {
	first := slices.IndexFunc(rows, func(row []string) bool { return len(row) == width })
	if !hasFigure(rows[first]) && slices.ContainsFunc(rows[first:], hasFigure) {
		return first
	}
	for i, above := range slices.Backward(rows[:first]) {
		if !hasFigure(above) && filledWidth(above) >= filledWidth(rows[first]) {
			return i
		}
	}
	return first
}

// filledWidth counts a row's cells, but for empty ones at its end.
func filledWidth(row []string) int {
	width := len(row)
	for width > 0 && isBlank(row[width-1]) {
		width--
	}
	return width
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func hasFigure(row []string) bool {
	return slices.ContainsFunc(row, func(cell string) bool { return figure.MatchString(strings.TrimSpace(cell)) })
}
