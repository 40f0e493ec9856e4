package collect

import (
	"testing"

	"example.com/weir/internal/plan"
	"example.com/weir/internal/record"
)

func TestShortNumeral(t *testing.T) {
	for text, want := range map[string]string{
		"1": "1", "100": "100", "1.00": "1", "1.50": "1.5", "10.0": "10", "0.0": "0", "-0.00": "0", "-2.50": "-2.5",
		"1e0": "1", "1E+2": "100", "1.5e1": "15", "25e-1": "2.5", "1e-03": "0.001", "-12.30e-2": "-0.123", "0e5": "0",
		"007": "007", "10.0.0.10": "10.0.0.10", "12e4f0": "12e4f0", "2026-03-10": "2026-03-10", "v1.0": "v1.0", "1e": "1e",
	} {
		if got := string(shortNumeral([]byte(text))); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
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
	d := newDigester([][]plan.Compared{basis}, 7)
	if got := string(d.digest(row)); got != "\xb0\xe1{q" {
		t.Errorf("the sum is %q", got)
	}
}
