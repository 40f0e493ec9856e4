package node

import (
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

// Flush closes every open session and window, and publishes their rows. It collects no file.
func (w *Workflow) Flush(ctx context.Context, o Options) (inspect.Summary, error) {
	return w.issue(ctx, o, flushing())
}

func flushing() *collection {
	return &collection{Batches: Batches{Flush: true}, issue: func(ctx context.Context, c *collector.Collector) error {
		if err := c.CollectPosts(ctx); err != nil {
			return err
		}
		return c.Tick(ctx)
	}}
}

func replaying(r *collector.Request) *collection {
	return &collection{
		issue:   func(ctx context.Context, c *collector.Collector) error { return c.Replay(ctx, r) },
		foreign: func(b *catalog.Batch) bool { return !b.Begin.Replay },
	}
}

// Replay takes the rejects that a filter picks through the workflow again, each
// exactly once, and returns how many that was. One that fails again is a new reject.
func (w *Workflow) Replay(ctx context.Context, o Options, f inspect.Filter, note string) (int, inspect.Summary, error) {
	r := w.request(f, note)
	summary, err := w.issue(ctx, o, replaying(r))
	return r.Done, summary, err
}

// Correct gives rejects, by id, the text that Replay will read. It changes none
// of them unless every text can be read.
func (w *Workflow) Correct(ctx context.Context, o Options, texts map[string][]byte, note string) error {
	r := w.request(inspect.Filter{IDs: slices.AppendSeq([]string{}, maps.Keys(texts))}, note)
	return w.withLedger(ctx, o, func(ctx context.Context, c *collector.Collector) error {
		return c.Correct(ctx, r, texts)
	})
}

// WriteOff closes the rejects that a filter picks without counting them, and returns how many that was.
func (w *Workflow) WriteOff(ctx context.Context, o Options, f inspect.Filter, note string) (int, error) {
	r := w.request(f, note)
	err := w.withLedger(ctx, o, func(ctx context.Context, c *collector.Collector) error { return c.WriteOff(ctx, r) })
	return r.Done, err
}

func (w *Workflow) request(f inspect.Filter, note string) *collector.Request {
	return &collector.Request{Filter: inspect.Compile(w.plan, f), Note: note, By: service.LocalUser()}
}

// issue makes batches that are not of files, and waits for their output. On Kafka
// it processes them itself if no worker is running.
func (w *Workflow) issue(ctx context.Context, o Options, c *collection) (inspect.Summary, error) {
	err := withRuntime(ctx, w.options(o), roleOperator, false, func(s *runtime) error {
		if _, err := s.find(ctx, w); err != nil {
			return err
		}
		return newNode(roleOperator, s.Options, w).serve(ctx, s, func(ctx context.Context, p *runner) error {
			if p.onKafka() {
				if err := p.awaitCollector(ctx); err != nil {
					return err
				}
				if workers, err := rebalance.Peers(ctx, p.kafka, p.topics.Workers()); err != nil {
					return err
				} else if len(workers) > 0 {
					return c.run(ctx, p)
				}
			}
			return alongside(ctx, func(ctx context.Context) error { return p.runWorkers(ctx, nil) },
				func(ctx context.Context) error { return c.run(ctx, p) })
		})
	})
	return c.summary, err
}

// awaitCollector lets a watching collector end its batch, whose files may be on its host alone.
func (d *deployment) awaitCollector(ctx context.Context) error {
	return d.view(ctx, d.topics.Catalog(), 0, func(table txlog.View) error {
		for {
			if head, err := catalog.LoadHead(table); err != nil || head.Open == nil {
				return err
			}
			if collectors, err := rebalance.Peers(ctx, d.kafka, d.topics.Collectors()); err != nil || len(collectors) == 0 {
				return err
			}
			if err := errors.Join(retry.Sleep(ctx, watchInterval/5), table.Refresh(ctx)); err != nil {
				return err
			}
		}
	})
}

func (w *Workflow) withLedger(
	ctx context.Context, o Options, use func(context.Context, *collector.Collector) error,
) error {
	return withRuntime(ctx, w.options(o), roleOperator, false, func(s *runtime) error {
		d, err := s.find(ctx, w)
		if err != nil {
			return err
		}
		return d.withCollector(ctx, func(c *collector.Collector) error { return use(ctx, c) })
	})
}

// withCollector calls use again whenever another process has taken the ledger from it.
func (d *deployment) withCollector(ctx context.Context, use func(*collector.Collector) error) error {
	return txlog.Persist(ctx, d.Logger, func() error {
		collector, err := collector.Open(ctx, d.collectConfig())
		if err != nil {
			return err
		}
		defer collector.Close()
		return use(collector)
	})
}
