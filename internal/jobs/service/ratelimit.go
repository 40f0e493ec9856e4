package service

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/machine"
)

// fetchPermits keeps a queue with a rate limit supplied with permits to start jobs, until ctx ends.
// The owner of partition 0 grants them for all workers, a little ahead of their time.
func (w *worker) fetchPermits(ctx context.Context) {
	const ahead = 250 * time.Millisecond
	var coming atomic.Int64
	for {
		select {
		case <-w.threads.wanted:
		case <-ctx.Done():
			return
		}
		q := w.settings()
		if q.Spacing == 0 {
			continue
		}
		n := min(w.threads.demand(), max(1, int(ahead/q.Spacing))) - int(coming.Load())
		if n <= 0 {
			continue
		}
		a, err := w.askWithin(ctx, 2*time.Second, 0, machine.Command{Starts: n, Spacing: q.Spacing})
		for i := range a.Changed {
			coming.Add(1)
			time.AfterFunc(a.StartsIn+time.Duration(i)*q.Spacing, func() {
				coming.Add(-1)
				w.threads.permit()
			})
		}
		if err != nil {
			_ = retry.Sleep(ctx, recheckInterval)
		} else if a.Changed == 0 { // chance decides which worker asks first, so none starves
			again := time.Now().Add(a.StartsIn - rand.N(machine.GrantHorizon))
			for q == w.settings() && ctx.Err() == nil && time.Now().Before(again) {
				_ = retry.Sleep(ctx, min(time.Until(again), longestSleep))
			}
		}
		w.threads.release(0) // signals again if there is more
	}
}
