package parse

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/weir/internal/base/suggest"
	"example.com/weir/internal/record"
)

// The header and the delimiter are found from this many rows at the top of a file.
const sampleRows = 50

var (
	separatorLine = regexp.MustCompile(`(?i)^"?sep=([^"\r\n\x80-\x{10FFFF}])"?[,;\t]*[\r\n]`)
	numeric       = regexp.MustCompile(`^[-+]?[\d.,]+$`)
)

// sampleRow is a row that is not blank.
type sampleRow struct {
	line   int64
	raw    []byte
	end    int
	cells  []string // without spaces around them
	count  int
	filled int
	padded bool
}

// candidate is the top of a file as one delimiter would have it.
type candidate struct {
	delimiter byte
	above     []sampleRow
	header    sampleRow // has no line if the workflow names the columns
	skipped   []sampleRow
	rows      []sampleRow
	err       error
}

// readHeader fills in a CSV layout and returns where the records start.
func (l *Layout) readHeader(top []byte, eof bool, s Settings) (start int, err error) {
	if bytes.HasPrefix(top, []byte(ExactLine)) {
		return l.readExactHeader(top, eof, s)
	}
	if s.Sheet { // which has its own way to write cells, whatever the workflow's other files have
		l.Sheet, l.DecimalComma, l.Newline = true, s.DecimalComma, SheetRowEnd
		s.Delimiter, s.Escape = ',', 0
	}
	delimiters := []byte(",;\t|")
	if m := separatorLine.FindSubmatch(top); m != nil {
		delimiters, start = m[1], bytes.IndexByte(top, l.Newline)+1
	}
	if s.Delimiter != 0 {
		delimiters = []byte{s.Delimiter}
	}
	var candidates []candidate
	for _, delimiter := range delimiters {
		rows := sample(top, start, eof, &csvSplitter{
			delimiter: delimiter, newline: l.Newline, escape: s.Escape, maxCells: MaxColumns,
		})
		if len(rows) == 0 && eof && len(bytes.Trim(top[start:], " \t\r\n\""+string(delimiter))) == 0 {
			l.Delimiter = delimiter
			return len(top), nil
		}
		r := findHeader(rows, s)
		skip := min(s.SkipRows, len(r.rows))
		r.delimiter = delimiter
		r.skipped = r.rows[:skip]
		r.rows = r.rows[skip:]
		candidates = append(candidates, r)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return b.compare(&a) })
	best := candidates[0]
	if best.header.count > MaxColumns {
		return 0, errorf(best.header.line, "the header has more than %d columns", MaxColumns)
	}
	if best.err != nil {
		return 0, best.err
	}
	if len(candidates) > 1 && best.header.count > 1 && best.compare(&candidates[1]) == 0 {
		return 0, errorf(best.header.line, "the delimiter could be %q or %q; set collect.delimiter",
			best.delimiter, candidates[1].delimiter)
	}
	if len(s.Wanted)+len(s.Columns) == 0 && !best.isPlainlyHeader() {
		return 0, errorf(best.header.line, "this line could be the header or a record; "+
			"if the file has a header name one of its "+
			"columns under collect.fields, and if not set collect.columns")
	}
	l.Delimiter = best.delimiter
	l.Padded = best.header.padded
	l.TotalRows = s.TotalRows
	l.Trim, l.Escape = s.Trim, s.Escape
	l.Header = slices.Clone(best.header.raw)
	l.HeaderCells = best.header.count
	l.Columns, err = best.columns(s)
	if len(best.skipped) > 0 {
		start = best.skipped[len(best.skipped)-1].end
	}
	return max(start, best.header.end), err
}

// sample splits the first rows that are not blank, from the offset start.
func sample(top []byte, start int, eof bool, split *csvSplitter) (rows []sampleRow) {
	line := int64(1 + bytes.Count(top[:start], []byte{split.newline}))
	rows = make([]sampleRow, 0, min(sampleRows, 1+len(top)/64))
	for start < len(top) && len(rows) < sampleRows {
		size, err := split.quoted(top[start:], eof)
		if size == 0 {
			break
		}
		row := sampleRow{
			line:   line,
			raw:    trimNewline(top[start : start+size]),
			end:    start + size,
			count:  split.count,
			padded: split.count > 1,
		}
		line += int64(bytes.Count(top[start:row.end], []byte{split.newline}))
		start = row.end
		if err != nil {
			row.cells = []string{string(row.raw)}
			row.count = 1
			row.filled = 1
			rows = append(rows, row)
			continue
		}
		if split.blank() {
			continue
		}
		row.cells = make([]string, len(split.cells))
		for i, cell := range split.cells {
			row.cells[i] = string(bytes.TrimSpace(cell))
			row.filled += min(1, len(row.cells[i]))
		}
		row.padded = row.padded && bytes.Count(row.raw, []byte{split.delimiter, ' '}) >= row.count-1
		rows = append(rows, row)
	}
	return rows
}

// compare prefers a candidate that has a header, then one that splits rows as it
// splits the header, then one with more columns.
func (r *candidate) compare(other *candidate) int {
	score := func(r *candidate) []int {
		fitting := 0
		for _, row := range r.rows {
			if r.header.count > 1 && row.count == r.header.count {
				fitting++
			}
		}
		if r.err != nil {
			return []int{0, fitting, r.header.count}
		}
		return []int{1, fitting, r.header.count}
	}
	return slices.Compare(score(r), score(other))
}

// findHeader picks the header among the sampled rows: the first that has all wanted columns, or else the
// first below any titles.
func findHeader(rows []sampleRow, s Settings) candidate {
	if len(s.Columns) > 0 {
		return withColumns(rows, s.Columns, s.PadShortRows)
	}
	if len(rows) == 0 {
		return candidate{err: errorf(1, "there is no header in the first 1 MiB")}
	}
	// Under a wrong delimiter every row is one cell, and searching those is most of a small file's cost.
	several := len(s.Wanted) > 1 &&
		record.Fold(s.Wanted[0]) != record.Fold(s.Wanted[1]) &&
		!strings.Contains(s.Wanted[0]+s.Wanted[1], ".")
	at := slices.IndexFunc(rows, func(row sampleRow) bool {
		return (len(row.cells) > 1 || !several) && firstUnheld(row.cells, s.Wanted) == ""
	})
	isRecord := func(above sampleRow) bool { return above.isRecord(&rows[at], s.Wanted) }
	if len(s.Wanted) == 0 || at < 0 {
		at = titleRows(rows)
	} else if i := slices.IndexFunc(rows[:at], isRecord); i >= 0 {
		return candidate{header: rows[at], rows: rows,
			err: errorf(rows[i].line, "this line looks like a record, and the header is below it, "+
				"on line %d; move the header to the top, or if this is a title remove it", rows[at].line)}
	}
	r := candidate{above: rows[:at], header: rows[at], rows: rows[at+1:]}
	switch name := firstUnheld(r.header.cells, s.Wanted); {
	case !utf8.Valid(r.header.raw):
		r.err = errorf(r.header.line, "%v", errNotUTF8)
	case name == "":
	case slices.ContainsFunc(r.header.cells, func(c string) bool { return record.Fold(c) == record.Fold(name) }):
		r.err = errorf(r.header.line, "the header has the column %q twice", name)
	default:
		nearest := record.Quote([]byte(suggest.Nearest(name, r.header.cells)))
		r.err = errorf(r.header.line, "the header has no column %q; the nearest is %s. If the file has no header set "+
			"collect.columns, and for an unusual delimiter collect.delimiter", name, nearest)
	}
	return r
}

// isRecord tells a record above the header from a title, which has few cells and seldom a number.
func (row *sampleRow) isRecord(header *sampleRow, wanted []string) bool {
	if row.filled < 2 || row.filled >= header.filled {
		return row.filled > 1
	}
	isEmpty := func(name string) bool {
		column, _ := findHolder(header.cells, name)
		return row.cells[column] == ""
	}
	if row.count != header.count || !slices.ContainsFunc(row.cells, numeric.MatchString) {
		return false
	}
	return 2*row.filled > header.filled || (len(wanted) > 1 && !slices.ContainsFunc(wanted, isEmpty))
}

// isPlainlyHeader reports whether the header is one beyond doubt, for a workflow that names no column to
// know it by.
func (r *candidate) isPlainlyHeader() bool {
	return !slices.ContainsFunc(r.header.cells, numeric.MatchString) &&
		!slices.ContainsFunc(r.above, func(row sampleRow) bool { return row.filled > 1 })
}

// firstMissing returns the first wanted name that is not among the columns, if any.
func firstMissing(columns, wanted []string) string {
	for _, name := range wanted {
		if Find(columns, name) < 0 {
			return name
		}
	}
	return ""
}

// titleRows counts the short rows above the first that looks like a header.
func titleRows(rows []sampleRow) int {
	width := usualCount(rows)
	at := slices.IndexFunc(rows, func(row sampleRow) bool {
		return row.filled > width/2 || (row.count == width && row.cells[len(row.cells)-1] != "")
	})
	if at < 0 || slices.ContainsFunc(rows[at].cells, numeric.MatchString) {
		return 0
	}
	return at
}

// usualCount returns the most common number of cells, and of those the highest.
func usualCount(rows []sampleRow) (usual int) {
	seen := map[int]int{}
	for _, row := range rows {
		seen[row.count]++
		if cmp.Or(seen[row.count]-seen[usual], row.count-usual) > 0 {
			usual = row.count
		}
	}
	return usual
}

// withColumns reads a file that needs no header, but may have one.
func withColumns(rows []sampleRow, columns []string, padShort bool) candidate {
	r := candidate{header: sampleRow{cells: columns, count: len(columns)}, rows: rows}
	if len(rows) == 0 {
		return r
	}
	if first := rows[0]; first.filled == len(columns) && firstMissing(first.cells, columns) == "" {
		return candidate{header: first, rows: rows[1:]}
	}
	if !slices.ContainsFunc(rows, func(row sampleRow) bool {
		return (row.count >= len(columns) || (padShort && row.count > 1)) && row.endsEmpty(len(columns))
	}) {
		r.err = errorf(rows[0].line, "collect.columns names %d columns, "+
			"and no row at the top of the file has that many cells; check it, and collect.delimiter", len(columns))
	}
	return r
}

// endsEmpty reports whether all cells from that one on are empty.
func (row *sampleRow) endsEmpty(from int) bool {
	return strings.Join(row.cells[min(from, len(row.cells)):], "") == ""
}

// columns names the cells. A column with no name gets one if it has values.
func (r *candidate) columns(s Settings) ([]string, error) {
	columns := slices.Clone(r.header.cells)
	// Some programs end every row, but not the header, with a delimiter. One such
	// row among others is more likely to have a stray delimiter in a cell.
	usual := usualCount(r.rows)
	alike := slices.ContainsFunc(r.rows, func(row sampleRow) bool { return row.count == len(columns) })
	if usual > len(columns) && usual <= MaxColumns && !alike {
		columns = append(columns, make([]string, usual-len(columns))...)
	}
	seen := map[string]bool{}
	for i, name := range r.header.cells {
		hasValue := func(row sampleRow) bool { return row.count == r.header.count && row.cells[i] != "" }
		if name == "" && slices.ContainsFunc(r.rows, hasValue) {
			columns[i] = fmt.Sprintf("column_%d", i+1)
		}
		if seen[columns[i]] && columns[i] != "" && s.WantAll {
			return nil, errorf(r.header.line, "the header has the column %s twice", record.Quote([]byte(columns[i])))
		}
		seen[columns[i]] = true
	}
	if usual > 0 && usual < len(columns) && !alike && r.header.endsEmpty(usual) { // and others only the header
		columns = columns[:usual]
	}
	if name := firstUnheld(columns, s.Wanted); name != "" {
		return nil, errorf(r.header.line, "%q is not in collect.columns", name)
	}
	return columns, nil
}
