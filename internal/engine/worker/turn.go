package worker

import (
	"time"

	"example.com/weir/internal/engine/frame"
)

// A turn ends by itself, so that a partition that waits for its output holds up no other for long.
const longestTurn = 200 * time.Millisecond

// turn is a partition's hold on a core. Left to the scheduler, all partitions would
// work at once, push each other's tables out of the processor's cache, and all be
// at their largest together.
type turn struct {
	cores chan struct{}
	timer *time.Timer // nil unless the turn was taken
	taken time.Time

	// spent is the partition's time that is not yet in its report.
	spent frame.StageTime
}

// take waits for a core, unless the turn has one or has run out.
func (t *turn) take() {
	if t.timer == nil {
		asked := time.Now()
		t.cores <- struct{}{}
		t.taken = time.Now()
		t.spent.Queued += t.taken.Sub(asked)
		t.timer = time.AfterFunc(longestTurn, func() { <-t.cores })
	}
}

// give comes before any wait.
func (t *turn) give() {
	if t.timer == nil {
		return
	}
	t.spent.Working += time.Since(t.taken)
	if t.timer.Stop() {
		<-t.cores
	}
	t.timer = nil
}
