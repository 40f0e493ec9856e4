package encode

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"example.com/weir/internal/record"
)

const (
	// 38 digits are the most that common readers take as a decimal.
	decimalDigits, decimalPlaces = 38, 19
	rowGroupBytes                = 16 << 20 // of the draft; a group is held in memory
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

// parquetColumn is a column's type in one file. It is the usual one unless that
// would change a value.
type parquetColumn struct {
	record.Type
	nanos, far bool // some timestamp needs nanoseconds, or is beyond their range
	long       bool // some decimal has too many digits
	scratch    []byte
}

func (c *parquetColumn) admit(v *record.Value) {
	switch {
	case v.Type == record.Timestamp:
		c.nanos = c.nanos || v.Nanos%1000 != 0
		c.far = c.far || max(v.N, -v.N) >= math.MaxInt64/1_000_000_000
	case v.Type == record.Decimal && len(v.Text) > 0:
		whole := len(v.Text) - int(v.Scale) - min(int(v.Scale), 1)
		if v.Text[0] == '-' {
			whole--
		}
		c.long = c.long || whole > decimalDigits-decimalPlaces
	}
}

func (c *parquetColumn) node() parquet.Node {
	if c.long || (c.nanos && c.far) {
		c.Type = record.String
	}
	switch {
	case c.Type == record.Int:
		return parquet.Int(64)
	case c.Type == record.Decimal:
		return parquet.Decimal(decimalPlaces, decimalDigits, parquet.FixedLenByteArrayType(16))
	case c.Type == record.Float:
		return parquet.Leaf(parquet.DoubleType)
	case c.Type == record.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case c.Type == record.Timestamp && c.nanos:
		return parquet.Timestamp(parquet.Nanosecond)
	case c.Type == record.Timestamp:
		return parquet.Timestamp(parquet.Microsecond)
	}
	return parquet.String()
}

// value is valid until the next call.
func (c *parquetColumn) value(v *record.Value) parquet.Value {
	switch {
	case c.Type == record.Int:
		return parquet.Int64Value(v.N)
	case c.Type == record.Decimal:
		c.scratch = appendUnscaled(c.scratch[:0], v)
		return parquet.FixedLenByteArrayValue(c.scratch)
	case c.Type == record.Float:
		return parquet.DoubleValue(v.Float())
	case c.Type == record.Bool:
		return parquet.BooleanValue(v.N != 0)
	case c.Type == record.Timestamp && c.nanos:
		return parquet.Int64Value(v.Time().UnixNano())
	case c.Type == record.Timestamp:
		return parquet.Int64Value(v.Time().UnixMicro())
	}
	c.scratch = v.AppendText(c.scratch[:0])
	return parquet.ByteArrayValue(c.scratch)
}

// appendUnscaled appends a decimal times 10^decimalPlaces, as a 128-bit integer.
func appendUnscaled(dst []byte, v *record.Value) []byte {
	negative, hi, lo, places, _ := v.Decimal().ToHiLo() // admit has seen that it fits
	factor := uint64(1)
	for range decimalPlaces - places {
		factor *= 10
	}
	carry, lo := bits.Mul64(lo, factor)
	if hi = hi*factor + carry; negative {
		lo, carry = bits.Sub64(0, lo, 0)
		hi, _ = bits.Sub64(0, hi, carry)
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, hi), lo)
}

// inOrder is a group whose fields are not sorted by name.
type inOrder struct {
	parquet.Group
	fields []parquet.Field
}

func (g inOrder) Fields() []parquet.Field { return g.fields }

func (e *Encoder) surveyColumns(draft Draft) (columns []parquetColumn, _ *parquet.Schema, err error) {
	for _, c := range e.columns {
		columns = append(columns, parquetColumn{Type: c.Type})
	}
	if slices.ContainsFunc(e.columns, func(c Column) bool { return c.Type == record.Decimal || c.Type == record.Timestamp }) {
		err = e.eachRow(draft, func(row []record.Value, _ int) error {
			for i := range row {
				columns[i].admit(&row[i])
			}
			return nil
		})
	}
	root := inOrder{Group: parquet.Group{}}
	for i, c := range e.columns {
		root.Group[c.Name] = parquet.Optional(columns[i].node())
		root.fields = append(root.fields, parquet.Group{c.Name: root.Group[c.Name]}.Fields()...)
	}
	return columns, parquet.NewSchema("row", root), err
}

func (e *Encoder) writeParquet(file io.Writer, draft Draft, columns []parquetColumn, schema *parquet.Schema) error {
	codec := map[string]compress.Codec{"": &parquet.Snappy, "gzip": &parquet.Gzip, "zstd": &parquet.Zstd, "none": &parquet.Uncompressed}[e.compression]
	w := parquet.NewWriter(file, schema, parquet.Compression(codec))
	rows, held := []parquet.Row{make(parquet.Row, len(columns))}, 0
	err := e.eachRow(draft, func(row []record.Value, bytes int) error {
		for i := range row {
			if rows[0][i] = parquet.NullValue().Level(0, 0, i); row[i].Type != record.Null {
				rows[0][i] = columns[i].value(&row[i]).Level(0, 1, i)
			}
		}
		_, err := w.WriteRows(rows)
		if held += bytes; err == nil && held >= rowGroupBytes {
			held, err = 0, w.Flush()
		}
		return err
	})
	if err != nil {
		return err
	}
	return w.Close()
}
