// Package collector turns input files into batches.
//
// A batch's plan is committed before any of its records, and every commit of
// records includes how far the plan has been read. Whoever owns the ledger next
// goes on from there, so each record is sent once and in order. A file is entered
// as known in the commit that holds its last record, and only known files are
// ever moved or deleted.
package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/txlog"
)

// Config is what a collector needs.
type Config struct {
	Plan   *plan.Plan
	Topics plan.Topics
	Log    txlog.Log
	Disk   vfs.FS // for manifests
	// Output is nil in a process that may not see the workers' volume.
	Output Output
	// Scratch is a folder for copies of the files that are on a server.
	Scratch string
	Logger  *zap.Logger
	Now     func() time.Time
	// CommitBytes is about how much one commit holds.
	CommitBytes int
	// Watching leaves alone the files that have changed within collect.settle.
	Watching bool
	// Flush closes everything that is open at the end of the next batch.
	Flush bool
	// GiveUp names a half-read file that will never be whole again.
	GiveUp string
	// Progress, which may be nil, is told how much of a phase is done.
	Progress func(phase string, done, total int64)
}

// The phases of a batch, and what they count.
const (
	checking   = "checking"   // bytes of new files
	reading    = "reading"    // bytes of text
	processing = "processing" // reports from partitions
)

// Collector owns a workflow's ledger. After any error but source.ErrUnavailable, ErrAfter and
// ErrMoving it is good only for Close.
type Collector struct {
	Config
	owner   txlog.Owner
	catalog *catalog.Catalog
	// lifetime ends the fetching of files, which happens wherever one is opened.
	lifetime context.Context
	source   input
	topic    topic
	watch    watch
	feed     feed
	posts    posts
	// rejectedAs spares a watcher from reading an unchanged rejected file on every pass.
	rejectedAs map[string]source.Stat
	// stalledAs does so for a file whose writer has stopped in the middle of a record.
	stalledAs map[string]source.Stat
	// historyChecked means that the ledger is not behind the destination.
	historyChecked bool
	// firstCollected is the first batch that this collector has sent any of.
	firstCollected uint64
	// rereadFailedAt is the look at the source after which conflicts last could not be read again.
	rereadFailedAt time.Time
}

// Open takes the ledger from any earlier collector.
func Open(ctx context.Context, config Config) (*Collector, error) {
	if config.Progress == nil {
		config.Progress = func(string, int64, int64) {}
	}
	owner, err := config.Log.Own(ctx, config.Topics.Catalog(), 0)
	if err != nil {
		return nil, err
	}
	c := &Collector{Config: config, owner: owner, lifetime: ctx, source: newInput(config.Plan, config.Scratch)}
	c.rejectedAs, c.stalledAs = map[string]source.Stat{}, map[string]source.Stat{}
	if c.catalog, err = catalog.Load(owner); err == nil {
		err = c.readReports(ctx, 0)
	}
	if err == nil {
		err = c.catalog.CheckEdits(c.Plan)
	}
	if err != nil {
		defer owner.Close()
		return nil, txlog.Confirm(ctx, owner, err)
	}
	return c, nil
}

// Close lets go of the ledger.
func (c *Collector) Close() {
	c.owner.Close()
	if c.feed.reader != nil {
		c.feed.reader.Close()
	}
	c.source.Close()
	if c.topic.Topic != nil {
		c.topic.Close()
	}
	c.posts.close()
}

// Catalog is the ledger as the collector has it.
func (c *Collector) Catalog() *catalog.Catalog { return c.catalog }

// Collected reports whether this collector has sent any of a batch.
func (c *Collector) Collected(batch uint64) bool {
	return c.firstCollected > 0 && batch >= c.firstCollected
}

// Collect finishes a batch left open, and then collects the files that are new.
// Finished batches from the number keepFrom on stay in the ledger, however old.
func (c *Collector) Collect(ctx context.Context, keepFrom uint64) error {
	if c.Watching && time.Since(c.watch.listedAt) < c.Plan.Collect.Poll && (c.watch.failure != nil || !c.isDue(c.newBatchPlan())) {
		return c.watch.failure
	}
	c.watch.listedAt = time.Now()
	err := c.collect(ctx, keepFrom)
	c.watch.failure = err
	if errors.Is(err, source.ErrUnavailable) || errors.Is(err, ErrAfter) {
		return cmp.Or(ctx.Err(), err) // a stop is no fault of the source
	}
	return err
}

func (c *Collector) collect(ctx context.Context, keepFrom uint64) error {
	defer c.source.Forget()
	if err := c.finishOpenBatch(ctx); err != nil {
		return err
	}
	listed, err := c.planBatch(ctx, keepFrom)
	if err == nil {
		err = c.readOpenBatch(ctx)
	}
	if errors.Is(err, source.ErrUnavailable) {
		return err
	}
	if err != nil {
		return txlog.Confirm(ctx, c.owner, err)
	}
	if c.Plan.Collect.Topic != nil {
		return c.emptyFeed(ctx)
	}
	if err := c.deletePosted(ctx); err != nil {
		return txlog.Confirm(ctx, c.owner, err)
	}
	c.source.Forget() // what is checked before it is removed must be the server's
	return c.disposeOf(ctx, listed[:len(listed)-len(c.posts.listed)])
}

// finishOpenBatch makes way for a new batch.
func (c *Collector) finishOpenBatch(ctx context.Context) error {
	if err := c.CheckHistory(ctx, false, ""); err != nil {
		return err
	}
	if err := c.readOpenBatch(ctx); err != nil {
		return txlog.Confirm(ctx, c.owner, err)
	}
	if move := c.catalog.Settings.Move; move != nil {
		return Moving(move)
	}
	return c.Poll(ctx, 0)
}

// ErrMoving means that a rescale has begun, so no batch can.
var ErrMoving = errs.Newf(errs.ErrConflict, "no new batch can begin")

// Moving explains ErrMoving.
func Moving(m *catalog.Move) error {
	if m.ToKafka && m.Copied {
		return fmt.Errorf("%w here: this workflow's state has moved to Kafka; pass --brokers", ErrMoving)
	}
	return fmt.Errorf("%w during a rescale; if that was interrupted, run `weir rescale` again", ErrMoving)
}

// Drain commits the ledger's settings, ends the open batch, and waits for all output.
func (c *Collector) Drain(ctx context.Context) error {
	err := c.commit(ctx, &txlog.Txn{})
	if err == nil {
		err = c.readOpenBatch(ctx)
	}
	if err != nil {
		return txlog.Confirm(ctx, c.owner, err)
	}
	return c.Wait(ctx)
}

// Wait returns when every batch's output is published.
func (c *Collector) Wait(ctx context.Context) error {
	waiting := func() (reports int64) {
		for _, b := range c.catalog.Unfinished() {
			reports += int64(b.Waiting)
		}
		return reports
	}
	heard := time.Now()
	for total, left := waiting(), waiting(); left > 0; left = waiting() {
		c.Progress(processing, total-left, total)
		if err := c.Poll(ctx, time.Second); err != nil {
			return err
		}
		if waiting() < left {
			heard = time.Now()
		} else if time.Since(heard) > 30*time.Second {
			c.Logger.Info("waiting for workers",
				zap.Uint64("batch", c.catalog.Unfinished()[0].Number), zap.Int64("partitions", left))
			heard = time.Now()
		}
	}
	return c.Poll(ctx, 0)
}

// Poll takes in the reports that have come, waiting a while for the first, and
// publishes the manifests of the batches that they finish.
func (c *Collector) Poll(ctx context.Context, wait time.Duration) error {
	err := c.readReports(ctx, wait)
	if err == nil {
		err = c.publishManifests(ctx)
	}
	if err == nil {
		err = c.rereadConflicts(ctx)
	}
	if err != nil {
		return txlog.Confirm(ctx, c.owner, err)
	}
	return nil
}

func (c *Collector) readReports(ctx context.Context, wait time.Duration) error {
	var txn txlog.Txn
	var changed []*catalog.Batch
	for ; ; wait = 0 {
		data, err := c.owner.Next(ctx, c.Topics.Reports(), wait)
		if err != nil {
			return err
		}
		if data == nil {
			break
		}
		var report frame.Report
		message, err := frame.Parse(data)
		if err = errors.Join(err, message.Marker(frame.KindReport, &report)); err != nil {
			return err
		}
		b, err := c.catalog.AddReport(&txn, message.Batch, report)
		if err != nil {
			return err
		}
		if len(changed) == 0 || changed[len(changed)-1] != b {
			changed = append(changed, b)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	for _, b := range changed {
		c.catalog.SaveBatch(&txn, b)
	}
	return c.commit(ctx, &txn)
}

// commit commits txn, along with the ledger's head.
func (c *Collector) commit(ctx context.Context, txn *txlog.Txn) error {
	c.catalog.Save(txn)
	c.catalog.Status().Save(txn, c.Topics.Backlog())
	return c.owner.Commit(ctx, txn)
}
