package parquet

import (
	"io"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
)

// flatReader reads a file with no groups and no repeated fields, column by column.
type flatReader struct {
	columns  []*columnReader
	table    *parse.Table
	rows     int64 // so far
	maxBytes int
	text     []byte
}

// A table's lines are written whenever they come to this much.
const textBytes = 256 << 10

// newFlatReader returns nil for a schema that is not flat.
func newFlatReader(root *parquet.Column, maxRecordBytes int) *flatReader {
	r := &flatReader{maxBytes: maxRecordBytes}
	var names []string
	for _, c := range root.Columns() {
		if !c.Leaf() || c.Repeated() {
			return nil
		}
		names, r.columns = append(names, c.Name()), append(r.columns, newColumnReader(c))
	}
	r.table = parse.NewTable(names)
	return r
}

// write writes the lines of a row group.
func (r *flatReader) write(lines io.Writer, group parquet.RowGroup, visit func(*parse.Table)) error {
	for i, chunk := range group.ColumnChunks() {
		r.columns[i].open(chunk)
		defer r.columns[i].close()
	}
	for {
		if err := r.fill(); err != nil || r.table.Chunk.Len == 0 {
			return err
		}
		sound, err := r.writeTable(lines)
		if err != nil {
			return err
		}
		if sound {
			visit(r.table)
		}
	}
}

// fill gives the table the next rows, up to the end of any column's page.
func (r *flatReader) fill() error {
	rows, most := record.RowsFor(len(r.columns)), 0
	for _, c := range r.columns {
		if err := c.turnPage(); err != nil {
			return err
		}
		rows, most = min(rows, c.left), max(most, c.left)
	}
	if rows == 0 && most > 0 {
		return errUneven
	}
	chunk := r.table.Chunk
	chunk.Reset(rows)
	chunk.Len = rows
	for i := range rows {
		chunk.Lines[i] = r.rows + int64(i) + 1
	}
	for i, c := range r.columns {
		r.table.Verbatim[i], r.table.Plain[i] = c.values.verbatim, c.values.plain
		c.read(&chunk.Vectors[i], rows)
	}
	return nil
}

// writeTable reports whether all of the table's lines are UTF-8.
func (r *flatReader) writeTable(lines io.Writer) (sound bool, err error) {
	sound = true
	for i, rows := 0, r.table.Chunk.Len; i < rows && err == nil; {
		text := r.text[:0]
		for ; i < rows && len(text) < textBytes; i++ {
			start := len(text)
			text = append(r.table.AppendLine(text, i), '\n')
			r.rows++
			if len(text)-start-1 > r.maxBytes {
				sound = false
				if r.startsLastValueBeyondLimit(i) {
					return false, tooLarge(r.maxBytes)
				}
			}
		}
		r.text, sound = text, sound && utf8.Valid(text)
		_, err = lines.Write(text)
	}
	return sound, err
}

// startsLastValueBeyondLimit reports a row that rowWriter would refuse too. Any other that is too large is a reject.
func (r *flatReader) startsLastValueBeyondLimit(row int) bool {
	tag := &r.table.Chunk.Vectors[len(r.columns)-1].Tags[row]
	defer func(was record.Tag) { *tag = was }(*tag)
	*tag = record.TagNull
	return len(r.table.AppendLine(nil, row))-len("null}") > r.maxBytes
}
