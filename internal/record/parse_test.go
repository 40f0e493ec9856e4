package record

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func mustParse(t *testing.T, p Parser, cell string) Value {
	t.Helper()
	var v Value
	if err := p.Parse([]byte(cell), &v); err != nil {
		t.Fatalf("%+v: %v", p, err)
	}
	return v
}

// checkCells takes each cell's text as written again, or "!" and a part of its error.
func checkCells(t *testing.T, p Parser, cells map[string]string) {
	t.Helper()
	for cell, want := range cells {
		var v Value
		err := p.Parse([]byte(cell), &v)
		if reason, fails := strings.CutPrefix(want, "!"); fails && (err == nil || !strings.Contains(err.Error(), reason)) {
			t.Errorf("%+v: %q gives %q, %v; want an error with %q", p, cell, v, err, reason)
		} else if !fails && (err != nil || v.String() != want) {
			t.Errorf("%+v: %q gives %q, %v; want %q", p, cell, v, err, want)
		}
	}
}

func TestInts(t *testing.T) {
	checkCells(t, Parser{Type: Int}, map[string]string{
		"0046": "46", "+7": "7", " -7 ": "-7", "\u22127": "-7", "60.0": "60", "60.": "60", "-0": "0",
		"9223372036854775807": "9223372036854775807", "-9223372036854775808": "-9223372036854775808",
		"9223372036854775808": "!overflows an int", "-9223372036854775809": "!overflows an int",
		"1.5": "!make the field a decimal", "12.000": "!collect.thousands_separator", "1.2E+11": "!spreadsheet",
		"1,200,500": `!collect.thousands_separator: ","`, "1 200": `!collect.thousands_separator: " "`,
		"n/a": "!collect.null_values", "-": "!collect.null_values", "#DIV/0!": "!collect.null_values",
		"60 s": "!no unit", "5-": "!sign in front", "(5)": "!sign in front", "６０": "!digits 0 to 9",
		"0x10": "!not an int", "1_000": "!not an int", "--1": "!not an int",
	})
	checkCells(t, Parser{Type: Int, DecimalComma: true, Thousands: "."}, map[string]string{"12.000": "12000", "12,00": "12", "12.5": "!not an int"})
	checkCells(t, Parser{Type: Int, Literal: true}, map[string]string{
		"3.40227072E9": "3402270720", "1e+06": "1000000", "-1500e-2": "-15", "12.000": "12",
		"1.5e0": "!for fractions", "1e-3": "!for fractions", "1e19": "!overflows an int",
	})
}

func TestDecimals(t *testing.T) {
	nines := strings.Repeat("9", 38) + "." + strings.Repeat("9", 19)
	checkCells(t, Parser{Type: Decimal}, map[string]string{"0.00000000000000000001": "!more than 19 decimal places"})
	checkCells(t, Parser{Type: Decimal, Rounds: true}, map[string]string{
		"1.50":                       "1.50",
		".5":                         "0.5",
		"5.":                         "5",
		"-0.00":                      "0.00",
		"+0.00":                      "0.00",
		"1e3":                        "1000",
		"-1.25E-3":                   "-0.00125",
		nines:                        nines,
		"-" + nines:                  "-" + nines,
		"1" + nines:                  "!overflows a decimal",
		"1e999":                      "!overflows a decimal",
		"1.2345678901234567E-05":     "0.0000123456789012346",
		"-0.00000000000000000001":    "0.0000000000000000000",
		"-9.99999999999999999995":    "-10.0000000000000000000",
		nines + "5":                  "!overflows a decimal",
		"0.100000000000000000000000": "0.1000000000000000000",
		"12,50":                      `!collect.decimal_mark: ","`,
		"1.2.3":                      "!not a decimal",
		".":                          "!not a decimal",
		"NaN":                        "!not a decimal",
	})
	checkCells(t, Parser{Type: Decimal, DecimalComma: true}, map[string]string{"12,50": "12.50", "12.50": `!collect.decimal_mark: "."`})
	checkCells(t, Parser{Type: Decimal, Thousands: ","}, map[string]string{
		"1,234.5":   "1234.5",
		"12,34,567": "1234567",
		"1234.5":    "1234.5",
		"12,50":     "!not a decimal",
		"0,125":     "!not a decimal",
	})
	checkCells(t, Parser{Type: Decimal, DecimalComma: true, Thousands: " "}, map[string]string{"1\u202f234,5": "1234.5", "1 23": "!not a decimal"})
}

func TestFloatsBoolsAndText(t *testing.T) {
	checkCells(t, Parser{Type: Float}, map[string]string{
		"0.1": "0.1", "-0": "0", "1e21": "1e+21", "2.5e-3": "0.0025", "1e999": "!overflows a float",
		"NaN": "!not a float", "Inf": "!not a float", "0x1p4": "!not a float", "1-2": "!not a float",
	})
	checkCells(t, Parser{Type: Bool}, map[string]string{"TRUE": "true", "y": "true", "0": "false", "no\u00a0": "false", "2": "!not a bool"})
	checkCells(t, Parser{Type: String}, map[string]string{"0046": "0046", "\ta\t": "\ta\t", "1e3": "1e3"})
}

func TestEmptyIsNull(t *testing.T) {
	for typ := String; typ <= Timestamp; typ++ {
		if v := mustParse(t, Parser{Type: typ}, ""); v.Type != Null {
			t.Errorf("an empty %s is %+v", typ, v)
		}
		if v := mustParse(t, Parser{Type: typ}, " \t"); (v.Type == Null) == (typ == String) {
			t.Errorf("a blank %s is %+v", typ, v)
		}
	}
}

func randomDigits(r *rand.Rand, most int) string {
	digits := make([]byte, 1+r.IntN(most))
	alphabet := []string{"0123456789", "09", "0001"}[r.IntN(3)]
	for i := range digits {
		digits[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(digits)
}

// randomDecimal is often near the 18 digits at which the representation changes.
func randomDecimal(r *rand.Rand) string {
	text := []string{"", "-"}[r.IntN(2)] + randomDigits(r, []int{2, 12, 20, 38}[r.IntN(4)])
	if r.IntN(4) > 0 {
		text += "." + randomDigits(r, []int{2, 9, 19}[r.IntN(3)])
	}
	return text
}

func rational(t *testing.T, text string) *big.Rat {
	t.Helper()
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		t.Fatalf("%q is no number", text)
	}
	return n
}

func TestDecimalsMatchBigRationals(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		text := randomDecimal(r)
		_, fraction, _ := strings.Cut(text, ".")
		want := rational(t, text).FloatString(len(fraction))
		v := mustParse(t, Parser{Type: Decimal}, text)
		comma := mustParse(t, Parser{Type: Decimal, DecimalComma: true}, strings.Replace(text, ".", ",", 1))
		if again := DecimalValue(v.Decimal()); v.String() != want || comma.String() != want || Compare(&again, &v) != 0 {
			t.Fatalf("%s gives %s, with a comma %s, and converted %s; want %s", text, v, comma, again, want)
		}

		// With an exponent it is rounded at the 19th place, and refused only if it does not fit.
		text += fmt.Sprint("e", r.IntN(41)-20)
		exact := rational(t, rational(t, text).FloatString(MaxPlaces))
		fits := new(big.Rat).Abs(exact).Cmp(rational(t, "1e38")) < 0
		if err := (&Parser{Type: Decimal, Rounds: true}).Parse([]byte(text), &v); (err == nil) != fits || (fits && rational(t, v.String()).Cmp(exact) != 0) {
			t.Fatalf("%s gives %s, %v", text, v, err)
		}
	}
}

func TestIntsMatchStrconv(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		text := []string{"", "-", "+"}[r.IntN(3)] + randomDigits(r, 21)
		want, wantErr := strconv.ParseInt(text, 10, 64)
		var v Value
		if err := (&Parser{Type: Int}).Parse([]byte(text), &v); (err == nil) != (wantErr == nil) || (err == nil && v.N != want) {
			t.Fatalf("%s gives %s, %v", text, v, err)
		}
	}
}

func TestFloatsReadBackAsWritten(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 5000 {
		if f := math.Float64frombits(r.Uint64()); !math.IsNaN(f) {
			if v := mustParse(t, Parser{Type: Float}, FloatValue(f).String()); v.Float() != f {
				t.Fatalf("%v reads back as %s", f, v)
			}
		}
	}
}

func TestAnyTextIsReadOrRefused(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	parts := []string{
		"0", "1", "99", "-", "+", ".", ",", "e", " ", ":", "T", "Z", "2026-03-01", "10:15", "\u00a0", "\xff",
	}
	for range 15_000 {
		var cell []byte
		for range r.IntN(7) {
			cell = append(cell, parts[r.IntN(len(parts))]...)
		}
		p := Parser{
			Type:         Int + Type(r.IntN(5)),
			DecimalComma: r.IntN(2) == 0,
			Thousands:    []string{"", " "}[r.IntN(2)],
			Layout:       []string{"", "unix"}[r.IntN(2)],
		}
		var v Value
		if p.Parse(cell, &v) == nil {
			if again := mustParse(t, Parser{Type: p.Type}, v.String()); again.String() != v.String() {
				t.Fatalf("%+v: %q gives %s, which reads back as %s", p, cell, v, again)
			}
		}
	}
}

func TestFold(t *testing.T) {
	for name, want := range map[string]string{
		"Record ID":   "record_id",
		" record-id ": "record_id",
		"RECORD__ID":  "record_id",
		"recordid":    "recordid",
		"_id":         "_id",
	} {
		if got := Fold(name); got != want {
			t.Errorf("%q folds to %q, want %q", name, got, want)
		}
	}
}
