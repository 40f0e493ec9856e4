package parse

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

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
	t := &Table{Chunk: record.NewChunk(len(names)), Verbatim: make([]bool, len(names)), names: names}
	before := byte('{')
	for slot, name := range names {
		t.keys = append(t.keys, append(AppendJSONString([]byte{before}, []byte(name)), ':'))
		t.slots, before = append(t.slots, slot), ','
	}
	return t
}

// Names returns those of the columns.
func (t *Table) Names() []string { return t.names }

// AppendJSONString leaves text that is not UTF-8 invalid, so that its row is rejected.
func AppendJSONString(dst, text []byte) []byte {
	if needsNoEscape(text) {
		return append(append(append(dst, '"'), text...), '"')
	}
	dst, err := jsontext.AppendQuote(dst, text)
	if err != nil {
		return append(dst[:len(dst)-1], 0xff, '"')
	}
	return dst
}

// needsNoEscape may miss a text that needs none. It looks beyond the text, within its capacity.
func needsNoEscape(text []byte) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	if cap(text) < len(text)+8 {
		return false
	}
	for at, all := 0, text[:len(text)+8]; at < len(text); at += 8 {
		word := binary.LittleEndian.Uint64(all[at:])
		special := (word | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) & tops
		if special != 0 {
			return at+bits.TrailingZeros64(special)/8 >= len(text)
		}
	}
	return true
}

// AppendLine appends a row as a JSON object.
func (t *Table) AppendLine(dst []byte, row int) []byte {
	for column, key := range t.keys {
		dst = t.appendValue(append(dst, key...), column, row)
	}
	return append(dst, '}')
}

func (t *Table) appendValue(dst []byte, column, row int) []byte {
	v := &t.Chunk.Vectors[column]
	switch tag := v.Tags[row]; {
	case tag == record.TagString && t.Verbatim[column]:
		return append(dst, v.Texts()[row]...)
	case tag == record.TagString:
		return AppendJSONString(dst, v.Texts()[row])
	case tag.IsShort():
		return record.AppendDecimal(dst, v.Numbers()[row], int(tag.Places()))
	case tag == record.TagSecond:
		return t.appendSecond(dst, v.Numbers()[row])
	case tag.IsTime():
		return append(v.Time(row).AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	}
	return append(dst, "null"...)
}

// appendSecond spells the date again only if it is not that of the last.
func (t *Table) appendSecond(dst []byte, second int64) []byte {
	const daySeconds = 24 * 60 * 60
	if t.day.text == nil || uint64(second-t.day.start) >= daySeconds {
		day := time.Unix(second, 0).UTC().Truncate(daySeconds * time.Second)
		t.day.start, t.day.text = day.Unix(), day.AppendFormat(t.day.text[:0], `"2006-01-02T`)
	}
	clock := uint32(second - t.day.start)
	h, m, s := byte(clock/3600), byte(clock/60%60), byte(clock%60)
	return append(append(dst, t.day.text...),
		'0'+h/10, '0'+h%10, ':', '0'+m/10, '0'+m%10, ':', '0'+s/10, '0'+s%10, 'Z', '"')
}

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
	s := &TableScanner{Table: NewTable(names), from: slices.Repeat([]int{-1}, len(l.Columns)), splitter: newJSONSplitter(l)}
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
