package sink

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/weir/profiles"
)

func TestValuesInNames(t *testing.T) {
	for value, want := range map[string]string{
		"": "null", "eu-west_1.a": "eu-west_1.a", "Malmö": "Malmö", "..": "%2E.", "../x": "%2E.%2Fx", "/etc": "%2Fetc",
		`a\b`: "a%5Cb", "-rf": "%2Drf", "a b%\x00\n": "a%20b%25%00%0A", "\xff": "%FF",
	} {
		if got := string(appendEscaped(nil, []byte(value))); got != want {
			t.Errorf("%q gives %q, want %q", value, got, want)
		}
	}
}

func TestNoValueLeavesTheFolderOrSharesAName(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	values := map[string]string{}
	pieces := []string{".", "..", "/", `\`, "\x00", "a", "é", "語", "%2F", "~", ":", " ", "\xc3"}
	for range 5000 {
		value := "."[:r.IntN(2)]
		for range 1 + r.IntN(40) {
			value += pieces[r.IntN(len(pieces))]
		}
		name := string(appendEscaped([]byte("x/"), []byte(value)))[2:]
		if !filepath.IsLocal(name) || name[0] == '.' || strings.ContainsAny(name, "/\\\x00") || len(name) > profiles.MaxNameValueBytes || !utf8.ValidString(name) {
			t.Fatalf("%q gives %q", value, name)
		}
		if other, seen := values[name]; seen && other != value {
			t.Fatalf("%q and %q both give %q", value, other, name)
		}
		values[name] = value
	}
}
