package correction_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/correction"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/logtest"
)

const workflow = `
name: calls
collect: {from: in, fields: {n: int}}
partition: {max_scale_factor: 2}
steps:
  - dedup: {fields: [id], conflicts: first}
  - balance: {by: [who], amount: n}
forward: {to: out, columns: [id, after]}
`

// bench is a workflow that has had two batches. The second has a record that lost to one in the first.
type bench struct {
	*testkit.Folder
	t      *testing.T
	config correction.Config
}

func newBench(t *testing.T) *bench {
	b := &bench{Folder: testkit.NewFolder(t), t: t}
	b.Write("workflow.yaml", workflow)
	p, err := plan.Load(b.Path("workflow.yaml"))
	testkit.Must(t, err)
	memory := embedded.Memory{StoreBytes: 1 << 20, DeferredBytes: 1 << 20}
	log, err := embedded.Open(vfs.NewMem(), "/log", memory)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, log.Close()) })
	topics := plan.TopicsOf("weir", p.Name)
	testkit.Must(t, log.Create(t.Context(), 2, topics.All(len(p.Stages))...))
	b.config = correction.Config{
		Config: collector.Config{
			Plan: p, Topics: topics, Log: log, Disk: vfs.Default, Logger: zap.NewNop(), Now: time.Now,
			Scratch: b.Path("data"), CommitBytes: 1500, // so that a correction has several parts
		},
		Worker: worker.Config{
			Plan: p, Topics: topics, Disk: vfs.Default, Logger: zap.NewNop(), Budget: worker.NewBudget(1 << 20),
			CommitInterval: time.Hour,
		},
		Memory: memory, MemoryBytes: 1 << 20,
	}
	b.collect("in/a.csv", "1,ana,1\n2,ana,2\n")
	b.collect("in/b.csv", "2,ana,4\n3,ana,8\n")
	return b
}

// on runs the workers and a collector on a log, until act's batches are finished or anything fails.
func (b *bench) on(ctx context.Context, log txlog.Log, act func(context.Context, *collector.Collector) error) error {
	collecting, working := b.config.Config, b.config.Worker
	collecting.Log, working.Log = log, log
	errDone := errors.New("done")
	group, ctx := errgroup.WithContext(ctx)
	for partition := range 2 {
		group.Go(func() error { return worker.Run(ctx, working, partition) })
	}
	group.Go(func() error {
		active, err := collector.Open(ctx, collecting)
		if err != nil {
			return err
		}
		defer active.Close()
		if err := act(ctx, active); err != nil {
			return err
		}
		if err := active.Wait(ctx); err != nil {
			return err
		}
		return errDone
	})
	if err := group.Wait(); !errors.Is(err, errDone) {
		return err
	}
	return nil
}

func (b *bench) collect(name, records string) {
	b.Write(name, "id,who,n\n"+records)
	testkit.Must(b.t, b.on(b.t.Context(), b.config.Log, func(ctx context.Context, c *collector.Collector) error {
		return c.Collect(ctx, 0)
	}))
}

func (b *bench) backOut(ctx context.Context, log txlog.Log) error {
	return b.on(ctx, log, func(ctx context.Context, c *collector.Collector) error {
		_, err := correction.Make(ctx, b.config, c, correction.Request{BackOut: []string{"a.csv"}})
		return err
	})
}

// checkWholeOrNothing follows an interrupted back-out. It reports whether that had been decided.
func (b *bench) checkWholeOrNothing() (made bool) {
	b.collect("in/c.csv", "1,ana,16\n4,ana,32\n")
	signed := b.Rows("out/_corrections")
	made = len(signed) > 0
	ordinary := []string{"1,1", "2,3", "3,11", "4,43"}
	if made {
		ordinary = []string{"1,1", "2,3", "3,11", "1,28", "4,60"}
		want := []string{"1,1,-1", "2,3,-1", "3,11,-1", "2,4,1", "3,12,1"}
		testkit.Must(b.t, testkit.SameLines("the signed rows", signed, want))
	}
	b.WantRows("out", ordinary...)

	testkit.Must(b.t, b.backOut(b.t.Context(), b.config.Log))
	var text strings.Builder
	_, err := correction.Export(b.t.Context(), b.config, correction.Query{}, &text)
	testkit.Must(b.t, err)
	testkit.Equal(b.t, "the rows", text.String(), "id,after\n2,4\n3,12\n1,28\n4,60\n")
	testkit.Equal(b.t, "files of signed rows", len(b.Glob("out/_corrections/*")), 1)
	return made
}

// eachCommit interrupts a back-out at one commit after another, until it has no more. Both outcomes must occur.
func eachCommit(t *testing.T, interrupt func(b *bench, commit int64) (struck bool)) {
	t.Parallel()
	outcomes := map[bool]int{}
	for commit := int64(1); ; commit++ {
		b := newBench(t)
		if !interrupt(b, commit) {
			break
		}
		outcomes[b.checkWholeOrNothing()]++
	}
	if outcomes[false] < 2 || outcomes[true] < 2 {
		t.Fatalf("the commits before and after the decision are %v", outcomes)
	}
}

func TestACorrectionIsWholeOrNothingWhicheverCommitFails(t *testing.T) {
	t.Parallel()
	for _, happens := range []bool{false, true} {
		t.Run(fmt.Sprint("it takes effect: ", happens), func(t *testing.T) {
			eachCommit(t, func(b *bench, commit int64) bool {
				faulty := &logtest.Faulty{Log: b.config.Log, Commit: commit, Happens: happens}
				if err := b.backOut(t.Context(), faulty); err != nil && !faulty.Struck() {
					t.Fatal(err)
				}
				return faulty.Struck()
			})
		})
	}
}

func TestACorrectionIsWholeOrNothingWheneverItIsCancelled(t *testing.T) {
	eachCommit(t, func(b *bench, commit int64) bool {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		log := &cancelling{Log: b.config.Log, cancel: cancel}
		log.left.Store(commit)
		if err := b.backOut(ctx, log); err != nil && ctx.Err() == nil {
			t.Fatal(err)
		}
		return ctx.Err() != nil
	})
}

// cancelling is a log that cancels a context at one of its commits.
type cancelling struct {
	txlog.Log
	left   atomic.Int64
	cancel func()
}

func (c *cancelling) Own(ctx context.Context, table string, partition int) (txlog.Owner, error) {
	owner, err := c.Log.Own(ctx, table, partition)
	return cancellingOwner{owner, c}, err
}

type cancellingOwner struct {
	txlog.Owner
	log *cancelling
}

func (o cancellingOwner) Commit(ctx context.Context, txn *txlog.Txn) error {
	if o.log.left.Add(-1) == 0 {
		o.log.cancel()
	}
	return o.Owner.Commit(ctx, txn)
}
