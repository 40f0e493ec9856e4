// Package simd has the few loops that are worth writing in assembly.
//
// Each has a portable twin in portable.go, which defines what it does, and which runs on
// processors without AVX2 and with the build tag purego. The assembly is made by the program in
// the folder asm, and is committed, so that building Weir needs no further tool.
package simd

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

// Index lists where text has any of three bytes in all, and where it has the second or the third in some.
// Both need room for len(text)+Slack entries, and text can be at most 65,536 bytes.
func Index(text []byte, first, second, third byte, all, some []uint16) (inAll, inSome int, found Found) {
	_, _ = all[len(text)+Slack-1], some[len(text)+Slack-1]
	whole := 0
	if accelerated {
		whole = len(text) &^ 63
		inAll, inSome, found = index(text[:whole], first, second, third, all, some)
	}
	moreAll, moreSome, more := indexPortable(text, whole, first, second, third, all[inAll:], some[inSome:])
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
