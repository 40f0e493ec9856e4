package parse

import (
	"bytes"
	"math"
	"slices"

	"example.com/weir/internal/base/simd"
)

// A stretch of this size and its index stay in the processor's nearest cache.
const indexedBytes = 8 << 10

// csvIndex is where a stretch of a block has its delimiters, line ends and quotes.
type csvIndex struct {
	text  []byte
	all   []uint16 // after a first entry that stands for the line end before the text
	some  []uint16 // the line ends and the quotes
	found simd.Found
	left  int // how much of the block was left at its start
	// The first entries that have not been passed.
	nextAll, nextSome int

	room [2][1 + indexedBytes + simd.Slack]uint16
}

// fill indexes the start of what is left of the block.
func (x *csvIndex) fill(s *Scanner) {
	x.text, x.left = s.data[:min(len(s.data), indexedBytes, s.maxRecordBytes)], len(s.data)
	all, some := x.room[0][:], x.room[1][:]
	inAll, inSome, found := simd.Index(x.text, s.layout.Delimiter, s.layout.Newline, '"', all[1:], some)
	all[0] = math.MaxUint16
	x.all, x.some, x.found = all[:1+inAll], some[:inSome], found
	x.nextAll, x.nextSome = 1, 0
}

// catchUp passes the entries of the rows that Scan has read, and reports whether any are left.
func (x *csvIndex) catchUp(s *Scanner) bool {
	offset := x.left - len(s.data)
	if len(x.text) == 0 || offset >= len(x.text) {
		return false
	}
	for x.nextAll < len(x.all) && int(x.all[x.nextAll]) < offset {
		x.nextAll++
	}
	for x.nextSome < len(x.some) && int(x.some[x.nextSome]) < offset {
		x.nextSome++
	}
	return true
}

// start returns where the next row does.
func (x *csvIndex) start() int { return int(x.all[x.nextAll-1] + 1) }

// scanUsualCSV takes rows that have a cell for each column, with no escape and no line end within them.
func (s *Scanner) scanUsualCSV(r *Records) {
	if !s.indexes {
		return
	}
	if s.index == nil {
		s.index = &csvIndex{}
	}
	x := s.index
	fresh := !x.catchUp(s)
	for !r.Full() && len(s.data) > 0 {
		if fresh {
			x.fill(s)
		}
		if x.found&simd.High != 0 && !s.isValid() {
			return
		}
		first := r.Len
		for more := true; more; {
			more = s.takePlainRows(r) || s.takeQuotedRow(r)
		}
		rest := x.left - x.start()
		s.untilQuote -= len(s.data) - rest
		s.data = s.data[len(s.data)-rest:]
		atEnd := !slices.ContainsFunc(x.some[x.nextSome:], func(at uint16) bool { return x.text[at] != '"' })
		if !atEnd || (fresh && r.Len == first) {
			return
		}
		fresh = true
	}
}

// takePlainRows takes rows with no quotes, and reports whether there were any.
func (s *Scanner) takePlainRows(r *Records) bool {
	x, width := s.index, len(s.layout.Columns)
	text, newline := x.text, s.layout.Newline
	// From here on, each row has width entries, after the line end before it.
	all, ends := x.all[x.nextAll-1:], x.some[x.nextSome:]
	ends = ends[:min(len(ends), (len(all)-1)/width, len(r.Lines)-r.Len)]
	raws, lines := r.raws[r.Len:], r.Lines[r.Len:]
	line, count := s.nextLine, 0
	for start := all[0] + 1; count < len(ends); count++ {
		end := ends[count]
		if all[(count+1)*width] != end || text[end] != newline {
			break
		}
		raw := text[start:end]
		if !s.startsRecord[text[start]] && !s.isRecord(raw, text[start:all[count*width+1]]) {
			break
		}
		raws[count], lines[count], start = raw, line+int64(count), end+1
	}
	if count == 0 {
		return false
	}
	for _, column := range r.columns {
		cells, bounds := r.cells[column][r.Len:][:count], all[column:]
		for i := range cells {
			cells[i] = text[bounds[i*width]+1 : bounds[i*width+1]]
		}
	}
	if x.found != 0 {
		s.trimRows(r, count)
	}
	r.Len += count
	x.nextAll += count * width
	x.nextSome += count
	s.nextLine += int64(count)
	return true
}

// trimRows trims the plain rows that are being added.
func (s *Scanner) trimRows(r *Records, count int) {
	last := len(s.layout.Columns) - 1
	for i := r.Len; i < r.Len+count; i++ {
		if raw := r.raws[i]; raw[len(raw)-1] > '\r' {
			continue
		}
		r.raws[i] = trimNewline(r.raws[i])
		if last < len(r.cells) && r.cells[last] != nil {
			r.cells[last][i] = trimNewline(r.cells[last][i])
		}
	}
	before := len(r.Spaced)
	for _, column := range r.columns {
		for i, cell := range r.cells[column][r.Len:][:count] {
			if !mayHaveSpaces(cell) {
				continue
			}
			s.csv.spaced = false
			r.cells[column][r.Len+i] = s.csv.unquoted(cell)
			if s.csv.spaced {
				r.Spaced = append(r.Spaced, uint16(r.Len+i))
			}
		}
	}
	slices.Sort(r.Spaced[before:])
	r.Spaced = r.Spaced[:before+len(slices.Compact(r.Spaced[before:]))]
}

// takeQuotedRow takes a row in which any quotes are the first and the last byte of a cell, and reports whether it has.
func (s *Scanner) takeQuotedRow(r *Records) bool {
	x, l := s.index, s.layout
	if r.Full() {
		return false
	}
	text, all := x.text, x.all
	next, quotes, start := x.nextAll, 0, x.start()
	at := start
	var first []byte
	for column := range len(l.Columns) {
		if next == len(all) {
			return false
		}
		end := int(all[next])
		cell := text[at:end]
		if text[end] == '"' {
			if end > at {
				return false
			}
			for next++; next < len(all) && text[all[next]] == l.Delimiter; {
				next++
			}
			if next+1 >= len(all) || text[all[next]] != '"' {
				return false
			}
			cell, end = text[at+1:all[next]], int(all[next])+1
			next, quotes = next+1, quotes+2
			if text[end] == '\r' && l.Newline == '\n' && column == len(l.Columns)-1 {
				end++
			}
		} else if column == len(l.Columns)-1 {
			cell = trimNewline(cell)
		}
		want := l.Delimiter
		if column == len(l.Columns)-1 {
			want = l.Newline
		}
		if int(all[next]) != end || text[end] != want || (text[at] != '"' && mayHaveSpaces(cell)) {
			return false
		}
		if column == 0 {
			first = cell
		}
		if column < len(r.cells) && r.cells[column] != nil {
			r.cells[column][r.Len] = cell
		}
		next, at = next+1, end+1
	}
	raw := trimNewline(text[start:at])
	if !s.isRecord(raw, first) {
		return false
	}
	r.raws[r.Len], r.Lines[r.Len] = raw, s.nextLine
	r.Len++
	x.nextAll, x.nextSome = next, x.nextSome+quotes+1
	s.nextLine++
	return true
}

// isRecord reports whether a row with a cell for each column is surely not blank, a header or a total.
func (s *Scanner) isRecord(raw, first []byte) bool {
	l := s.layout
	if len(first) == 0 || first[0]-'#' > '~'-'#' || first[len(first)-1]-'#' > '~'-'#' || l.HeaderCells == 1 {
		return false
	}
	return !mayBeTotal(first) && !l.mayNameFirstColumn(first) && !bytes.Equal(trimNewline(raw), l.Header)
}
