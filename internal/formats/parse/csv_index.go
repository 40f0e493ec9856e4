package parse

import (
	"bytes"
	"math"
	"slices"

	"example.com/weir/internal/base/simd"
)

// A stretch of this size and its index stay in the processor's nearest cache.
const indexedBytes = 8 << 10

// csvIndex is where a stretch of a block has its delimiters and line ends, other than within quotes.
type csvIndex struct {
	text    []byte
	all     []uint16 // after a first entry that stands for the line end before the text
	ends    []uint16 // the line ends
	found   simd.Found
	doubled bool // a cell has a doubled quote
	left    int  // how much of the block was left at its start
	// The first entries that have not been passed.
	nextAll, nextEnd int

	room [2][1 + indexedBytes + simd.Slack]uint16
}

// fill indexes the start of what is left of the block.
func (x *csvIndex) fill(s *Scanner) {
	x.text, x.left = s.data[:min(len(s.data), indexedBytes, s.maxRecordBytes)], len(s.data)
	all, ends := x.room[0][:], x.room[1][:]
	var inAll, rows int
	if bytes.IndexByte(x.text, '"') < 0 {
		inAll, rows, x.found = simd.Index(x.text, s.layout.Delimiter, s.layout.Newline, all[1:], ends)
	} else {
		inAll, rows, x.doubled = indexRegularRows(s.layout, x.text, all[1:], ends)
		x.found = simd.Low | simd.High // for all that is known
	}
	all[0] = math.MaxUint16
	x.all, x.ends = all[:1+inAll], ends[:rows]
	x.nextAll, x.nextEnd = 1, 0
	size := 0 // of the whole rows; what follows them needs an index of its own
	if rows > 0 {
		size = int(ends[rows-1]) + 1
	}
	x.text = x.text[:size]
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
	for x.nextEnd < len(x.ends) && int(x.ends[x.nextEnd]) < offset {
		x.nextEnd++
	}
	return true
}

// start returns where the next row does.
func (x *csvIndex) start() int { return int(x.all[x.nextAll-1] + 1) }

// scanUsualCSV takes rows that have a cell for each column, with no line end within them.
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
		took := s.takeRows(r)
		rest := x.left - x.start()
		s.untilQuote -= len(s.data) - rest
		s.data = s.data[len(s.data)-rest:]
		if x.nextEnd < len(x.ends) || (fresh && !took) {
			return
		}
		fresh = true
	}
}

// takeRows takes the usual rows that come next in the index, and reports whether there were any.
func (s *Scanner) takeRows(r *Records) bool {
	x, width := s.index, len(s.layout.Columns)
	text := x.text
	// From here on, each row has width entries, after the line end before it.
	all, ends := x.all[x.nextAll-1:], x.ends[x.nextEnd:]
	ends = ends[:min(len(ends), (len(all)-1)/width, len(r.Lines)-r.Len)]
	raws, lines := r.raws[r.Len:], r.Lines[r.Len:]
	line, count := s.nextLine, 0
	for start := all[0] + 1; count < len(ends); count++ {
		end := ends[count]
		if all[(count+1)*width] != end {
			break
		}
		raw := text[start:end]
		if !s.startsRecord[text[start]] {
			first := text[start:all[count*width+1]]
			if len(first) > 0 && first[0] == '"' {
				first = s.unquote(trimNewline(first), r)
			}
			if !s.isRecord(raw, first) {
				break
			}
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
	x.nextEnd += count
	s.nextLine += int64(count)
	return true
}

// trimRows takes line ends, quotes and spaces off the rows that are being added.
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
			if len(cell) > 0 && cell[0] == '"' {
				r.cells[column][r.Len+i] = s.unquote(cell, r)
			} else if mayHaveSpaces(cell) {
				s.csv.spaced = false
				r.cells[column][r.Len+i] = s.csv.unquoted(cell)
				if s.csv.spaced {
					r.Spaced = append(r.Spaced, uint16(r.Len+i))
				}
			}
		}
	}
	slices.Sort(r.Spaced[before:])
	r.Spaced = r.Spaced[:before+len(slices.Compact(r.Spaced[before:]))]
}

// unquote returns what a regular quoted cell holds.
func (s *Scanner) unquote(cell []byte, r *Records) []byte {
	cell = cell[1 : len(cell)-1]
	if !s.index.doubled || bytes.IndexByte(cell, '"') < 0 {
		return cell
	}
	s.csv.reset()
	return r.keep(s.csv.unescape(cell), s.block)
}

// isRecord reports whether a row with a cell for each column is surely not blank, a header or a total.
func (s *Scanner) isRecord(raw, first []byte) bool {
	l := s.layout
	if len(first) == 0 || first[0]-'#' > '~'-'#' || first[len(first)-1]-'#' > '~'-'#' || l.HeaderCells == 1 {
		return false
	}
	return !mayBeTotal(first) && !l.mayNameFirstColumn(first) && !bytes.Equal(trimNewline(raw), l.Header)
}
