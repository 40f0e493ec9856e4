package parse

import (
	"fmt"
	"strings"
	"testing"
)

func TestKeysThatCannotBeColumnsCostOneRecord(t *testing.T) {
	many := ""
	for i := range MaxColumns {
		many += fmt.Sprintf(`"k%d":0,`, i)
	}
	between := func(keys string) string { return `{"a":1}` + "\n{" + keys + `"a":2}` + "\n" + `{"a":3}` }
	const want = "a 1:1 2!a key cannot become a column* 3:3"
	checkExamples(t, []example{
		{
			"a long key", between(`"` + strings.Repeat("k", excerptBytes+1) + `":0,`), want,
			Settings{Kind: "jsonl", WantAll: true},
		},
		{"many keys in a message", between(many), want, Settings{Kind: "jsonl", WantAll: true, Generated: true}},
	})
}

func TestEveryPageMustHaveTheRecords(t *testing.T) {
	const page = `{"data": {"items": [{"n": 1}]}, "more": true}` + "\n"
	s := Settings{Kind: "jsonl", Records: "data.items", Wanted: []string{"n"}}
	lenient := s
	lenient.AcceptNoRecords = true
	checkExamples(t, []example{
		{"empty pages", page + `{"data": {"items": []}} {"data": {"items": null}}`, "n 1:1", s},
		{
			"another shape", page + `{"data": {"rows": [{"n": 2}]}, "items": 1}`,
			"file:2!the object that ends here has no record at data.items*", s,
		},
		{"another shape, accepted", page + `{"error": "busy"}`, "n 1:1", lenient},
	})
}
