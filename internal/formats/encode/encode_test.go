package encode

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

func TestOutputOfEachType(t *testing.T) {
	row := []record.Value{
		{}, {Type: record.String, Text: []byte("0046")}, {Type: record.Int, N: -7},
		{Type: record.Decimal, N: 50, Scale: 3},
		record.FloatValue(0.5), {Type: record.Bool, N: 1}, record.TimeValue(time.Unix(0, 5e8)),
	}
	columns := []string{"t", "b", "f", "d", "i", "s", "null"}
	slots := []int{6, 5, 4, 3, 2, 1, 0}
	for want, e := range map[string]*Encoder{
		"t,b,f,d,i,s,null\n1970-01-01T00:00:00.5Z,true,0.5,0.050,-7,0046,\n": textEncoder("csv", ',', columns, slots),
		"t:b\n\"1970-01-01T00:00:00.5Z\":true\n":                             textEncoder("csv", ':', columns[:2], slots[:2]),
		"null\n\"\"\n":                                                       textEncoder("csv", ',', columns[6:], slots[6:]),
		`{"t":"1970-01-01T00:00:00.5Z","b":true,"f":0.5,"d":0.050,"i":-7,"s":"0046","null":null}` + "\n": textEncoder(
			"jsonl", 0, columns, slots),
	} {
		if got := e.AppendRow(e.AppendHeader(nil), row); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheStandardLibraryReadsOutput(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 2000 {
		columns := []string{"a" + randomCell(r), "b" + randomCell(r)}
		cells := []string{randomCell(r), randomCell(r)}
		row := []record.Value{
			{Type: record.String, Text: []byte(cells[0])}, {Type: record.String, Text: []byte(cells[1])},
		}
		delimiter := ",;\t| "[r.IntN(5)]
		e := textEncoder("csv", delimiter, columns, []int{0, 1})
		text := e.AppendRow(e.AppendHeader(nil), row)
		reader := csv.NewReader(bytes.NewReader(text))
		reader.Comma = rune(delimiter)
		if got, err := reader.ReadAll(); err != nil || !reflect.DeepEqual(got, [][]string{columns, cells}) {
			t.Fatalf("%q reads as %q, %v", text, got, err)
		}

		var got map[string]string
		text = textEncoder("jsonl", 0, columns, []int{0, 1}).AppendRow(nil, row)
		if err := json.Unmarshal(text, &got); err != nil || !maps.Equal(got, map[string]string{columns[0]: cells[0], columns[1]: cells[1]}) {
			t.Fatalf("%q reads as %q, %v", text, got, err)
		}
	}
}

func randomCell(r *rand.Rand) (cell string) {
	pieces := []string{"a", "0", " ", ",", ";", "\t", "|", `"`, "\n", "é", `\`}
	for range r.IntN(6) {
		cell += pieces[r.IntN(len(pieces))]
	}
	return cell
}

func textEncoder(kind string, delimiter byte, names []string, slots []int) *Encoder {
	var columns []Column
	for i, name := range names {
		columns = append(columns, Column{Name: name, Slot: slots[i]})
	}
	return New(profiles.Forward{Kind: kind, Delimiter: delimiter}, columns)
}

func TestFormulasAreMarkedOnlyForASpreadsheet(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1":     "'=1+1",
		"+4670":    "'+4670",
		"-x":       "'-x",
		"@SUM(A1)": "'@SUM(A1)",
		"\t=1":     "\"'\t=1\"",
		"\r=1":     "\"'\r=1\"",
		`=A("b")`:  `"'=A(""b"")"`,
		"a;=1":     `"a;=1"`,
		"a=1":      "a=1",
		"'a":       "'a",
	} {
		columns := []Column{{Name: text, Slot: 0}, {Name: "n", Slot: 1}}
		row := []record.Value{{Type: record.String, Text: []byte(text)}, {Type: record.Int, N: -7}}
		e := New(profiles.Forward{Kind: "csv", Delimiter: ',', Spreadsheet: true}, columns)
		if got := string(e.AppendRow(e.AppendHeader(nil), row)); got != want+",n\n"+want+",-7\n" {
			t.Errorf("%q gives %q", text, got)
		}
		feed := New(profiles.Forward{Kind: "csv", Delimiter: ','}, columns).AppendRow(nil, row)
		if got, err := csv.NewReader(bytes.NewReader(feed)).Read(); err != nil || got[0] != text {
			t.Errorf("in a machine feed %q gives %q, %v", text, got, err)
		}
	}
}
