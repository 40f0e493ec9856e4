package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/storage/txlog"
)

const watchInterval = 500 * time.Millisecond

// collection is one call's collecting. It outlasts the collectors that it opens.
type collection struct {
	Batches
	// issue makes the batches, if they are not of the source's files.
	issue func(context.Context, *collector.Collector) error
	// foreign, if set, tells the batches that the summary leaves out.
	foreign func(*catalog.Batch) bool
	from    uint64 // the first batch that is not yet summed up; 0 until known
	summary inspect.Summary
}

func (c *collection) run(ctx context.Context, p *runner) error {
	collectOnce := func(ctx context.Context) error {
		p.collecting.Store(c.Watch)
		defer p.collecting.Store(false)
		return p.keepTrying(ctx, collectorTask, func() error {
			for {
				if err := c.open(ctx, p); !errors.Is(err, errReopen) {
					return err
				}
			}
		}, p.awaitErrand)
	}
	if c.Watch && p.onKafka() {
		return p.joinCollectors(ctx, collectOnce)
	}
	return txlog.Persist(ctx, p.Logger, func() error { return collectOnce(ctx) })
}

func (c *collection) open(ctx context.Context, p *runner) error {
	config := p.collectConfig()
	config.Watching, config.GiveUp = c.Watch, c.GiveUp
	collector, err := collector.Open(ctx, config)
	if err != nil {
		return err
	}
	defer collector.Close()
	if err := p.checkHistory(ctx, collector); err != nil {
		return err
	}
	if c.Watch {
		c.from = firstUnfinished(collector.Catalog())
		return c.watch(ctx, p, collector)
	}
	return c.runWith(ctx, collector)
}

func firstUnfinished(l *catalog.Catalog) uint64 {
	return l.Head.Batch + 1 - uint64(len(l.Unfinished()))
}

// runWith makes the batches of a collection that does not watch.
func (c *collection) runWith(ctx context.Context, active *collector.Collector) error {
	c.from = cmp.Or(c.from, firstUnfinished(active.Catalog()))
	active.Flush = c.Flush
	defer func() { active.Flush = false }()
	// Input that cannot be removed is no reason to hold back the output.
	var err error
	if c.issue != nil {
		err = c.issue(ctx, active)
	} else {
		err = active.Collect(ctx, c.from)
	}
	if err != nil && !errors.Is(err, collector.ErrAfter) {
		return err
	}
	if !c.NoWait {
		if err := active.Wait(ctx); err != nil {
			return err
		}
	}
	l := active.Catalog()
	batches := c.since(l)
	if c.NoWait { // workers' reports on earlier batches would make the figures a matter of timing
		batches = slices.DeleteFunc(batches, func(b *catalog.Batch) bool { return !active.Collected(b.Number) })
	}
	if c.foreign != nil {
		batches = slices.DeleteFunc(batches, c.foreign)
	}
	c.summary = inspect.Summarise(l, batches)
	if c.issue != nil {
		c.summary.RejectedFiles = 0 // none was tried
	}
	return err
}

func (c *collection) since(l *catalog.Catalog) []*catalog.Batch {
	first := len(l.Batches)
	for first > 0 && l.Batches[first-1].Number >= c.from {
		first--
	}
	return slices.Clone(l.Batches[first:])
}

func (c *collection) watch(ctx context.Context, p *runner, active *collector.Collector) error {
	for ctx.Err() == nil {
		switch err := active.Collect(ctx, c.from); {
		case errors.Is(err, collector.ErrMoving) && p.onKafka():
			return p.awaitMove(ctx)
		case err == nil || errors.Is(err, collector.ErrAfter) || errors.Is(err, source.ErrUnavailable):
			p.failures.set(collectorTask, err) // these leave the collector fit to go on
		default:
			return err
		}
		if err := active.Poll(ctx, watchInterval); err != nil {
			return err
		}
		select {
		case e := <-p.errands:
			if err := e.run(ctx, active); err != nil {
				return err
			}
		default:
		}
		l := active.Catalog()
		for _, b := range c.since(l) {
			if b.Waiting > 0 {
				break
			}
			c.from = b.Number + 1
			if c.Done != nil {
				c.Done(inspect.Summarise(l, []*catalog.Batch{b}))
			}
		}
	}
	return ctx.Err()
}

// operatorRequest is an operator's work for a watching collector, between two of its batches.
type operatorRequest struct {
	ctx  context.Context
	do   func(context.Context, *collector.Collector) error
	done chan error
}

var errReopen = errors.New("the collector must be opened again")

// run gives the work's error to whoever asked for it, as the watcher must outlive that.
func (e operatorRequest) run(ctx context.Context, active *collector.Collector) error {
	within, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(e.ctx, stop)()
	err := e.do(within, active)
	e.done <- err
	switch {
	case err == nil || errors.Is(err, collector.ErrRefused):
		return nil
	case errors.Is(err, txlog.ErrLost):
		return err
	}
	return cmp.Or(ctx.Err(), errReopen)
}

// awaitMove leaves the ledger to a rescale. If that succeeds, ctx ends.
func (d *deployment) awaitMove(ctx context.Context) error {
	d.Logger.Info("waiting for a rescale; if it was interrupted, run `weir rescale` again")
	view, err := d.log.View(ctx, d.topics.Catalog(), 0)
	if err != nil {
		return err
	}
	defer view.Close()
	for err == nil {
		var settings catalog.Settings
		if settings, _, err = catalog.LoadSettings(view); err == nil && settings.Move == nil {
			return txlog.ErrReplaced
		}
		err = errors.Join(err, retry.Sleep(ctx, watchInterval), view.Refresh(ctx))
	}
	return err
}
