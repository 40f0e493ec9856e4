package record

import (
	"math/big"
	"testing"
)

// Whatever is read is written as text that reads back the same, and a plain number keeps its value.
func FuzzCells(f *testing.F) {
	parsers := []Parser{
		{Type: Int}, {Type: Decimal}, {Type: Float}, {Type: Bool}, {Type: Timestamp},
		{Type: Int, Thousands: ","}, {Type: Decimal, DecimalComma: true, Thousands: "."},
		{Type: Timestamp, Layout: "unix"}, {Type: Timestamp, Layout: "unix_ms"},
		{Type: Timestamp, Layout: "%d/%m/%Y %H:%M"},
	}
	for _, seed := range []string{"-12.50", "1.234,5", "1,234", "15e-1", "yes", "1772355600.25", "2026-03-01T09:30:00.5+01:00", "28/02/2026 23:59"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		for i, p := range parsers {
			var v, again Value
			if p.Parse([]byte(cell), &v) != nil || v.Type == Null {
				continue
			}
			if err := (&Parser{Type: p.Type}).Parse(v.AppendText(nil), &again); err != nil || Compare(&v, &again) != 0 {
				t.Fatalf("%+v reads %q as %s, and that as %s, %v", p, cell, v, again, err)
			}
			got, _ := new(big.Rat).SetString(v.String())
			if want, plain := new(big.Rat), i < 2 && got.Sign() != 0; plain {
				if _, ok := want.SetString(cell); ok && want.Cmp(got) != 0 {
					t.Fatalf("%+v reads %q as %s", p, cell, v)
				}
			}
		}
	})
}
