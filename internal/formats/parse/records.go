package parse

import (
	"slices"

	"example.com/weir/internal/record"
)

// Records is the text of as many records as make a record.Chunk, column by column.
type Records struct {
	Len   int
	Lines []int64
	// Unread has the records with an Err. Their cells are nil.
	Unread record.Rows
	// Spaced has those to which trimming makes a difference.
	Spaced record.Rows

	raws    [][]byte
	columns []int      // that are wanted
	cells   [][][]byte // by column, and then by record
	faults  []fault    // for each of Unread
	copies  []byte     // of text that is not the block's own
	row     [][]byte

	// The rows of a Table have their raws and their cells spelt only if those are asked for.
	table    *TableScanner
	firstRow int
	hasRaws  bool
	hasCells []bool // by column

	// Likewise the raws of Avro, which until then are lines.
	avro    *avroDecoder
	unspelt []bool // by record
}

type fault struct {
	err error
	cut bool
}

// NewRecords returns room for that many records, with the cells that a binding reads.
func NewRecords(b *Binding, most int) *Records {
	r := &Records{Lines: make([]int64, most), raws: make([][]byte, most), columns: b.columns()}
	width := slices.Max(append([]int{-1}, r.columns...)) + 1
	r.cells, r.row = make([][][]byte, width), make([][]byte, width)
	r.unspelt = make([]bool, most)
	r.hasCells = make([]bool, width)
	for _, column := range r.columns {
		r.cells[column] = make([][]byte, most)
	}
	return r
}

// Suits reports whether the records, which may be nil, will do for NewRecords with the same arguments.
func (r *Records) Suits(b *Binding, most int) bool {
	return r != nil && len(r.Lines) == most && slices.Equal(r.columns, b.columns())
}

// Reset drops the records.
func (r *Records) Reset() {
	r.Len, r.Unread, r.Spaced, r.faults, r.copies = 0, r.Unread[:0], r.Spaced[:0], r.faults[:0], r.copies[:0]
	r.table, r.avro, r.hasRaws = nil, nil, false
	clear(r.hasCells)
}

// Full reports whether there is no room for another.
func (r *Records) Full() bool { return r.Len == len(r.Lines) }

// Raws returns each record's text.
func (r *Records) Raws() [][]byte {
	for i := 0; r.table != nil && !r.hasRaws && i < r.Len; i++ {
		start := len(r.copies)
		r.copies = r.table.AppendLine(r.copies, r.firstRow+i)
		r.raws[i] = r.copies[start:]
	}
	for i := 0; r.avro != nil && !r.hasRaws && i < r.Len; i++ {
		r.raw(i)
	}
	r.hasRaws = true
	return r.raws[:r.Len]
}

// raw returns one record's text.
func (r *Records) raw(i int) []byte {
	if r.avro == nil {
		return r.Raws()[i]
	}
	if r.unspelt[i] {
		start := len(r.copies)
		r.copies = r.avro.appendShown(r.copies, r.raws[i])
		r.raws[i], r.unspelt[i] = r.copies[start:], false
	}
	return r.raws[i]
}

// cellsOf returns a wanted column.
func (r *Records) cellsOf(column int) [][]byte {
	if r.table != nil && !r.hasCells[column] {
		r.table.spell(r, column)
		r.hasCells[column] = true
	}
	return r.cells[column][:r.Len]
}

// At returns one of the records, with only the wanted cells. They are valid until the next call.
func (r *Records) At(i int) Record {
	for _, column := range r.columns {
		r.row[column] = r.cellsOf(column)[i]
	}
	one := Record{Line: r.Lines[i], Raw: r.raw(i), Cells: r.row}
	if at, found := slices.BinarySearch(r.Unread, uint16(i)); found {
		one.Err, one.Cut = r.faults[at].err, r.faults[at].cut
	}
	return one
}

// ScanInto adds the block's next records, until there is no more room. It reports whether there were any.
// They are those that Scan would give, and are valid for as long as the block is.
func (s *Scanner) ScanInto(r *Records) bool {
	before := r.Len
	for !r.Full() {
		s.scanUsual(r)
		if r.Full() || !s.scan() {
			break
		}
		r.add(s)
	}
	return r.Len > before
}

// scanUsual adds records for as long as they are of a kind that the format has a quick way for.
func (s *Scanner) scanUsual(r *Records) {
	if s.framer != nil || s.oversize {
		return
	}
	switch splitter := s.splitter.(type) {
	case nil:
		s.scanUsualCSV(r)
	case *jsonSplitter:
		s.scanUsualJSON(splitter, r)
	}
}

// add adds the scanner's record.
func (r *Records) add(s *Scanner) {
	i := r.Len
	r.Len++
	r.Lines[i], r.raws[i] = s.Line, r.keep(s.Raw, s.block)
	r.avro, r.unspelt[i] = s.avro, !s.Cut
	if s.Err != nil {
		r.Unread, r.faults = append(r.Unread, uint16(i)), append(r.faults, fault{s.Err, s.Cut})
	} else if s.Spaced() {
		r.Spaced = append(r.Spaced, uint16(i))
	}
	for _, column := range r.columns {
		r.cells[column][i] = nil
		if s.Err == nil {
			r.cells[column][i] = r.keep(s.Cells[column], s.block)
		}
	}
}

// keep copies text unless it lies in the block. The byte after it goes along, for isJSONNumber.
func (r *Records) keep(text, block []byte) []byte {
	if len(text) == 0 || record.SharesMemory(text, block) {
		return text
	}
	after := byte('"')
	if isJSONNumber(text) {
		after = ','
	}
	start := len(r.copies)
	r.copies = append(append(r.copies, text...), after)
	return r.copies[start : len(r.copies)-1]
}
