package profiles

import (
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"example.com/weir/internal/record"
)

const smallest = "name: w\nforward: {to: out}\ncollect:\n  from: in\n"

// load reads a text as w.yaml in the working directory.
func load(t *testing.T, text string) (*Workflow, error) {
	t.Helper()
	if err := os.WriteFile("w.yaml", []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return Load("w.yaml")
}

func mustLoad(t *testing.T, text string) *Workflow {
	t.Helper()
	w, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestDefaults(t *testing.T) {
	t.Chdir(t.TempDir())
	w := mustLoad(t, smallest)
	equal(t, w.Partition, Partition{MaxScaleFactor: 12})
	equal(t, w.Collect, Collect{
		From: []string{"in"}, Remember: Forever, Settle: 2 * time.Second, Format: Format{MaxRecordBytes: 16e6},
	})
	equal(t, w.Forward, Forward{
		To: "out", Kind: "csv", Delimiter: ',', Precision: Precision{Places: 12}, MaxFileBytes: 1e9,
	})
}

const everything = smallest + `  after: {move: ${DONE}/x}
  remember: 1w 12h
  settle: 90s
  format: carrier
  delimiter: tab
  fields:
    n: {type: Decimal, from: Acct-Octets, required: yes}
profiles:
  format:
    carrier:
      format: CSV
      delimiter: ";"
      encoding: Latin-1
      columns: [no, 007, Acct-Octets]
      null_values: [NULL, ~]
      decimal_mark: ","
      thousands_separator: "."
      total_rows: skip
      max_record_size: 1 KiB
      fields: {n: int, no: {type: timestamp, layout: unix, zone: UTC}}
`

func TestEverySetting(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("DONE", "a: {b} #c ${d}") // never taken for YAML, or expanded again
	want := Collect{
		From:         []string{"in"},
		After:        After{MoveTo: "a: {b} #c ${d}/x"},
		Remember:     180 * time.Hour,
		Settle:       90 * time.Second,
		SettleAlways: true,
		Format: Format{
			Kind:           "csv",
			Delimiter:      '\t',
			Encoding:       charmap.Windows1252,
			Columns:        []string{"no", "007", "Acct-Octets"},
			NullValues:     []string{"NULL", "~"},
			DecimalComma:   true,
			Thousands:      ".",
			TotalRows:      "skip",
			MaxRecordBytes: 1024,
			Fields: []Field{
				{Name: "no", From: "no", Type: record.Timestamp, Layout: "unix", Zone: time.UTC},
				{Name: "n", From: "Acct-Octets", Type: record.Decimal, Required: true},
			},
		},
	}
	equal(t, mustLoad(t, everything).Collect, want)

	fromNotepad, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(everything, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, mustLoad(t, fromNotepad).Collect, want)
}

func TestMistakes(t *testing.T) {
	t.Chdir(t.TempDir())
	// Each is added as line 5.
	for line, want := range map[string]string{
		"  form: x":                              `collect: unknown key "form"; the nearest valid key is "from"`,
		"  from: again":                          "already set on line 4",
		"  format: ods":                          `"ods" is not one of avro, ber, cloudevents, csv`,
		"  format: [csv]":                        "expected a single value",
		"  delimiter: ab":                        "one ASCII character",
		"  encoding: klingon":                    "not a known encoding",
		"  encoding: iso-2022-kr":                "not a known encoding",
		"  columns: [a, a]":                      `"a" is listed twice`,
		"  after: move":                          "not one of keep, delete, {move: DIR}",
		"  after: {move: ~/done}":                "write ${HOME}",
		"  after: {move: 'gopher://x'}":          "gopher:// is not supported",
		"  after: {move: ${WEIR_TEST_UNSET}}":    "WEIR_TEST_UNSET is not set",
		"  after: {move: '${DONE:-done}'}":       "a variable is written ${NAME}",
		"  remember: 30":                         "write it like 90s",
		"  remember: 99999w":                     "to 100 years",
		"  settle: -1s":                          "not a duration",
		"  max_record_size: 1,5MB":               "not a size",
		"  fields: [a]":                          "expected keys and values",
		"  fields: {a: integer}":                 "not one of bool, decimal, float, int, string, timestamp",
		"  fields: {a: {zone: UTC}}":             "need type: timestamp",
		"  fields: {a: {zone: Local}}":           "not a time zone",
		"  fields: {a: {layout: yyyy}}":          "not a usable layout",
		"  fields: {a: {layout: %d/%m/%Y}}":      "put quotes around",
		"  null_values: *.csv":                   "put quotes around",
		"\tformat: csv":                          "spaces, not tabs",
		"  format:\u00a0csv\n  settle: 1s":       "no-break space",
		"```":                                    "Markdown fence",
		"---\nname: other":                       "a second YAML document",
		"partition: {max_scale_factor: 0}":       "from 1 to 1024",
		"partition: big":                         `there is no "big" under profiles.partition`,
		"profiles: missing.yaml":                 "missing.yaml: no such file",
		"  format: A\nprofiles: {format: {a: }}": `"A" is not one of avro, ber, cloudevents, csv, fixed, json, jsonl, ndjson, parquet, radius, xlsx, xml, a`,
	} {
		_, err := load(t, smallest+line+"\n")
		if !errors.As(err, new(*Error)) || !strings.HasPrefix(err.Error(), "w.yaml:5: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want line 5 and %q", line, err, want)
		}
	}
	for text, want := range map[string]string{
		"# nothing\n":                           "w.yaml: the file is empty",
		"name: w\n":                             "w.yaml:1: missing collect, forward",
		"name: Zo\xeb\n":                        "save the file as UTF-8",
		"```yaml\n" + smallest:                  "w.yaml:1: not valid YAML",
		smallest + "  thousands_separator: .\n": `w.yaml:3: collect: thousands_separator and decimal_mark are both "."`,
		strings.Repeat("#\n", maxFileBytes):     "at most 1 MiB",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gives %v; want %q", text, err, want)
		}
	}
}

func TestAnyEditLoadsOrIsAMistake(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("DONE", "done")
	const steps = "steps:\n  - dedup: {fields: [n], keep: 1d}\n  - aggregate:\n      by: [no]\n" +
		"      values: {n: sum(n)}\n"
	r := rand.New(rand.NewPCG(1, 1))
	parts := []string{"", "", "\n", " ", "[]", "{}", "- ", ": ", "&a ", "*a", "~", "\n---\n", `""`, "\n#"}
	for range 1500 {
		text := everything + steps
		for range 1 + r.IntN(2) {
			at := r.IntN(len(text))
			text = text[:at] + parts[r.IntN(len(parts))] + text[min(len(text), at+r.IntN(12)):]
		}
		if w, err := load(t, text); (w == nil) != errors.As(err, new(*Error)) {
			t.Fatalf("%q gives %v, %v", text, w, err)
		}
	}
}
