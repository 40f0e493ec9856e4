package expr

import (
	"math"
	"math/bits"
	"slices"

	"example.com/weir/internal/record"
)

// Most prices are a quotient that is then rounded. Its 19 places would not fit 64 bits, but its
// numerator and its denominator mostly do, and rounding those gives the same figure much sooner.

// ratios is a fraction for each row of a chunk. A denominator is above 0, or is 0 for a row that has none here.
type ratios struct{ numerators, denominators []int64 }

func (r *ratios) fit(rows int) {
	if len(r.numerators) < rows {
		*r = ratios{make([]int64, rows), make([]int64, rows)}
	}
}

// ratioKernel is like a Kernel, for a term's exact value.
type ratioKernel func(c *record.Chunk, rows record.Rows) *ratios

// hasRatioKernel reports whether a term is made of + - * and /, with no quotient in a divisor.
// The cut could make such a divisor zero, which is an error.
func (t *term) hasRatioKernel() bool {
	f := t.fraction
	if f == nil {
		return true
	}
	return len(f.parts) == 2 && slices.Contains([]string{"+", "-", "*", "/"}, f.op) &&
		f.parts[0].hasRatioKernel() && f.parts[1].hasRatioKernel() && (f.op != "/" || f.parts[1].fraction == nil)
}

func (t *term) ratioKernel() ratioKernel {
	var result ratios
	if t.fraction == nil {
		compute := t.kernel()
		return func(c *record.Chunk, rows record.Rows) *ratios {
			result.fit(c.Cap())
			v := compute(c, rows)
			numbers := v.Numbers()
			for _, i := range rows {
				result.numerators[i], result.denominators[i] = numbers[i], 0
				if tag := v.Tags[i]; tag.IsShort() && int(tag.Places()) < len(powersOfTen) {
					result.denominators[i] = powersOfTen[tag.Places()]
				}
			}
			return &result
		}
	}
	left, right := t.fraction.parts[0].ratioKernel(), t.fraction.parts[1].ratioKernel()
	return func(c *record.Chunk, rows record.Rows) *ratios {
		result.fit(c.Cap())
		result.combine(t.fraction.op, left(c, rows), right(c, rows), rows)
		for n := 0; t.field != "" && n < len(rows); n++ {
			if c.Vectors[t.slot].Tags[rows[n]].IsNull() {
				result.denominators[rows[n]] = 0
			}
		}
		return &result
	}
}

// product reports whether it is within 62 bits, so that two can be added.
func product(x, y int64) (n int64, fits bool) {
	const most = 1 << 61 // which leaves room for the rounding of floats
	return x * y, uint64(x|y) < 1<<30 || math.Abs(float64(x)*float64(y)) < most
}

// combine sets r to a op b.
func (r *ratios) combine(op string, a, b *ratios, rows record.Rows) {
	divides, adds, sign := op == "/", op == "+" || op == "-", int64(1)
	if op == "-" {
		sign = -1
	}
	for _, i := range rows {
		upper, lower := b.numerators[i], b.denominators[i]
		if divides && lower != 0 {
			upper, lower = lower, upper
		}
		denominator, lowerFits := product(a.denominators[i], lower)
		numerator, upperFits := product(a.numerators[i], upper)
		if adds {
			left, leftFits := product(a.numerators[i], lower)
			right, rightFits := product(upper, a.denominators[i])
			numerator, upperFits = left+sign*right, leftFits && rightFits
		}
		if !lowerFits || !upperFits {
			denominator = 0
		}
		if denominator < 0 {
			numerator, denominator = -numerator, -denominator
		}
		r.numerators[i], r.denominators[i] = numerator, denominator
	}
}

// moves has what is added to a magnitude: by whether the number is negative, whether it is
// odd, and whether it has lost nothing, less than a half, a half or more.
func (r rounding) moves() (all [2][2][4]int64) {
	for negative := range all {
		for odd := range all[negative] {
			for half := -1; half <= 1; half++ {
				all[negative][odd][half+2] = boolValue(r(negative == 1, odd == 1, half)).N
			}
		}
	}
	return all
}

// withQuotient returns the term that rounds a number to some places, with a quicker kernel if there is one.
func (r rounding) withQuotient(rounded, number *term, places int64) *term {
	f := number.fraction
	isCut := f != nil && f.terms == 1 && number.field != "" // and is rounded as it stands
	if f == nil || isCut || !number.hasRatioKernel() || rounded.constant != nil || places >= int64(len(powersOfTen)) {
		return rounded
	}
	tag, unit := record.TagDecimal+record.Tag(places), uint64(powersOfTen[places])
	if rounded.typ == record.Int {
		tag = record.TagInt
	}
	// Up to this, a fraction is so far from a whole or a half that a cut after 19 places changes nothing.
	mostDenominator := 1e19 / 2 / unit
	moves := r.moves()
	quick := *rounded
	quick.kernel = func() Kernel {
		exact, general := number.ratioKernel(), rounded.kernel()
		var result record.Vector
		var rest record.Rows
		return func(c *record.Chunk, rows record.Rows) *record.Vector {
			result.Fit(c.Cap())
			tags, numbers, x := result.Tags, result.Numbers(), exact(c, rows)
			rest = rest[:0]
			for _, i := range rows {
				numerator, denominator := x.numerators[i], uint64(x.denominators[i])
				high, low := bits.Mul64(magnitude(numerator), unit)
				if denominator-1 >= mostDenominator || high|low>>62 != 0 {
					rest = append(rest, i)
					continue
				}
				n, lost := int64(low/denominator), low%denominator
				sign := numerator >> 63
				// Which of the moves it is cannot be guessed, so this has no branch.
				n += moves[sign&1][n&1][(min(lost, 1)+(denominator-2*lost-1)>>63+(denominator-2*lost)>>63)&3]
				tags[i], numbers[i] = tag, (n^sign)-sign
			}
			result.Copy(general(c, rest), rest)
			return &result
		}
	}
	return &quick
}
