package parse

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// checkScanInto holds ScanInto to Scan. Every test that reads a text gets here.
func checkScanInto(t *testing.T, layout *Layout, s Settings, block Block, data []byte) {
	t.Helper()
	binding := &Binding{}
	for column := range min(len(layout.Columns), 20) {
		if (column+len(data))%4 != 0 && layout.Columns[column] != "" {
			binding.AddText(column, 0)
		}
	}
	show := func(r Record) string {
		shown := fmt.Sprintf("%d %q %v %t", r.Line, r.Raw, r.Err, r.Cut)
		for _, column := range binding.columns() {
			if r.Err == nil {
				cell := r.Cells[column]
				isNumber := layout.Kind == "jsonl" && len(cell) > 0 && isJSONNumber(cell)
				shown += fmt.Sprintf(" %q %t %t", cell, cell == nil && !formatOf(layout.Kind).tabular, isNumber)
			}
		}
		return shown
	}
	byRow, byColumn := NewScanner(layout, s.MaxRecordBytes), NewScanner(layout, s.MaxRecordBytes)
	byRow.Reset(block, data)
	byColumn.Reset(block, data)
	for r := NewRecords(binding, 1+len(data)%200); byColumn.ScanInto(r); r.Reset() {
		for i := range r.Len {
			if got := show(r.At(i)); !byRow.Scan() || got != show(byRow.Record) {
				t.Fatalf("in %.300q, ScanInto gives\n%s, and Scan\n%s", data, got, show(byRow.Record))
			}
			if slices.Contains(r.Spaced, uint16(i)) && !byRow.Spaced() {
				t.Fatalf("%q is not spaced", byRow.Raw)
			}
		}
	}
	if byRow.Scan() {
		t.Fatalf("in %.300q, ScanInto misses %s", data, show(byRow.Record))
	}
}

// messy returns some lines, of which a few are damaged.
func messy(r *rand.Rand, line func() string, damage ...string) string {
	var text strings.Builder
	newline, odds := []string{"\n", "\r\n"}[r.IntN(2)], 2+r.IntN(60)
	for range r.IntN(700) {
		l := line()
		if r.IntN(odds) == 0 {
			at := r.IntN(len(l) + 1)
			l = l[:at] + damage[r.IntN(len(damage))] + l[min(len(l), at+r.IntN(2)):]
		}
		text.WriteString(l + newline)
	}
	return text.String()
}

func TestScanIntoEqualsScanOnMessyCSV(t *testing.T) {
	cells := []string{"7", "abc", "sum", "Total", "id", "ID", "", "1.5", "a b", "é", strings.Repeat("x", 90), "when"}
	for seed := range uint64(120) {
		r := rand.New(rand.NewPCG(seed, 0))
		delimiter, quoted := string(",;\t"[r.IntN(3)]), r.IntN(3)
		names := []string{"id", "when", "amount", "note"}[:1+r.IntN(4)]
		line := func() string {
			var row []string
			for range names {
				cell := cells[r.IntN(len(cells))]
				if r.IntN(2) < quoted {
					cell = `"` + cell + []string{"", "", delimiter, `""`, `""x"" y`}[r.IntN(5)] + `"`
				}
				row = append(row, cell)
			}
			return strings.Join(row, delimiter)
		}
		text := strings.Join(names, delimiter) + "\n" +
			messy(r, line, `"`, `""`, " ", "\n", "\r", delimiter, "\x00", "\u00a0", "\xff", "", strings.Repeat("y", 9000))
		s := Settings{Delimiter: delimiter[0], Trim: seed%2 == 0, PadShortRows: seed%3 == 0, Columns: names}
		s.MaxRecordBytes = []int{0, 150}[seed%5/4]
		_, _, _ = read(t, text, s, 0, BlockBytes)
	}
}

func TestScanIntoEqualsScanOnMessyJSON(t *testing.T) {
	values := []string{
		`1`, `-0.50`, `1e3`, `"7"`, `"a b"`, `"é"`, `""`, `null`, `true`, `"a\nb"`, `[1]`, `{}`, `{"b":2,"c":"x"}`,
		`{"B":null,"other":{"deep":{"b":1}}}`, `"{\"b\":3}"`, `"a very long value, of many words"`,
	}
	keys := []string{"id", "a", "ID", "a.b", "unread", "a_name_of_more_than_sixteen_bytes", "data_base64"}
	for seed := range uint64(120) {
		r := rand.New(rand.NewPCG(seed, 0))
		space, variety := []string{"", " "}[r.IntN(2)], 2+r.IntN(len(values)-1)
		line := func() string {
			var members []string
			for i := range 1 + r.IntN(len(keys)) {
				if r.IntN(8) == 0 || (i != 2 && i != 6) {
					members = append(members, fmt.Sprintf(`"%s":%s%s`, keys[i], space, values[r.IntN(variety)]))
				}
			}
			return "{" + strings.Join(members, ","+space) + "}"
		}
		text := `{"id":1}` + "\n" + messy(r, line, `"`, "\\", " ", "\t", "\n", ",", "}", "{", "0", "\xff", "\x01", "")
		s := Settings{Kind: "jsonl", Wanted: []string{"id"}, Optional: []string{"a", "a.b", "a.c", "data.x", keys[5]}}
		_, rows, err := read(t, text, s, 0, BlockBytes)
		if err != nil || len(rows) == 0 {
			t.Fatalf("seed %d gives %d rows, %v", seed, len(rows), err)
		}
	}
}
