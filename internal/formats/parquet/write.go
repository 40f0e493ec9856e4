package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

const (
	rowGroupBytes = 16 << 20 // of the draft; a group is held in memory
	// The footer is held until a file ends, and has an entry for each column of each group.
	maxFooterEntries = 1 << 13
	// What a writer takes for a column, and for an entry of the footer.
	columnBytes, footerEntryBytes = 16 << 10, 2000
)

// Writer makes Parquet files. As those cannot be added to, rows first go into a draft, each as
//
//	length (4 bytes, little-endian) | a packed value for each column
//
// and Finish turns the whole draft into a file.
type Writer struct {
	Columns     []Column
	Precision   profiles.Precision
	Compression string // gzip, zstd or none; empty is Snappy
}

// Column is a column of the file, and its place in a row.
type Column struct {
	Name string
	Slot int
	Type record.Type
}

var codecs = map[string]compress.Codec{
	"": &parquet.Snappy, "gzip": &parquet.Gzip, "zstd": &parquet.Zstd, "none": &parquet.Uncompressed,
}

// AppendRow appends a row to a draft.
func (w *Writer) AppendRow(dst []byte, row []record.Value) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	for i := range w.Columns {
		dst = row[w.Columns[i].Slot].Pack(dst)
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// unpacker calls visit with each row of the draft that is written to it.
type unpacker struct {
	row   []record.Value
	visit func(row []record.Value, bytes int) error
	held  []byte
}

func (u *unpacker) Write(p []byte) (_ int, err error) {
	u.held = append(u.held, p...)
	rest := u.held
	for len(rest) >= 4 && len(rest)-4 >= int(binary.LittleEndian.Uint32(rest)) {
		size := 4 + int(binary.LittleEndian.Uint32(rest))
		packed := rest[4:size]
		for i := range u.row {
			if packed, err = u.row[i].Unpack(packed); err != nil {
				return 0, err
			}
		}
		if err := u.visit(u.row, size); err != nil {
			return 0, err
		}
		rest = rest[size:]
	}
	if len(rest) < len(u.held) {
		u.held = append(u.held[:0], rest...)
	}
	return len(p), nil
}

func (w *Writer) eachRow(draft func(io.Writer) error, visit func(row []record.Value, bytes int) error) error {
	u := &unpacker{row: make([]record.Value, len(w.Columns)), visit: visit}
	err := draft(u)
	if err == nil && len(u.held) > 0 {
		err = errors.New("the staged rows are cut short")
	}
	return err
}

// inOrder is a group whose fields are not sorted by name.
type inOrder struct {
	parquet.Group
	fields []parquet.Field
}

func (g inOrder) Fields() []parquet.Field { return g.fields }

func (w *Writer) schema() *parquet.Schema {
	root := inOrder{Group: parquet.Group{}}
	for _, c := range w.Columns {
		root.Group[c.Name] = parquet.Optional(precision(w.Precision).node(c.Type))
		root.fields = append(root.fields, parquet.Group{c.Name: root.Group[c.Name]}.Fields()...)
	}
	return parquet.NewSchema("row", root)
}

// MaxDraftBytes is the size at which a file must end, to keep its footer within bounds.
func (w *Writer) MaxDraftBytes() int64 {
	return rowGroupBytes * int64(max(1, maxFooterEntries/max(1, len(w.Columns))))
}

// MemoryToFinish is about how much Finish takes for a draft of some size.
func (w *Writer) MemoryToFinish(draftBytes int64) int64 {
	groups := 1 + draftBytes/rowGroupBytes
	return 4*min(draftBytes, rowGroupBytes) + int64(len(w.Columns))*(columnBytes+groups*footerEntryBytes)
}

// Finish writes the file for a draft. It calls draft, which writes all of that to the writer that it is given.
func (w *Writer) Finish(file io.Writer, draft func(io.Writer) error) error {
	// Each column has buffers of its own, so the more columns, the smaller they must be.
	pageBytes := min(max(rowGroupBytes/4/max(1, len(w.Columns)), 1<<10), parquet.DefaultPageBufferSize)
	out := parquet.NewWriter(file, w.schema(), parquet.Compression(codecs[w.Compression]),
		parquet.PageBufferSize(pageBytes), parquet.ColumnPageBuffers(parquet.NewChunkBufferPool(pageBytes)))
	rows := []parquet.Row{make(parquet.Row, len(w.Columns))}
	held := 0
	scratch := make([][]byte, len(w.Columns))
	err := w.eachRow(draft, func(row []record.Value, bytes int) error {
		for i := range row {
			// Steps have checked the row, but the settings may have changed since.
			if err := precision(w.Precision).check(&row[i]); err != nil {
				return fmt.Errorf("%s: %w", w.Columns[i].Name, err)
			}
			if row[i].Type == record.Null {
				rows[0][i] = parquet.NullValue().Level(0, 0, i)
			} else {
				rows[0][i] = precision(w.Precision).value(w.Columns[i].Type, &row[i], &scratch[i]).Level(0, 1, i)
			}
		}
		_, err := out.WriteRows(rows)
		held += bytes
		if err == nil && held >= rowGroupBytes {
			held = 0
			err = out.Flush()
		}
		return err
	})
	if err != nil {
		return err
	}
	return out.Close()
}
