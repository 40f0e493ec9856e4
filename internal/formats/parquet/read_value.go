package parquet

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"example.com/weir/internal/formats/parse"
)

// appendValue appends a Parquet value as JSON, with none of its digits lost.
type appendValue func(dst []byte, v parquet.Value) []byte

const (
	localTime = "2006-01-02T15:04:05.999999999"
	daySecs   = 24 * 60 * 60
)

func leafWriter(c *parquet.Column) appendValue {
	switch t := logicalType(c).(type) {
	case *format.NullType:
		return func(dst []byte, _ parquet.Value) []byte { return append(dst, "null"...) }
	case *format.StringType, *format.EnumType, *format.JsonType:
		return func(dst []byte, v parquet.Value) []byte { return parse.AppendJSONString(dst, v.ByteArray()) }
	case *format.DecimalType:
		return func(dst []byte, v parquet.Value) []byte { return appendDecimal(dst, v, int(t.Scale)) }
	case *format.DateType:
		return func(dst []byte, v parquet.Value) []byte {
			return appendTime(dst, time.Unix(integer(v)*daySecs, 0), time.DateOnly)
		}
	case *format.TimeType:
		return timeWriter(t.Unit, "15:04:05.999999999")
	case *format.TimestampType:
		if t.IsAdjustedToUTC {
			return timeWriter(t.Unit, time.RFC3339Nano)
		}
		return timeWriter(t.Unit, localTime) // the field's zone applies
	case *format.UUIDType:
		return func(dst []byte, v parquet.Value) []byte {
			b := v.ByteArray()
			return fmt.Appendf(dst, `"%x-%x-%x-%x-%x"`, b[:4], b[4:6], b[6:8], b[8:10], b[10:])
		}
	case *format.Float16Type:
		return func(dst []byte, v parquet.Value) []byte {
			return appendFloat(dst, float16(binary.LittleEndian.Uint16(v.ByteArray())), 64)
		}
	case *format.IntType:
		if !t.IsSigned {
			return func(dst []byte, v parquet.Value) []byte {
				if v.Kind() == parquet.Int32 {
					return strconv.AppendUint(dst, uint64(v.Uint32()), 10)
				}
				return strconv.AppendUint(dst, v.Uint64(), 10)
			}
		}
	}
	return appendPlain
}

func integer(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func appendPlain(dst []byte, v parquet.Value) []byte {
	switch kind := v.Kind(); {
	case kind == parquet.Boolean:
		return strconv.AppendBool(dst, v.Boolean())
	case kind == parquet.Int32 || kind == parquet.Int64:
		return strconv.AppendInt(dst, integer(v), 10)
	case kind == parquet.Float:
		return appendFloat(dst, float64(v.Float()), 32)
	case kind == parquet.Double:
		return appendFloat(dst, v.Double(), 64)
	case kind == parquet.Int96: // the nanosecond of a Julian day, as Spark and Hive write times
		const julian1970 = 2440588
		n := v.Int96()
		days, nanos := int64(n[2])-julian1970, int64(n[1])<<32|int64(n[0])
		return appendTime(dst, time.Unix(days*daySecs, nanos), time.RFC3339Nano)
	case kind == parquet.ByteArray && utf8.Valid(v.ByteArray()): // older programs do not mark their strings
		return parse.AppendJSONString(dst, v.ByteArray())
	}
	return append(hex.AppendEncode(append(dst, `"0x`...), v.ByteArray()), '"')
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return fmt.Appendf(dst, `"%v"`, f)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

// float16 reads a sign, 5 bits of exponent and 10 of fraction.
func float16(bits uint16) float64 {
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	var f float64
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		f = math.Ldexp(1<<10+fraction, exponent-25)
	case fraction == 0:
		f = math.Inf(1)
	default:
		return math.NaN()
	}
	if bits>>15 == 1 {
		return -f
	}
	return f
}

func appendDecimal(dst []byte, v parquet.Value, places int) []byte {
	const mostPlaces = 100 // beyond any writer's
	n := new(big.Int)
	if kind := v.Kind(); kind == parquet.Int32 || kind == parquet.Int64 {
		n.SetInt64(integer(v))
	} else if b := v.ByteArray(); n.SetBytes(b).BitLen() == 8*len(b) && len(b) > 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	if places <= 0 || places > mostPlaces {
		dst = n.Append(dst, 10)
		if places != 0 {
			dst = fmt.Appendf(dst, "e%d", -places)
		}
		return dst
	}
	if n.Sign() < 0 {
		dst = append(dst, '-')
	}
	digits := n.Abs(n).String()
	digits = strings.Repeat("0", max(0, places+1-len(digits))) + digits
	return append(append(append(dst, digits[:len(digits)-places]...), '.'), digits[len(digits)-places:]...)
}

func unitsPerSecond(unit format.TimeUnit) int64 {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return 1e3
	case *format.MicroSeconds:
		return 1e6
	}
	return 1e9
}

func timeWriter(unit format.TimeUnit, layout string) appendValue {
	perSecond := unitsPerSecond(unit)
	return func(dst []byte, v parquet.Value) []byte {
		n := integer(v)
		return appendTime(dst, time.Unix(n/perSecond, n%perSecond*(1e9/perSecond)), layout)
	}
}

func appendTime(dst []byte, t time.Time, layout string) []byte {
	return append(t.UTC().AppendFormat(append(dst, '"'), layout), '"')
}
