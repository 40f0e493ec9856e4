package worker

import "time"

// A turn ends by itself, so that a partition that waits for its output holds up no other for long.
const longestTurn = 200 * time.Millisecond

// turn is a partition's hold on a core. Left to the scheduler, all partitions would
// work at once, push each other's tables out of the processor's cache, and all be
// at their largest together.
type turn struct {
	cores chan struct{}
	timer *time.Timer // nil unless the turn was taken
}

// take waits for a core, unless the turn has one or has run out.
func (t *turn) take() {
	if t.timer == nil {
		t.cores <- struct{}{}
		t.timer = time.AfterFunc(longestTurn, func() { <-t.cores })
	}
}

// give comes before any wait.
func (t *turn) give() {
	if t.timer != nil && t.timer.Stop() {
		<-t.cores
	}
	t.timer = nil
}
