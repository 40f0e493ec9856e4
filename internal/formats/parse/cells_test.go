package parse

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestTrim(t *testing.T) {
	trim := Settings{Trim: true}
	checkExamples(t, []example{
		{"plain", "a,b\n acme ,ANSWERED \r\n\tx y\u00a0,  \nà,\u00a0é\n", "a|b 2:acme|ANSWERED 3:x y| 4:à|é", trim},
		{"beside quotes", "a,b\n \" x \" , y \n z ,\" \"\n", "a|b 2: x |y 3:z| ", trim},
		{"zero bytes", "a,b\nx\x00\x00,y\n", "a|b 2:x|y", trim},
		{"tabs between cells", "a\tb\n x\ty \n", "a|b 2:x|y", trim},
		{"turned off", "a,b\n x ,y \n", "a|b 2: x |y ", Settings{}},
	})
}

func TestEscape(t *testing.T) {
	const hint = `set collect.escape: "\\"`
	escape := Settings{Escape: '\\', Trim: true}
	checkExamples(t, []example{
		{
			"named by the reason", "a,b\n1,hello\\, you\n2,\"say \\\"hi\\\"\"\n3,x\n",
			"a|b 2!*" + hint + " 3!*" + hint + " 4:3|x", Settings{},
		},
		{
			"read", "a,b\n1,hello\\, you \n2,\"say \\\"hi\\\"\"\n3,\\\"hi\\\"\n4,\"x\"\"y\"\n",
			`a|b 2:1|hello, you 3:2|say "hi" 4:3|"hi" 5:4|x"y`, escape,
		},
		{"itself, and before others", "a,b\nC:\\\\,\\N\nDOMAIN\\user,\"\"\r\n", `a|b 2:C:\|\N 3:DOMAIN\user|`, escape},
		{"a line end", "a,b\n1,x\\\ny\n2,z", "a|b 2:1|x\ny 4:2|z", escape},
		{"a quote that stays open", "a,b\n1,\"x\\\"\n2,z\n", "a|b 2!a quoted cell is not closed* 3:2|z", escape},
	})
}

func TestEscapedCellsReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, ",", `\,`, "\n", "\\\n")
	for range 200 {
		text := "a,b,c\n"
		var want [][]string
		for range 1 + r.IntN(10) {
			cells, written := []string{"", "", "x"}, []string{"", "", "x"}
			for i := range 2 {
				for range r.IntN(5) {
					cells[i] += string("\\\",\n y"[r.IntN(6)])
				}
				quote := `"`[:r.IntN(2)]
				written[i] = quote + escaper.Replace(cells[i]) + quote
			}
			text = text + strings.Join(written, ",") + "\n"
			want = append(want, cells)
		}
		_, rows, err := read(t, text, Settings{Escape: '\\', Wanted: []string{"a"}}, 0, 1+r.IntN(40))
		if err != nil || !slices.EqualFunc(rows, want, func(got row, cells []string) bool { return slices.Equal(got.cells, cells) }) {
			t.Fatalf("%q gives %+v, %v", text, rows, err)
		}
	}
}

func TestPathsLeadIntoJSONText(t *testing.T) {
	paths := Settings{Kind: "jsonl", Wanted: []string{"tags.env", "tags.use.n"}}
	checkExamples(t, []example{
		{
			"a string", `{"tags":" {\"env\":\"caf\\u00e9\",\"use\":\"{\\\"n\\\":2}\"}"}`,
			"tags.env|tags.use.n 1:café|2", paths,
		},
		{
			"broken", `{"tags":{"env":"a"}}` + "\n" + `{"tags":"{\"env\":"}`,
			`* 1:a| 2!in the text of "tags": not valid JSON*`, paths,
		},
		{"other text", `{"tags":{"env":"a"}}` + "\n" + `{"tags":"none"}`, "* 1:a| 2:|", paths},
	})
}
