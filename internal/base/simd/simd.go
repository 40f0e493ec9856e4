// Package simd has the few loops that are worth writing in assembly.
//
// Each has a portable twin in portable.go, which defines what it does, and which runs on
// processors without AVX2 and with the build tag purego. The assembly is made by the program in
// the folder asm, and is committed, so that building Weir needs no further tool.
package simd

import "unsafe"

//go:generate go run -C asm . -out ../simd_amd64.s -pkg simd

// Slack is how many entries beyond the last that Index may write.
const Slack = 64

// Found is what Index has seen besides the bytes that it was asked for.
type Found uint64

// The flags of Found.
const (
	Low  Found = 1 << iota // a space or a control character, other than those asked for
	High                   // a byte that is not ASCII
)

// Index lists where text has either of two bytes in all, and where it has the second in some.
// Both need room for len(text)+Slack entries, and text can be at most 65,536 bytes.
func Index(text []byte, first, second byte, all, some []uint16) (inAll, inSome int, found Found) {
	_, _ = all[len(text)+Slack-1], some[len(text)+Slack-1]
	whole := 0
	if accelerated {
		whole = len(text) &^ 63
		inAll, inSome, found = index(text[:whole], first, second, all, some)
	}
	moreAll, moreSome, more := indexPortable(text, whole, first, second, all[inAll:], some[inSome:])
	return inAll + moreAll, inSome + moreSome, found | more
}

// Narrow writes some of the numbers, less a base, in width bytes each. It needs eight bytes to spare.
// The rows must be ascending.
func Narrow(dst []byte, numbers []int64, rows []uint16, base int64, width int) {
	_, _ = dst[len(rows)*width+7], numbers[rows[len(rows)-1]]
	if accelerated {
		narrow(dst, numbers, rows, base, width)
	} else {
		narrowPortable(dst, numbers, rows, base, width)
	}
}

// Widen reverses Narrow, for a width of 0 to 8.
func Widen(numbers []int64, src []byte, base int64, width int) {
	_ = src[len(numbers)*width+7]
	if accelerated {
		widen(numbers, src, base, width, 1<<(8*uint(width))-1)
	} else {
		widenPortable(numbers, src, base, width)
	}
}

// Concat appends some of the texts, which it copies 32 bytes at a time. It stops before
// one that cannot be copied so within the capacities, and returns how many it has done.
// The rows must be ascending.
func Concat(dst []byte, texts [][]byte, rows []uint16) (longer []byte, done int) {
	_ = texts[rows[len(rows)-1]]
	if !accelerated {
		return concatPortable(dst, texts, rows)
	}
	size, done := concat(dst, texts, rows)
	return dst[:size], done
}

// Prefetch has the processor start to fetch items[index*stride] for some indexes. Any that is out of range is harmless.
func Prefetch[T any](items []T, indexes []int32, stride int) {
	if accelerated {
		var item T
		prefetch(unsafe.Pointer(unsafe.SliceData(items)), indexes, stride*int(unsafe.Sizeof(item)))
	}
}

// Range returns the least and the greatest of some of the numbers. The rows must be ascending.
func Range(numbers []int64, rows []uint16) (least, most int64) {
	_ = numbers[rows[len(rows)-1]]
	if accelerated {
		return extremes(unsafe.Pointer(&numbers[0]), rows, 8)
	}
	return rangePortable(rows, func(i uint16) int64 { return numbers[i] })
}

// RangeOfSizes is like Range, for the lengths of texts.
func RangeOfSizes(texts [][]byte, rows []uint16) (least, most int64) {
	_ = texts[rows[len(rows)-1]]
	if accelerated { // a slice's length is its second word
		return extremes(unsafe.Add(unsafe.Pointer(&texts[0]), 8), rows, 24)
	}
	return rangePortable(rows, func(i uint16) int64 { return int64(len(texts[i])) })
}

// Declined is what Decimals gives for a text that it does not read.
const Declined = 0xff

// Decimals reads texts of 1 to 16 bytes that are digits, with perhaps a mark before the last few of
// them. It gives each its digits as a number, and how many follow the mark plus a base, if that is at
// most mostPlaces. It returns how many it has declined. Those include any with a capacity below 16.
func Decimals[Byte ~byte](texts [][]byte, mark byte, base Byte, mostPlaces int, digits []int64, places []Byte) int {
	digits, places = digits[:len(texts)], places[:len(texts)]
	if !accelerated {
		return decimalsPortable(texts, mark, base, mostPlaces, digits, places)
	}
	to := unsafe.Pointer(unsafe.SliceData(places))
	return decimals(texts, uint64(mark), uint64(base), mostPlaces, digits, to, &digitShuffles)
}

// digitShuffles move a text's digits to the end of 16 bytes, by its length and the place of its mark or that length.
var digitShuffles = func() (all [17][32][16]byte) {
	for size := range all {
		for mark := range size + 1 {
			shuffle := &all[size][mark]
			for to, from := 15, size-1; to >= 0; to, from = to-1, from-1 {
				if from == mark {
					from--
				}
				shuffle[to] = byte(max(from, -1)) // the top bit makes a zero
			}
		}
	}
	return all
}()

// Find sets a bit for each byte of a text that is c.
func Find(text *[64]byte, c byte) uint64 {
	if accelerated {
		return find(text, uint64(c))
	}
	return findPortable(text, c)
}

// FindFour is Find for four bytes at once.
func FindFour(text *[64]byte, a, b, c, d byte) (uint64, uint64, uint64, uint64) {
	if accelerated {
		return findFour(text, uint64(a)|uint64(b)<<8|uint64(c)<<16|uint64(d)<<24)
	}
	return findPortable(text, a), findPortable(text, b), findPortable(text, c), findPortable(text, d)
}
