package steps

import (
	"math/bits"

	"example.com/weir/internal/record"
)

// ints works with numbers in 64 bits, and notes if one does not fit.
type ints struct{ failed bool }

// mostInt leaves room to add two products.
const mostInt = 1 << 61

func (x *ints) product(a, b int64) int64 {
	high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
	x.failed = x.failed || high != 0 || low >= mostInt
	return a * b
}

// digits returns those of a number at some places. A null is 0.
func (x *ints) digits(v *record.Value, places uint8) int64 {
	x.failed = x.failed || len(v.Text) > 0 || v.Scale > places || v.N >= mostInt || v.N <= -mostInt
	n := v.N
	for scale := v.Scale; scale < places && n != 0; scale++ {
		n = x.product(n, 10)
	}
	return n
}

// priceInInts fills in the amount as price would, if all is usual and fits 64 bits. It reports whether it has.
func (t Tiers) priceInInts(tiers, row []record.Value) bool {
	var x ints
	given := &row[t.Quantity]
	scale, quantity, start := places(tiers, given), x.digits(given, given.Scale), int64(0)
	if t.From >= 0 {
		start = x.digits(&row[t.From], given.Scale)
		x.failed = x.failed || row[t.From].Type == record.Null
	}
	amount := t.intPriceOf(&x, tiers, start+quantity, given.Scale, scale)
	if t.From >= 0 {
		amount -= t.intPriceOf(&x, tiers, start, given.Scale, scale)
	}
	if x.failed || quantity < 0 || start < 0 {
		return false
	}
	row[t.Amount] = record.Value{Type: record.Decimal, N: amount, Scale: scale}
	return true
}

// intPriceOf is priceOf for a quantity of some places, and an amount of others.
func (t Tiers) intPriceOf(x *ints, tiers []record.Value, quantity int64, places, amountPlaces uint8) (amount int64) {
	var below int64
	for ; len(tiers) > 0; tiers = tiers[TierParts:] {
		top := quantity
		if upTo := &tiers[tierUpTo]; upTo.Type != record.Null {
			top = min(top, x.digits(upTo, places))
		}
		if t.Volume {
			amount, below = 0, 0
		}
		amount += x.product(top-below, x.digits(&tiers[tierPrice], amountPlaces-places))
		if top > below {
			amount += x.digits(&tiers[tierFlat], amountPlaces)
		}
		x.failed = x.failed || amount >= mostInt || amount <= -mostInt
		if top == quantity {
			return amount
		}
		below = top
	}
	x.failed = true
	return 0
}
