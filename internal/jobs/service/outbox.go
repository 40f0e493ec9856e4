package service

import (
	"context"
	"sync"
	"time"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

// outbox holds the results for partitions that this worker no longer owns.
type outbox struct {
	mu     sync.Mutex
	unsent map[int][]machine.Result // by partition, until the log has them
	posted chan struct{}
}

// report gives a result to its partition: at once if that runs here, and else through the outbox.
func (w *worker) report(partition int, r machine.Result) {
	if p := w.runners[partition].Load(); p == nil || !p.report(r) {
		w.outbox.add(partition, r)
	}
}

func (o *outbox) add(partition int, results ...machine.Result) {
	if len(results) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unsent[partition] = append(o.unsent[partition], results...)
	select {
	case o.posted <- struct{}{}:
	default:
	}
}

// sendResults commits what is in the outbox to its partitions' stream, until ctx ends.
func (w *worker) sendResults(ctx context.Context) {
	o := &w.outbox
	for {
		select {
		case <-o.posted:
		case <-ctx.Done():
			return
		}
		var txn txlog.Txn
		counts := map[int]int{}
		o.mu.Lock()
		for partition, results := range o.unsent {
			txn.Messages = append(txn.Messages, w.message(partition, &machine.Command{Results: results}))
			counts[partition] = len(results)
		}
		o.mu.Unlock()
		for len(counts) > 0 && w.conn.send(ctx, &txn) != nil {
			if retry.Sleep(ctx, time.Second) != nil {
				break
			}
		}
		o.remove(counts)
	}
}

// remove takes out as many of each partition's first results as counts says.
func (o *outbox) remove(counts map[int]int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for partition, n := range counts {
		o.unsent[partition] = o.unsent[partition][n:]
		if len(o.unsent[partition]) == 0 {
			delete(o.unsent, partition)
		}
	}
}

// awaitSent gives the last results a few seconds to be sent. Without them, their jobs run again.
func (o *outbox) awaitSent(ctx context.Context) {
	for began := time.Now(); time.Since(began) < 5*time.Second; {
		o.mu.Lock()
		left := len(o.unsent)
		o.mu.Unlock()
		if left == 0 || retry.Sleep(ctx, 5*time.Millisecond) != nil {
			return
		}
	}
}
