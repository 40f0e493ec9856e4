package format

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestJSONLines(t *testing.T) {
	wants := func(paths ...string) Settings { return Settings{Kind: "jsonl", Wanted: paths} }
	all := Settings{Kind: "jsonl", Wanted: []string{"id"}, WantAll: true}
	checkExamples(t, []example{
		{"values as written", `{"a":"x\u00e9\"","b":12345678901234567890.10,"c":null,"d":[1, {}],"e":true}`,
			`a|b|c|d|e|f 1:xé"|12345678901234567890.10||[1, {}]|true|`, wants("a", "b", "c", "d", "e", "f")},
		{"paths", `{"data":{"n":1}}` + "\n" + `{"data.n":2}` + "\n" + `{"data":3}`, "data.n 1:1 2:2 3:", wants("data.n")},
		{"another spelling", `{"Record ID":1,"_record_id":2}`, "record_id 1:1", wants("record_id")},
		{"a key twice", `{"id":1,"ID":2}` + "\n" + `{"id":1,"x":2,"x":3}`, `id 1!*"id" twice, the second time as "ID"*collect.fields 2:1`, wants("id")},
		{"two spellings, both wanted", `{"id":1,"ID":2}`, "ID|id 1:2|1", wants("id", "ID")},
		{"all keys, as met", `{"b":1,"ID":2}` + "\n\n" + `{"bad":` + "\n" + `{"a":3}`, "b|id|a 1:1|2| 3!*ends inside its object 4:||3", all},
		{"joined files", `{"id":1}` + "\r\n\uFEFF" + `{"id":2,"n":3}`, "id|n 1:1| 2:2|3", all},
		{"bad lines", `{"id":1} {}` + "\n7\n" + `{"id":NaN}` + "\n{\"id\":\"\xff\"}\n" + `{"id":5}`,
			"id 1!the line goes on* 2!the line is not a JSON object 3!not valid JSON at byte 7* 4!*collect.encoding* 5:5", all},
		{"deep nesting", `{"id":` + strings.Repeat("[", 100_000), "id 1!not valid JSON*", all},
		{"an array", `[{"id":1}]`, "file:1!this is a JSON array*", all},
		{"indented", "{\n \"id\": 1\n}", "file:1!*indented JSON*", all},
		{"CSV", "id,n\n1,2\n", "file:1!*collect.format", all},
	})
}

func TestTooManyKeys(t *testing.T) {
	var file strings.Builder
	for i := range MaxColumns + 1 {
		fmt.Fprintf(&file, "{\"k%d\":1}\n", i)
	}
	checkExamples(t, []example{{"a key a line", file.String(), "file:4097!*4096 different keys", Settings{Kind: "jsonl", WantAll: true}}})
}

func TestJSONLinesMatchEncodingJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 1000 {
		var lines []string
		var want []row
		for i := range 1 + r.IntN(10) {
			cells := []string{randomCell(r), randomCell(r) + "<\u2028😀", fmt.Sprint(r.Int64())}
			line, err := json.Marshal(map[string]any{
				"a": cells[0], "b": map[string]any{"a": 1, "c": cells[1]}, "n": json.Number(cells[2]), "x" + randomCell(r): []any{nil, "}"},
			})
			if err != nil {
				t.Fatal(err)
			}
			lines, want = append(lines, string(line)), append(want, row{line: int64(i + 1), cells: cells})
		}
		s := Settings{Kind: "jsonl", Wanted: []string{"a", "b.c", "n"}}
		got := show(read(t, strings.Join(lines, "\n"), s, 0, 1+r.IntN(200)))
		if got != show(Layout{Columns: s.Wanted}, want, nil) {
			t.Fatalf("%q gives %q", lines, got)
		}

		// With one byte of a line changed, both take it or both refuse it.
		broken := []byte(lines[0])
		broken[1+r.IntN(len(broken)-1)] = `{}[]",:\ 0e`[r.IntN(11)]
		_, rows, err := read(t, string(broken), Settings{Kind: "jsonl"}, 0, BlockBytes)
		if valid := json.Valid(broken) && utf8.Valid(broken); err != nil || (rows[0].err == nil) != valid {
			t.Fatalf("%q gives %v, %v", broken, rows, err)
		}
	}
}
