//go:build !amd64 || purego

package simd

const accelerated = false

// These are never called.
var (
	index  func(text []byte, first, second, third byte, all, some []uint16) (inAll, inSome int, found Found)
	narrow func(dst []byte, numbers []int64, rows []uint16, base int64, width int)
	widen  func(numbers []int64, src []byte, base int64, width int, mask uint64)
	concat func(dst []byte, texts [][]byte, rows []uint16) (size, done int)
)
