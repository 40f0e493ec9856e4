package aggregate

import (
	"time"

	"example.com/weir/internal/record/tally"
)

// Rules say when the groups of an aggregate close, if they can outlive a batch.
type Rules struct {
	Window               *Window
	Ends                 int // a bool field that ends a session, or -1
	Joins                int // a bool field set in records that cannot open one, or -1
	Idle, Timeout, Grace time.Duration
	Remember             time.Duration // by the clock, how long a key with nothing open is kept
	EmitLate             bool          // a late record makes a further row, and is not rejected
	RestateLate          bool          // it is rejected, and the caller then has its row corrected
	Manual               bool          // record time closes no window: only Ending.Through does
	Priced               bool          // tiers price each window's row as a whole

	Kept   []int // the fields that a record keeps until its batch ends
	Totals []int // the values whose open amounts are accounted for
}

// Why a group closed. These are the values of close_reason().
const (
	closedByBatch   = "batch"
	closedByWindow  = "window"
	closedByWhen    = "when"
	closedByIdle    = "idle"
	closedByTimeout = "timeout"
	closedByFlush   = "flush"
	closedLate      = "late"
)

// Outcome is what a batch has done to a partition's open sessions.
type Outcome struct {
	Opened    int64          `json:"opened,omitempty"`    // less those closed
	Amounts   []tally.Amount `json:"amounts,omitempty"`   // likewise, by Rules.Totals
	Since     uint64         `json:"since,omitempty"`     // the earliest batch behind a row
	TimeoutAt time.Time      `json:"timeout_at,omitzero"` // no session times out before
}

// StaysOpen reports whether a group can be open at the end of a batch.
func (r *Rules) StaysOpen() bool {
	return r.Window != nil || r.Ends >= 0 || r.Idle > 0 || r.Timeout > 0
}

// due returns the record time, less grace, at which a session closes by itself,
// and the reason. That is empty if only a record, a timeout or a flush can close it.
func (r *Rules) due(s *session) (at time.Time, reason string) {
	switch {
	case s.stopped:
		return s.last, closedByWhen
	case r.Idle > 0:
		at = s.last.Add(r.Idle + 1)
		reason = closedByIdle
	}
	if r.Window != nil && !r.Manual && (reason == "" || !s.window.end.After(at)) {
		return s.window.end, closedByWindow
	}
	return at, reason
}

// continues reports whether a fragment that starts no earlier than a session is part of it.
func (r *Rules) continues(s, next *session) bool {
	switch {
	case s.late != next.late || !s.window.start.Equal(next.window.start):
		return false
	case !next.first.After(s.last):
		return true
	}
	return !s.stopped && (s.late || r.Idle == 0 || next.first.Sub(s.last) <= r.Idle)
}
