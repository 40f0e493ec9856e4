package expr

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"example.com/weir/internal/record"
)

var errExponent = fmt.Errorf("the exponent is outside -%d to %[1]d; use float() for larger powers", maxExponent)

func power(operands []*term) (*term, error) {
	t, err := commonType("**", operands)
	exponent, ops := operands[1], arithmetic["**"]
	switch {
	case err != nil:
		return nil, err
	case t == record.Null:
		return nil, alwaysNull("**")
	case !isNumber(t):
		return nil, mismatch("**", operands...)
	case t == record.Float:
		if _, err := unify("**", operands); err != nil {
			return nil, err
		}
		return strict("**", t, operands, ops.floats)
	case !exponent.is(record.Int):
		return nil, fmt.Errorf("** needs an int exponent, not %s; for a root write float(n) ** 0.5", exponent)
	case exponent.constant != nil && magnitude(exponent.constant.N) > maxExponent:
		return nil, errExponent
	case t == record.Decimal || exponent.constant != nil && exponent.constant.N < 0:
		return strict("**", record.Decimal, operands, ops.decimals)
	}
	return strict("**", t, operands, ops.ints)
}

// raise computes a power of ints, and reports whether it fits.
func raise(base, exponent int64) (n int64, ok bool) {
	for n, ok = 1, true; exponent > 0 && ok; exponent-- {
		n, ok = multiplyInts(n, base)
	}
	return n, ok
}

func powerInts(a []record.Value, buf *[]byte) (record.Value, error) {
	switch {
	case magnitude(a[1].N) > maxExponent:
		return null, errExponent
	case a[1].N < 0:
		return null, errors.New("an int has no negative powers; write decimal(n) ** e")
	}
	return onInts(raise)(a, buf)
}

// powerDecimals computes the exact power, and only then cuts it.
func powerDecimals(a []record.Value, buf *[]byte) (record.Value, error) {
	base, exponent := &a[0], a[1].N
	if magnitude(exponent) > maxExponent {
		return null, errExponent
	}
	places := int64(base.Scale) * exponent
	if isShort(base) && exponent >= 0 && places <= maxPlaces {
		n, fits := raise(base.N, exponent)
		if v, ok := shortDecimal(n, uint8(places)); ok && fits {
			return v, nil
		}
	}
	ten := func(n int64) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(n), nil) }
	n, _ := new(big.Int).SetString(strings.Replace(base.String(), ".", "", 1), 10)
	n.Exp(n, big.NewInt(int64(magnitude(exponent))), nil)
	switch {
	case exponent >= 0:
		n.Quo(n.Mul(n, ten(maxPlaces)), ten(places))
	case n.Sign() == 0:
		return null, errZeroDivisor
	default:
		n.Quo(ten(maxPlaces-places), n)
	}
	text := fmt.Appendf((*buf)[:0], "%.*d", maxPlaces+1, n)
	*buf = slices.Insert(text, len(text)-maxPlaces, '.')
	if exponent < 0 {
		return fromPlainTrimmed(buf)
	}
	return fromPlain(buf, uint8(min(places, maxPlaces)))
}
