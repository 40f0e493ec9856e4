package node

import (
	"context"
	"io"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/correction"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/rebalance"
)

// correctionConfig shares out memory that batches leave free, as none is under way during a correction.
func (d *deployment) correctionConfig() correction.Config {
	shares := backend.Shares(d.options.embedded().Options)
	return correction.Config{
		Config:      d.collectorConfig(),
		Worker:      d.workerConfig(),
		Memory:      embedded.Memory{StoreBytes: shares.StoreBytes / 2, DeferredBytes: shares.DeferredBytes},
		MemoryBytes: shares.PartitionBytes / 2,
	}
}

// Amend backs files out or reruns batches, and waits until the signed rows are published.
func (w *Workflow) Amend(ctx context.Context, o Options, r correction.Request) (result *correction.Result, err error) {
	r.By = service.LocalUser()
	if r.DryRun {
		err = w.observe(ctx, o, func(d *deployment) (err error) {
			result, err = correction.DryRun(ctx, d.correctionConfig(), r)
			return err
		})
		return result, err
	}
	_, err = w.issue(ctx, o, amending(r, &result, nil))
	return result, err
}

func (a *apiWorkflow) Amend(ctx context.Context, r correction.Request) (result *correction.Result, err error) {
	if r.DryRun {
		err = a.Past(ctx, true, func(ctx context.Context, config correction.Config) (err error) {
			result, err = correction.DryRun(ctx, config, r)
			return err
		})
		return result, err
	}
	defer a.correcting.Store(nil)
	a.correcting.CompareAndSwap(nil, &gossip.Correcting{By: r.By})
	_, err = a.issue(ctx, amending(r, &result, func(_ string, done, total int64) {
		a.correcting.Store(&gossip.Correcting{By: r.By, Share: float64(done) / float64(max(1, total))})
	}))
	return result, err
}

// amending keeps the result of the try that made the correction, as any later try finds nothing to change.
// Unless progress is nil, it is told in place of the options' own.
func amending(r correction.Request, result **correction.Result, progress func(string, int64, int64)) *collection {
	issue := func(ctx context.Context, d *deployment, active *collector.Collector) error {
		if err := d.checkNodesAgree(ctx); err != nil {
			return err
		}
		config := d.correctionConfig()
		if progress != nil {
			config.Progress = progress
		}
		made, err := correction.Make(ctx, config, active, r)
		if made != nil && (*result == nil || made.Changed) {
			*result = made
		}
		return err
	}
	return &collection{issue: issue, rerunning: r.Rerun}
}

// checkNodesAgree refuses while a node runs another workflow, which could not go on after the correction.
func (d *deployment) checkNodesAgree(ctx context.Context) error {
	digest := d.plan.Digest()
	for _, group := range []string{d.topics.Workers(), d.topics.Collectors()} {
		peers, err := rebalance.Peers(ctx, d.coordinator, group)
		if err != nil {
			return err
		}
		for _, p := range peers {
			if p.Digest != "" && p.Digest != digest {
				return errs.Newf(collector.ErrRefused, "the node %s runs the workflow with other fields, steps or "+
					"output format; stop all such nodes, make the correction, and start them with this file",
					p.Instance)
			}
		}
	}
	return nil
}

func (a *apiWorkflow) Past(
	ctx context.Context, rerun bool, look func(context.Context, correction.Config) error,
) error {
	return a.while(ctx, func(ctx context.Context) error {
		if rerun {
			select {
			case a.searcher <- struct{}{}:
				defer func() { <-a.searcher }()
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		config := a.runner.correctionConfig()
		config.Progress = nil
		config.Written = func(before, corrected uint64) (sum catalog.Written, through uint64, err error) {
			err = a.withReader(ctx, func(_ context.Context, reader *inspect.Reader) (err error) {
				sum, through, err = reader.Written(before, corrected)
				return err
			})
			return sum, through, err
		}
		if a.runner.coordinator.Shared() {
			config.Log = &a.views
		}
		return look(ctx, config)
	})
}

// Export writes the rows of one output as they now stand, as CSV.
func (w *Workflow) Export(
	ctx context.Context, o Options, q correction.Query, to io.Writer,
) (correction.Coverage, error) {
	return search(ctx, w, o, correction.Export, q, to)
}

// Explain visits the rows that meet some conditions, each with the records behind it.
func (w *Workflow) Explain(
	ctx context.Context, o Options, q correction.Query, visit func(*correction.Explanation) error,
) (correction.Coverage, error) {
	return search(ctx, w, o, correction.Explain, q, visit)
}

// Find visits the input records that meet some conditions, each with what became of it.
func (w *Workflow) Find(
	ctx context.Context, o Options, q correction.Query, visit func(*correction.Found) error,
) (correction.Coverage, error) {
	return search(ctx, w, o, correction.Find, q, visit)
}

func search[To any](
	ctx context.Context, w *Workflow, o Options,
	look func(context.Context, correction.Config, correction.Query, To) (correction.Coverage, error),
	q correction.Query, to To,
) (covered correction.Coverage, err error) {
	err = w.observe(ctx, o, func(d *deployment) (err error) {
		covered, err = look(ctx, d.correctionConfig(), q, to)
		return err
	})
	return covered, err
}

// Hash stands for the settings in the workflow file, but for connections.
func (w *Workflow) Hash() string { return w.plan.Stored.Hash }
