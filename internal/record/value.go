// Package record holds typed values: how they are read from text, written as
// text, compared, and packed into bytes. A Value is one, and a Chunk is many rows of them, as a Vector for each field.
//
// Nothing here wraps, and only a decimal's places beyond the 19th can be rounded. Other
// text that does not fit its type is an error.
package record

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"time"

	"github.com/quagmt/udecimal"
)

// Type is the type of a field.
type Type uint8

// The types. Null is the type of an empty value in a field of any type.
const (
	Null Type = iota
	String
	Int
	Decimal
	Float
	Bool
	Timestamp
)

var typeNames = [...]string{"null", "string", "int", "decimal", "float", "bool", "timestamp"}

func (t Type) String() string { return typeNames[t] }

// A names the type with its article.
func (t Type) A() string {
	if t == Int {
		return "an int"
	}
	return "a " + t.String()
}

// Value is one field of one record. The zero Value is null.
type Value struct {
	// Text is a string, or the plain notation of a decimal too long for N.
	// It usually points into a buffer that is about to be reused.
	Text []byte
	// N is an int, a decimal's digits, a float's bits, a bool's 0 or 1, or a
	// timestamp's Unix seconds.
	N     int64
	Nanos int32 // of a timestamp
	Scale uint8 // a decimal's places
	Type  Type
}

// FloatValue returns f as a Value.
func FloatValue(f float64) Value {
	return Value{Type: Float, N: int64(math.Float64bits(f))}
}

// TimeValue returns t as a Value.
func TimeValue(t time.Time) Value {
	return Value{Type: Timestamp, N: t.Unix(), Nanos: int32(t.Nanosecond())}
}

// DecimalValue returns d as a Value with the same number of places.
func DecimalValue(d udecimal.Decimal) Value {
	neg, hi, lo, places, ok := d.ToHiLo()
	if !ok || hi != 0 || lo > math.MaxInt64 {
		return Value{Type: Decimal, Text: []byte(d.StringFixed(d.PrecUint())), Scale: d.PrecUint()}
	}
	if neg {
		return Value{Type: Decimal, N: -int64(lo), Scale: places}
	}
	return Value{Type: Decimal, N: int64(lo), Scale: places}
}

// SetText makes v a string. Like set, it is quicker than assigning a whole Value,
// which the compiler first builds on the stack.
func (v *Value) SetText(text []byte) {
	v.Text = text
	v.N = 0
	v.Nanos = 0
	v.Scale = 0
	v.Type = String
}

func (v *Value) set(t Type, n int64, scale uint8) {
	v.Text = nil
	v.N = n
	v.Nanos = 0
	v.Scale = scale
	v.Type = t
}

// Float returns a float's value.
func (v *Value) Float() float64 { return math.Float64frombits(uint64(v.N)) }

// Time returns a timestamp's value, in UTC.
func (v *Value) Time() time.Time { return time.Unix(v.N, int64(v.Nanos)).UTC() }

// Decimal returns the value of an int or a decimal.
func (v *Value) Decimal() udecimal.Decimal {
	if len(v.Text) > 0 {
		return udecimal.MustParse(string(v.Text))
	}
	return udecimal.MustFromInt64(v.N, v.Scale)
}

// Trimmed returns a decimal without its trailing zeros.
func (v *Value) Trimmed() Value {
	if len(v.Text) > 0 {
		return DecimalValue(udecimal.MustParse(v.Decimal().String()))
	}
	t := *v
	for t.Scale > 0 && t.N%10 == 0 {
		t.N /= 10
		t.Scale--
	}
	return t
}

// Padded returns a decimal with zeros added, so that it has at least that many places.
func (v *Value) Padded(places uint8) Value {
	p := *v
	for ; p.Scale < places; p.Scale++ {
		if len(p.Text) > 0 || p.N > math.MaxInt64/10 || p.N < -math.MaxInt64/10 {
			return Value{Type: Decimal, Text: []byte(v.Decimal().StringFixed(places)), Scale: places}
		}
		p.N *= 10
	}
	return p
}

// Compare orders two values of one type, neither of them null.
func Compare(a, b *Value) int {
	switch {
	case a.Type == String:
		return bytes.Compare(a.Text, b.Text)
	case a.Type == Float:
		return cmp.Compare(a.Float(), b.Float())
	case a.Scale != b.Scale || len(a.Text)+len(b.Text) > 0:
		return a.Decimal().Cmp(b.Decimal())
	}
	return cmp.Or(cmp.Compare(a.N, b.N), cmp.Compare(a.Nanos, b.Nanos))
}

// AppendText appends the value as output files show it. Null appends nothing.
func (v *Value) AppendText(dst []byte) []byte {
	switch {
	case v.Type == Int, v.Type == Decimal && len(v.Text) == 0:
		return AppendDecimal(dst, v.N, int(v.Scale))
	case v.Type == Float:
		return appendFloat(dst, v.Float())
	case v.Type == Bool:
		return strconv.AppendBool(dst, v.N != 0)
	case v.Type == Timestamp:
		return v.Time().AppendFormat(dst, time.RFC3339Nano)
	}
	return append(dst, v.Text...)
}

func (v Value) String() string { return string(v.AppendText(nil)) }

// AppendDecimal appends the number with some digits, of which some are after the point.
func AppendDecimal(dst []byte, n int64, places int) []byte {
	magnitude := uint64(n)
	if n < 0 {
		dst, magnitude = append(dst, '-'), -magnitude
	}
	if magnitude < 1e8 && places < 8 {
		return appendShortNumber(dst, uint32(magnitude), places)
	}
	var scratch [20]byte
	digits := strconv.AppendUint(scratch[:0], magnitude, 10)
	switch whole := len(digits) - places; {
	case places == 0:
		return append(dst, digits...)
	case whole > 0:
		dst = append(append(dst, digits[:whole]...), '.')
		return append(dst, digits[whole:]...)
	default:
		dst = append(dst, "0.0000000000000000000"[:2-whole]...)
		return append(dst, digits...)
	}
}

func appendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-9 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// Any returns a string, an int64, a udecimal.Decimal, a float64, a bool, a time.Time or nil.
func (v *Value) Any() any {
	switch v.Type {
	case String:
		return string(v.Text)
	case Int:
		return v.N
	case Decimal:
		return v.Decimal()
	case Float:
		return v.Float()
	case Bool:
		return v.N != 0
	case Timestamp:
		return v.Time()
	}
	return nil
}
