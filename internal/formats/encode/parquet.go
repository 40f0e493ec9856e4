package encode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"example.com/weir/internal/record"
)

const (
	rowGroupBytes = 16 << 20 // of the draft; a group is held in memory
	// The footer is held until a file ends, and has an entry for each column of each group.
	maxFooterEntries = 1 << 13
	// What a writer takes for a column, and for an entry of the footer.
	columnBytes, footerEntryBytes = 16 << 10, 2000
)

// A Parquet draft has each row as its length and its packed values.
func (e *Encoder) appendPacked(dst []byte, row []record.Value) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	for _, slot := range e.slots {
		dst = row[slot].Pack(dst)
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

func (e *Encoder) eachRow(draft Draft, visit func(row []record.Value, bytes int) error) error {
	u := &unpacker{row: make([]record.Value, len(e.columns)), visit: visit}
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

func (e *Encoder) parquetSchema() *parquet.Schema {
	root := inOrder{Group: parquet.Group{}}
	for _, c := range e.columns {
		root.Group[c.Name] = parquet.Optional(e.precision.node(c.Type))
		root.fields = append(root.fields, parquet.Group{c.Name: root.Group[c.Name]}.Fields()...)
	}
	return parquet.NewSchema("row", root)
}

// MaxDraftBytes is the size at which a file must end, to keep its footer within bounds.
func (e *Encoder) MaxDraftBytes() int64 {
	if !e.parquet {
		return math.MaxInt64
	}
	return rowGroupBytes * int64(max(1, maxFooterEntries/max(1, len(e.columns))))
}

// MemoryToFinish is about how much Finish takes for a draft of some size. It is 0 if that is little.
func (e *Encoder) MemoryToFinish(draftBytes int64) int64 {
	if !e.parquet {
		return 0
	}
	groups := 1 + draftBytes/rowGroupBytes
	return 4*min(draftBytes, rowGroupBytes) + int64(len(e.columns))*(columnBytes+groups*footerEntryBytes)
}

func (e *Encoder) writeParquet(file io.Writer, draft Draft) error {
	codec := map[string]compress.Codec{"": &parquet.Snappy, "gzip": &parquet.Gzip, "zstd": &parquet.Zstd, "none": &parquet.Uncompressed}[e.compression]
	// Each column has buffers of its own, so the more columns, the smaller they must be.
	pageBytes := min(max(rowGroupBytes/4/max(1, len(e.columns)), 1<<10), parquet.DefaultPageBufferSize)
	w := parquet.NewWriter(file, e.parquetSchema(), parquet.Compression(codec),
		parquet.PageBufferSize(pageBytes), parquet.ColumnPageBuffers(parquet.NewChunkBufferPool(pageBytes)))
	rows := []parquet.Row{make(parquet.Row, len(e.columns))}
	held := 0
	scratch := make([][]byte, len(e.columns))
	err := e.eachRow(draft, func(row []record.Value, bytes int) error {
		for i := range row {
			// Steps have checked the row, but the settings may have changed since.
			if err := e.precision.check(&row[i]); err != nil {
				return fmt.Errorf("%s: %w", e.columns[i].Name, err)
			}
			if row[i].Type == record.Null {
				rows[0][i] = parquet.NullValue().Level(0, 0, i)
			} else {
				rows[0][i] = e.precision.value(e.columns[i].Type, &row[i], &scratch[i]).Level(0, 1, i)
			}
		}
		_, err := w.WriteRows(rows)
		held += bytes
		if err == nil && held >= rowGroupBytes {
			held, err = 0, w.Flush()
		}
		return err
	})
	if err != nil {
		return err
	}
	return w.Close()
}
