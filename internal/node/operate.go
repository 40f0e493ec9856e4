package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/rebalance"
)

// Close closes open sessions and windows, and publishes their rows. It collects no file.
func (w *Workflow) Close(ctx context.Context, o Options, what collector.Closing) (inspect.Summary, error) {
	return w.issue(ctx, o, closing(what))
}

func closing(what collector.Closing) *collection {
	issue := func(ctx context.Context, _ *deployment, c *collector.Collector) error {
		return c.CloseGroups(ctx, what)
	}
	return &collection{issue: issue}
}

func replaying(request *collector.Request) *collection {
	return &collection{
		issue: func(ctx context.Context, _ *deployment, c *collector.Collector) error {
			return c.Replay(ctx, request)
		},
		foreign: func(b *catalog.Batch) bool { return !b.Begin.Replay && b.Correction == nil },
		settles: true,
	}
}

// Replay takes the rejects that a filter picks through the workflow again, each
// exactly once, and returns how many that was. One that fails again is a new reject.
// For furtherRows, see collector.Request.
func (w *Workflow) Replay(
	ctx context.Context, o Options, f inspect.Filter, note string, furtherRows bool,
) (int, inspect.Summary, error) {
	request := w.request(f, note)
	request.FurtherRows = furtherRows
	summary, err := w.issue(ctx, o, replaying(request))
	return request.Done, summary, err
}

// Correct gives rejects, by id, the text that Replay will read. It changes none
// of them unless every text can be read.
func (w *Workflow) Correct(ctx context.Context, o Options, texts map[string][]byte, note string) error {
	request := w.request(inspect.Filter{IDs: slices.AppendSeq([]string{}, maps.Keys(texts))}, note)
	return w.withCatalog(ctx, o, func(ctx context.Context, c *collector.Collector) error {
		return c.Correct(ctx, request, texts)
	})
}

// WriteOff closes the rejects that a filter picks without counting them, and returns how many that was.
func (w *Workflow) WriteOff(ctx context.Context, o Options, f inspect.Filter, note string) (int, error) {
	request := w.request(f, note)
	err := w.withCatalog(ctx, o, func(ctx context.Context, c *collector.Collector) error {
		return c.WriteOff(ctx, request)
	})
	return request.Done, err
}

func (w *Workflow) request(f inspect.Filter, note string) *collector.Request {
	return &collector.Request{Filter: inspect.Compile(w.plan, f), Note: note, By: service.LocalUser()}
}

// issue makes batches that are not of files, and waits for their output.
// It processes them itself if no worker is running.
func (w *Workflow) issue(ctx context.Context, o Options, c *collection) (inspect.Summary, error) {
	err := withRuntime(ctx, w.options(o), roleOperator, false, func(rt *runtime) error {
		if _, err := rt.find(ctx, w); err != nil {
			return err
		}
		return newNode(roleOperator, rt.options, w).serve(ctx, rt, func(ctx context.Context, r *runner) error {
			if err := r.awaitCollector(ctx); err != nil {
				return err
			}
			return alongside(ctx, r.standIn, func(ctx context.Context) error { return c.run(ctx, r) })
		})
	})
	return c.summary, err
}

// standIn processes the workflow once no other worker does. One that has crashed is listed for a while yet.
func (r *runner) standIn(ctx context.Context) error {
	isOther := func(p rebalance.Peer) bool { return p.Instance != r.backend.NodeName }
	for {
		workers, err := rebalance.Peers(ctx, r.coordinator, r.topics.Workers())
		if err == nil && !slices.ContainsFunc(workers, isOther) {
			return r.joinWorkers(ctx)
		}
		if err := cmp.Or(err, retry.Sleep(ctx, watchInterval)); err != nil {
			return err
		}
	}
}

// awaitCollector lets a watching collector end its batch, whose files may be on its host alone.
func (d *deployment) awaitCollector(ctx context.Context) error {
	return d.view(ctx, d.topics.Catalog(), 0, func(table txlog.View) error {
		for {
			if head, err := catalog.LoadHead(table); err != nil || head.Open == nil {
				return err
			}
			collectors, err := rebalance.Peers(ctx, d.coordinator, d.topics.Collectors())
			if err != nil || len(collectors) == 0 {
				return err
			}
			if err := errors.Join(retry.Sleep(ctx, watchInterval/5), table.Refresh(ctx)); err != nil {
				return err
			}
		}
	})
}

// withCatalog takes the workflow's catalog from any other collector, and calls use with one of its own.
func (w *Workflow) withCatalog(
	ctx context.Context, o Options, use func(context.Context, *collector.Collector) error,
) error {
	return withRuntime(ctx, w.options(o), roleOperator, false, func(rt *runtime) error {
		d, err := rt.find(ctx, w)
		if err != nil {
			return err
		}
		return d.withCollector(ctx, func(c *collector.Collector) error { return use(ctx, c) })
	})
}

// withCollector calls use again whenever another process has taken the catalog from it.
func (d *deployment) withCollector(ctx context.Context, use func(*collector.Collector) error) error {
	return txlog.Persist(ctx, d.logger, func() error {
		collector, err := collector.Open(ctx, d.collectorConfig())
		if err != nil {
			return err
		}
		defer collector.Close()
		return use(collector)
	})
}

// operatorRequest is an operator's work for a watching collector, between two of its batches.
type operatorRequest struct {
	ctx  context.Context
	do   func(context.Context, *collector.Collector) error
	done chan error
}

var errReopen = errors.New("the collector must be opened again")

// run gives the work's error to whoever asked for it, as the watcher must outlive that.
func (o operatorRequest) run(ctx context.Context, active *collector.Collector) error {
	within, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(o.ctx, stop)()
	err := o.do(within, active)
	o.done <- err
	switch {
	case err == nil || errors.Is(err, collector.ErrRefused):
		return nil
	case errors.Is(err, txlog.ErrLost):
		return err
	}
	return cmp.Or(ctx.Err(), errReopen)
}
