package expr

import (
	"encoding/binary"
	"math/big"
	"slices"
	"strings"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/record"
)

// A quotient is cut after 19 places, so 10 / 60 * 0.03 comes out just under 0.005, and
// would be rounded down. A rounding function therefore has such an argument worked out
// again in fractions, and cut only at the end.

// A formula that is built on others can repeat them many times over. Past this many terms it is left cut.
const maxFractionTerms = 256

// fraction is how a term that rests on a quotient is made of others.
type fraction struct {
	op    string // an operator, or a function
	parts []*term
	terms int
}

// exact is a number as a fraction. Unlike a big.Rat it is never reduced, so it can be reused with no allocation.
type exact struct{ numerator, denominator, scratch big.Int }

// ratio computes a term's exact value, for a row in which it is not null. It gives nil if there
// is none, as for a divisor that only the cut keeps from being zero. The next call reuses the result.
type ratio func(row []record.Value) *exact

var bigPowersOfTen = func() (powers [maxPlaces + 1]big.Int) {
	for i := range powers {
		powers[i].Exp(big.NewInt(10), big.NewInt(int64(i)), nil)
	}
	return powers
}()

// noteFraction records how a term was made, if that may be needed.
func noteFraction(t *term, op string, parts []*term) *term {
	f := &fraction{op: op, parts: parts, terms: 1}
	for _, part := range parts {
		if part.fraction != nil {
			f.terms += part.fraction.terms
		}
	}
	if t.typ != record.Decimal || (op != "/" && f.terms == 1) || f.terms > maxFractionTerms {
		return t
	}
	noted := *t
	noted.fraction = f
	return &noted
}

// exactly returns a number with no error from the quotients within it.
func exactly(t *term) (*term, error) {
	if t.fraction == nil || t.fraction.terms == 1 { // at most one quotient, which is cut last already
		return t, nil
	}
	return derive(t.typ, []*term{t}, nil, func() Evaluator {
		evaluate := t.evaluator()
		ratio := t.ratio()
		var digits, remainder big.Int
		var buf []byte
		return func(row []record.Value) (record.Value, error) {
			v, err := evaluate(row)
			if err != nil || v.Type == record.Null {
				return v, err
			}
			x := ratio(row)
			if x == nil {
				return v, nil
			}
			digits.QuoRem(x.scratch.Mul(&x.numerator, &bigPowersOfTen[maxPlaces]), &x.denominator, &remainder)
			return fromDigits(&digits, &buf)
		}
	})
}

// fromDigits makes a decimal of maxPlaces places.
func fromDigits(digits *big.Int, buf *[]byte) (record.Value, error) {
	var words [16]byte
	if digits.BitLen() > 8*len(words) {
		*buf = digits.Append((*buf)[:0], 10)
		*buf = slices.Insert(*buf, len(*buf)-maxPlaces, '.')
		return fromPlain(buf, maxPlaces)
	}
	digits.FillBytes(words[:])
	hi, lo := binary.BigEndian.Uint64(words[:8]), binary.BigEndian.Uint64(words[8:])
	d, err := udecimal.NewFromHiLo(digits.Sign() < 0, hi, lo, maxPlaces)
	if err != nil {
		return null, err
	}
	return fromLong(d, maxPlaces, buf)
}

func (t *term) ratio() ratio {
	if t.fraction == nil {
		return t.ratioAsIs()
	}
	var parts []ratio
	for _, part := range t.fraction.parts {
		parts = append(parts, part.ratio())
	}
	op := t.fraction.op
	if !slices.Contains([]string{"+", "-", "*", "/", "abs"}, op) {
		return t.ratioOfChoice(parts)
	}
	var result exact
	return func(row []record.Value) *exact {
		x := parts[0](row)
		if x == nil {
			return nil
		}
		if len(parts) == 1 {
			return x.signed(op)
		}
		y := parts[1](row)
		if y == nil || (op == "/" && y.numerator.Sign() == 0) {
			return nil
		}
		return result.combine(op, x, y)
	}
}

// ratioAsIs is the ratio of a term that has no quotient in it, so that its value is exact already.
func (t *term) ratioAsIs() ratio {
	evaluate := t.evaluator()
	var x exact
	return func(row []record.Value) *exact {
		v, _ := evaluate(row) // the whole has been computed without an error
		x.numerator.SetInt64(v.N)
		places := int(v.Scale)
		if !isShort(&v) {
			whole, fraction, _ := strings.Cut(string(v.Text), ".")
			x.numerator.SetString(whole+fraction, 10)
			places = len(fraction)
		}
		x.denominator.Set(&bigPowersOfTen[places])
		return &x
	}
}

// ratioOfChoice is for a term whose value is that of one of its parts, such as max.
func (t *term) ratioOfChoice(parts []ratio) ratio {
	evaluate := t.evaluator()
	choices := evaluators(t.fraction.parts)
	return func(row []record.Value) *exact {
		chosen, _ := evaluate(row) // the whole has been computed without an error
		for i, choice := range choices {
			if v, err := choice(row); err == nil && equal(&chosen, &v) {
				return parts[i](row)
			}
		}
		return nil
	}
}

// signed applies abs, or else negates.
func (x *exact) signed(op string) *exact {
	if op != "abs" || x.numerator.Sign()*x.denominator.Sign() < 0 {
		x.numerator.Neg(&x.numerator)
	}
	return x
}

// combine sets x to a op b.
func (x *exact) combine(op string, a, b *exact) *exact {
	if op == "/" {
		x.numerator.Mul(&a.numerator, &b.denominator)
		x.denominator.Mul(&a.denominator, &b.numerator)
		return x
	}
	x.denominator.Mul(&a.denominator, &b.denominator)
	switch op {
	case "*":
		x.numerator.Mul(&a.numerator, &b.numerator)
	case "+":
		x.numerator.Add(x.numerator.Mul(&a.numerator, &b.denominator), x.scratch.Mul(&b.numerator, &a.denominator))
	default:
		x.numerator.Sub(x.numerator.Mul(&a.numerator, &b.denominator), x.scratch.Mul(&b.numerator, &a.denominator))
	}
	return x
}
