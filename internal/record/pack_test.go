package record

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPackedValuesAreAStoredFormat(t *testing.T) {
	for _, c := range []struct {
		typ        Type
		cell, want string
	}{
		{String, "", "00"},
		{String, "ab", "226162"},
		{String, strings.Repeat("a", 224), "05e001" + strings.Repeat("61", 224)},
		{Int, "-2", "0903"},
		{Int, "0", "08"},
		{Decimal, "1.50", "16022c01"},
		{Decimal, "9223372036854775808.0", "0615" + hex.EncodeToString([]byte("9223372036854775808.0")) + "01"},
		{Float, "2", "010000000000000040"},
		{Bool, "true", "0201"},
		{Timestamp, "1970-01-01T00:00:01.000000002Z", "04010000000000000002000000"},
		{Timestamp, "0001-01-01T00:00:01Z", "030100000000"},
	} {
		v := mustParse(t, Parser{Type: c.typ}, c.cell)
		if got := hex.EncodeToString(v.Pack(nil)); got != c.want {
			t.Errorf("the %s %q packs as %s, want %s", c.typ, c.cell, got, c.want)
		}
	}
}

func TestUnpackReversesPack(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 2000 {
		for _, v := range []Value{
			{}, {Type: Int, N: int64(r.Uint64()) >> r.IntN(64)}, {Type: Bool, N: r.Int64N(2)},
			FloatValue(r.NormFloat64()),
			{Type: String, Text: bytes.Repeat([]byte{byte(r.Uint32())}, r.IntN(300))},
			mustParse(t, Parser{Type: Decimal}, randomDecimal(r)), TimeValue(randomTime(r)),
			{Type: Timestamp, N: int64(r.Uint64()) >> r.IntN(40)},
		} {
			var got Value
			packed := v.Pack(nil)
			if rest, err := got.Unpack(append(packed, "rest"...)); err != nil || string(rest) != "rest" || got.Type != v.Type || got.String() != v.String() {
				t.Fatalf("%s unpacks as %s, with %q left: %v", v, got, rest, err)
			}
			// The loops over fields take short cuts where there is room.
			row, again := []Value{v}, make([]Value, 1)
			row[0].Text = slices.Grow(v.Text, r.IntN(2)*shortText)
			roomy := AppendFields(make([]byte, 0, 600), row, []int{0})
			if rest, err := UnpackFields(roomy[:600], again, []int{0}); err != nil || !bytes.Equal(roomy, packed) ||
				len(rest) != 600-len(packed) || !bytes.Equal(again[0].Pack(nil), packed) {
				t.Fatalf("%s packs as the field %x, not %x, and unpacks as %s: %v", v, roomy, packed, again[0], err)
			}
			if _, err := got.Unpack(packed[:r.IntN(len(packed))]); err == nil {
				t.Fatalf("a part of %s unpacks as %s", v, got)
			}
		}
	}
}

func TestDecimalsCompareAndKeyByValue(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	for range 5000 {
		a := randomDecimal(r)
		b := randomDecimal(r)
		if r.IntN(2) == 0 { // the same value, with all the places
			b = rational(t, a).FloatString(MaxPlaces)
		}
		row := []Value{mustParse(t, Parser{Type: Decimal}, a), mustParse(t, Parser{Type: Decimal}, b)}
		want := rational(t, a).Cmp(rational(t, b))
		sameKey := bytes.Equal(AppendKey(nil, row, []int{0}), AppendKey(nil, row, []int{1}))
		if got := Compare(&row[0], &row[1]); got != want || sameKey != (want == 0) {
			t.Fatalf("%s and %s compare as %d, want %d; one key: %v", a, b, got, want, sameKey)
		}
	}
}

func TestCompare(t *testing.T) {
	for typ, ascending := range map[Type][]string{
		String:    {"10", "9", "A", "a", "ab"},
		Int:       {"-9223372036854775808", "-1", "9", "10", "9223372036854775807"},
		Float:     {"-2", "-1", "0", "1e-300", "1"},
		Bool:      {"false", "true"},
		Timestamp: {"1969-12-31T23:59:59.5Z", "1970-01-01", "1970-01-01T00:00:00.1Z", "1969-12-31T23:30-01:00"},
	} {
		for i := 1; i < len(ascending); i++ {
			a := mustParse(t, Parser{Type: typ}, ascending[i-1])
			b := mustParse(t, Parser{Type: typ}, ascending[i])
			if Compare(&a, &b) != -1 || Compare(&b, &a) != 1 || Compare(&a, &a) != 0 {
				t.Errorf("%s does not come before %s", a, b)
			}
		}
	}
}

func TestKeysKeepFieldsApart(t *testing.T) {
	text := func(s string) Value { return Value{Type: String, Text: []byte(s)} }
	seen := map[string][]Value{}
	for _, row := range [][]Value{
		{text("ab"), text("c")}, {text("a"), text("bc")}, {text("abc"), {}}, {{}, text("abc")},
		{{}, {}}, {text("\x00"), {}}, {{Type: Int}, {}}, {TimeValue(time.Unix(0, 0)), {}},
	} {
		key := string(AppendKey(nil, row, []int{0, 1}))
		if seen[key] != nil {
			t.Errorf("%q and %q have one key", row, seen[key])
		}
		seen[key] = row
	}
}
