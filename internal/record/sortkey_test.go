package record

import (
	"bytes"
	"testing"
)

func TestSortKeysRiseWithTheirValues(t *testing.T) {
	for kind, rising := range map[Type][]string{
		String:    {"a", "a\x00", "a\x00b", "a\x01", "ab", "b"},
		Int:       {"-9223372036854775808", "-1", "0", "9", "10"},
		Float:     {"-1e300", "-2", "-0.5", "0", "1e-300", "2"},
		Decimal:   {"-12345678901234567890.5", "-10", "-9.51", "-9.5", "-0.1", "0", "0.01", "0.10", "0.11", "9.5", "10", "12345678901234567890.5"},
		Bool:      {"false", "true"},
		Timestamp: {"1969-12-31T23:59:59Z", "1970-01-01T00:00:00Z", "1970-01-01T00:00:00.5Z", "2026-01-01T00:00:00Z"},
	} {
		before := (&Value{}).AppendSortKey(nil)
		for _, text := range rising {
			var v Value
			if err := (&Parser{Type: kind}).Parse([]byte(text), &v); err != nil {
				t.Fatal(err)
			}
			key := v.AppendSortKey(nil)
			if bytes.Compare(append(before, 0xfe), key) >= 0 { // whatever field follows
				t.Errorf("%s %q does not sort after the value before it", kind, text)
			}
			before = key
		}
	}
}
