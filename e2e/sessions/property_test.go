package sessions

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

const defaultSeeds = 32

var (
	firstSeed  = flag.Uint64("first-seed", 1, "the seed to start from")
	seeds      = flag.Uint64("seeds", defaultSeeds, "how many seeds to run embedded")
	kafkaSeeds = flag.Uint64("kafka-seeds", 1, "how many seeds to run on Kafka")
)

func TestEmbedded(t *testing.T) {
	testkit.Long(t)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			newTrial(t, seed, workflow.Kafka{}).run()
		})
	}
}

func TestOnKafka(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*kafkaSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := testkit.Connect(t)
			newTrial(t, seed, workflow.Kafka{Brokers: c.Brokers, TopicPrefix: c.Prefix}).run()
		})
	}
}

func TestDefaultSeedsMeetEveryEnding(t *testing.T) {
	testkit.Long(t)
	var met []string
	for seed := range uint64(defaultSeeds) {
		for _, o := range newScenario(rand.New(rand.NewPCG(seed+1, 0))).expect() {
			met = append(met, o.met...)
		}
	}
	for _, ending := range []string{
		"window", "when", "idle", "timeout", "flush", "late", "an outlier", "rejected as late", "rejected as unmatched",
		"rejected as a dip", "rejected as going on", "rejected as an early end", "rejected as resent",
		"rejected as too old",
	} {
		if !slices.Contains(met, ending) {
			t.Errorf("in no scenario: %s", ending)
		}
	}
}

// trial runs a scenario. Between batches it changes all that must not change a
// result: the partition count, the worker count and the memory.
type trial struct {
	*testkit.Harness
	*scenario
	random     *rand.Rand
	kafka      workflow.Kafka
	workflow   *workflow.Workflow
	partitions int
	workers    []func() // each stops one
	clock      atomic.Int64
	audited    int // batches
}

func newTrial(t *testing.T, seed uint64, kafka workflow.Kafka) *trial {
	random := rand.New(rand.NewPCG(seed, 0))
	return &trial{
		Harness:    testkit.New(t),
		scenario:   newScenario(random),
		random:     random,
		kafka:      kafka,
		partitions: 1 + random.IntN(4),
	}
}

func (t *trial) options(data string) workflow.Options {
	return workflow.Options{
		Data: t.Path(data), Kafka: t.kafka, MemoryBytes: pick(t.random, 20_000, 100_000, 100_000_000),
		Now: func() time.Time { return time.Unix(t.clock.Load(), 0) },
	}
}

func (t *trial) run() {
	t.Write("workflow.yaml", t.yaml(t.partitions))
	t.Write("in/.keep", "")
	var err error
	t.workflow, err = workflow.Load(t.Path("workflow.yaml"))
	t.Must(err)
	defer t.setWorkers(0)
	t.Log(t.yaml(t.partitions)) // shown if the test fails
	open, rescaled := int64(0), false
	for i, want := range t.expect() {
		run := t.workflow.Run
		if t.kafka.Brokers != nil {
			run = t.workflow.Collect
			t.setWorkers(1 + t.random.IntN(3))
		}
		if open > 0 && (!rescaled || (t.kafka.Brokers == nil && t.random.IntN(3) == 0)) {
			t.partitions = 1 + (t.partitions+t.random.IntN(4))%5
			rescaled = true
			t.Must(t.workflow.Rescale(t.Context(), t.options("data"), t.partitions))
		}
		b := t.batches[i]
		for j, events := range b.files {
			t.Write(fmt.Sprintf("in/%d-%d.csv", i, j), csvText(events))
		}
		t.clock.Store(b.clock.Unix())
		got, err := run(t.Context(), t.options("data"), workflow.Batches{Flush: b.flush})
		got.OutputFiles, open = 0, got.OpenSessions
		err = errors.Join(err, t.checkRows(want.rows), t.checkAudit(want.cents))
		if got != want.summary {
			err = errors.Join(err, fmt.Errorf("the summary is %#v, want %#v", got, want.summary))
		}
		if err != nil {
			t.Must(fmt.Errorf("batch %d, at %s: %w", i+1, b.clock, err))
		}
	}
}

func (t *trial) setWorkers(n int) {
	for ; len(t.workers) > n; t.workers = t.workers[1:] {
		t.workers[0]()
	}
	for len(t.workers) < n {
		o := t.options(fmt.Sprint("worker-", t.random.Uint32()))
		w := t.workflow
		o.Now = func() time.Time { return time.Time{} } // so that it issues no timeout ahead of the files
		t.workers = append(t.workers, t.Go(func(ctx context.Context) error { return workflow.Work(ctx, o, w) }))
	}
}

// checkRows takes the output away.
func (t *trial) checkRows(want []string) error {
	var got []string
	for _, folder := range []string{"sessions", "totals"} {
		for _, path := range t.Published(folder) {
			lines := strings.Fields(t.Read(path))
			t.Remove(path)
			weight := slices.Index(strings.Split(lines[0], ","), "weight")
			for _, line := range lines[1:] {
				cells := strings.Split(line, ",")
				f, err := strconv.ParseFloat(cells[weight], 64)
				t.Must(err)
				cells[weight] = floatText(f)
				got = append(got, folder+": "+strings.Join(cells, ","))
			}
		}
	}
	return testkit.SameLines("rows", got, want)
}

// checkAudit compares the control total of the latest batch, if there is a new one.
func (t *trial) checkAudit(want map[string]int64) error {
	audit, err := t.workflow.Audit(t.Context(), t.options("data"), 0)
	if err != nil || len(audit.Batches) == t.audited {
		return err
	}
	t.audited = len(audit.Batches)
	total := audit.Batches[t.audited-1].Totals[0]
	for name, got := range map[string]workflow.Amount{
		"read":       total.Read,
		"filtered":   total.Filtered,
		"rejected":   total.Rejected,
		"duplicates": total.Duplicates,
		"written":    total.Written,
		"open":       total.Open,
	} {
		if got.StringFixed(2) != centsText(want[name]) {
			err = errors.Join(err, fmt.Errorf("the audit has %s as %s, want %s", got, name, centsText(want[name])))
		}
	}
	return err
}
