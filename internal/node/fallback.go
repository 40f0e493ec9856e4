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

// A running collector acts well within this time. Taking the catalog from one is
// safe, but makes it start again from its last commit.
const shortestFallbackWait, longestFallbackWait = 2 * time.Second, time.Minute

// runFallbackCollector lets the worker with partition 0 do what a collector would, when none
// does: take in reports, publish manifests, and issue the batches for timeouts.
func (r *runner) runFallbackCollector(ctx context.Context) error {
	since := time.Now()
	backoff := retry.Backoff{Shortest: shortestFallbackWait, Longest: longestFallbackWait}
	var published uint64
	for retry.Sleep(ctx, backlogInterval) == nil {
		b := r.backlog.Load()
		member := r.workers.Load()
		if b == nil || member == nil {
			continue
		}
		owned, _ := member.Partitions()
		needed := slices.Contains(owned, 0) && b.NeedsCollector(r.options.Now()) && b.Catalog.Published == published
		if !needed {
			since = time.Now()
			backoff.Failures = 0
			published = b.Catalog.Published
			r.failures.set(fallbackTask, nil)
		} else if time.Since(since) >= backoff.Pause() {
			if err := r.collectAsFallback(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, txlog.ErrLost) {
				r.failures.set(fallbackTask, fmt.Errorf("cannot publish manifests or time out sessions: %w", err))
			}
			since = time.Now()
			backoff.Failures++
		}
	}
	return nil
}

// collectAsFallback takes the catalog for one round of that work. It collects no file.
func (r *runner) collectAsFallback(ctx context.Context) error {
	collector, err := collector.Open(ctx, r.deployment.collectorConfig())
	if err != nil {
		return err
	}
	defer collector.Close()
	id := collector.Catalog().Settings.WorkflowID
	// Once the manifests' folder is back, a collector elsewhere would settle the batch.
	if err := r.workerConfig().CheckFolders(ctx, id); err != nil {
		return err
	}
	if folder := r.plan.Audit.Manifests; folder != "" {
		if err := sink.Prepare(vfs.Default, profiles.Resolve(r.plan.Dir, folder), id); err != nil {
			return sink.Failure(err)
		}
	}
	if err := collector.Poll(ctx, 0); err != nil {
		return err
	}
	return collector.Tick(ctx)
}
