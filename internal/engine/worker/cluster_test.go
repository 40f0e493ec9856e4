package worker_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/logtest"
)

// cluster runs a collector and all partitions of a workflow. It starts each again after an injected failure.
type cluster struct {
	*testkit.Folder
	t    *testing.T
	plan *plan.Plan
	log  *tappedLog
	// commitInterval of 0 has a commit follow every message.
	commitInterval time.Duration
}

func newCluster(t *testing.T, text string) *cluster {
	log, err := embedded.Open(vfs.NewMem(), "/log", embedded.Memory{StoreBytes: 1 << 20, DeferredBytes: 8 << 20})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, log.Close()) })
	c := &cluster{Folder: testkit.NewFolder(t), t: t, log: &tappedLog{Log: log}}
	c.load(text)
	return c
}

func (c *cluster) load(text string) {
	c.Write("workflow.yaml", text)
	p, err := plan.Load(c.Path("workflow.yaml"))
	testkit.Must(c.t, err)
	c.plan = p
	testkit.Must(c.t, c.log.Create(c.t.Context(), p.Partition.MaxScaleFactor, c.topics().All(len(p.Stages))...))
}

func (c *cluster) topics() plan.Topics { return plan.TopicsOf("weir", c.plan.Name) }

// withCollector gives a new collector to use, until that ends with no injected failure.
func (c *cluster) withCollector(use func(*collector.Collector) error) error {
	for {
		active, err := collector.Open(c.t.Context(), collector.Config{
			Plan: c.plan, Topics: c.topics(), Log: c.log, Disk: vfs.Default, Logger: zap.NewNop(),
			Now: time.Now, CommitBytes: 1,
		})
		if err == nil {
			err = use(active)
			active.Close()
		}
		if !errors.Is(err, logtest.ErrInjected) {
			return err
		}
	}
}

// collect sends the new files as a batch, and does not wait for it.
func (c *cluster) collect() {
	testkit.Must(c.t, c.withCollector(func(active *collector.Collector) error {
		return active.Collect(c.t.Context(), 0)
	}))
}

// closeThrough sends a batch that closes windows, or with no time, one that flushes.
func (c *cluster) closeThrough(through string) {
	testkit.Must(c.t, c.withCollector(func(active *collector.Collector) error {
		return active.CloseGroups(c.t.Context(), collector.Closing{Through: through})
	}))
}

// work runs the partitions until all batches are finished, or one fails for a reason that was not injected.
func (c *cluster) work() error {
	ctx, stop := context.WithCancelCause(c.t.Context())
	config := worker.Config{
		Plan: c.plan, Topics: c.topics(), Log: c.log, Disk: vfs.Default, Logger: zap.NewNop(),
		Budget: worker.NewBudget(16 << 20), CommitInterval: c.commitInterval,
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	for partition := range c.plan.Partition.MaxScaleFactor {
		running.Go(func() {
			err := logtest.ErrInjected
			for errors.Is(err, logtest.ErrInjected) {
				err = worker.Run(ctx, config, partition)
			}
			stop(err)
		})
	}
	if err := c.withCollector(func(active *collector.Collector) error { return active.Wait(ctx) }); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return nil
}

func (c *cluster) view(table string) txlog.View {
	view, err := c.log.View(c.t.Context(), table, 0)
	testkit.Must(c.t, err)
	return view
}

func (c *cluster) backlog() backlog.Backlog {
	view := c.view(c.topics().Backlog())
	defer view.Close()
	b, err := backlog.Read(view, c.plan.Partition.MaxScaleFactor)
	testkit.Must(c.t, err)
	return b
}

// tappedLog counts the records that are sent in partial groups, and can fail commits at random.
type tappedLog struct {
	txlog.Log
	combined atomic.Int64

	mu       sync.Mutex
	failures *rand.Rand // nil for none
}

func (l *tappedLog) Own(ctx context.Context, table string, partition int) (txlog.Owner, error) {
	owner, err := l.Log.Own(ctx, table, partition)
	return tappedOwner{owner, l}, err
}

// nextCommit tells whether it takes effect, and whether it reports a failure.
func (l *tappedLog) nextCommit() (happens, fails bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failures == nil || l.failures.IntN(12) > 0 {
		return true, false
	}
	return l.failures.IntN(2) == 0, true
}

type tappedOwner struct {
	txlog.Owner
	log *tappedLog
}

func (o tappedOwner) Commit(ctx context.Context, txn *txlog.Txn) error {
	happens, fails := o.log.nextCommit()
	if !happens {
		return logtest.ErrInjected
	}
	for _, m := range txn.Messages {
		message, _ := frame.Parse(m.Data)
		if groups, err := message.Groups(); err == nil {
			o.log.combined.Add(groups.Records)
		}
	}
	err := o.Owner.Commit(ctx, txn)
	if fails {
		return errors.Join(err, logtest.ErrInjected)
	}
	return err
}
