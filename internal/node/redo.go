package node

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/storage/txlog"
)

// Redo finishes the batches whose output folder was removed while they were under way.
// It first publishes their missing files again, except those named as received,
// which a reader has taken. It must see the folder as the workers do.
func (w *Workflow) Redo(ctx context.Context, o Options, received ...string) (inspect.Summary, error) {
	c := finishing()
	err := withRuntime(ctx, w.options(o), roleOperator, false, func(rt *runtime) error {
		d, err := rt.find(ctx, w)
		if err != nil {
			return err
		}
		c.from, err = d.restoreFiles(ctx, received)
		return err
	})
	if err != nil {
		return inspect.Summary{}, err
	}
	return w.issue(ctx, o, c)
}

func (a *apiWorkflow) Redo(ctx context.Context, received []string) (inspect.Summary, error) {
	if a.runner.node.role == roleCollector {
		return inspect.Summary{}, fmt.Errorf("%w: a collector may not see the output folder, so ask a worker",
			collector.ErrRefused)
	}
	c := finishing()
	err := a.while(ctx, func(ctx context.Context) (err error) {
		a.redoing.Lock()
		defer a.redoing.Unlock()
		c.from, err = a.runner.restoreFiles(ctx, received)
		return err
	})
	if err != nil {
		return inspect.Summary{}, err
	}
	return a.issue(ctx, c)
}

func finishing() *collection {
	return &collection{
		issue: func(ctx context.Context, _ *deployment, c *collector.Collector) error { return c.Drain(ctx) },
	}
}

// restoreFiles returns the first batch that is not settled.
func (d *deployment) restoreFiles(ctx context.Context, received []string) (first uint64, err error) {
	err = d.view(ctx, d.topics.Catalog(), 0, func(table txlog.View) error {
		l, err := catalog.Read(table)
		if err != nil {
			return err
		}
		if err := l.CheckEdits(d.plan); err != nil {
			return err
		}
		first = l.Head.Published + 1
		written, err := d.workerConfig().Redo(ctx, l, received)
		if written > 0 {
			d.logger.Info("published files again", zap.Int("files", written))
		}
		return err
	})
	if errors.Is(err, worker.ErrUnknownFile) {
		err = fmt.Errorf("%w: %w", collector.ErrRefused, err)
	}
	return first, err
}
