package worker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/logtest"
)

// Two stages on one partition, so that a test can run them with no other worker.
const workflow = `
name: calls
collect: {from: in, fields: {id: int, who: string, seconds: int}}
partition: {max_scale_factor: 1}
steps:
  - dedup: {fields: [id]}
  - aggregate: {by: [who], values: {seconds: sum(seconds)}}
forward: {to: out}
`

// bench is a partition's surroundings: a log, and a collector to fill its inbox.
type bench struct {
	*testkit.Folder
	t         *testing.T
	config    worker.Config
	collector *collector.Collector
}

func newBench(t *testing.T) *bench { return newBenchOf(t, workflow) }

func newBenchOf(t *testing.T, workflow string) *bench {
	b := &bench{Folder: testkit.NewFolder(t), t: t}
	p := b.plan(workflow)
	log, err := embedded.Open(vfs.NewMem(), "/log", embedded.Memory{StoreBytes: 1 << 20, DeferredBytes: 1 << 20})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, log.Close()) })
	topics := plan.TopicsOf("weir", p.Name)
	testkit.Must(t, log.Create(t.Context(), 1, topics.All(len(p.Stages))...))
	// With no CommitInterval, every message is followed by a commit.
	b.config = worker.Config{
		Plan: p, Topics: topics, Log: log, Disk: vfs.Default, Logger: zap.NewNop(), Budget: worker.NewBudget(1 << 20),
	}
	b.collector, err = collector.Open(t.Context(), collector.Config{
		Plan: p, Topics: topics, Log: log, Disk: vfs.Default, Logger: zap.NewNop(), Now: time.Now, CommitBytes: 1,
	})
	testkit.Must(t, err)
	t.Cleanup(b.collector.Close)
	return b
}

func (b *bench) plan(text string) *plan.Plan {
	b.Write("workflow.yaml", text)
	p, err := plan.Load(b.Path("workflow.yaml"))
	testkit.Must(b.t, err)
	return p
}

// collect sends a batch, with a file for each text.
func (b *bench) collect(texts ...string) {
	for _, text := range texts {
		b.Write(fmt.Sprintf("in/%d.csv", len(b.Glob("in/*"))), "id,who,seconds\n"+text)
	}
	testkit.Must(b.t, b.collector.Collect(b.t.Context(), 0))
}

// work runs the partition until it fails, or until all batches are finished.
func (b *bench) work(config worker.Config) error {
	ctx, stop := context.WithCancel(b.t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- worker.Run(ctx, config, 0) }()
	for len(b.collector.Catalog().Unfinished()) > 0 {
		select {
		case err := <-ended:
			return err
		default:
			testkit.Must(b.t, b.collector.Poll(b.t.Context(), time.Millisecond))
		}
	}
	stop()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func TestKeysOutliveTheirBatchAndTheirOwner(t *testing.T) {
	b := newBench(t)
	b.collect("1,ann,10\n2,bob,20\n1,ann,10\n")
	testkit.Must(t, b.work(b.config))
	b.collect("3,ann,5\n2,bob,20\n")
	testkit.Must(t, b.work(b.config))

	b.WantRows("out", "ann,10", "bob,20", "ann,5")
	want := tally.Counts{Files: 1, Read: 2, Duplicates: 1, Accepted: 1, Written: 1}
	testkit.Equal(t, "the second batch", b.collector.Catalog().Batch(2).Counts, want)
}

func TestTheNextOwnerGoesOnFromAnyFailedCommit(t *testing.T) {
	for _, happens := range []bool{false, true} {
		for commit := int64(1); ; commit++ {
			b := newBench(t)
			b.collect("1,ann,10\n2,bob,20\n", "3,ann,1\n1,ann,10\n", "4,bob,2\n")
			faulty := &logtest.Faulty{Log: b.config.Log, Commit: commit, Happens: happens}
			config := b.config
			config.Log = faulty
			err := b.work(config)
			if !faulty.Struck() {
				testkit.Must(t, err)
				testkit.Equal(t, "the batch takes several commits", commit > 4, true)
				break
			}
			testkit.Equal(t, "the failure is reported", errors.Is(err, logtest.ErrInjected), true)
			testkit.Must(t, b.work(b.config))

			b.WantRows("out", "ann,11", "bob,22")
			want := tally.Counts{Files: 3, Read: 5, Duplicates: 1, Accepted: 4, Written: 2}
			testkit.Equal(t, fmt.Sprint("the counts after commit ", commit), b.collector.Catalog().Batch(1).Counts, want)
		}
	}
}

func TestALostMessageStopsThePartition(t *testing.T) {
	for lost, want := range map[frame.Kind]string{
		frame.KindBegin:   "a message of batch 1 that does not follow",
		frame.KindRecords: "batch 1 was sent 2 records and has 0",
	} {
		b := newBench(t)
		b.collect("1,ann,10\n2,bob,20\n")
		b.dropFromInbox(lost)
		testkit.MustContain(t, fmt.Sprint(b.work(b.config)), want)
		b.WantRows("out")
	}
}

// dropFromInbox takes all messages, and sends them again but for those of one kind.
func (b *bench) dropFromInbox(kind frame.Kind) {
	ctx, inbox := b.t.Context(), b.config.Topics.Stage(0)
	owner, err := b.config.Log.Own(ctx, b.config.Topics.State(), 0)
	testkit.Must(b.t, err)
	defer owner.Close()
	var txn txlog.Txn
	for {
		data, err := owner.Next(ctx, inbox, 0)
		testkit.Must(b.t, err)
		if data == nil {
			break
		}
		message, err := frame.Parse(data)
		testkit.Must(b.t, err)
		if message.Kind != kind {
			txn.Send(inbox, 0, slices.Clone(data))
		}
	}
	testkit.Must(b.t, owner.Commit(ctx, &txn))
}

func TestABatchIsNotFinishedWithOtherSteps(t *testing.T) {
	b := newBench(t)
	b.collect("1,ann,10\n2,ann,20\n")
	edited := b.config
	edited.Plan = b.plan(strings.Replace(workflow, "sum(seconds)", "min(seconds)", 1))
	testkit.MustContain(t, fmt.Sprint(b.work(edited)), "batch 1 was begun with other fields, steps or output format")

	testkit.Must(t, b.work(b.config))
	b.WantRows("out", "ann,30")
}
