package suggest

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	names := []string{"after", "fields", "format", "from", "max_record_size", "null_values", "time_field", "to"}
	for typed, want := range map[string]string{
		"form": "from", "formt": "format", "feilds": "fields", "field": "fields", "FROM": "from", "ot": "to",
		"record_size": "max_record_size", "null": "null_values", strings.Repeat("after", 1e5): "after",
	} {
		if got := Nearest(typed, names); got != want {
			t.Errorf("%.20q gives %q, want %q", typed, got, want)
		}
	}
}
