package parse

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var detailSettings = Settings{Kind: "radius", Optional: []string{"octets", "user_name"}}

func TestDetailFiles(t *testing.T) {
	s := detailSettings
	all := Settings{Kind: "radius", WantAll: true}
	checkExamples(t, []example{
		{
			"all attributes", "Sat May 11\n\tA = 1\n\nSun May 12\n\tB = \"x = y\"\n\n",
			"Detail-Time|A|B 1:Sat May 11|1| 4:Sun May 12||x = y", all,
		},
		{"no blank line between", "date\n  Octets = 1\ndate\n  Octets = 2\n", "octets|user_name 1:1| 3:2|", s},
		{"escapes", "date\n\tUser-Name = \"DOM\\user \\\"\\303\\251\\\\\"\n", `octets|user_name 1:|DOM\user "é\`, s},
		{
			"repeats", "date\n\tOctets = 1\n\tOctets = 1\n\tUser-Name = a\n\tUser-Name += b\n",
			"octets|user_name 1:1|a\nb", s,
		},
		{"bad records", "date\n\tOctets 1\n\ndate\n\tUser-Name = \"a\n\ndate\n\ndate\n\tOctets = 4\n",
			"octets|user_name 1!*is not Name = value 4!*broken quote* 7!*no attributes* 9:4|", s},
		{"cut short", "date\n\tOctets = 1\n\ndate\n\tOctets = 2", "octets|user_name 1:1| 4!*may be cut short*", s},
		{"CSV", "a,b\n1,2\n", "file:1!this is not a RADIUS detail file*", s},
	})
}

func TestGeneratedDetailFiles(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`, "\x01", `\001`, "é", `\303\251`)
	for range 500 {
		text := ""
		var want []row
		for range r.IntN(8) {
			cells := []string{fmt.Sprint(r.Uint32()), randomCell(r)}
			lines := []string{
				"\tOctets = " + cells[0] + "\n", "\tUser-Name = \"" + escape.Replace(cells[1]) + "\"\n",
				"\tClass = 0x00\n",
			}
			r.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
			want = append(want, row{line: int64(1 + strings.Count(text, "\n")), cells: cells})
			text += "Sat May 11 18:08:13 2024\n" + strings.Join(lines, "") + randomText(r, 2, "\n", " \n")
		}
		checkGenerated(t, r, strings.ReplaceAll(text, "\n", []string{"\n", "\r\n", "\r"}[r.IntN(3)]), detailSettings, want)
	}
}

func FuzzRADIUS(f *testing.F) {
	fuzz(f, []Settings{detailSettings, {Kind: "radius", WantAll: true}},
		[]string{"date\n\tOctets = 1\n\tUser-Name = \"a\\\"\\101\"\n\ndate\n A += 1\n A += 2\n", "date\r\n\tOctets = 1\r\n\r\n"}, nil)
}
