package aggregate

import (
	"errors"
	"time"
)

// Tiers take a row for its window's whole quantity, so a further row would begin at the first tier again, and get
// a free allowance twice. With Rules.Priced such a row is rejected.

var errPricedBefore = errors.New("tiers: this is a further row for a window that may have one already, " +
	"so its tiers would begin again from 0; bill it by hand and write it off, " +
	"or if that price is right, correct it with the same text and then replay it")

// checkPriced notes the row of a session that closes, and returns its flaw if it may be a further one.
func (s *sessions) checkPriced(closing *session, reason string) (flaw error) {
	if !s.Rules.Priced {
		return nil
	}
	switch {
	case closing.late || !closing.window.end.After(s.closedEarly()):
		flaw = errPricedBefore
	case reason == closedByFlush || reason == closedByTimeout:
		s.entry.billing.showTime(closedEarlyField, closing.window.end)
	}
	return flaw
}

// closedEarly returns the end of the key's latest window that a flush or a timeout closed, or the zero time.
func (s *sessions) closedEarly() time.Time {
	if !s.Rules.Priced {
		return time.Time{}
	}
	return s.entry.billing.timeOf(closedEarlyField)
}

// mayGetFurtherRow reports whether a window that was closed early still takes records.
func (s *sessions) mayGetFurtherRow() bool { return s.closedEarly().After(s.now[recordTimer]) }
