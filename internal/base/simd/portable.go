package simd

import (
	"encoding/binary"
	"math"
	"unicode/utf8"
)

// indexPortable starts at an offset.
func indexPortable(text []byte, from int, first, second byte, all, some []uint16) (inAll, inSome int, _ Found) {
	var found Found
	for i := from; i < len(text); i++ {
		switch c := text[i]; {
		case c == second:
			some[inSome] = uint16(i)
			inSome++
			fallthrough
		case c == first:
			all[inAll] = uint16(i)
			inAll++
		case c <= ' ':
			found |= Low
		case c >= utf8.RuneSelf:
			found |= High
		}
	}
	return inAll, inSome, found
}

func narrowPortable(dst []byte, numbers []int64, rows []uint16, base int64, width int) {
	for n, i := range rows {
		binary.LittleEndian.PutUint64(dst[n*width:], uint64(numbers[i]-base))
	}
}

func widenPortable(numbers []int64, src []byte, base int64, width int) {
	mask := uint64(1)<<(8*uint(width)) - 1
	for n := range numbers {
		numbers[n] = int64(binary.LittleEndian.Uint64(src[n*width:])&mask) + base
	}
}

func concatPortable(dst []byte, texts [][]byte, rows []uint16) (longer []byte, done int) {
	for n, i := range rows {
		copied := max(32, (len(texts[i])+31)&^31)
		if copied > cap(texts[i]) || copied > cap(dst)-len(dst) {
			return dst, n
		}
		dst = append(dst, texts[i]...)
	}
	return dst, len(rows)
}

func rangePortable(rows []uint16, of func(uint16) int64) (least, most int64) {
	least, most = math.MaxInt64, math.MinInt64
	for _, i := range rows {
		least, most = min(least, of(i)), max(most, of(i))
	}
	return least, most
}

func decimalsPortable[Byte ~byte](
	texts [][]byte, mark byte, base Byte, mostPlaces int, digits []int64, places []Byte,
) (declined int) {
	for i, text := range texts {
		n, after, sound := int64(0), 0, len(text) > 0 && len(text) <= 16 && cap(text) >= 16
		for at := 0; sound && at < len(text); at++ {
			if c := text[at]; c-'0' <= 9 {
				n = n*10 + int64(c-'0')
			} else {
				sound = c == mark && after == 0 && at < len(text)-1
				after = len(text) - 1 - at
			}
		}
		if sound && after <= mostPlaces {
			digits[i], places[i] = n, base+Byte(after)
		} else {
			places[i] = Declined
			declined++
		}
	}
	return declined
}

func findPortable(text *[64]byte, c byte) uint64 {
	const ones, lows, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	all := uint64(c) * ones
	eight := func(from []byte) uint64 {
		word := binary.LittleEndian.Uint64(from) ^ all
		return ^((word&lows + lows) | word | lows) * gather >> 56
	}
	return eight(text[:]) | eight(text[8:])<<8 | eight(text[16:])<<16 | eight(text[24:])<<24 |
		eight(text[32:])<<32 | eight(text[40:])<<40 | eight(text[48:])<<48 | eight(text[56:])<<56
}
