package record

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
)

// A packed value is a tag byte and a body. Frames, keys and state all hold
// packed values, so these numbers are part of the stored formats.
//
// Numbers are little-endian. The tag gives the size of the usual values, so that
// reading one takes no loop whose length the processor would have to guess.
const (
	tagNull        = 0
	tagFloat       = 1  // 8 bytes
	tagBool        = 2  // 1 byte
	tagSecond      = 3  // 5 bytes of whole seconds since the year 1
	tagTimestamp   = 4  // 8 bytes of Unix seconds, 4 of nanoseconds
	tagLongString  = 5  // uvarint length, bytes
	tagLongDecimal = 6  // uvarint length, plain notation, places
	tagUnknown     = 7  // only in frames; an unknown that is Unexplained
	tagInt         = 8  // plus the size, from 0 to 8; zigzag
	tagCause       = 17 // only in frames; an unknown, and its cause as a uvarint
	tagDecimal     = 20 // plus the size; places, zigzag digits
	tagString      = 32 // plus the length; bytes
)

var errPacked = errors.New("a stored value is cut short or damaged")

// Pack appends the value in a form that Unpack reads back exactly.
// It may also overwrite some of dst's capacity beyond that.
func (v *Value) Pack(dst []byte) []byte {
	switch seconds := uint64(v.N - minUnix); {
	case v.Type == String && len(v.Text) < 256-tagString:
		return append(append(dst, tagString+byte(len(v.Text))), v.Text...)
	case v.Type == String:
		return packText(append(dst, tagLongString), v.Text)
	case v.Type == Int:
		word, size := zigzag(v.N)
		return binary.LittleEndian.AppendUint64(append(dst, tagInt+byte(size)), word)[:len(dst)+1+size]
	case v.Type == Decimal && len(v.Text) == 0:
		word, size := zigzag(v.N)
		return binary.LittleEndian.AppendUint64(append(dst, tagDecimal+byte(size), v.Scale), word)[:len(dst)+2+size]
	case v.Type == Decimal:
		return append(packText(append(dst, tagLongDecimal), v.Text), v.Scale)
	case v.Type == Float:
		return binary.LittleEndian.AppendUint64(append(dst, tagFloat), uint64(v.N))
	case v.Type == Bool:
		return append(dst, tagBool, byte(v.N))
	case v.Type == Timestamp && v.Nanos == 0 && seconds < 1<<40:
		return binary.LittleEndian.AppendUint64(dst, seconds<<8|tagSecond)[:len(dst)+6]
	case v.Type == Timestamp:
		dst = binary.LittleEndian.AppendUint64(append(dst, tagTimestamp), uint64(v.N))
		return binary.LittleEndian.AppendUint32(dst, uint32(v.Nanos))
	}
	return append(dst, tagNull)
}

// zigzag maps an int to a word that is small if the int is near zero, and says how many bytes that needs.
func zigzag(n int64) (word uint64, size int) {
	word = uint64(n<<1) ^ uint64(n>>63)
	return word, (bits.Len64(word) + 7) >> 3
}

// unzigzag reverses zigzag for a word of that many bytes. It reads eight bytes, whatever the size.
func unzigzag(from []byte, size uint) int64 {
	word := binary.LittleEndian.Uint64(from) & (1<<(8*size) - 1)
	return int64(word>>1) ^ -int64(word&1)
}

func packText(dst, text []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// Unpack reads one value from src and returns the rest. Text points into src.
func (v *Value) Unpack(src []byte) ([]byte, error) {
	if len(src) == 0 {
		return nil, errPacked
	}
	tag, src := uint(src[0]), src[1:]
	var padded [9]byte
	switch length, used := uint64(0), 0; {
	case tag >= tagString && tag-tagString <= uint(len(src)):
		v.SetText(src[:tag-tagString])
		return src[tag-tagString:], nil
	case tag-tagInt <= 8 && len(src) >= 8:
		v.set(Int, unzigzag(src, tag-tagInt), 0)
		return src[tag-tagInt:], nil
	case tag == tagNull:
		v.set(Null, 0, 0)
		return src, nil
	case tag == tagUnknown:
		*v = Unknown(Unexplained)
		return src, nil
	case tag == tagCause:
		if cause, used := binary.Uvarint(src); used > 0 && cause <= math.MaxInt32 {
			*v = Unknown(Cause(cause))
			return src[used:], nil
		}
	case tag == tagSecond && len(src) >= 5:
		v.set(Timestamp, minUnix+int64(binary.LittleEndian.Uint32(src))+int64(src[4])<<32, 0)
		return src[5:], nil
	case tag == tagBool && len(src) >= 1:
		v.set(Bool, int64(src[0]), 0)
		return src[1:], nil
	case tag == tagFloat && len(src) >= 8:
		v.set(Float, int64(binary.LittleEndian.Uint64(src)), 0)
		return src[8:], nil
	case tag == tagTimestamp && len(src) >= 12:
		*v = Value{
			Type:  Timestamp,
			N:     int64(binary.LittleEndian.Uint64(src)),
			Nanos: int32(binary.LittleEndian.Uint32(src[8:])),
		}
		return src[12:], nil
	case tag-tagInt <= 8 && tag-tagInt <= uint(copy(padded[:], src)):
		v.set(Int, unzigzag(padded[:], tag-tagInt), 0)
		return src[tag-tagInt:], nil
	case tag-tagDecimal <= 8 && tag-tagDecimal < uint(copy(padded[:], src)) && src[0] <= MaxPlaces:
		v.set(Decimal, unzigzag(padded[1:], tag-tagDecimal), src[0])
		return src[1+tag-tagDecimal:], nil
	case tag == tagLongString || tag == tagLongDecimal:
		if length, used = binary.Uvarint(src); used <= 0 {
			break
		}
		src = src[used:]
		if tag == tagLongString && length <= uint64(len(src)) {
			*v = Value{Type: String, Text: src[:length]}
			return src[length:], nil
		}
		if tag == tagLongDecimal && length < uint64(len(src)) {
			*v = Value{Type: Decimal, Text: src[:length], Scale: src[length]}
			return src[length+1:], nil
		}
	}
	return nil, errPacked
}
