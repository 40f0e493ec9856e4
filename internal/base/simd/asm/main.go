// Command asm writes the assembly of package simd. It is a module of its own, which keeps avo out of Weir's.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	ConstraintExpr("!purego")
	index()
	find()
	findFour()
	narrow()
	widen()
	concat()
	prefetch()
	extremes()
	decimals()
	Generate()
}

func base(name string) reg.Register   { return Load(Param(name).Base(), GP64()) }
func length(name string) reg.Register { return Load(Param(name).Len(), GP64()) }
func value(name string) reg.Register  { return Load(Param(name), GP64()) }

func zero() reg.GPVirtual {
	r := GP64()
	XORQ(r, r)
	return r
}

// loop repeats body while i is below end.
func loop(name string, i, end reg.Register, body func()) {
	JMP(LabelRef(name + "_test"))
	Label(name)
	body()
	Label(name + "_test")
	CMPQ(i, end)
	JL(LabelRef(name))
}

// broadcast returns a vector with the low byte of a register in every lane.
func broadcast(from reg.GPVirtual) reg.VecVirtual {
	v := YMM()
	VMOVQ(from, v.AsX())
	VPBROADCASTB(v.AsX(), v)
	return v
}
