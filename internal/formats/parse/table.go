package parse

import (
	"slices"
	"unicode/utf8"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
)

// Table is some rows of a file whose columns have types, as Parquet's do. The file's text is
// JSON Lines, which is what it is known by. A Table gives its records with no need to parse that.
type Table struct {
	// Chunk has a slot for each column. Its Lines number the rows from 1.
	Chunk *record.Chunk
	// Verbatim marks the columns whose strings are JSON values. Any other has strings, ints,
	// short decimals or timestamps, which stand for what AppendLine makes of them.
	Verbatim []bool
	// Plain may mark the columns whose strings are known to be IsPlainJSON.
	Plain []bool

	names []string
	keys  [][]byte // what goes before each value in a line
	slots []int
	day   struct {
		start int64
		text  []byte
	}
}

// NewTable returns a table with no rows.
func NewTable(names []string) *Table {
	t := &Table{Chunk: record.NewChunk(len(names)), names: names}
	t.Verbatim, t.Plain = make([]bool, len(names)), make([]bool, len(names))
	before := byte('{')
	for slot, name := range names {
		key := append(make([]byte, 0, shortText), before)
		t.keys = append(t.keys, append(AppendJSONString(key, []byte(name)), ':'))
		t.slots, before = append(t.slots, slot), ','
	}
	return t
}

// Names returns those of the columns.
func (t *Table) Names() []string { return t.names }

// Pack appends the rows, for Unpack.
func (t *Table) Pack(dst []byte, with *record.Packer) []byte {
	for _, verbatim := range t.Verbatim {
		dst = codec.AppendBool(dst, verbatim)
	}
	with.Measure(t.Chunk, t.Chunk.All(), t.slots)
	return with.Append(dst, t.Chunk.All())
}

// Unpack replaces the rows with those that Pack wrote for the same columns. Their text points into packed.
func (t *Table) Unpack(packed []byte) error {
	r := codec.Reader{Rest: packed}
	for column := range t.Verbatim {
		t.Verbatim[column] = r.Bool()
	}
	t.Chunk.Reset(record.PackedRows(r.Rest))
	_, err := t.Chunk.Unpack(r.Rest, t.slots)
	return err
}

// TableScanner is like a Scanner, for a Table.
type TableScanner struct {
	*Table
	from     []int // for each of the layout's columns, the table's, or -1
	splitter *jsonSplitter
}

// NewTableScanner returns nil unless each of a layout's columns is all of one of the table's, or in none.
func NewTableScanner(l *Layout, names []string) *TableScanner {
	s := &TableScanner{Table: NewTable(names), splitter: newJSONSplitter(l)}
	s.from = slices.Repeat([]int{-1}, len(l.Columns))
	for i, name := range names {
		key := s.splitter.root.find([]byte(name))
		switch {
		case l.Surplus || !utf8.ValidString(name):
			return nil
		case key == nil:
		case key.column < 0 || key.children != nil || s.from[key.column] >= 0:
			return nil
		default:
			s.from[key.column] = i
		}
	}
	return s
}

// ScanInto gives empty Records the rows from one up to another, or as many as they have room for.
// They are those that a Scanner finds in the lines, and are valid for as long as the table has them.
func (s *TableScanner) ScanInto(r *Records, from, to int) {
	r.Len = copy(r.Lines, s.Chunk.Lines[from:to])
	r.table, r.firstRow = s, from
}

// vector returns the values of one of the layout's columns, or nil if it is absent or verbatim.
func (s *TableScanner) vector(column int) *record.Vector {
	if from := s.from[column]; from >= 0 && !s.Verbatim[from] {
		return &s.Chunk.Vectors[from]
	}
	return nil
}

// spell fills the cells of one of the records' columns.
func (s *TableScanner) spell(r *Records, column int) {
	cells := r.cells[column][:r.Len]
	if s.from[column] < 0 {
		clear(cells)
		return
	}
	for i := range cells {
		start := len(r.copies)
		r.copies = append(s.appendValue(r.copies, s.from[column], r.firstRow+i), ',') // for isJSONNumber
		s.splitter.unescaped = s.splitter.unescaped[:0]
		cells[i] = r.keep(s.splitter.text(r.copies[start:len(r.copies)-1]), r.copies)
	}
}

// take fills a field's vector from the typed values of the records. It reports false if they need to be parsed.
func (s *TableScanner) take(r *Records, bound *boundCell, to *record.Vector) bool {
	from := s.vector(bound.column)
	if from == nil || bound.impliedPlaces > 0 || bound.parser.Layout != "" {
		return false
	}
	to.CopyStretch(from, r.firstRow, r.Len)
	tags := to.Tags[:r.Len]
	for i, tag := range tags {
		switch t := bound.parser.Type; {
		case tag == record.TagString && t == record.String && len(to.Texts()[i]) > 0:
		case tag == record.TagInt && t == record.Int, tag.IsTime() && t == record.Timestamp:
		case tag.IsShort() && t == record.Decimal:
			tags[i] = record.TagDecimal + record.Tag(tag.Places())
		case bound.required:
			return false
		case tag == record.TagNull || (tag == record.TagString && t == record.String):
			tags[i] = record.TagNull
		default:
			return false
		}
	}
	return true
}
