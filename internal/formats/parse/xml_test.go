package parse

import (
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func inXML(records string, wanted ...string) Settings {
	return Settings{Kind: "xml", Records: records, Wanted: wanted}
}

func TestXML(t *testing.T) {
	const xsi = ` xmlns:i="http://www.w3.org/2001/XMLSchema-instance"`
	n := inXML("r.c", "n")
	all := Settings{Kind: "xml", Records: "r.c", WantAll: true}
	taxed := inXML("r.c", "n", "tax:n", "@tax:k")
	taxed.Namespaces = map[string]string{"tax": "urn:tax"}
	exploded := inXML("r.c", "l.i")
	exploded.Repeats = exploded.Wanted
	accepting := n
	accepting.AcceptNoRecords = true
	small := n
	small.MaxRecordBytes = 20
	checkExamples(t, []example{
		{"lines", "<?xml version='1.1'?>\n<r>\n<c>\n<n> 1\n</n></c>\n<c><n>2</n></c><c><n>3</n></c></r>", "n 3:1 6:2 7:3", n},
		{"text", "<r><c><n><![CDATA[<c>&]]>&#x41;&#66;&lt;<!-- </c> --><?p </c>?>z</n></c></r>", "n 1:<c>&AB<z", n},
		{"attributes", `<r><c id='a>"' ><n u="/>">1</n></c><c id="b"/></r>`, `@id|n.@u 1:a>"|/> 2:b|`, inXML("r.c", "@id", "n.@u")},
		{"any prefix", `<a:r xmlns:a="u"><a:c><b:n xmlns:b="u">1</b:n></a:c><c xmlns="u"><N>2</N></c></a:r>`, "n 1:1 2:2", n},
		{
			"listed namespaces",
			`<r xmlns:t="urn:tax"><c t:k="a"><t:n>1</t:n><n>2</n></c><c k="b"><n xmlns="urn:tax">3</n><t:n xmlns:t="u">4</t:n></c></r>`,
			"@tax:k|n|tax:n 1:a|2|1 2:|4|3", taxed,
		},
		{"a prefix that is not listed", "<r/>", `file:0!the prefix in "t:n" is not under collect.namespaces*`, inXML("r.c", "t:n")},
		{
			"a prefix that changes", `<r xmlns:t="urn:tax"><c><t:n>1</t:n></c></r><r xmlns:t="u"><c><t:n>1</t:n></c></r>`,
			"* 1!the namespace of n is declared outside the records* 2!the namespace of n*", taxed,
		},
		{"two namespaces", `<r><c><a:n>1</a:n><b:n>2</b:n></c></r>`, "n 1!the record has n more than once*", n},
		{"a repeat", "<r><c><n>1</n><n>1</n></c><c><n>2</n></c></r>", "n 1!the record has n more than once* 2:2", n},
		{"an attribute twice", `<r><c a="1" a="2"/></r>`, "@a 1!the record has @a more than once*", inXML("r.c", "@a")},
		{"two spellings", "<r><c><id>1</id><ID>2</ID></c></r>", "ID|id 1:2|1", inXML("r.c", "id", "ID")},
		{"dots in names", "<r.s><c><a.b>1</a.b></c><c><a><b>2</b></a></c></r.s>", "a.b 1:1 2:2", inXML("r.s.c", "a.b")},
		{
			"wildcards", "<r><x><a><b><n>1</n></b></a></x><y><n>2</n><q><m>3</m></q></y></r>",
			"#name|**.n|*.m 1:x|1| 2:y|2|3", inXML("r.*", "#name", "**.n", "*.m"),
		},
		{
			"by an attribute", `<r><c><p k="a.b">1</p><p k="c">2</p></c></r>`, "p[@k='c']|p[@k=a.b] 1:2|1",
			inXML("r.c", "p[@k=a.b]", "p[@k='c']"),
		},
		{"its own text", "<r><c>1</c></r>", ". 1:1", inXML("r.c", ".")},
		{"a nil with content", "<r" + xsi + `><c><n i:nil="true">1</n></c></r>`, "n 1!the element \"n\" is marked as nil, and is not empty", n},
		{"repeats to explode", "<r><c><l><i>1</i><x/><i k='v'/></l></c></r>", "l.i 1:<i>1</i><i k='v'/>", exploded},
		{
			"all columns", `<r><c id="1"><n u="s">2</n><g><h>3</h></g><t>a</t><t>b</t></c></r>`,
			"@id|n|n.@u|g|t 1:1|2|s|<g><h>3</h></g>|a\nb", all,
		},
		{
			"values of the file", `<r v="7"><h><u>E<!---->UR</u></h><c><n>1</n></c><t>&#49;</t></r>`, "/r.@v|/r.h.u|/r.t|n 1:7|EUR|1|1",
			inXML("r.c", "n", "/r.@v", "/r.h.u", "/r.t"),
		},
		{"that differ", "<r><u>1</u><c/>\n<u>2</u></r>", `file:2!/r.u is "2" here and "1" before*`, inXML("r.c", "/r.u")},
		{
			"that one group lacks", "<r><g><u>1</u><c/></g>\n<g><c/></g></r>",
			"file:2!*lacks the /r.g.u that another has*", inXML("r.g.c", "/r.g.u"),
		},
		{"that the first lacks", `<r><g><c/></g><g u="1"/></r>`, "file:1!*lacks the*", inXML("r.g.c", "/r.g.@u")},
		{
			"that each group with records has",
			`<r><h><v>2</v></h><g u="1"><c/><w>3</w></g><g></g><g u="1"><w>3</w><c/></g></r>`,
			"/**.v|/r.g.@u|/r.g.w 1:2|1|3 2:2|1|3", inXML("r.g.c", "/r.g.@u", "/r.g.w", "/**.v"),
		},
		{"that are missing", "<r><c/></r>", "file:0!the file has nothing at /r.u*", inXML("r.c", "/r.u")},
		{"that hold others", "<r><u><v/></u><c/></r>", "file:1!/r.u holds other elements*", inXML("r.c", "/r.u")},
		{
			"broken records", "<r><c><n>1</m></c><c><n>a & b</n></c><c><n>a < b</n></c><c k=\"><n/></c><c><n>\xff</n></c><c><n>6</n></c></r>",
			"n 1!not valid XML: the element \"n\" has the end tag of \"m\" 2!*write &amp; for &* 3!not valid XML* 4!not valid XML* 5!the text is not UTF-8* 6:6", n,
		},
		{"a record with no end", "<r>\n<c><n>1</n>\n<c><n>2</n></c></r>", `file:2!the element "c" that starts here has no end tag*`, n},
		{"cut short", "<r><c><n>1</n></c>", "file:2!the file ends inside a value*", n},
		{"damage around records", "<r><c><n>1</n></c></c></r>", `file:2!not valid XML: "</c>" is not the end*`, n},
		{"joined files", "<?xml?><r><c><n>1</n></c></r>\n\uFEFF<?xml?><r><c><n>2</n></c></r>", "n 1:1 2:2", n},
		{"a DTD elsewhere", `<!DOCTYPE r SYSTEM "r.dtd"><r><c><n>&x;</n></c><c><n>1</n></c></r>`, "n 1!*\"&x;\" is no entity* 2:1", n},
		{"declared elements", "<!DOCTYPE r [<!ELEMENT r ANY>] ><r><c><n>1</n></c></r>", "n 1:1", n},
		{"an external entity", `<!DOCTYPE r [<!ENTITY x SYSTEM "x.txt">]><r/>`, "file:1!the DOCTYPE declares entities*", n},
		{"nested entities", `<!DOCTYPE r [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><r/>`, "file:1!the DOCTYPE declares entities*", n},
		{"no path", "<r><h/><c><n/><n/></c><c/></r>", `file:0!XML needs collect.records*may be "r.c"`, inXML("", "n")},
		{"a wrong path", "<r><h/><d/><d/></r>", `file:0!the file has no record at r.c*may be "r.d"`, n},
		{"no records", "<r/>", "n", accepting},
		{"an attribute taken for a child", `<r><c n="1"/></r>`, `file:0!no record has "n"*the nearest key is "@n"*`, n},
		{"too deep", "<r><c>" + strings.Repeat("<a>", 99) + "</c></r>", "n 1!elements are nested more than 64 deep", n},
		{"too deep outside", strings.Repeat("<a>", 99), "file:1!elements are nested more than 64 deep", n},
		{"too large", "<r><c><n>12345678901234</n></c></r>", "file:1!the record is larger than the limit*", small},
		{"empty", "\n", "file:0!the file is empty*", n},
		{"not XML", "a,b\n", "file:1!this is not XML*", n},
	})
}

// Records that encoding/xml writes, in any arrangement, give back their values.
func TestGeneratedXML(t *testing.T) {
	type call struct {
		ID    string `xml:"id,attr"`
		Plain string `xml:"a>b"`
		Data  struct {
			Text string `xml:",cdata"`
		} `xml:"c"` // as the record is named
	}
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		word := func() (word string) {
			for range r.IntN(5) {
				word += []string{"<c>", "</c>", "]]>", "&", `"`, "'", "é", "<!--", "-->", "x y"}[r.IntN(10)]
			}
			return word
		}
		var text strings.Builder
		var want []row
		text.WriteString("<r>")
		for i := range 1 + r.IntN(6) {
			c := call{ID: word(), Plain: word()}
			c.Data.Text = word()
			fmt.Fprintf(&text, "<other><c/></other>%s", []string{"", " ", "<!-- <c> -->"}[r.IntN(3)])
			if err := xml.NewEncoder(&text).EncodeElement(c, xml.StartElement{Name: xml.Name{Local: "c"}}); err != nil {
				t.Fatal(err)
			}
			want = append(want, row{line: int64(i + 1), cells: []string{c.ID, c.Plain, c.Data.Text}})
		}
		checkGenerated(t, r, text.String()+"</r>", inXML("r.c", "@id", "a.b", "c"), want)
	}
}

func FuzzXML(f *testing.F) {
	exploded := inXML("*.*", "**.n", "t:n", "/r.@v", "l.i", "p[@k=v]")
	exploded.Repeats, exploded.Namespaces = []string{"l.i"}, map[string]string{"t": "u"}
	fuzz(f, []Settings{inXML("r.c", "n", "@a"), {Kind: "xml", Records: "r.c", WantAll: true}, exploded}, []string{
		"<?xml version='1.0'?>\n<!DOCTYPE r [<!ELEMENT r ANY>]><r v='1'>\n<c a='1'><n>&#49;<![CDATA[<]]></n></c><!-- x --></r>",
		`<r v="1" xmlns:x="u"><c><x:n i:nil="true"/><l><i xmlns="w">1</i><i/></l><p k="v">2</p></c><c/></r>`, "<r><c</c</r>",
	}, func(_ *testing.T, text string) { GuessXMLRecords([]byte(text)) })
}
