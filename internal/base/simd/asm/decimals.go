package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// repeated returns a vector with a word in both of its halves.
func repeated(word uint64) reg.VecVirtual {
	from, v := GP64(), XMM()
	MOVQ(U64(word), from)
	VMOVQ(from, v)
	VPBROADCASTQ(v, v)
	return v
}

// decimals lines a text's digits up at the end of a vector, and then joins neighbours: into twos, fours and eights.
func decimals() {
	TEXT("decimals", NOSPLIT, "func(texts [][]byte, mark, base uint64, mostPlaces int, "+
		"digits []int64, places *byte, shuffles *byte) (declined int)")
	mark := broadcast(value("mark").(reg.GPVirtual)).AsX()
	zeros, nines := repeated(0x3030303030303030), repeated(0x0909090909090909)
	twos, fours, eights := repeated(0x010a010a010a010a), repeated(0x0001006400010064), repeated(0x0001271000012710)
	text, count := base("texts"), length("texts")
	digits, places, shuffles := base("digits"), value("places"), value("shuffles")
	first, mostPlaces, declined, n := value("base"), value("mostPlaces"), zero(), zero()
	loop("text", n, count, func() {
		size, at, after := GP64(), GP64(), GP64()
		MOVQ(Mem{Base: text, Disp: 8}, size)
		LEAQ(Mem{Base: size, Disp: -1}, after)
		CMPQ(after, Imm(16))
		JCC(LabelRef("decline"))
		CMPQ(Mem{Base: text, Disp: 16}, Imm(16))
		JL(LabelRef("decline"))
		bytes, found := XMM(), XMM()
		MOVQ(Mem{Base: text}, at)
		VMOVDQU(Mem{Base: at}, bytes)

		VPCMPEQB(bytes, mark, found)
		VPMOVMSKB(found, at.As32())
		BTSQ(size, at)
		TZCNTQ(at, at)
		SUBQ(at, after) // which is -1 with no mark
		JZ(LabelRef("decline"))
		ADCQ(Imm(0), after)
		CMPQ(after, mostPlaces)
		JG(LabelRef("decline"))

		SHLQ(Imm(5), size)
		ADDQ(at, size)
		SHLQ(Imm(4), size)
		VPSUBB(zeros, bytes, bytes)
		VPSHUFB(Mem{Base: shuffles, Index: size, Scale: 1}, bytes, bytes)
		VPSUBUSB(nines, bytes, found)
		VPTEST(found, found)
		JNZ(LabelRef("decline"))

		VPMADDUBSW(twos, bytes, bytes)
		VPMADDWD(fours, bytes, bytes)
		VPACKUSDW(bytes, bytes, bytes)
		VPMADDWD(eights, bytes, bytes)
		VMOVQ(bytes, at)
		MOVL(at.As32(), size.As32())
		SHRQ(Imm(32), at)
		IMUL3Q(U32(1e8), size, size)
		ADDQ(at, size)
		MOVQ(size, Mem{Base: digits, Index: n, Scale: 8})
		ADDQ(first, after)
		MOVB(after.As8(), Mem{Base: places, Index: n, Scale: 1})
		JMP(LabelRef("next"))

		Label("decline")
		MOVB(Imm(0xff), Mem{Base: places, Index: n, Scale: 1})
		INCQ(declined)
		Label("next")
		ADDQ(Imm(24), text)
		INCQ(n)
	})
	Store(declined, Return("declined"))
	VZEROUPPER()
	RET()
}
