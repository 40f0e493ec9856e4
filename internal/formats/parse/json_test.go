package parse

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func TestJSONLines(t *testing.T) {
	wants := func(paths ...string) Settings { return Settings{Kind: "jsonl", Wanted: paths} }
	all := Settings{Kind: "jsonl", Wanted: []string{"id"}, WantAll: true}
	checkExamples(t, []example{
		{"values as written", `{"a":"x\u00e9\"","b":12345678901234567890.10,"c":null,"d":[1, {}],"e":true}`,
			`a|b|c|d|e|f 1:xé"|12345678901234567890.10||[1, {}]|true|`, wants("a", "b", "c", "d", "e", "f")},
		{
			"paths", `{"data":{"n":1}}` + "\n" + `{"data.n":2}` + "\n" + `{"data":3}`, "data.n 1:1 2:2 3:",
			wants("data.n"),
		},
		{"another spelling", `{"Record ID":1,"_record_id":2}`, "record_id 1:1", wants("record_id")},
		{
			"a key twice", `{"id":1,"ID":2}` + "\n" + `{"id":1,"x":2,"x":3}`,
			`id 1!*"id" twice, the second time as "ID"*collect.fields 2:1`, wants("id"),
		},
		{"two spellings, both wanted", `{"id":1,"ID":2}`, "ID|id 1:2|1", wants("id", "ID")},
		{
			"all keys, as met", `{"b":1,"ID":2}` + "\n\n" + `{"bad":` + "\n" + `{"a":3}`,
			"b|id|a 1:1|2| 3!*ends inside its object 4:||3", all,
		},
		{"joined files", `{"id":1}` + "\r\n\uFEFF" + `{"id":2,"n":3}`, "id|n 1:1| 2:2|3", all},
		{"bad lines", `{"id":1} x` + "\n7\n" + `{"id":NaN}` + "\n{\"id\":\"\xff\"}\n" + `{"id":5}`,
			"id 1!the line goes on* 2!the record is not a JSON object 3!not valid JSON at byte 7* 4!*collect.encoding* 5:5", all},
		{"deep nesting", `{"id":` + strings.Repeat("[", 100_000), "id 1!not valid JSON*", all},
		{"a broken first line", `{"id":` + "\n" + `{"id":2}` + "\n" + `{"id":3}`, "id 1!* 2:2 3:3", all},
		{
			"a CloudEvent in base64", `{"data_base64":"eyJuIjo3fQ=="}` + "\n" + `{"data_base64":"?"}`,
			"data.n 1:7 2!data_base64 is not base64*", wants("data.n"),
		},
		{
			"no field in any record", `{"Records":[{"n":1}]}`,
			`file:0!no record has "n"*"Records"*collect.records*optional: true`, wants("n"),
		},
		{"CSV", "id,n\n1,2\n", "file:1!*collect.format", all},
	})
}

func TestTooManyKeys(t *testing.T) {
	var file strings.Builder
	for i := range MaxColumns + 1 {
		fmt.Fprintf(&file, "{\"k%d\":1}\n", i)
	}
	checkExamples(t, []example{
		{"a key a line", file.String(), "file:4097!*4096 different keys", Settings{Kind: "jsonl", WantAll: true}},
	})
}

func TestJSONLinesMatchEncodingJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 1000 {
		var lines []string
		var want []row
		for i := range 1 + r.IntN(10) {
			cells := []string{randomCell(r), randomCell(r) + "<\u2028😀", fmt.Sprint(r.Int64())}
			line, err := json.Marshal(map[string]any{
				"a":                 cells[0],
				"b":                 map[string]any{"a": 1, "c": cells[1]},
				"n":                 json.Number(cells[2]),
				"x" + randomCell(r): []any{nil, "}"},
			})
			if err != nil {
				t.Fatal(err)
			}
			lines = append(lines, string(line))
			want = append(want, row{line: int64(i + 1), cells: cells})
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

func TestJSONArrangements(t *testing.T) {
	n := Settings{Kind: "jsonl", Wanted: []string{"n"}}
	under := Settings{Kind: "jsonl", Wanted: []string{"n"}, Records: "data.items"}
	small := Settings{Kind: "jsonl", MaxRecordBytes: 20}
	checkExamples(t, []example{
		{"an array on a line", `[{"n":1},{"n":"}]"},{"n":3}]`, "n 1:1 2:}] 3:3", n},
		{"an indented array", "[\n {\n  \"n\": 1\n },\n {\n  \"n\": 2\n }\n]\n", "n 2:1 5:2", n},
		{"one after another", `{"n":1}{"n":2} {"n":3}`, "n 1:1 2:2 3:3", n},
		{"indented, and joined", "{\r\n\"n\": 1\r\n}\r\n\uFEFF{\r\n\"n\": 2}", "n 1:1 4:2", n},
		{"a line, then indented", "{\"n\":1}\n{\n \"x\": [\n  {\"n\":9}\n ], \"n\":2\n}", "n 1:1 2:2", n},
		{
			"a comment above an array", "// usage\n[\n{\"n\":1},\n{\"n\":2}\n]", `file:1!not valid JSON at "// usage"*`,
			n,
		},
		{"an empty array", "[]", "n", n},
		{
			"bad records", `[{"n":1},7,{"n":01},{"n":4}]`,
			"n 1:1 2!the record is not a JSON object 3!not valid JSON at byte* 4:4", n,
		},
		{"cut after a record", "[\n{\"n\":1},\n", "file:3!the file ends inside*", n},
		{"cut in a record", "{\n\"n\":1}\n{\n\"n\":2", "file:3!the file ends inside*", n},
		{"text between records", "{\n\"n\":1}\noops\n{\"n\":2}", "file:3!not valid JSON at \"oops*", n},
		{"a lost quote", "[{\"n\":\"1},\n{\"n\":\"2}]", "file:1!*not closed on its line", n},
		{
			"under keys",
			`{"n":0,"data":{"x":[{"n":9}],"Items":[{"n":1},{"n":2}]},"next":null}` + "\n" + `{"data":{"items":{"n":3}}}`, "n 1:1 2:2 3:3", under,
		},
		{
			"nothing under the keys", `{"data":{"item":[{"n":1}]}}`,
			"file:1!*has no record at data.items*collect.no_records: accept", under,
		},
		{"too large", `[{"n":1},{"n":"` + strings.Repeat("x", 2*BlockBytes), "file:2!*collect.max_record_size", small},
	})
}

func TestAbsentKeysAreListed(t *testing.T) {
	s := Settings{Kind: "jsonl", Wanted: []string{"a", "b", "data.tokenz"}, Optional: []string{"c"}}
	layout, _, err := read(t, `{"a":1,"data":{"tokens":2}}`+"\n"+`{"b":null}`, s, 0, BlockBytes)
	if err != nil || fmt.Sprint(layout.Absent) != "[data.tokenz]" {
		t.Errorf("got %v, %v", layout.Absent, err)
	}
}

func TestEveryArrangementGivesTheSameRecords(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 500 {
		s := Settings{Kind: "jsonl", Wanted: []string{"a", "b.c"}}
		open := ""
		between := randomText(r, 2, " ", "\n")
		end := ""
		switch r.IntN(3) {
		case 0:
			open = "["
			between = "," + between
			end = "]"
		case 1:
			open = `{"x":["]"],"in":[`
			between = "," + between
			end = `],"y":{}}`
			s.Records = "in"
		}
		text := open
		indent := r.IntN(2) == 0 || open == ""
		last := int64(0)
		var want []row
		for i := range 1 + r.IntN(8) {
			cells := []string{randomCell(r), randomCell(r) + "]}"}
			object := map[string]any{
				"a": cells[0], "b": map[string]any{"c": cells[1]}, "d": []any{1e30, map[string]any{}},
			}
			one, err := json.Marshal(object)
			if indent {
				one, err = json.MarshalIndent(object, "", "\t")
			}
			if err != nil {
				t.Fatal(err)
			}
			text += strings.Repeat(between, min(i, 1))
			last = max(last+1, int64(1+strings.Count(text, "\n")))
			text += string(one)
			want = append(want, row{line: last, cells: cells})
		}
		checkGenerated(t, r, text+end, s, want)
	}
}

func FuzzJSON(f *testing.F) {
	paths := []string{"a", "data.b"}
	settings := []Settings{
		{Kind: "jsonl", Optional: paths, WantAll: true}, {Kind: "jsonl", Optional: paths, Records: "x.y"},
	}
	seeds := []string{
		`{"a":-1.5e3,"data":{"b":"plain text, longer\u00e9"}}` + "\n{}", "[{\n\"a\":[true,null]},0.25]",
		`{"z":1,"x":{"y":[{"a":"é"},{"data_base64":"e30="}]}}`,
	}
	fuzz(f, settings, seeds, func(t *testing.T, text string) {
		// The members are those that the JSON library finds, and what it refuses is refused.
		object := strings.TrimSpace(text)
		got := map[string]jsontext.Value{}
		want := map[string]jsontext.Value{}
		var m jsonMembers
		m.reset([]byte(object))
		for m.next() {
			got[string(m.name)] = m.value
		}
		valid := strings.HasPrefix(object, "{") && jsonv2.Unmarshal([]byte(object), &want, jsontext.AllowDuplicateNames(true)) == nil
		if valid != (m.err == nil) || (valid && !reflect.DeepEqual(got, want)) {
			t.Fatalf("%q gives %q, %v; want %q, valid: %v", object, got, m.err, want, valid)
		}
	})
}
