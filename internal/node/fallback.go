package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// A running collector acts well within this time. Taking the ledger from one is
// safe, but makes it start again from its last commit.
const shortestTendWait, longestTendWait = 2 * time.Second, time.Minute

// runFallbackCollector lets the worker with partition 0 do what a collector would, when none
// does: take in reports, publish manifests, and issue the batches for timeouts.
func (p *runner) runFallbackCollector(ctx context.Context) error {
	since := time.Now()
	backoff := retry.Backoff{Shortest: shortestTendWait, Longest: longestTendWait}
	for seen := uint64(0); retry.Sleep(ctx, backlogInterval) == nil; {
		b := p.backlog.Load()
		member := p.workers.Load()
		if b == nil || member == nil {
			continue
		}
		if owned, _ := member.Partitions(); !slices.Contains(owned, 0) || !b.NeedsCollector(p.Now()) || b.Catalog.Published != seen {
			since = time.Now()
			backoff.Failures = 0
			seen = b.Catalog.Published
			p.failures.set(ledgerTask, nil)
		} else if time.Since(since) >= backoff.Pause() {
			if err := p.tendOnce(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, txlog.ErrLost) {
				p.failures.set(ledgerTask, fmt.Errorf("cannot publish manifests or time out sessions: %w", err))
			}
			since = time.Now()
			backoff.Failures++
		}
	}
	return nil
}

func (p *runner) tendOnce(ctx context.Context) error {
	collector, err := collector.Open(ctx, p.deployment.collectConfig())
	if err != nil {
		return err
	}
	defer collector.Close()
	// Once the manifests' folder is back, a collector elsewhere would settle the batch.
	if err := p.processConfig().CheckFolders(ctx, collector.Catalog().Settings.WorkflowID); err != nil {
		return err
	}
	if folder := p.plan.Audit.Manifests; folder != "" {
		if err := sink.Prepare(vfs.Default, profiles.Resolve(p.plan.Dir, folder), collector.Catalog().Settings.WorkflowID); err != nil {
			return sink.Failure(err)
		}
	}
	if err := collector.Poll(ctx, 0); err != nil {
		return err
	}
	return collector.Tick(ctx)
}
