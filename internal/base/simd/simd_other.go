//go:build !amd64 || purego

package simd

import "unsafe"

const accelerated = false

// These are never called.
var (
	index  func(text []byte, first, second byte, all, some []uint16) (inAll, inSome int, found Found)
	narrow func(dst []byte, numbers []int64, rows []uint16, base int64, width int)
	widen  func(numbers []int64, src []byte, base int64, width int, mask uint64)
	concat func(dst []byte, texts [][]byte, rows []uint16) (size, done int)

	find     func(text *[64]byte, c uint64) (found uint64)
	findFour func(text *[64]byte, four uint64) (a, b, c, d uint64)
	prefetch func(items unsafe.Pointer, indexes []int32, stride int)
	extremes func(numbers unsafe.Pointer, rows []uint16, stride int) (least, most int64)
	decimals func([][]byte, uint64, uint64, int, []int64, unsafe.Pointer, *[17][32][16]byte) (declined int)
)
