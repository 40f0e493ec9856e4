package collector_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/logtest"
)

const workflow = `
name: calls
collect: {from: in, fields: {id: int}}
partition: {max_scale_factor: 3}
steps:
  - filter: id < 1000000
forward: {to: out}
`

// bench is a collector's surroundings, with the test in the place of the workers.
type bench struct {
	*testkit.Folder
	t      *testing.T
	config collector.Config
}

func newBench(t *testing.T) *bench {
	b := &bench{Folder: testkit.NewFolder(t), t: t}
	b.Write("workflow.yaml", workflow)
	p, err := plan.Load(b.Path("workflow.yaml"))
	testkit.Must(t, err)
	log, err := embedded.Open(vfs.NewMem(), "/log", embedded.Memory{StoreBytes: 1 << 20, DeferredBytes: 1 << 20})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, log.Close()) })
	topics := plan.TopicsOf("weir", p.Name)
	testkit.Must(t, log.Create(t.Context(), 3, topics.All(len(p.Stages))...))
	b.config = collector.Config{
		Plan: p, Topics: topics, Log: log, Disk: vfs.Default, Logger: zap.NewNop(), Now: time.Now, CommitBytes: 100,
	}
	return b
}

func (b *bench) writeIDs(name string, first, last int) {
	var text strings.Builder
	text.WriteString("id\n")
	for id := first; id <= last; id++ {
		fmt.Fprintln(&text, id)
	}
	b.Write(name, text.String())
}

func (b *bench) collectOn(log txlog.Log) error {
	config := b.config
	config.Log = log
	c, err := collector.Open(b.t.Context(), config)
	if err != nil {
		return err
	}
	defer c.Close()
	return c.Collect(b.t.Context(), 0)
}

// take empties the inbox, and returns the ids in it and the number of batches. It checks
// that each partition has its records between a Begin and an End that counts them.
func (b *bench) take() (ids []string, batches int) {
	t, p := b.t, b.config.Plan
	for partition := range 3 {
		owner, err := b.config.Log.Own(t.Context(), b.config.Topics.State(), partition)
		testkit.Must(t, err)
		var begin *frame.Begin
		var records int64
		batches = 0
		for {
			data, err := owner.Next(t.Context(), b.config.Topics.Stage(0), 0)
			testkit.Must(t, err)
			if data == nil {
				break
			}
			message, err := frame.Parse(data)
			testkit.Must(t, err)
			testkit.Equal(t, "a Begin comes outside a batch, and only there", message.Kind == frame.KindBegin, begin == nil)
			switch message.Kind {
			case frame.KindBegin:
				begin, records = new(frame.Begin), 0
				testkit.Must(t, message.Marker(frame.KindBegin, begin))
			case frame.KindRecords:
				testkit.Must(t, frame.NewReader(p.ShapeOf(0, begin)).Each(message, func(c *record.Chunk) error {
					row := make([]record.Value, 1)
					for i := range c.Len {
						c.Load(i, row)
						ids = append(ids, row[0].String())
						records++
					}
					return nil
				}))
			case frame.KindEnd:
				var end frame.End
				testkit.Must(t, message.Marker(frame.KindEnd, &end))
				testkit.Equal(t, "the records that End counts", end.Records, records)
				begin = nil
				batches++
			}
		}
		testkit.Equal(t, "the last batch has ended", begin == nil, true)
		testkit.Must(t, owner.Commit(t.Context(), &txlog.Txn{}))
		owner.Close()
	}
	return ids, batches
}

func TestOnlyNewRecordsAreSent(t *testing.T) {
	b := newBench(t)
	for _, c := range []struct {
		what, file          string
		first, last         int // in the file
		wantFirst, wantLast int
	}{
		{"a new file", "in/a.csv", 1, 50, 1, 50},
		{"the same file", "in/a.csv", 1, 50, 1, 0},
		{"a copy", "in/b.csv", 1, 50, 1, 0},
		{"a file that has grown", "in/a.csv", 1, 70, 51, 70},
		{"a file that is filtered in part", "in/c.csv", 999_990, 1_000_010, 999_990, 999_999},
	} {
		b.writeIDs(c.file, c.first, c.last)
		testkit.Must(t, b.collectOn(b.config.Log))
		ids, _ := b.take()
		if err := testkit.EachOnce(ids, c.wantFirst, c.wantLast); err != nil {
			t.Errorf("%s: %v", c.what, err)
		}
	}
}

func TestTheNextCollectorGoesOnFromAnyFailedCommit(t *testing.T) {
	for _, happens := range []bool{false, true} {
		for commit := int64(1); ; commit++ {
			b := newBench(t)
			for file := range 4 {
				b.writeIDs(fmt.Sprintf("in/%d.csv", file), file*50+1, file*50+50)
			}
			faulty := &logtest.Faulty{Log: b.config.Log, Commit: commit, Happens: happens}
			err := b.collectOn(faulty)
			if !faulty.Struck() {
				testkit.Must(t, err)
				testkit.Equal(t, "the batch takes several commits", commit > 4, true)
				break
			}
			testkit.Equal(t, "the failure is reported", errors.Is(err, logtest.ErrInjected), true)
			testkit.Must(t, b.collectOn(b.config.Log))
			ids, batches := b.take()
			if err := testkit.EachOnce(ids, 1, 200); err != nil || batches != 1 {
				t.Fatalf("commit %d (happens: %t): %d batches, %v", commit, happens, batches, err)
			}
		}
	}
}

func TestAReplacedCollectorSendsNothing(t *testing.T) {
	b := newBench(t)
	b.writeIDs("in/a.csv", 1, 50)
	stale, err := collector.Open(t.Context(), b.config)
	testkit.Must(t, err)
	defer stale.Close()
	testkit.Must(t, b.collectOn(b.config.Log))

	if err := stale.Collect(t.Context(), 0); !errors.Is(err, txlog.ErrLost) {
		t.Errorf("got %v, want ErrLost", err)
	}
	ids, _ := b.take()
	testkit.Must(t, testkit.EachOnce(ids, 1, 50))
}

// syncWatcher counts the most deferred commits that came with no sync between them.
type syncWatcher struct {
	txlog.Log
	pending, mostPending int
}

type watchedOwner struct {
	txlog.Owner
	*syncWatcher
}

func (w *syncWatcher) Own(ctx context.Context, table string, partition int) (txlog.Owner, error) {
	owner, err := w.Log.Own(ctx, table, partition)
	return watchedOwner{owner, w}, err
}

func (o watchedOwner) Close() { o.Owner.Close() }

func (o watchedOwner) Commit(ctx context.Context, txn *txlog.Txn) error {
	if txn.Deferred {
		o.pending++
		o.mostPending = max(o.mostPending, o.pending)
	}
	return o.Owner.Commit(ctx, txn)
}

func (o watchedOwner) Sync(ctx context.Context, deadline time.Time, streams ...string) error {
	o.pending = 0
	return o.Owner.Sync(ctx, deadline, streams...)
}

func TestProgressIsSyncedAfterTheCommitIntervalThoughNoWorkerIsSentARecord(t *testing.T) {
	for interval, several := range map[time.Duration]bool{0: false, time.Hour: true} {
		b := newBench(t)
		b.config.CommitInterval = interval
		for i := range 3 {
			b.writeIDs(fmt.Sprintf("in/%d.csv", i), 1e6+10*i, 1e6+10*i+9)
		}
		watcher := &syncWatcher{Log: b.config.Log}
		testkit.Must(t, b.collectOn(watcher))
		testkit.Equal(t, fmt.Sprint("several commits wait, with an interval of ", interval), watcher.mostPending > 1, several)
	}
}
