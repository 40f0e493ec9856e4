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
	for w.Spacing > 0 {
		select {
		case <-w.threads.wanted:
		case <-ctx.Done():
			return
		}
		n := min(w.threads.demand(), max(1, int(ahead/w.Spacing))) - int(coming.Load())
		if n <= 0 {
			continue
		}
		a, err := w.askWithin(ctx, 2*time.Second, 0, machine.Command{Starts: n, Spacing: w.Spacing})
		for i := range a.Changed {
			coming.Add(1)
			time.AfterFunc(a.StartsIn+time.Duration(i)*w.Spacing, func() {
				coming.Add(-1)
				w.threads.permit()
			})
		}
		if err != nil {
			_ = retry.Sleep(ctx, recheckInterval)
		} else if a.Changed == 0 { // chance decides which worker asks first, so none starves
			_ = retry.Sleep(ctx, a.StartsIn-rand.N(machine.GrantHorizon))
		}
		w.threads.release(0) // signals again if there is more
	}
}
