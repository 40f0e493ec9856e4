package parse

import (
	"testing"

	"github.com/zeebo/xxh3"
)

func TestRecordsThatAreWrittenAgainAreAlike(t *testing.T) {
	hash := func(l Layout, raw string) uint64 { return l.RecordHasher()([]byte(raw)) }
	sheet := func(header string) Layout { return Layout{Kind: "csv", Sheet: true, Header: []byte(header)} }
	numbered := func(n string) Layout {
		return Layout{Kind: "ber", CDRHeaders: true, OfFile: map[string]string{"File-Sequence": n}}
	}
	dated := func(day string) Layout { return Layout{Kind: "xml", OfFile: map[string]string{"/r.day": day}} }
	for name, c := range map[string]struct {
		a, b  uint64
		alike bool
	}{
		"indented XML":     {hash(dated("1"), "<c><n>1</n></c>"), hash(dated("1"), "<c>\r\n\t<n>1</n>\r\n</c>"), true},
		"another day":      {hash(dated("1"), "<c/>"), hash(dated("2"), "<c/>"), false},
		"a wider sheet":    {hash(sheet("a,b\r"), "1,2"), hash(sheet("a,b,,\r"), "1,2,,"), true},
		"another header":   {hash(sheet("a,b\r"), "1,2"), hash(sheet("b,a\r"), "1,2"), false},
		"another sequence": {hash(numbered("1"), "x"), hash(numbered("2"), "x"), true},
		"as it is stored": {
			hash(Layout{Kind: "csv", Header: []byte("a,\n")}, "1,\r"), xxh3.HashStringSeed("1,", xxh3.HashString("a,map[]")), true,
		},
	} {
		if (c.a == c.b) != c.alike {
			t.Errorf("%s: alike is not %v", name, c.alike)
		}
	}
}
