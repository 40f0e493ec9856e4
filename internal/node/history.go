package node

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog"
)

// Adopt takes the files in the destination's manifests as collected, for a state that
// has been lost, restored, or left behind under another name.
func (w *Workflow) Adopt(ctx context.Context, o Options, note string) (adoption history.Adoption, err error) {
	err = w.withAnyLedger(ctx, o, func(ctx context.Context, c *collector.Collector) (err error) {
		adoption, err = c.Adopt(ctx, service.LocalUser(), note)
		return err
	})
	return adoption, err
}

// withAnyLedger is withLedger for a workflow that may have no state yet.
func (w *Workflow) withAnyLedger(
	ctx context.Context, o Options, use func(context.Context, *collector.Collector) error,
) error {
	return withRuntime(ctx, w.options(o), roleAdopter, false, func(s *runtime) error {
		d, err := s.deployAsWritten(ctx, w)
		if err != nil {
			return err
		}
		return d.withCollector(ctx, func(c *collector.Collector) error { return use(ctx, c) })
	})
}

func (s *apiWorkflow) Adopt(ctx context.Context, by, note string) (adoption history.Adoption, err error) {
	err = s.withLedger(ctx, func(ctx context.Context, c *collector.Collector) (err error) {
		adoption, err = c.Adopt(ctx, by, note)
		return err
	})
	return adoption, err
}

// checkNoState refuses before a data folder is made, as one would stand in the way of a restore.
func (w *Workflow) checkNoState(ctx context.Context, o Options) error {
	if _, err := os.Stat(backend.EmbeddedDir(o.Data)); !errors.Is(err, fs.ErrNotExist) || backend.OnKafka(o.Options) || o.StartAfresh {
		return nil
	}
	return history.Check(ctx, w.plan, vfs.Default, history.State{})
}

// checkHistory comes before the collector's first batch, and lets the node's partitions start.
func (p *runner) checkHistory(ctx context.Context, collector *collector.Collector) error {
	// The operator has decided on what was there at the start, and not on what appears later.
	afresh := p.StartAfresh && !p.checked.isOpen()
	if err := collector.CheckHistory(ctx, afresh, service.LocalUser()); err != nil {
		return err
	}
	p.checked.open()
	return nil
}

// awaitHistory keeps partitions from finishing a batch that the destination shows was published.
func (p *runner) awaitHistory(ctx context.Context) error {
	if !p.onKafka() {
		return p.checked.wait(ctx)
	}
	if p.node.role != roleWorker || p.plan.Audit.Manifests == "" {
		return nil
	}
	// A collector may not see the output folder, so before the first manifest workers look too.
	return p.keepTrying(ctx, historyTask, func() error {
		var standing backlog.CatalogStatus
		err := p.view(ctx, p.topics.Backlog(), 0, func(table txlog.View) error {
			b, err := backlog.Read(table, p.partitions())
			standing = b.Catalog
			return err
		})
		if err != nil || standing.Published > 0 {
			return err
		}
		return p.view(ctx, p.topics.Catalog(), 0, func(table txlog.View) error { return p.checkView(ctx, table) })
	}, retry.Sleep)
}

// checkView is the check of history for one who does not own the ledger.
func (d *deployment) checkView(ctx context.Context, table txlog.View) error {
	for {
		before, err := stateIn(table)
		if err != nil || before.Settings.Move != nil {
			return err
		}
		refusal := history.Check(ctx, d.plan, vfs.Default, before)
		if !errors.Is(refusal, history.ErrBehind) {
			return refusal
		}
		// A collector may have published meanwhile.
		if err := table.Refresh(ctx); err != nil {
			return err
		}
		if after, err := stateIn(table); err != nil {
			return err
		} else if before.Same(after) {
			return refusal
		}
	}
}

func stateIn(table txlog.View) (history.State, error) {
	l, err := catalog.Load(table)
	if err != nil {
		return history.State{}, err
	}
	return history.State{Settings: l.Settings, Head: l.Head, Known: l.Known}, nil
}

// gate is closed until it is opened, once.
type gate struct {
	opened context.Context
	open   context.CancelFunc
}

func newGate() (g gate) {
	g.opened, g.open = context.WithCancel(context.Background())
	return g
}

func (g gate) isOpen() bool { return g.opened.Err() != nil }

func (g gate) wait(ctx context.Context) error {
	select {
	case <-g.opened.Done():
	case <-ctx.Done():
	}
	return ctx.Err()
}
