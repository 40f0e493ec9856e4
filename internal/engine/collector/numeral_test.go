package collector

import (
	"encoding/binary"
	"testing"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/testkit/chunktest"
)

func TestShortNumeral(t *testing.T) {
	for text, want := range map[string]string{
		"1":          "1",
		"100":        "100",
		"1.00":       "1",
		"1.50":       "1.5",
		"10.0":       "10",
		"0.0":        "0",
		"-0.00":      "0",
		"-2.50":      "-2.5",
		"1e0":        "1",
		"1E+2":       "100",
		"1.5e1":      "15",
		"25e-1":      "2.5",
		"1e-03":      "0.001",
		"-12.30e-2":  "-0.123",
		"0e5":        "0",
		"007":        "007",
		"10.0.0.10":  "10.0.0.10",
		"12e4f0":     "12e4f0",
		"2026-03-10": "2026-03-10",
		"v1.0":       "v1.0",
		"1e":         "1e",
	} {
		if got := string(shortNumeral([]byte(text))); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestSumsAreAlikeExactlyWhenValuesAre(t *testing.T) {
	text := func(s string) record.Value { return record.Value{Type: record.String, Text: []byte(s)[:len(s):len(s)]} }
	inBlock := func(s string) record.Value {
		return record.Value{Type: record.String, Text: []byte(s + ",and the cells after it")[:len(s)]}
	}
	decimal := func(n int64, places uint8) record.Value {
		return record.Value{Type: record.Decimal, N: n, Scale: places}
	}
	alike := [][]record.Value{
		{text("ann"), inBlock("ann")}, {text("46700000001"), inBlock("46700000001")}, {inBlock("46700000002")},
		{text("1.5"), inBlock("1.50"), inBlock("15e-1"), inBlock("1.500000000000000000")}, {text("1.05")},
		{
			decimal(2, 0), decimal(200, 2), {Type: record.Int, N: 2},
			{Type: record.Decimal, Text: []byte("2.0000000000000000000"), Scale: 19},
		},
		{decimal(-2, 0), decimal(-20, 1)}, {decimal(2, 1)}, {decimal(0, 0), decimal(0, 3)}, {{}},
	}
	d := newChecksummer([][]plan.Compared{{{Name: "a"}}}, 7)
	seen := map[string]bool{}
	for _, values := range alike {
		want := sumOf(d, values)
		if seen[want] {
			t.Errorf("%v has the sum of another value", values[0])
		}
		seen[want] = true
		for i := range values {
			if sumOf(d, values[i:]) != want {
				t.Errorf("%v and %v have different sums", values[0], values[i])
			}
		}
	}
}

func TestUnitsMovedBetweenFieldsChangeTheSum(t *testing.T) {
	d := newChecksummer([][]plan.Compared{{{Name: "a"}, {Name: "b", Slot: 1}}}, 7)
	seen := map[string]bool{}
	for n := range int64(100 * 50) {
		seen[sumOf(d, []record.Value{{Type: record.Int, N: n / 50}, {Type: record.Int, N: n % 50}})] = true
	}
	if len(seen) != 100*50 {
		t.Errorf("5,000 pairs have %d sums", len(seen))
	}
}

// If this changes, every duplicate of a stored key becomes a conflict.
func TestSumsAreAStoredFormat(t *testing.T) {
	row := []record.Value{
		{Type: record.String, Text: []byte("ann")}, {Type: record.Int, N: -7}, {Type: record.Decimal, N: 150, Scale: 2},
		{Type: record.Timestamp, N: 1e9, Nanos: 5}, record.FloatValue(0.25), {},
	}
	var basis []plan.Compared
	for slot, name := range []string{"a", "b", "c", "d", "e", "f"} {
		basis = append(basis, plan.Compared{Name: name, Slot: slot})
	}
	d := newChecksummer([][]plan.Compared{basis}, 7)
	if got := sumOf(d, row); got != "K\xe3\xfd;" {
		t.Errorf("the sum is %q", got)
	}
}

func sumOf(d checksummer, row []record.Value) string {
	c := chunktest.Of([][]record.Value{row}, nil)
	d.sum(c, c.All(), []int{0})
	return string(binary.LittleEndian.AppendUint32(nil, uint32(c.Vectors[0].Numbers()[0])))
}
