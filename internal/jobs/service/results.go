package service

import (
	"context"
	"sync"
	"time"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

// unsentResults holds the results for partitions that this worker no longer owns.
type unsentResults struct {
	mu      sync.Mutex
	results map[int][]machine.Result // by partition, until the log has them
	posted  chan struct{}
}

// report gives a result to its partition: at once if that runs here, and else through the log.
func (w *worker) report(partition int, r machine.Result) {
	if p := w.runners[partition].Load(); p == nil || !p.report(r) {
		w.unsent.add(partition, r)
	}
}

func (u *unsentResults) add(partition int, results ...machine.Result) {
	if len(results) == 0 {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.results[partition] = append(u.results[partition], results...)
	select {
	case u.posted <- struct{}{}:
	default:
	}
}

// sendResults commits the unsent results to their partitions' stream, until ctx ends.
func (w *worker) sendResults(ctx context.Context) {
	u := &w.unsent
	for {
		select {
		case <-u.posted:
		case <-ctx.Done():
			return
		}
		var txn txlog.Txn
		counts := map[int]int{}
		u.mu.Lock()
		for partition, results := range u.results {
			txn.Messages = append(txn.Messages, w.message(partition, &machine.Command{Results: results}))
			counts[partition] = len(results)
		}
		u.mu.Unlock()
		for len(counts) > 0 && w.conn.send(ctx, &txn) != nil {
			if retry.Sleep(ctx, time.Second) != nil {
				break
			}
		}
		u.remove(counts)
	}
}

// remove takes out as many of each partition's first results as counts says.
func (u *unsentResults) remove(counts map[int]int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for partition, n := range counts {
		u.results[partition] = u.results[partition][n:]
		if len(u.results[partition]) == 0 {
			delete(u.results, partition)
		}
	}
}

// awaitSent gives the last results a few seconds to be sent. Without them, their jobs run again.
func (u *unsentResults) awaitSent(ctx context.Context) {
	for began := time.Now(); time.Since(began) < 5*time.Second; {
		u.mu.Lock()
		left := len(u.results)
		u.mu.Unlock()
		if left == 0 || retry.Sleep(ctx, 5*time.Millisecond) != nil {
			return
		}
	}
}
