package node

import (
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/lineage"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/txlog"
)

// Adopt takes the files in the destination's manifests as collected, for a state that
// has been lost, restored, or left behind under another name.
func (w *Workflow) Adopt(ctx context.Context, o Options, note string) (adoption lineage.Adoption, err error) {
	err = w.withAnyCatalog(ctx, o, func(ctx context.Context, c *collector.Collector) (err error) {
		adoption, err = c.Adopt(ctx, service.LocalUser(), note)
		return err
	})
	return adoption, err
}

// withAnyCatalog is withCatalog for a workflow that may have no state yet.
func (w *Workflow) withAnyCatalog(
	ctx context.Context, o Options, use func(context.Context, *collector.Collector) error,
) error {
	return withRuntime(ctx, w.options(o), roleAdopter, false, func(rt *runtime) error {
		d, err := rt.deployAsWritten(ctx, w)
		if err != nil {
			return err
		}
		return d.withCollector(ctx, func(c *collector.Collector) error { return use(ctx, c) })
	})
}

func (a *apiWorkflow) Adopt(ctx context.Context, by, note string) (adoption lineage.Adoption, err error) {
	err = a.WithCatalog(ctx, func(ctx context.Context, c *collector.Collector) (err error) {
		adoption, err = c.Adopt(ctx, by, note)
		return err
	})
	return adoption, err
}

// checkLineage comes before the collector's first batch, and lets the node's partitions start.
func (r *runner) checkLineage(ctx context.Context, collector *collector.Collector) error {
	// The operator has decided on what was there at the start, and not on what appears later.
	afresh := r.options.StartAfresh && !r.checked.isOpen()
	if err := collector.CheckLineage(ctx, afresh, service.LocalUser()); err != nil {
		return err
	}
	r.checked.open()
	return nil
}

// awaitLineage keeps a partition from finishing a batch that the destination shows was published.
// On a shared log it cannot wait for this node's collector, as the active one may be elsewhere.
func (r *runner) awaitLineage(ctx context.Context) error {
	if r.coordinator.Shared() {
		return nil
	}
	return r.checked.wait(ctx)
}

// checkLineageAsWorker makes the collector's check too, until there is a first
// manifest, as a collector on another host may not see the output folder.
func (r *runner) checkLineageAsWorker(ctx context.Context) error {
	if r.plan.Audit.Manifests == "" {
		return nil
	}
	return r.keepTrying(ctx, lineageTask, func() error {
		var status backlog.CatalogStatus
		err := r.view(ctx, r.topics.Backlog(), 0, func(table txlog.View) error {
			b, err := backlog.Read(table, r.partitions())
			status = b.Catalog
			return err
		})
		if err != nil || status.Published > 0 {
			return err
		}
		return r.view(ctx, r.topics.Catalog(), 0, func(table txlog.View) error { return r.checkView(ctx, table) })
	}, retry.Sleep)
}

// checkView is the check of lineage for one who does not own the catalog.
func (d *deployment) checkView(ctx context.Context, table txlog.View) error {
	for {
		before, err := stateIn(table)
		if err != nil || before.Settings.Move != nil {
			return err
		}
		refusal := lineage.Check(ctx, d.plan, vfs.Default, before)
		if !errors.Is(refusal, lineage.ErrBehind) {
			return refusal
		}
		// A collector may have published meanwhile.
		if err := table.Refresh(ctx); err != nil {
			return err
		}
		after, err := stateIn(table)
		if err != nil {
			return err
		}
		if before.Same(after) {
			return refusal
		}
	}
}

func stateIn(table txlog.View) (lineage.State, error) {
	l, err := catalog.Load(table)
	if err != nil {
		return lineage.State{}, err
	}
	return lineage.State{Settings: l.Settings, Head: l.Head, Known: l.Known}, nil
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
