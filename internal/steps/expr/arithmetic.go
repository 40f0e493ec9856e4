package expr

import (
	"errors"
	"math"
	"math/bits"

	"example.com/weir/internal/record"
)

var (
	errZeroDivisor = errors.New("division by zero; guard it, as in n == 0 ? null : total / n")
	errIntOverflow = errors.New(
		"the result overflows an int, which has 64 bits; work in decimals, as in decimal(n) * 2 or round(n, 0)")
	errFloatOverflow = errors.New("the result is not a finite float; filter out such values first")
)

// arithmetic holds each operator for two ints, for ints and decimals, and for floats.
var arithmetic = map[string]struct{ ints, decimals, floats operation }{
	"+":  {onInts(addInts), addDecimals, onFloats(func(x, y float64) float64 { return x + y })},
	"-":  {onInts(subtractInts), subtractDecimals, onFloats(func(x, y float64) float64 { return x - y })},
	"*":  {onInts(multiplyInts), multiplyDecimals, onFloats(func(x, y float64) float64 { return x * y })},
	"/":  {nil, dividing(divideDecimals), dividing(onFloats(func(x, y float64) float64 { return x / y }))},
	"%":  {dividing(onInts(remainderInts)), dividing(remainderDecimals), dividing(onFloats(math.Mod))},
	"**": {powerInts, powerDecimals, onFloats(math.Pow)},
}

// calculation builds + - * / or %.
func calculation(op string, operands []*term) (*term, error) {
	t, err := commonType(op, operands)
	ops := arithmetic[op]
	switch {
	case err != nil:
		return nil, err
	case t == record.Null:
		return nil, alwaysNull(op)
	case t == record.String && op == "+":
		return strict(op, t, operands, concat)
	case t == record.Int && ops.ints != nil:
		return calculate(op, t, operands, ops.ints)
	case t == record.Int || t == record.Decimal:
		return calculate(op, record.Decimal, operands, ops.decimals)
	case t != record.Float && (t != record.Timestamp || op != "-"):
		return nil, mismatch(op, operands...)
	}
	if _, err := unify(op, operands); err != nil {
		return nil, err
	}
	if t == record.Timestamp {
		return strict(op, record.Decimal, operands, secondsBetween)
	}
	return calculate(op, t, operands, ops.floats)
}

// onInts makes an operation of a function that reports whether its result fits.
func onInts(f func(x, y int64) (int64, bool)) operation {
	return func(a []record.Value, _ *[]byte) (record.Value, error) {
		n, ok := f(a[0].N, a[1].N)
		if !ok {
			return null, errIntOverflow
		}
		return intValue(n), nil
	}
}

func onFloats(f func(x, y float64) float64) operation {
	return func(a []record.Value, _ *[]byte) (record.Value, error) { return finite(f(a[0].Float(), a[1].Float())) }
}

// finite turns a float into a value, and refuses an infinity or a NaN.
func finite(f float64) (record.Value, error) {
	switch {
	case math.IsInf(f, 0) || math.IsNaN(f):
		return null, errFloatOverflow
	case f == 0:
		return record.FloatValue(0), nil // -0 and 0 are one key
	}
	return record.FloatValue(f), nil
}

// dividing guards an operation against a divisor of zero.
func dividing(op operation) operation {
	return func(a []record.Value, buf *[]byte) (record.Value, error) {
		if isShort(&a[1]) && a[1].N == 0 {
			return null, errZeroDivisor
		}
		return op(a, buf)
	}
}

func addInts(x, y int64) (int64, bool)       { return x + y, (x+y > x) == (y > 0) }
func subtractInts(x, y int64) (int64, bool)  { return x - y, (x-y < x) == (y > 0) }
func remainderInts(x, y int64) (int64, bool) { return x % y, true }

func multiplyInts(x, y int64) (int64, bool) {
	hi, lo := bits.Mul64(magnitude(x), magnitude(y))
	return x * y, hi == 0 && (lo <= math.MaxInt64 || lo == 1<<63 && (x < 0) != (y < 0))
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func negate(a []record.Value, buf *[]byte) (record.Value, error) {
	switch v := a[0]; {
	case v.Type == record.Float:
		return finite(-v.Float())
	case isShort(&v) && v.N != math.MinInt64:
		v.N = -v.N
		return v, nil
	case v.Type == record.Int:
		return null, errIntOverflow
	}
	return fromLong(longDecimal(&a[0]).Neg(), a[0].Scale, buf)
}

func absolute(a []record.Value, buf *[]byte) (record.Value, error) {
	if a[0].N < 0 || !isShort(&a[0]) && a[0].Text[0] == '-' { // a float's sign is its top bit too
		return negate(a, buf)
	}
	return a[0], nil
}
