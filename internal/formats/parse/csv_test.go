package parse

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

func TestHeaders(t *testing.T) {
	const plain = "id|n 2:a|1"
	wanted := Settings{Wanted: []string{"id", "n"}}
	named := Settings{Columns: []string{"id", "n"}}
	checkExamples(t, []example{
		{"semicolons", "id;n\na;1,5\n", "id|n 2:a|1,5", Settings{}},
		{"tabs", "id\tn\na\t1\n", plain, Settings{}},
		{"bars", "id|n\na|1\n", plain, wanted},
		{"a given delimiter", "id:n\na:1\n", plain, Settings{Delimiter: ':'}},
		{"a sep line", "sep=:\r\nid:n\r\na:1\r\n", "id|n 3:a|1", Settings{}},
		{"two delimiters fit", "a,b;c\n1,2;3\n", "file:1!the delimiter could be*collect.delimiter", Settings{}},
		{"carriage returns", "id,n\ra,1\r", plain, wanted},
		{"a space after each delimiter", "id, n\na, 1\n", plain, wanted},
		{"titles", "Usage report\n\nMarch,,\nid,n,x\na,1,\n", "id|n|x 5:a|1|", wanted},
		{"titles, with nothing wanted", "Usage report\nid,n,x\na,1,y\n", "id|n|x 3:a|1|y", Settings{}},
		{
			"nothing wanted, and no header", "a,1\nb,2\n",
			"file:1!this line could be the header or a record*collect.columns", Settings{},
		},
		{
			"nothing wanted, and a short header", "a,b\nv,w,x,y,z\nv,w,x,y,z\n",
			"file:2!this line could be the header*", Settings{},
		},
		{"numbers as names", "id,2026\na,1\n", "id|2026 2:a|1", Settings{Wanted: []string{"id"}}},
		{"a carriage return in a name", "\"a\rb\",n\nx,1\n", "a\rb|n 2:x|1", Settings{}},
		{"a line feed in a name", "\"a\nb\",n\rx,1\r", "a\nb|n 2:x|1", Settings{}},
		{"a stray quote in a name", "size\",n\rx,1\r", "size\"|n 2:x|1", Settings{}},
		{
			"data above a header is no title", "b,2\nid,n\na,1\n", "file:1!this line looks like a record*on line 2*",
			wanted,
		},
		{"nor is data with an empty cell", "b,2,\nid,n,x\na,1,\n", "file:1!this line looks like a record*", wanted},
		{"nor data with many", "b,2,,,\nid,n,x,y,z\n", "file:1!this line looks like a record*", wanted},
		{"a title with a number", "Year,2026,,\nx,y,id,n\n,,a,1\n", "x|y|id|n 3:||a|1", wanted},
		{"another spelling", " ID ,N\na,1\n", "ID|N 2:a|1", wanted},
		{"a missing column", "_id,n\na,1\n", `file:1!the header has no column "id"; the nearest is "_id"*`, wanted},
		{"a wanted column twice", "id,n,n\na,1,2\n", `file:1!the header has the column "n" twice`, wanted},
		{"another column twice", "id,n,x,x\na,1,2,3\n", "id|n|x|x 2:a|1|2|3", wanted},
		{"a passing column twice", "x,x\n2,3\n", `file:1!the header has the column "x" twice`, Settings{WantAll: true}},
		{"an index with no name", ",id\n0,a\n", "column_1|id 2:0|a", Settings{}},
		{"rows end in a delimiter", "id,n\na,1,\nb,2,x\n", "id|n| 2:a|1| 3!cell 3 has a value*", wanted},
		{"given columns", "a,1\n", "id|n 1:a|1", named},
		{"given columns, and a header too", "n,id\n1,a\n", "n|id 2:1|a", named},
		{"too many given columns", "a\nb\n", "file:1!collect.columns names 2 columns*", named},
		{"only a header", "id,n", "id|n", wanted},
		{"nothing", "\n\n", "", wanted},
		{"UTF-16 with no mark", "i\x00d\x00\n\x00", "file:1!*collect.encoding", wanted},
		{
			"too wide", strings.Repeat("a,", MaxColumns) + "a\n", "file:1!the header has more than 4096 columns",
			Settings{},
		},
	})
}

func TestRows(t *testing.T) {
	const total = "id,n,x\na,1,\nTotal,1,\n,Grand total:,1\nTotal,1,France\nTotality,1,\n"
	const others = " 5:Total|1|France 6:Totality|1|"
	checkExamples(t, []example{
		{
			"too few and too many cells", "a,b\n1\n1,2\n1,2,3\n",
			"a|b 2!the row has 1 cell, and the file has 2 columns*collect.short_rows: pad 3:1|2 4!the row has 3 cells*",
			Settings{},
		},
		{
			"short rows, padded", "a,b,c\n1\n1,2,3\n1,2,3,4\n", "a|b|c 2:1|| 3:1|2|3 4!the row has 4 cells*",
			Settings{PadShortRows: true},
		},
		{"rows after the header", "a,b\nINT,TEXT\n\nkm,\n1,2\n", "a|b 5:1|2", Settings{SkipRows: 2}},
		{"only the header ends in delimiters", "a,b,,\n1,2\n3,4\n", "a|b 2:1|2 3:3|4", Settings{}},
		{"empty columns at the end", "a,b,,\n1,2,,\n3,4,\n", "a|b|| 2:1|2|| 3!the row has 3 cells*", Settings{}},
		{"joined, in another order", "a,b\n1,2\nb,b\n\uFEFFb,a\n3,4\n", "file:4!the header comes again*", Settings{}},
		{
			"joined, in another order and spelling", "id,call secs\na,2\n\"Call_Secs\",\"ID\"\r\n3,b\n",
			"file:3!the header comes again*", Settings{},
		},
		{
			"joined, with another column", "note,a,b\nx,1,2\nmemo,b,a\ny,3,4\n", "file:3!the header comes again*",
			Settings{},
		},
		{"joined, in another spelling", "id,who\na,x\n\"ID\", Who\nid,y\n", "id|who 2:a|x 4:id|y", Settings{}},
		{
			"totals as people write them", "id;n;x\n Total;1 300,00;\nSum;1'300.00;EUR\nTotal;€ 13;(2)\n", "id|n|x",
			Settings{TotalRows: "skip"},
		},
		{"blank rows", "a,b\n\n,\n \t\n1,2\n", "a|b 5:1|2", Settings{}},
		{"joined files", "a,b\n1,2\na,b\n3,4\r\n\uFEFFa,b\r\n5,6", "a|b 2:1|2 4:3|4 6:5|6", Settings{}},
		{"a quote inside a cell", "a,b\n5\" disk, \"x\" \n", `a|b 2:5" disk|x`, Settings{}},
		{
			"a stray quote costs one row", "a,b\n1,\"x\n2,y\n3,\"z\"\n4,\"",
			"a|b 2!a quoted cell is not closed* 3:2|y 4:3|z 5!a quoted*", Settings{},
		},
		{"another encoding", "a,b\n1,Zo\xeb\n2,Zoë\n", "a|b 2!*collect.encoding* 3:2|Zoë", Settings{}},
		{"totals", total, "id|n|x 2:a|1| 3!*collect.total_rows* 4!*collect.total_rows*" + others, Settings{}},
		{"totals skipped", total, "id|n|x 2:a|1|" + others, Settings{TotalRows: "skip"}},
		{"totals read", total, "id|n|x 2:a|1| 3:Total|1| 4:|Grand total:|1" + others, Settings{TotalRows: "read"}},
	})
}

func randomText(r *rand.Rand, most int, parts ...string) string {
	var text strings.Builder
	for range r.IntN(most + 1) {
		text.WriteString(parts[r.IntN(len(parts))])
	}
	return text.String()
}

func randomCell(r *rand.Rand) string {
	return randomText(r, 5, "x", "12", "é", "日", " ", ",", ";", "\t", "|", `"`, `\`, "\n", "\x01")
}

func TestCSVMatchesEncodingCSV(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rune(",;\t|"[r.IntN(4)]), r.IntN(2) == 0
		table := [][]string{{"a", "b", "c"}}
		for range r.IntN(20) {
			table = append(table, []string{randomCell(r), "x" + randomCell(r), randomCell(r)})
		}
		if err := w.WriteAll(table); err != nil {
			t.Fatal(err)
		}
		file := text.String()
		if r.IntN(2) == 0 {
			file = strings.TrimRight(file, "\r\n")
		}
		var want []row
		reader := csv.NewReader(strings.NewReader(file))
		reader.Comma = w.Comma
		for {
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			line, _ := reader.FieldPos(0)
			want = append(want, row{line: int64(line), cells: cells})
		}

		layout, rows, err := read(t, file, Settings{Wanted: []string{"b"}}, 0, 1+r.IntN(100))
		got := show(layout, rows, err)
		// encoding/csv drops the \r of a line break inside a cell.
		got = strings.ReplaceAll(got, "\r\n", "\n")
		if got != show(Layout{Columns: table[0]}, want[1:], nil) {
			t.Fatalf("%q gives\n%q, want\n%v", file, got, want[1:])
		}
	}
}

func TestBlockSizeNeverChangesBrokenCSV(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		file := "a,b" + []string{"\n", "\r\n", "\r"}[r.IntN(3)] + randomText(r, 40, "x", "x", ",", ",", `"`, `"`, " ", "\n", "\n", "\r", "\r\n")
		want := show(read(t, file, Settings{}, 0, BlockBytes))
		blockBytes := 1 + r.IntN(20)
		if got := show(read(t, file, Settings{}, 0, blockBytes)); got != want {
			t.Fatalf("%q in blocks of %d gives\n%q, and whole\n%q", file, blockBytes, got, want)
		}
	}
}

func TestCSVSpectrum(t *testing.T) {
	dir := testkit.PublicData(t, "csv-spectrum")
	paths, _ := filepath.Glob(filepath.Join(dir, "csvs", "*.csv"))
	if len(paths) != 11 {
		t.Fatalf("found %d cases, want 11", len(paths))
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".csv")
		text, err := os.ReadFile(path)
		answer, otherErr := os.ReadFile(filepath.Join(dir, "json", name+".json"))
		var got, want []map[string]string
		if err := errors.Join(err, otherErr, json.Unmarshal(answer, &want)); err != nil {
			t.Fatal(err)
		}
		file := string(text)
		if strings.HasSuffix(name, "_crlf") && !slices.Contains(text, '\r') {
			file = strings.ReplaceAll(file, "\n", "\r\n")
		}
		layout, rows, err := read(t, file, Settings{WantAll: true}, 0, 5)
		for _, r := range rows {
			object := map[string]string{}
			for i, cell := range r.cells {
				object[layout.Columns[i]] = cell
			}
			got = append(got, object)
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %q, %v; want %q", name, got, err, want)
		}
	}
}

func FuzzCSV(f *testing.F) {
	settings := []Settings{
		{WantAll: true}, {Wanted: []string{"a"}, PadShortRows: true}, {Columns: []string{"a", "b"}, SkipRows: 1},
	}
	seeds := []string{
		"a,b\r\n1,\"x\"\"\ny\"\r\n", "sep=;\ntitle\na;b\n1; 2\nTotal;3\n", "a\tb\r\"1\" \t\r", "x,1,\"2,\n3\"\n",
	}
	fuzz(f, settings, seeds, func(t *testing.T, text string) {
		// encoding/csv knows no file whose lines end in a carriage return alone.
		reader := csv.NewReader(strings.NewReader(text))
		reader.FieldsPerRecord = -1
		want, err := reader.ReadAll()
		if err != nil || strings.Contains(strings.ReplaceAll(text, "\r\n", ""), "\r") {
			return
		}
		var got [][]string
		split := csvSplitter{delimiter: ',', newline: '\n', maxCells: len(text) + 1}
		for data := []byte(text); len(data) > 0; {
			size, err := split.quoted(data, true)
			line := trimNewline(data[:size])
			if err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			if size%2 == 0 && !slices.Contains(line, '"') {
				split.plain(line)
			}
			var cells []string
			for _, cell := range split.cells {
				cells = append(cells, strings.ReplaceAll(string(cell), "\r\n", "\n"))
			}
			data = data[size:]
			if len(line) > 0 {
				got = append(got, cells)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gives %q, and encoding/csv %q", text, got, want)
		}
	})
}
