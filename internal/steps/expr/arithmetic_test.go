package expr_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"example.com/weir/internal/record"
	"example.com/weir/internal/steps/expr"
)

// operand is a number as a cell, and as math/big holds it.
type operand struct {
	field
	exact  *big.Rat
	places int
}

var edges = []string{
	"0", "1", "2", "5", "10", "4294967296", "3037000500", "9223372036854775807", "9223372036854775808",
	"18446744073709551615", "18446744073709551616", "340282366920938463463374607431768211455",
	"340282366920938463463374607431768211456",
}

func randomOperand(r *rand.Rand, name string) operand {
	for {
		digits := edges[r.IntN(len(edges))]
		if r.IntN(4) > 0 {
			alphabet := []string{"0123456789", "0123456789", "05", "9", "09"}[r.IntN(5)]
			drawn := make([]byte, 1+r.IntN([]int{3, 10, 20, 40, 57}[r.IntN(5)]))
			for i := range drawn {
				drawn[i] = alphabet[r.IntN(len(alphabet))]
			}
			digits = string(drawn)
		}
		n, _ := new(big.Int).SetString([]string{"", "-"}[r.IntN(2)]+digits, 10)
		o := operand{field: field{name: name, typ: record.Int}}
		if !n.IsInt64() || r.IntN(2) == 0 {
			o.typ, o.places = record.Decimal, r.IntN([]int{4, 20}[r.IntN(2)])
		}
		o.exact = new(big.Rat).SetFrac(n, ten(o.places))
		o.cell = written(o.exact, o.typ, o.places)
		if o.cell != "overflow" {
			return o
		}
	}
}

func ten(power int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(power)), nil) }

// cut drops the digits after so many places.
func cut(x *big.Rat, places int) *big.Rat {
	n := new(big.Int).Mul(x.Num(), ten(places))
	return new(big.Rat).SetFrac(n.Quo(n, x.Denom()), ten(places))
}

func written(x *big.Rat, t record.Type, places int) string {
	if whole := cut(x, 0).Num(); t == record.Int && !whole.IsInt64() || whole.CmpAbs(ten(38)) >= 0 {
		return "overflow"
	}
	return cut(x, places).FloatString(places)
}

func quotient(x, y *big.Rat) string {
	if y.Sign() == 0 {
		return "division by zero"
	}
	return strings.TrimSuffix(strings.TrimRight(written(new(big.Rat).Quo(x, y), record.Decimal, 19), "0"), ".")
}

// checker compiles each text once, so that its buffers see many values.
type checker struct {
	*testing.T
	evaluators map[string]expr.Evaluator
}

func (c checker) check(text, want string, given ...field) {
	c.Helper()
	key := fmt.Sprint(text, given[0].typ, given[len(given)-1].typ)
	if c.evaluators[key] == nil {
		c.evaluators[key] = compile(c, text, given).Evaluator()
	}
	v, err := c.evaluators[key](rowOf(c, given))
	if want == "overflow" || want == "division by zero" {
		if err == nil || !strings.Contains(err.Error(), want) {
			c.Fatalf("%s of %v: got %v, %v; want %s", text, given, v, err, want)
		}
		return
	}
	// A result must be held just as the same number read from a file is.
	if read := rowOf(c, []field{{typ: v.Type, cell: want}})[0]; err != nil || !reflect.DeepEqual(v, read) {
		c.Fatalf("%s of %v: got %v, %v; want %s", text, given, v, err, want)
	}
}

func TestArithmeticAgreesWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	c := checker{t, map[string]expr.Evaluator{}}
	for range 4000 {
		a := randomOperand(r, "a")
		b := randomOperand(r, "b")
		x := a.exact
		y := b.exact
		typ := max(a.typ, b.typ)
		places := max(a.places, b.places)
		remainder := "division by zero"
		if y.Sign() != 0 {
			taken := new(big.Rat).Mul(cut(new(big.Rat).Quo(x, y), 0), y)
			remainder = written(taken.Sub(x, taken), typ, places)
		}
		nearest, _ := x.Float64()
		for _, want := range [][2]string{
			{"a + b", written(new(big.Rat).Add(x, y), typ, places)},
			{"a - b", written(new(big.Rat).Sub(x, y), typ, places)},
			{"a * b", written(new(big.Rat).Mul(x, y), typ, min(19, a.places+b.places))},
			{"a / b", quotient(x, y)},
			{"a % b", remainder},
			{"-a", written(new(big.Rat).Neg(x), a.typ, a.places)},
			{"abs(a)", written(new(big.Rat).Abs(x), a.typ, a.places)},
			{"a < b", strconv.FormatBool(x.Cmp(y) < 0)},
			{"a == b", strconv.FormatBool(x.Cmp(y) == 0)},
			{"float(a)", fmt.Sprint(nearest)},
		} {
			c.check(want[0], want[1], a.field, b.field)
		}
		e := r.IntN(6)
		power := big.NewRat(1, 1)
		for range e {
			power.Mul(power, x)
		}
		c.check(fmt.Sprint("a ** ", e), written(power, a.typ, min(19, a.places*e)), a.field)
		c.check(fmt.Sprint("a ** ", -e), quotient(big.NewRat(1, 1), power), a.field)
	}
}

// rounded picks between the two neighbours of x that have so many places.
func rounded(function string, x *big.Rat, places int) *big.Rat {
	low, rest := new(big.Int).DivMod(new(big.Int).Mul(x.Num(), ten(places)), x.Denom(), new(big.Int))
	half := new(big.Int).Lsh(rest, 1).Cmp(x.Denom())
	up := map[string]bool{
		"round":      half > 0 || half == 0 && x.Sign() > 0,
		"round_even": half > 0 || half == 0 && low.Bit(0) == 1,
		"ceil":       true,
		"trunc":      x.Sign() < 0,
	}
	if up[function] && rest.Sign() != 0 {
		low.Add(low, big.NewInt(1))
	}
	return new(big.Rat).SetFrac(low, ten(places))
}

func TestRoundingAgreesWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	c := checker{t, map[string]expr.Evaluator{}}
	for range 2000 {
		a := randomOperand(r, "a")
		if r.IntN(5) == 0 {
			f, _ := a.exact.Float64()
			a.typ, a.cell = record.Float, fmt.Sprint(f)
			a.exact.SetString(a.cell)
		}
		places := []int{r.IntN(20), max(0, a.places-1)}[r.IntN(2)]
		for _, function := range []string{"round", "round_even", "floor", "ceil", "trunc"} {
			c.check(function+"(a)", written(rounded(function, a.exact, 0), record.Int, 0), a.field)
			c.check(function+"(a, p)", written(rounded(function, a.exact, places), record.Decimal, places),
				a.field, field{"p", record.Int, strconv.Itoa(places)})
		}
	}
}
