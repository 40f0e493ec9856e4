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

func (w *worker) report(partition int, r machine.Result) {
	if p := w.runners[partition].Load(); p == nil || !p.report(r) {
		w.add(partition, r)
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

func (w *worker) sendResults(ctx context.Context) {
	for o := &w.outbox; ; {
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
		for len(counts) > 0 && w.conn.send(ctx, &txn) != nil && retry.Sleep(ctx, time.Second) == nil {
			continue
		}
		o.mu.Lock()
		for partition, n := range counts {
			o.unsent[partition] = o.unsent[partition][n:]
			if len(o.unsent[partition]) == 0 {
				delete(o.unsent, partition)
			}
		}
		o.mu.Unlock()
	}
}

// awaitSent gives the last results some time. Without them, their jobs run again.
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

// renewLeases counts a lease as renewed from before the log took the renewal, so
// the worker always gives it up before the partition's owner takes it back.
func (w *worker) renewLeases(ctx context.Context) {
	for w.term > 0 && retry.Sleep(ctx, w.term/8) == nil {
		var due []*attempt
		began := time.Now()
		tokens := map[int][]uint64{}
		w.attempts.mu.Lock()
		for _, a := range w.running {
			if began.Sub(a.renewed) >= w.term/8 {
				due = append(due, a)
				tokens[a.partition] = append(tokens[a.partition], a.Token)
			}
		}
		w.attempts.mu.Unlock()
		var txn txlog.Txn
		for partition, renew := range tokens {
			txn.Messages = append(txn.Messages, w.message(partition, &machine.Command{Renew: renew}))
		}
		if len(due) == 0 || w.conn.Log.Send(ctx, &txn) != nil {
			continue
		}
		w.attempts.mu.Lock()
		for _, a := range due {
			if !w.lapsed(a.renewed) {
				a.renewed = began
			}
		}
		w.attempts.mu.Unlock()
	}
}
