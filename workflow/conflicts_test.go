package workflow_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"github.com/parquet-go/parquet-go"

	"example.com/weir/workflow"
)

// dedupFlow returns a workflow of three partitions that reads in/ and writes out/.
func dedupFlow(fields, steps, columns string) string {
	if columns != "" {
		columns = ", columns: [" + columns + "]"
	}
	return fmt.Sprintf("name: w\npartition: {max_scale_factor: 3}\ncollect: {from: in, fields: {%s}}\nsteps: [%s]\n"+
		"forward: {to: out%s}\n", fields, steps, columns)
}

// fates is what became of a batch's records.
type fates struct{ accepted, filtered, rejected, duplicates, conflicts int64 }

func (h *harness) wantFates(got workflow.Summary, want fates) {
	h.Helper()
	if got := (fates{got.Accepted, got.Filtered, got.Rejected, got.Duplicates, got.Conflicts}); got != want {
		h.Fatalf("got %+v, want %+v", got, want)
	}
}

// send runs one more file.
func (h *harness) send(name, text string, want fates) {
	h.Helper()
	h.Write("in/"+name, text)
	h.wantFates(h.run(), want)
}

func (h *harness) wantConflicts(want ...string) {
	h.Helper()
	var got []string
	h.Must(h.Duplicates(h.Context(), h.options(), workflow.Filter{Conflicts: true}, func(d workflow.Duplicate) error {
		got = append(got, fmt.Sprintf("%s:%d: %s%s", d.File, d.Line, d.Raw, map[bool]string{true: " (partial)"}[d.Partial]))
		return nil
	}))
	h.Must(testkit.SameLines("conflicts", got, want))
}

func TestADuplicateIsComparedInTheFieldsThatReachAnOutput(t *testing.T) {
	t.Parallel()
	const dedup, header = "{dedup: {fields: id}}", "id,n,plan,kind,tries,note\n"
	for name, c := range map[string]struct{ steps, columns, differ string }{
		"passed through": {dedup, "", "n plan kind tries note"},
		"listed columns": {dedup, "id, n", "n"},
		"computed":       {dedup + ", {map: {twice: n * 2, unused: tries + 1}}", "twice", "n"},
		"looked up": {
			dedup + ", {lookup: {file: prices.csv, match: {plan: plan}, fields: {price: int}}}", "price", "plan",
		},
		"checked": {
			`{filter: kind != "z"}, ` + dedup + ", {validate: [{condition: tries < 9, reason: r}]}", "n", "n",
		},
		"filtered": {dedup + `, {filter: kind != "z"}`, "n", "n kind"},
		"origin":   {dedup + ", {map: {file: file_name(), line: line_number()}}", "n, file, line", "n"},
		"aggregated": {
			dedup + ", {aggregate: {by: plan, values: {n: sum(n), tries: max(tries)}}}", "plan, n", "n plan",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t, dedupFlow("n: int, tries: int", c.steps, c.columns))
			h.Write("prices.csv", "plan,price\na,1\nb,2\n")
			h.send("1.csv", header+"1,1,a,a,1,a\n", fates{accepted: 1})
			h.Write("prices.csv", "plan,price\na,7\nb,8\n")
			rows := []string{"1,1,a,a,1,a", "1,2,a,a,1,a", "1,1,b,a,1,a", "1,1,a,b,1,a", "1,1,a,a,2,a", "1,1,a,a,1,b"}
			var want []string
			for i, field := range strings.Fields("n plan kind tries note") {
				if strings.Contains(" "+c.differ+" ", " "+field+" ") {
					want = append(want, fmt.Sprintf("in/2.csv:%d: %s", i+4, rows[i+1]))
				}
			}
			h.send("2.csv", header+"\n"+strings.Join(rows, "\n")+"\n", fates{
				duplicates: 6, conflicts: int64(len(want)),
			})
			h.wantConflicts(want...)
		})
	}
}

func TestColumnsThatPassThroughAreComparedByName(t *testing.T) {
	t.Parallel()
	h := newHarness(t, dedupFlow("", "{dedup: {fields: id}}", ""))
	h.send("1.csv", "id,Net Cost,a,b,empty\n1,1.50,x,y,\n", fates{accepted: 1})
	h.send("2.jsonl", `{"b":"y","net_cost":15e-1,"a":"x","id":1}`+"\n", fates{duplicates: 1})
	h.Must(h.load(dedupFlow("", `{filter: a != "z"}, {dedup: {fields: id}}`, "")))
	h.send("3.csv", "id,net_cost,a,b\n1,1.5,x,y\n1,1.5,y,x\n1,15,x,y\n", fates{duplicates: 3, conflicts: 2})
	h.wantConflicts("in/3.csv:3: 1,1.5,y,x", "in/3.csv:4: 1,15,x,y")
}

func TestAnEditMakesNoConflictAndHidesNoneThatCanBeSeen(t *testing.T) {
	t.Parallel()
	const dedup = "{dedup: {fields: id}}"
	h := newHarness(t, dedupFlow("n: int", dedup, "id, n"))
	h.send("1.csv", "id,n,m\n1,1,1\n", fates{accepted: 1})
	h.Must(h.load(dedupFlow("n: decimal, m: int", dedup, "id, n, m")))
	h.send("2.csv", "id,n,m\n1,1.0,1\n1,5,1\n2,2,2\n2,2,5\n", fates{accepted: 1, duplicates: 3, conflicts: 2})
	h.Must(h.load(dedupFlow("m: {type: decimal, implied_places: 2}", dedup, "id, m")))
	h.send("3.csv", "id,n,m\n1,1,1\n2,2,2\n", fates{duplicates: 2})
	h.wantConflicts("in/2.csv:3: 1,5,1", "in/2.csv:5: 2,2,5")
}

func TestARecordThatWasFilteredAfterDedupConflictsWithOneThatWouldCount(t *testing.T) {
	t.Parallel()
	h := newHarness(t, dedupFlow("", `{dedup: {fields: id}}, {filter: status == "ok"}`, "id"))
	h.send("1.csv", "id,status\n1,void\n2,ok\n", fates{accepted: 1, filtered: 1})
	h.send("2.csv", "id,status\n1,ok\n1,void\n2,void\n", fates{duplicates: 3, conflicts: 2})
	h.wantConflicts("in/2.csv:2: 1,ok", "in/2.csv:4: 2,void")
}

func TestConflictsOfALargeBatchAreReadAgain(t *testing.T) {
	t.Parallel()
	// Each file has several blocks. The JSON is one line, so its records are numbered on.
	const records = 3000
	filler := strings.Repeat("x", 1000)
	csv, objects := "id,n,note\n", []string{}
	var rows strings.Builder
	for id := range records {
		fmt.Fprintf(&rows, "%d,1,%s\n", id, filler)
		objects = append(objects, fmt.Sprintf(`{"id":%d,"n":1,"note":%q}`, id, filler))
	}
	objects[1500] = `{"id":1500,"n":3,"note":"middle"}`
	text := dedupFlow("n: int", "{dedup: {fields: id}}, {aggregate: {values: {n: sum(n)}}}", "")
	for name, text := range map[string]string{"kept": text, "deleted": strings.Replace(text, "from: in,", "from: in, after: delete,", 1)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t, text)
			h.Write("in/1.csv", csv+rows.String()+"0,2,last\n")
			h.send("2.json", "["+strings.Join(objects, ",")+"]", fates{
				accepted: records, duplicates: records + 1, conflicts: 2,
			})
			h.RemoveAll("in")
			h.wantConflicts("in/1.csv:3002: 0,2,last", "in/2.json:1501: "+objects[1500])
			h.WantRows("out", fmt.Sprint(records))
		})
	}
	t.Run("gone before the workers have finished", func(t *testing.T) {
		t.Parallel()
		h := newHarness(t, text)
		h.Write("in/1.csv", csv+rows.String()+rows.String()+"0,2,last\n")
		o := h.options()
		o.Progress = func(phase string, _, _ int64) {
			if phase == "processing" {
				h.RemoveAll("in")
			}
		}
		_, err := h.Run(t.Context(), o, workflow.Batches{})
		h.Must(err)
		h.wantConflicts("in/1.csv:6002: n=2 id=0 (partial)")
	})
}

func TestConflictsStayUntilTheyAreAccepted(t *testing.T) {
	t.Parallel()
	h := newHarness(t, dedupFlow("", "{dedup: {fields: id}}", ""))
	h.send("1.csv", "id,n\n1,100\n1,10\n", fates{accepted: 1, duplicates: 1, conflicts: 1})
	h.now = h.now.Add(1000 * day)
	h.run()
	h.wantConflicts("in/1.csv:3: 1,10")
	h.Must(h.load(dedupFlow("", "{dedup: {fields: id, conflicts: first}}", "")))
	h.run()
	h.wantConflicts()
}

func parquetText[T any](h *harness, rows ...T) string {
	var file bytes.Buffer
	h.Must(parquet.Write(&file, rows))
	return file.String()
}

func TestANumberIsOneKeyInEverySpelling(t *testing.T) {
	t.Parallel()
	type integer struct {
		ID int64 `parquet:"id"`
	}
	type decimal struct {
		ID int64 `parquet:"id,decimal(2:18)"`
	}
	type double struct {
		ID float64 `parquet:"id"`
	}
	for name, steps := range map[string]string{
		"listed":      "{dedup: {fields: id}}",
		"all":         "{dedup: {fields: all}}",
		"partitioned": "{dedup: {fields: id}}, {aggregate: {by: id, values: {n: count()}}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t, dedupFlow("", steps, ""))
			h.send("1.parquet", parquetText(h, integer{1}, integer{100}), fates{accepted: 2})
			h.send("2.parquet", parquetText(h, decimal{100}, decimal{10000}, decimal{250}), fates{accepted: 1, duplicates: 2})
			h.send("3.parquet", parquetText(h, double{1}, double{2.5}), fates{duplicates: 2})
			h.send("4.jsonl", "{\"id\":1.0}\n{\"id\":1e0}\n{\"id\":1E+2}\n{\"id\":25e-1}\n", fates{duplicates: 4})
			// Text is as it is written.
			h.send("5.jsonl", "{\"id\":\"1.0\"}\n{\"id\":\"1\"}\n", fates{accepted: 1, duplicates: 1})
			h.send("6.csv", "id\n1\n1.00\n01\n", fates{accepted: 2, duplicates: 1})
		})
	}
}
