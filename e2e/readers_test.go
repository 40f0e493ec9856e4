package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parquet-go/parquet-go"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/workload"
)

const messyWorkflow = `
name: messy
partition: {max_scale_factor: 3}
collect:
  from: ${IN}
  settle: 0s
  max_bad_rows: 50%
  fields: {id: int, amount: decimal, ts: {type: timestamp, zone: "${ZONE}"}}
steps:
  - filter: id % 50 != 0
  - dedup: {fields: [id]}
  - validate: [{condition: amount < 99, reason: too much}]
  - lookup: {file: prices.csv, match: {plan: plan}, fields: {price: decimal}}
  - map: {amount: amount * price}
  - aggregate:
      by: [plan]
      time_field: ts
      window: 1d
      values: {records: count(), amount: sum(amount), first: first(id)}
forward: {to: "${OUT}"}
audit: {totals: [amount]}
`

type messyRecord struct {
	ID     int64  `parquet:"id"`
	Plan   string `parquet:"plan"`
	Amount string `parquet:"amount"`
	TS     string `parquet:"ts"`
	Note   string `parquet:"note"`
}

// writeMessyInput writes files of several blocks in several formats. Their ids overlap, so their order matters.
func (h *harness) writeMessyInput() {
	r := rand.New(rand.NewPCG(1, 2))
	records := func(count int) (all []messyRecord) {
		for range count {
			one := messyRecord{
				r.Int64N(200_000), fmt.Sprint("plan-", r.IntN(200)), fmt.Sprintf("%d.%02d", r.IntN(100), r.IntN(100)),
				fmt.Sprintf("2026-10-%02d %02d:30:00", 1+r.IntN(3), r.IntN(24)), strings.Repeat("some text ", 20),
			}
			if r.IntN(300) == 0 {
				one.Amount = "n/a"
			}
			all = append(all, one)
		}
		return all
	}
	lines := func(header, format string, count int) string {
		text := []byte(header)
		for _, one := range records(count) {
			text = fmt.Appendf(text, format, one.ID, one.Plan, one.Amount, one.TS, one.Note)
		}
		return string(text)
	}
	csv := func(count int) string { return lines("id,plan,amount,ts,note\n", "%d,%s,%s,%s,\"%s\n\"\n", count) }
	var packed, columns bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte(csv(10_000)))
	h.Must(errors.Join(err, packer.Close(), parquet.Write(&columns, records(10_000))))
	h.Write("in/a.csv", csv(15_000))
	h.Write("in/b.csv.gz", packed.String())
	h.Write("in/c-copy.csv", h.Read("in/a.csv"))
	h.Write("in/d-cut.csv.gz", packed.String()[:packed.Len()-9])
	h.Write("in/e.jsonl", lines("", `{"id":%d,"plan":%q,"amount":%q,"ts":%q,"note":%q}`+"\n", 8000))
	h.Write("in/f.parquet", columns.String())
	h.Write("in/g-bad.csv", csv(10)+strings.Repeat("x,y,z,,\n", 1000))
	h.Write("in/h-empty.csv", "id,plan,amount,ts\n")
	for n := range 20 {
		h.Write(fmt.Sprintf("in/i-%02d.csv", n), csv(50))
	}
	h.Write("in/j.tar.gz", testkit.Pack("j.tar.gz", "a.csv", csv(5000), "b.csv", h.Read("in/i-00.csv"), "c.csv", csv(9)))
	prices := "plan,price\n"
	for plan := range 199 {
		prices += fmt.Sprintf("plan-%d,0.%03d\n", plan, plan)
	}
	h.Write("prices.csv", prices)
	h.Write(workflowFile, messyWorkflow)
}

func (h *harness) with(env ...string) *harness {
	other := *h.Harness
	other.Env = slices.Concat(h.Env, env)
	return &harness{&other}
}

// results is all that a user can see of the batches.
func (h *harness) results(out string) []string {
	all := h.Rows(out)
	for _, command := range []string{"rejects list", "duplicates --conflicts"} {
		listed := h.Weir(append(strings.Fields(command), workflowFile, "--json")...)
		for line := range strings.Lines(listed) {
			entry := testkit.Decode[map[string]any](h, line)
			all = append(all, fmt.Sprint(entry["file"], entry["line"], entry["reason"], entry["raw"]))
		}
	}
	return all
}

func (n *node) splits() int { return len(n.events("reading a split")) }

func TestReadersGiveWhatOneProcessDoes(t *testing.T) {
	t.Parallel()
	testkit.Brokers(t)
	alone := (&harness{testkit.New(t)}).with("IN=in", "ZONE=Asia/Tokyo", "OUT=alone")
	alone.writeMessyInput()
	wantSummary := alone.Ends(alone.Start("weir", "run", workflowFile, "--flush", "--json"), 3)
	want := alone.results("alone")
	alone.Assert(len(want) > 5000, "there are only %d rows, rejects and conflicts", len(want))

	for name, c := range map[string]struct {
		env    string // of the second worker, which only the first is like
		logged string
	}{
		"all see the input": {},
		"none sees it":      {"IN=elsewhere", "it is sent the text"},
		"one file differs":  {"ZONE=UTC", "its workflow file differs"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out := strings.ReplaceAll(name, " ", "-")
			base := *alone.Harness
			base.T = t
			h := (&harness{base.WithKafka()}).with("OUT=" + out)
			first, second := h, h.with(c.env)
			if c.env == "IN=elsewhere" {
				first = second
			}
			workers := []*node{first.worker(out + "-1"), second.worker(out + "-2")}
			h.untilEven(3, workers...)
			collector := h.Start("collector", workflowFile, "--wait", "--flush", "--json", "--data", out+"-0")
			testkit.Equal(h, "the summary", h.Ends(collector, 3, c.logged), wantSummary)
			h.Must(testkit.SameLines("the results", h.with("WEIR_DATA="+out+"-0").results(out), want))
			testkit.Equal(h, "who has read", fmt.Sprint(workers[0].splits() > 0, workers[1].splits() > 0),
				fmt.Sprint(true, c.env != "ZONE=UTC"))
			h.untilShuffleIsEmpty("messy")
		})
	}
}

func (h *harness) untilShuffleIsEmpty(workflow string) {
	topic := h.Cluster.Prefix + "." + workflow + ".shuffle"
	h.Until(func() error {
		starts, err := h.Cluster.Admin.ListStartOffsets(h.Context(), topic)
		ends, endsErr := h.Cluster.Admin.ListEndOffsets(h.Context(), topic)
		for partition, end := range ends[topic] {
			if start := starts[topic][partition]; start.Offset < end.Offset || end.Offset <= 0 {
				err = fmt.Errorf("partition %d has offsets %d to %d", partition, start.Offset, end.Offset)
			}
		}
		return errors.Join(err, endsErr)
	})
}

func (h *harness) writeLargeUsage() {
	h.Write(workflowFile, workload.FirstWins(workload.Workflow("usage", 2, "record_id")))
	usage := workload.Usage{Seed: 3, RowsPerFile: 150_000, Subscribers: 500, Conflicts: true}
	h.Must(usage.WriteFiles(h.Path("in"), 0, 2))
}

func (h *harness) wantReference() {
	h.Helper()
	want, err := workload.Reference(h.Path("in"), false)
	h.Must(errors.Join(err, want.CheckOnce(h.Path("out"))))
}

func TestAReaderThatFreezesInASplitComesBackHarmlessly(t *testing.T) {
	h := onKafka(t)
	h.writeLargeUsage()
	frozen, other := h.worker("frozen"), h.worker("other")
	h.untilEven(2, frozen, other)
	collector := h.Start("collector", workflowFile, "--wait")
	h.AwaitLog(frozen.Process, "reading a split")
	frozen.Signal(syscall.SIGSTOP)
	h.Ends(collector, 0)
	frozen.Signal(syscall.SIGCONT)
	h.untilEven(2, frozen, other)

	usage := workload.Usage{Seed: 3, RowsPerFile: 150_000, Subscribers: 500, Conflicts: true}
	h.Must(usage.WriteFile(h.Path("in"), 2))
	h.collect("--wait")
	want, err := workload.Reference(h.Path("in"), false)
	h.Must(errors.Join(err, want.Check(h.Path("out"))))
}

func TestCollectorsShareTheReadingWithNoWorker(t *testing.T) {
	h := onKafka(t)
	h.writeLargeUsage()
	h.Must(os.Rename(h.Path("in"), h.Path("later")))
	h.Mkdir("in")
	active := h.startNode("collector", "active", "--watch")
	h.AwaitLog(active.Process, "took partitions")
	spare := h.startNode("collector", "spare", "--watch")
	h.AwaitLog(spare.Process, "restored")
	h.Must(syscall.Rename(h.Path("later"), h.Path("in")))
	h.Until(func() error {
		if status := h.status(); status.Backlog < 300_000 {
			return fmt.Errorf("the backlog is %d", status.Backlog)
		}
		return nil
	})
	h.Assert(spare.splits() > 0 && active.splits() == 0, "the spare has read %d splits", spare.splits())
	active.stop()
	spare.stop()
	h.worker("worker")
	h.collect("--wait")
	h.wantReference()
}
