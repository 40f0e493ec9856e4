package record

import (
	"encoding/binary"
	"errors"
)

// A packed value is a tag byte and a body. Frames, keys and state all hold
// packed values, so these numbers are part of the stored formats.
const (
	tagNull        = 0
	tagInt         = 1  // varint
	tagFloat       = 2  // varint of the bits
	tagBool        = 3  // varint
	tagTimestamp   = 4  // varint seconds, varint nanoseconds
	tagLongString  = 5  // varint length, bytes
	tagLongDecimal = 6  // varint length, plain notation, places
	tagDecimal     = 8  // plus the places; varint digits
	tagString      = 32 // plus the length; bytes
)

var errPacked = errors.New("a stored value is cut short or damaged")

// Pack appends the value in a form that Unpack reads back exactly.
func (v *Value) Pack(dst []byte) []byte {
	switch v.Type {
	case String:
		if len(v.Text) < 256-tagString {
			return append(append(dst, tagString+byte(len(v.Text))), v.Text...)
		}
		return packText(append(dst, tagLongString), v.Text)
	case Int:
		return binary.AppendVarint(append(dst, tagInt), v.N)
	case Decimal:
		if len(v.Text) > 0 {
			return append(packText(append(dst, tagLongDecimal), v.Text), v.Scale)
		}
		return binary.AppendVarint(append(dst, tagDecimal+v.Scale), v.N)
	case Float:
		return binary.AppendVarint(append(dst, tagFloat), v.N)
	case Bool:
		return binary.AppendVarint(append(dst, tagBool), v.N)
	case Timestamp:
		return binary.AppendVarint(binary.AppendVarint(append(dst, tagTimestamp), v.N), int64(v.Nanos))
	default:
		return append(dst, tagNull)
	}
}

func packText(dst, text []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

// AppendKey packs the given fields of a row so that two keys have the same bytes
// exactly when their values are equal: 1.5 and 1.50 give one key, and
// ("ab", "c") and ("a", "bc") give two.
func AppendKey(dst []byte, row []Value, fields []int) []byte {
	for _, i := range fields {
		if v := &row[i]; v.Type == Decimal {
			trimmed := v.Trimmed()
			dst = trimmed.Pack(dst)
		} else {
			dst = v.Pack(dst)
		}
	}
	return dst
}

// Unpack reads one value from src and returns the rest. Text points into src.
func (v *Value) Unpack(src []byte) ([]byte, error) {
	if len(src) == 0 {
		return nil, errPacked
	}
	tag, src := src[0], src[1:]
	if tag >= tagString {
		size := int(tag - tagString)
		if size > len(src) {
			return nil, errPacked
		}
		*v = Value{Type: String, Text: src[:size]}
		return src[size:], nil
	}
	if tag == tagNull {
		*v = Value{}
		return src, nil
	}
	n, used := binary.Varint(src)
	if used <= 0 {
		return nil, errPacked
	}
	src = src[used:]
	switch {
	case tag == tagInt:
		*v = Value{Type: Int, N: n}
	case tag >= tagDecimal && tag <= tagDecimal+maxPlaces:
		*v = Value{Type: Decimal, N: n, Scale: tag - tagDecimal}
	default:
		return v.unpackRare(tag, n, src)
	}
	return src, nil
}

func (v *Value) unpackRare(tag byte, n int64, src []byte) ([]byte, error) {
	switch {
	case tag == tagFloat:
		*v = Value{Type: Float, N: n}
		return src, nil
	case tag == tagBool:
		*v = Value{Type: Bool, N: n}
		return src, nil
	case tag == tagTimestamp:
		if nanos, used := binary.Varint(src); used > 0 {
			*v = Value{Type: Timestamp, N: n, Nanos: int32(nanos)}
			return src[used:], nil
		}
	case tag == tagLongString && uint64(n) <= uint64(len(src)):
		*v = Value{Type: String, Text: src[:n]}
		return src[n:], nil
	case tag == tagLongDecimal && uint64(n) < uint64(len(src)):
		*v = Value{Type: Decimal, Text: src[:n], Scale: src[n]}
		return src[n+1:], nil
	}
	return nil, errPacked
}
