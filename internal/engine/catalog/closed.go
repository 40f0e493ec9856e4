package catalog

import (
	"time"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
)

// closedAtMost returns a time such that the batches so far close no window that ends after it,
// whether or not the partitions have run them. It holds for every aggregate that the workflow has
// ever had, as an edit can give one the watermark of another.
func (h *Head) closedAtMost() time.Time {
	closed := h.Clock // if nothing was noted, since neither record time nor a close passes the clock
	if h.Closed != nil {
		closed = *h.Closed
	}
	closed = laterOf(closed, h.Times.Record)
	for _, at := range h.Times.Named {
		closed = laterOf(closed, at)
	}
	return closed
}

// NoteClosing brings Closed up to date for a new batch. Call it before the head has that batch's clock.
func (h *Head) NoteClosing(p *plan.Plan, clock time.Time, closing frame.Closing) {
	closed := h.closedAtMost()
	for _, stage := range p.Stages {
		if stage.Time.FromRows { // which the collector does not see
			closed = laterOf(closed, clock)
		}
	}
	if !closing.Through.IsZero() {
		for _, rules := range p.Windows(closing.Branch) {
			closed = laterOf(closed, closing.ThroughIn(rules.Window.Zone))
		}
	}
	h.Closed = &closed
}

func laterOf(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}
