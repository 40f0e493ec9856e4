package service

import (
	"context"
	"sync"
	"time"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

// lapsed reports whether a lease that was last renewed at some time may have been given to another worker.
func lapsed(renewed time.Time, term time.Duration) bool {
	return term > 0 && time.Since(renewed) >= term
}

// firstTerm is that of a new lease. Most jobs end before they need a renewal, so with a short one a dead
// worker blocks their keys only briefly. It grows if the log is slow, or no lease would outlast its own commit.
func (w *worker) firstTerm() time.Duration {
	return min(w.term(), max(w.settings().FirstLease, 2*time.Duration(w.roundTime.Load())))
}

// announceRestart has all partitions end the leases that this node held before it was started.
func (w *worker) announceRestart(ctx context.Context) {
	if w.term() == 0 || w.Virtual {
		return
	}
	restart := machine.Restart{Worker: w.conn.nodeName, At: w.conn.openedAt}
	if w.conn.now().Before(restart.At) { // the clock was set back, so new leases would pass for old ones
		return
	}
	var txn txlog.Txn
	for partition := range w.runners {
		txn.Messages = append(txn.Messages, w.message(partition, &machine.Command{Restart: &restart}))
	}
	_ = w.conn.send(ctx, &txn) // without it, they end with their terms
}

// renewLeases renews the leases of running jobs until ctx ends: through the stream, and should that be slow, in
// the partitions that run here. A large batch of new jobs can hold up all that this process sends.
func (w *worker) renewLeases(ctx context.Context) {
	var both sync.WaitGroup
	both.Go(func() { w.keepRenewing(ctx, 8, w.renewByStream) })
	both.Go(func() { w.keepRenewing(ctx, 3, w.renewHere) })
	both.Wait()
}

// renewal commits a command to each of some partitions, and reports for which it has.
type renewal func(ctx context.Context, commands map[int]*machine.Command) (committed func(partition int) bool)

// keepRenewing renews each lease that many times in a term. It counts one as renewed from before the log took the
// renewal, so the worker always gives it up before the partition's owner takes it back.
func (w *worker) keepRenewing(ctx context.Context, times time.Duration, renew renewal) {
	// It looks often whatever the term, as running jobs have theirs from earlier settings.
	for w.term() > 0 && retry.Sleep(ctx, min(w.term()/8, longestSleep)) == nil {
		var due []*attempt
		term := w.term()
		began := time.Now()
		commands := map[int]*machine.Command{}
		w.attempts.mu.Lock()
		for _, a := range w.attempts.running {
			if began.Sub(a.renewed) < a.Term/times {
				continue
			}
			due = append(due, a)
			if commands[a.partition] == nil {
				commands[a.partition] = &machine.Command{Term: term}
			}
			commands[a.partition].Renew = append(commands[a.partition].Renew, a.Token)
		}
		w.attempts.mu.Unlock()
		if len(due) == 0 {
			continue
		}
		committed := renew(ctx, commands)
		w.attempts.mu.Lock()
		for _, a := range due {
			if committed(a.partition) && began.After(a.renewed) && !lapsed(a.renewed, a.Term) {
				a.renewed, a.Term = began, term
			}
		}
		w.attempts.mu.Unlock()
	}
}

func (w *worker) renewByStream(ctx context.Context, commands map[int]*machine.Command) func(int) bool {
	var txn txlog.Txn
	for partition, c := range commands {
		txn.Messages = append(txn.Messages, w.message(partition, c))
	}
	err := w.conn.log.Send(ctx, &txn)
	return func(int) bool { return err == nil }
}

func (w *worker) renewHere(ctx context.Context, commands map[int]*machine.Command) func(int) bool {
	requests := map[int]*request{}
	for partition, c := range commands {
		if r := w.conn.newRequest(*c, false); w.accept(partition, r) {
			requests[partition] = r
		}
	}
	answered := map[int]bool{}
	for partition, r := range requests {
		_, err := w.await(ctx, partition, r, nil)
		answered[partition] = err == nil
	}
	return func(partition int) bool { return answered[partition] }
}
