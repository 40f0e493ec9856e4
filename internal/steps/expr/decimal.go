package expr

import (
	"bytes"
	"fmt"
	"math"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/record"
)

// Each operation here takes ints and decimals alike. It tries in 64 bits first,
// and leaves the rest to udecimal, which allocates only past 128.

const (
	maxPlaces      = record.MaxPlaces
	maxWholeDigits = 38
	zeros          = "0000000000000000000" // maxPlaces of them
)

var errDecimalOverflow = fmt.Errorf("the result overflows a decimal, which has %d digits before the point; "+
	"scale it down, or use float()", maxWholeDigits)

var powersOfTen = [...]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// isShort reports whether a number is held in N.
func isShort(v *record.Value) bool { return len(v.Text) == 0 }

// shortDecimal makes a decimal. Like record.DecimalValue, it keeps the least int64 out of N.
func shortDecimal(n int64, places uint8) (record.Value, bool) {
	return record.Value{Type: record.Decimal, N: n, Scale: places}, n != math.MinInt64
}

// longDecimal is v.Decimal without a copy of the text.
func longDecimal(v *record.Value) udecimal.Decimal {
	var d udecimal.Decimal
	if isShort(v) || d.UnmarshalText(v.Text) != nil {
		return v.Decimal()
	}
	return d
}

// fromLong makes a decimal of exactly so many places, of which d must need no more.
func fromLong(d udecimal.Decimal, places uint8, buf *[]byte) (record.Value, error) {
	*buf, _ = d.AppendText((*buf)[:0]) // it has no errors
	return fromPlain(buf, places)
}

// fromPlain makes a decimal of the plain notation in buf, cut or padded to so many places.
func fromPlain(buf *[]byte, places uint8) (record.Value, error) {
	text := *buf
	point := bytes.IndexByte(text, '.')
	if point < 0 {
		point, text = len(text), append(text, '.')
	}
	text = append(text, zeros[:places]...)[:point+1+int(places)]
	if places == 0 {
		text = text[:point]
	}
	*buf = text
	digits, negative := text, text[0] == '-'
	if negative {
		digits, point = text[1:], point-1
	}
	if point > maxWholeDigits {
		return null, errDecimalOverflow
	}
	var n uint64
	for _, c := range digits {
		if c == '.' {
			continue
		}
		if n > math.MaxInt64/10 || n*10+uint64(c-'0') > math.MaxInt64 {
			return record.Value{Type: record.Decimal, Text: text, Scale: places}, nil
		}
		n = n*10 + uint64(c-'0')
	}
	if negative {
		n = -n
	}
	return record.Value{Type: record.Decimal, N: int64(n), Scale: places}, nil
}

// fromPlainTrimmed is fromPlain with as many places as the number needs, up to maxPlaces.
func fromPlainTrimmed(buf *[]byte) (record.Value, error) {
	_, fraction, _ := bytes.Cut(*buf, []byte("."))
	return fromPlain(buf, uint8(len(bytes.TrimRight(fraction[:min(len(fraction), maxPlaces)], "0"))))
}

// scaled returns the digits of v at no fewer places than it has, if they fit 64 bits.
func scaled(v *record.Value, places uint8) (int64, bool) {
	more := int(places - v.Scale)
	if !isShort(v) || more >= len(powersOfTen) {
		return 0, false
	}
	return multiplyInts(v.N, powersOfTen[more])
}

// aligned builds an operation whose result has the places of the operand with more.
func aligned(ints func(x, y int64) (int64, bool), longs func(x, y udecimal.Decimal) udecimal.Decimal) operation {
	return func(a []record.Value, buf *[]byte) (record.Value, error) {
		places := max(a[0].Scale, a[1].Scale)
		x, xFits := scaled(&a[0], places)
		y, yFits := scaled(&a[1], places)
		if xFits && yFits {
			n, fits := ints(x, y)
			if v, ok := shortDecimal(n, places); ok && fits {
				return v, nil
			}
		}
		return fromLong(longs(longDecimal(&a[0]), longDecimal(&a[1])), places, buf)
	}
}

var (
	addDecimals       = aligned(addInts, udecimal.Decimal.Add)
	subtractDecimals  = aligned(subtractInts, udecimal.Decimal.Sub)
	remainderDecimals = aligned(remainderInts, udecimal.Decimal.MustMod)
)

func multiplyDecimals(a []record.Value, buf *[]byte) (record.Value, error) {
	places := a[0].Scale + a[1].Scale
	if isShort(&a[0]) && isShort(&a[1]) && places <= maxPlaces {
		n, fits := multiplyInts(a[0].N, a[1].N)
		if v, ok := shortDecimal(n, places); ok && fits {
			return v, nil
		}
	}
	return fromLong(longDecimal(&a[0]).Mul(longDecimal(&a[1])), min(places, maxPlaces), buf)
}

func divideDecimals(a []record.Value, buf *[]byte) (record.Value, error) {
	x, y := &a[0], &a[1]
	// Most quotients that end at all do so within a few places.
	for places := max(x.Scale, y.Scale); isShort(y) && places-y.Scale <= maxPlaces; places += 6 {
		n, fits := scaled(x, places)
		if !fits || n == math.MinInt64 {
			break
		}
		if n%y.N == 0 {
			v := record.Value{Type: record.Decimal, N: n / y.N, Scale: places - y.Scale}
			return v.Trimmed(), nil
		}
	}
	*buf, _ = longDecimal(x).MustDiv(longDecimal(y)).AppendText((*buf)[:0]) // it has no errors
	return fromPlainTrimmed(buf)
}
