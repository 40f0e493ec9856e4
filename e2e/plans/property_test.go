package plans

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

var (
	seeds      = flag.Uint64("seeds", 12, "how many seeds to run embedded")
	kafkaSeeds = flag.Uint64("kafka-seeds", 1, "how many seeds to run on Kafka")
)

func TestStepsEqualTheirModel(t *testing.T) {
	testkit.Long(t)
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			newTrial(t, seed, workflow.Kafka{}).run()
		})
	}
}

func TestStepsEqualTheirModelOnKafka(t *testing.T) {
	for seed := range *kafkaSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := testkit.Connect(t)
			newTrial(t, seed, workflow.Kafka{Brokers: c.Brokers, TopicPrefix: c.Prefix}).run()
		})
	}
}

// trial runs a scenario, and changes what must not change a result: the partitions, the workers and the memory.
type trial struct {
	*testkit.Harness
	*model
	kafka    workflow.Kafka
	workflow *workflow.Workflow
}

func newTrial(t *testing.T, seed uint64, kafka workflow.Kafka) *trial {
	return &trial{Harness: testkit.New(t), model: newModel(newScenario(rand.New(rand.NewPCG(seed, 0)))), kafka: kafka}
}

func (t *trial) options(data string) workflow.Options {
	return workflow.Options{
		Data: t.Path(data), Kafka: t.kafka, MemoryBytes: pick(t.random, 20_000, 100_000_000),
		Now: func() time.Time { return firstTime.AddDate(1, 0, 0) },
	}
}

func (t *trial) run() {
	partitions := 1 + t.random.IntN(4)
	_, tiers := t.tiersAs()
	t.Write("workflow.yaml", t.yaml(partitions))
	t.Write("rates.csv", t.ratesFile())
	t.Write("tiers.csv", tiers)
	t.Log(t.Read("workflow.yaml")) // shown if the test fails
	var err error
	t.workflow, err = workflow.Load(t.Path("workflow.yaml"))
	t.Must(err)
	const batches = 4
	rescaleAt := 1 + t.random.IntN(batches-1)
	for i := range batches {
		if i == rescaleAt {
			t.Must(t.workflow.Rescale(t.Context(), t.options("data"), 1+(partitions+t.random.IntN(4))%5))
		}
		day := 25 * (i + 1)
		batch := t.batch(day)
		t.Write(fmt.Sprintf("in/%d-a.jsonl", i), t.jsonLines(batch[:len(batch)/2]))
		t.Write(fmt.Sprintf("in/%d-b.jsonl", i), t.jsonLines(batch[len(batch)/2:]))
		t.take(batch)
		t.collect()
		t.check()
		t.checkPreview()
		if through := firstTime.AddDate(0, 0, day-t.random.IntN(20)); i == batches-1 {
			t.close(through.AddDate(0, 3, 0))
		} else if t.random.IntN(2) == 0 {
			t.close(through)
		}
	}
}

func (t *trial) collect() {
	run := t.workflow.Run
	if t.kafka.Brokers != nil {
		run = t.workflow.Collect
		for worker := range 1 + t.random.IntN(3) {
			o := t.options(fmt.Sprint("worker-", worker))
			defer t.Go(func(ctx context.Context) error { return workflow.Work(ctx, o, t.workflow) })()
		}
	}
	_, err := run(t.Context(), t.options("data"), workflow.Batches{})
	t.Must(err)
}

func (t *trial) close(through time.Time) {
	t.closeThrough(through)
	_, err := t.workflow.CloseThrough(t.Context(), t.options("data"), "", stamp(through))
	t.Must(err)
	t.check()
}

// check compares the rows since the last check, and the rejects and the accounts so far.
func (t *trial) check() {
	t.Helper()
	for _, branch := range []string{"range", "tiers", "balance", "explode", "windows"} {
		want := t.rows[branch]
		t.Must(testkit.SameLines(branch, t.Rows(branch), slices.Clone(want)))
		for _, path := range t.Published(branch) {
			inOrder := slices.Equal(strings.Fields(t.Read(path))[1:], want)
			t.Assert(inOrder || branch == "tiers" || branch == "balance", "the file of %s is not one, in order", branch)
			t.Remove(path)
		}
	}
	clear(t.rows)

	rejects := map[string]int{}
	t.Must(t.workflow.Rejects(t.Context(), t.options("data"), workflow.Filter{}, func(r workflow.Reject) error {
		rejects[r.Branch]++
		return nil
	}))
	t.Assert(maps.Equal(rejects, t.rejects), "the rejects are %v, want %v", rejects, t.rejects)

	audit, err := t.workflow.Audit(t.Context(), t.options("data"), 0)
	t.Must(err)
	last := audit.Batches[len(audit.Batches)-1]
	testkit.Equal(t, "branches in the audit", len(last.Branches), 5)
	for _, b := range last.Branches {
		testkit.Equal(t, "what "+b.Name+" got", b.Read, last.Accepted)
		t.Assert(b.Read == b.Filtered+b.Rejected+b.Duplicates+b.Accepted, "%+v does not balance", b)
	}
	for _, c := range last.Totals {
		out := c.Filtered.Add(c.Rejected.Decimal).Add(c.Duplicates.Decimal).Add(c.Opened.Decimal).Add(c.Written.Decimal)
		t.Assert(c.Read.Add(c.Adjusted.Decimal).Equal(out), "%+v does not balance", c)
	}
}

// checkPreview wants the rows of one customer's windows that have records, as the model would close them.
func (t *trial) checkPreview() {
	who := t.random.IntN(customers)
	ahead := *t.model
	ahead.rows = map[string][]string{}
	ahead.closeThrough(firstTime.AddDate(0, 6, 0))
	var got []string
	hasRecords := func(row string) bool { return strings.Split(row, ",")[3] != "" }
	t.Must(t.workflow.Preview(t.Context(), t.options("data"), func(row workflow.PreviewRow) error {
		var cells []string
		for _, c := range row.Cells {
			cells = append(cells, c.Text)
		}
		if line := strings.Join(cells, ","); hasRecords(line) {
			got = append(got, line)
		}
		return nil
	}, func(r workflow.Reject) error { return fmt.Errorf("the preview rejects a row: %s", r.Reason) }, fmt.Sprint("who=", who)))
	t.Must(testkit.SameLines("the preview", got, slices.DeleteFunc(ahead.rows["windows"], func(row string) bool {
		return !strings.HasPrefix(row, fmt.Sprint(who, ",")) || !hasRecords(row)
	})))
}
