package dedup

import (
	"encoding/hex"
	"testing"
	"time"

	"example.com/weir/internal/record"
)

// If a fingerprint changes, no stored key matches its record any more. These are those of release f6ab048.
func TestFingerprintsAreAStoredFormat(t *testing.T) {
	row := []record.Value{
		{Type: record.String, Text: []byte("0046701")},
		{Type: record.Int, N: -42},
		{Type: record.Decimal, N: 12500, Scale: 3},
		record.FloatValue(0.5),
		{Type: record.Bool, N: 1},
		record.TimeValue(time.Date(2026, 3, 1, 12, 0, 0, 500, time.UTC)),
		{},
	}
	for _, c := range []struct {
		fields []int
		want   string
	}{
		{[]int{0}, "753caf2b51bf2fb1377634f0ba836c3f3776"},
		{[]int{1}, "84315ce0a0d56f81df1d008aa8500afadf1d"},
		{[]int{2}, "96e3beb47e0622255787b0d771178dae5787"},
		{[]int{0, 6}, "2fd804a067f702f85d08932434ec5c875d08"},
		{[]int{0, 1, 2, 3, 4, 5, 6}, "1ac780e104930ea8f7be748e9a277174f7be"},
	} {
		var k Key
		k.FillFrom(row, c.fields, 7, nil)
		if got := hex.EncodeToString(k[:]); got != c.want {
			t.Errorf("fields %v give %s, want %s", c.fields, got, c.want)
		}
	}
}
