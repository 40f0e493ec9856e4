package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func narrow() {
	TEXT("narrow", NOSPLIT, "func(dst []byte, numbers []int64, rows []uint16, base int64, width int)")
	dst, numbers, rows, count := base("dst"), base("numbers"), base("rows"), length("rows")
	least, width, n := value("base"), value("width"), zero()
	loop("row", n, count, func() {
		number := GP64()
		MOVWQZX(Mem{Base: rows, Index: n, Scale: 2}, number)
		MOVQ(Mem{Base: numbers, Index: number, Scale: 8}, number)
		SUBQ(least, number)
		MOVQ(number, Mem{Base: dst})
		ADDQ(width, dst)
		INCQ(n)
	})
	RET()
}

func widen() {
	TEXT("widen", NOSPLIT, "func(numbers []int64, src []byte, base int64, width int, mask uint64)")
	numbers, count, src := base("numbers"), length("numbers"), base("src")
	least, width, mask, n := value("base"), value("width"), value("mask"), zero()
	loop("row", n, count, func() {
		number := GP64()
		MOVQ(Mem{Base: src}, number)
		ANDQ(mask, number)
		ADDQ(least, number)
		MOVQ(number, Mem{Base: numbers, Index: n, Scale: 8})
		ADDQ(width, src)
		INCQ(n)
	})
	RET()
}

func concat() {
	TEXT("concat", NOSPLIT, "func(dst []byte, texts [][]byte, rows []uint16) (size, done int)")
	dst, size, room := base("dst"), length("dst"), Load(Param("dst").Cap(), GP64())
	texts, rows, count, n := base("texts"), base("rows"), length("rows"), zero()
	loop("row", n, count, func() {
		// A slice is three words: where it starts, its length and its capacity.
		text, bytes, copied, end := GP64(), GP64(), GP64(), GP64()
		MOVWQZX(Mem{Base: rows, Index: n, Scale: 2}, text)
		LEAQ(Mem{Base: text, Index: text, Scale: 2}, text)
		LEAQ(Mem{Base: texts, Index: text, Scale: 8}, text)
		MOVQ(Mem{Base: text, Disp: 8}, bytes)
		MOVQ(bytes, copied)
		CMPQ(bytes, Imm(1))
		ADCQ(Imm(31), copied) // so that no text counts as one byte
		ANDQ(I8(-32), copied)
		CMPQ(copied, Mem{Base: text, Disp: 16})
		JG(LabelRef("stop"))
		LEAQ(Mem{Base: size, Index: copied, Scale: 1}, end)
		CMPQ(end, room)
		JG(LabelRef("stop"))
		MOVQ(Mem{Base: text}, text)
		ADDQ(dst, end)
		ADDQ(copied, text)
		NEGQ(copied)
		Label("block")
		block := YMM()
		VMOVDQU(Mem{Base: text, Index: copied, Scale: 1}, block)
		VMOVDQU(block, Mem{Base: end, Index: copied, Scale: 1})
		ADDQ(Imm(32), copied)
		JNZ(LabelRef("block"))
		ADDQ(bytes, size)
		INCQ(n)
	})
	Label("stop")
	Store(size, Return("size"))
	Store(n, Return("done"))
	VZEROUPPER()
	RET()
}

func prefetch() {
	TEXT("prefetch", NOSPLIT, "func(items *byte, indexes []int32, stride int)")
	items, indexes, count, stride, n := value("items"), base("indexes"), length("indexes"), value("stride"), zero()
	loop("item", n, count, func() {
		offset := GP64()
		MOVLQSX(Mem{Base: indexes, Index: n, Scale: 4}, offset)
		IMULQ(stride, offset)
		PREFETCHT0(Mem{Base: items, Index: offset, Scale: 1})
		INCQ(n)
	})
	RET()
}

// extremes takes the rows from both ends at once, so that each comparison has less to wait for.
func extremes() {
	TEXT("extremes", NOSPLIT, "func(numbers *byte, rows []uint16, stride int) (least, most int64)")
	numbers, rows, end, stride, start := value("numbers"), base("rows"), length("rows"), value("stride"), zero()
	var least, most [2]reg.GPVirtual
	for side := range 2 {
		least[side], most[side] = GP64(), GP64()
		MOVQ(I64(math.MaxInt64), least[side])
		MOVQ(I64(math.MinInt64), most[side])
	}
	take := func(side int, small, large reg.Register) {
		CMPQ(small, least[side])
		CMOVQLT(small, least[side])
		CMPQ(large, most[side])
		CMOVQGT(large, most[side])
	}
	loop("rows", start, end, func() {
		DECQ(end)
		for side, at := range []reg.Register{start, end} {
			number := GP64()
			MOVWQZX(Mem{Base: rows, Index: at, Scale: 2}, number)
			IMULQ(stride, number)
			MOVQ(Mem{Base: numbers, Index: number, Scale: 1}, number)
			take(side, number, number)
		}
		INCQ(start)
	})
	take(0, least[1], most[1])
	Store(least[0], Return("least"))
	Store(most[0], Return("most"))
	RET()
}
