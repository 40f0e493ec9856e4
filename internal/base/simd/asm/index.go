package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// index takes 64 bytes at a time, and turns each comparison into a word with a bit for each.
func index() {
	TEXT("index", NOSPLIT,
		"func(text []byte, first, second byte, all, some []uint16) (inAll, inSome int, found uint64)")
	var wanted [2]reg.VecVirtual
	for i, name := range []string{"first", "second"} {
		c := GP64()
		Load(Param(name), c)
		wanted[i] = broadcast(c)
	}
	c := GP64()
	MOVQ(U32(' '+1), c)
	aboveSpace := broadcast(c)
	low, high := YMM(), YMM()
	VPXOR(low, low, low)
	VPXOR(high, high, high)

	text, size, all, some := base("text"), length("text"), base("all"), base("some")
	at := zero()
	loop("block", at, size, func() {
		var inAll, inSome [2]reg.GPVirtual
		for half := range 2 {
			bytes, hits, last, other := YMM(), YMM(), YMM(), YMM()
			VMOVDQU(Mem{Base: text, Index: at, Scale: 1, Disp: 32 * half}, bytes)
			VPCMPEQB(bytes, wanted[1], last)
			VPCMPEQB(bytes, wanted[0], hits)
			VPOR(last, hits, hits)
			inAll[half], inSome[half] = GP64(), GP64()
			VPMOVMSKB(hits, inAll[half].As32())
			VPMOVMSKB(last, inSome[half].As32())
			VPOR(hits, bytes, other) // so a wanted byte is not low
			VPSUBUSB(other, aboveSpace, other)
			VPOR(other, low, low)
			VPANDN(bytes, hits, other)
			VPOR(other, high, high)
		}
		list("all", join(inAll), at, all, 6)
		list("some", join(inSome), at, some, 2)
		ADDQ(Imm(64), at)
	})

	for i, end := range []reg.Register{all, some} {
		SUBQ(base([]string{"all", "some"}[i]), end)
		SHRQ(Imm(1), end)
		Store(end, ReturnIndex(i))
	}
	isLow, isHigh, tops := zero(), zero(), GP32()
	VPTEST(low, low)
	SETNE(isLow.As8())
	VPMOVMSKB(high, tops)
	TESTL(tops, tops)
	SETNE(isHigh.As8())
	LEAQ(Mem{Base: isLow, Index: isHigh, Scale: 2}, isLow)
	Store(isLow, Return("found"))
	VZEROUPPER()
	RET()
}

func join(halves [2]reg.GPVirtual) reg.GPVirtual {
	SHLQ(Imm(32), halves[1])
	ORQ(halves[1], halves[0])
	return halves[0]
}

// list writes the place of each bit, and moves the list on. It writes several at
// a time whether or not they are there, as a branch for each would be guessed wrong.
func list(name string, bits reg.GPVirtual, offset, to reg.Register, several int) {
	end := GP64()
	POPCNTQ(bits, end)
	LEAQ(Mem{Base: to, Index: end, Scale: 2}, end)
	Label(name)
	for i := range several {
		place := GP64()
		TZCNTQ(bits, place)
		BLSRQ(bits, bits)
		ADDQ(offset, place)
		MOVW(place.As16(), Mem{Base: to, Disp: 2 * i})
	}
	ADDQ(Imm(uint64(2*several)), to)
	TESTQ(bits, bits)
	JNZ(LabelRef(name))
	MOVQ(end, to)
}

func find() {
	TEXT("find", NOSPLIT, "func(text *[64]byte, c uint64) (found uint64)")
	Store(equal(value("text"), value("c")), Return("found"))
	VZEROUPPER()
	RET()
}

func findFour() {
	TEXT("findFour", NOSPLIT, "func(text *[64]byte, four uint64) (a, b, c, d uint64)")
	text, four := value("text"), value("four")
	for i := range 4 {
		Store(equal(text, four), ReturnIndex(i))
		SHRQ(Imm(8), four)
	}
	VZEROUPPER()
	RET()
}

// equal sets a bit for each of 64 bytes that is the lowest byte of c.
func equal(text, c reg.Register) reg.GPVirtual {
	wanted := broadcast(c.(reg.GPVirtual))
	var halves [2]reg.GPVirtual
	for half := range halves {
		same := YMM()
		halves[half] = GP64()
		VPCMPEQB(Mem{Base: text, Disp: 32 * half}, wanted, same)
		VPMOVMSKB(same, halves[half].As32())
	}
	return join(halves)
}
