package simd

import (
	"encoding/binary"
	"unicode/utf8"
)

// indexPortable starts at an offset.
func indexPortable(text []byte, from int, first, second, third byte, all, some []uint16) (inAll, inSome int, _ Found) {
	var found Found
	for i := from; i < len(text); i++ {
		switch c := text[i]; {
		case c == second || c == third:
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
