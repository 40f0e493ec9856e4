//go:build !purego

package simd

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var accelerated = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

//go:noescape
func index(text []byte, first, second byte, all, some []uint16) (inAll, inSome int, found Found)

//go:noescape
func narrow(dst []byte, numbers []int64, rows []uint16, base int64, width int)

//go:noescape
func widen(numbers []int64, src []byte, base int64, width int, mask uint64)

//go:noescape
func concat(dst []byte, texts [][]byte, rows []uint16) (size, done int)

//go:noescape
func prefetch(items unsafe.Pointer, indexes []int32, stride int)

//go:noescape
func extremes(numbers unsafe.Pointer, rows []uint16, stride int) (least, most int64)

//go:noescape
func decimals(
	texts [][]byte, mark, base uint64, mostPlaces int, digits []int64, places unsafe.Pointer,
	shuffles *[17][32][16]byte,
) (declined int)

//go:noescape
func find(text *[64]byte, c uint64) (found uint64)

//go:noescape
func findFour(text *[64]byte, four uint64) (a, b, c, d uint64)
