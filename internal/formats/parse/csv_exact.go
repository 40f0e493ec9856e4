package parse

import "bytes"

// ExactLine starts CSV that Weir has made of a database's rows. The header follows it, and all else is records:
// none is taken for a title, a total, a blank row or the header again. No line of it is empty.
const ExactLine = "weir=exact rows\n"

func (l *Layout) readExactHeader(top []byte, eof bool, s Settings) (start int, _ error) {
	l.Exact, l.Delimiter, l.Trim = true, ',', s.Trim
	split := csvSplitter{delimiter: ',', newline: '\n', maxCells: MaxColumns}
	size, err := split.quoted(top[len(ExactLine):], eof)
	if err != nil || size == 0 || split.count > MaxColumns {
		return 0, errorf(2, "the header is damaged, or has more than %d columns", MaxColumns)
	}
	start = len(ExactLine) + size
	l.Header, l.HeaderCells = bytes.Clone(trimNewline(top[len(ExactLine):start])), split.count
	header := sampleRow{line: 2, raw: l.Header, count: split.count}
	for _, cell := range split.cells {
		header.cells = append(header.cells, string(cell))
	}
	if name := firstUnheld(header.cells, s.Wanted); name != "" {
		return 0, errorf(2, "the rows had no column %q when they were read, or had several. If it was added later, "+
			"make its field optional, or rerun with --since", name)
	}
	found := findHeader([]sampleRow{header}, s)
	if found.err != nil {
		return 0, found.err
	}
	l.Columns, err = found.columns(s)
	return start, err
}
