package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// 38 digits are the most that common readers take as a decimal.
const decimalDigits = 38

// precision is what a Parquet output's columns can hold. It comes from the settings
// alone, so that every file of a destination has the same types.
type precision profiles.Precision

// Fit returns a check that a row can be written with no value changed, or nil if every row can.
func (w *Writer) Fit() func(row []record.Value) error {
	var limited []Column
	for _, c := range w.Columns {
		if c.Type == record.Decimal || c.Type == record.Timestamp {
			limited = append(limited, c)
		}
	}
	if limited == nil {
		return nil
	}
	return func(row []record.Value) error {
		for _, c := range limited {
			if err := precision(w.Precision).check(&row[c.Slot]); err != nil {
				return fmt.Errorf("%s: %w", c.Name, err)
			}
		}
		return nil
	}
}

// check says why a column cannot hold a value exactly, if it cannot.
func (p precision) check(v *record.Value) error {
	switch v.Type {
	case record.Decimal:
		if v.Scale > p.Places && v.Trimmed().Scale > p.Places {
			return fmt.Errorf("%s has more than the %d decimal places of the Parquet output; "+
				"round it, or raise the output's decimal_places", v, p.Places)
		}
		if most := decimalDigits - int(p.Places); len(v.Text) > 0 && wholeDigits(v) > most {
			return fmt.Errorf("%s has more than the %d digits before the point of the Parquet output; "+
				"correct it, or lower the output's decimal_places", v, most)
		}
	case record.Timestamp:
		if !p.Nanos && v.Nanos%1000 != 0 {
			return fmt.Errorf(
				"%s is finer than the microseconds of the Parquet output; set the output's `timestamp_unit: ns`", v)
		}
		if p.Nanos && max(v.N, -v.N) >= math.MaxInt64/1_000_000_000 {
			return fmt.Errorf("%s is outside the years 1678 to 2261, which Parquet holds in nanoseconds; "+
				"correct it, or set the output's `timestamp_unit: us`", v)
		}
	}
	return nil
}

// wholeDigits counts the digits before the point of a decimal that is held as text.
func wholeDigits(v *record.Value) int {
	digits := len(v.Text) - int(v.Scale) - min(int(v.Scale), 1)
	if v.Text[0] == '-' {
		digits--
	}
	return digits
}

// node returns the Parquet type for a field type.
func (p precision) node(t record.Type) parquet.Node {
	switch {
	case t == record.Int:
		return parquet.Int(64)
	case t == record.Decimal:
		return parquet.Decimal(int(p.Places), decimalDigits, parquet.FixedLenByteArrayType(16))
	case t == record.Float:
		return parquet.Leaf(parquet.DoubleType)
	case t == record.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case t == record.Timestamp && p.Nanos:
		return parquet.Timestamp(parquet.Nanosecond)
	case t == record.Timestamp:
		return parquet.Timestamp(parquet.Microsecond)
	}
	return parquet.String()
}

// value converts what check has passed. The result may point into scratch.
func (p precision) value(t record.Type, v *record.Value, scratch *[]byte) parquet.Value {
	switch {
	case t == record.Int:
		return parquet.Int64Value(v.N)
	case t == record.Decimal:
		*scratch = p.appendUnscaled((*scratch)[:0], *v)
		return parquet.FixedLenByteArrayValue(*scratch)
	case t == record.Float:
		return parquet.DoubleValue(v.Float())
	case t == record.Bool:
		return parquet.BooleanValue(v.N != 0)
	case t == record.Timestamp && p.Nanos:
		return parquet.Int64Value(v.Time().UnixNano())
	case t == record.Timestamp:
		return parquet.Int64Value(v.Time().UnixMicro())
	}
	*scratch = v.AppendText((*scratch)[:0])
	return parquet.ByteArrayValue(*scratch)
}

// appendUnscaled appends a decimal times 10^Places, as a 128-bit integer.
func (p precision) appendUnscaled(dst []byte, v record.Value) []byte {
	if v.Scale > p.Places {
		v = v.Trimmed()
	}
	negative, hi, lo, places, _ := v.Decimal().ToHiLo() // check has seen that it fits
	factor := uint64(1)
	for range p.Places - places {
		factor *= 10
	}
	carry, lo := bits.Mul64(lo, factor)
	hi = hi*factor + carry
	if negative {
		lo, carry = bits.Sub64(0, lo, 0)
		hi, _ = bits.Sub64(0, hi, carry)
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, hi), lo)
}
