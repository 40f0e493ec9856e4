package aggregate

import (
	"fmt"
	"time"
)

const day = 24 * time.Hour

// Window cuts time into the calendar periods of a zone. Set Length or Months.
type Window struct {
	Length time.Duration // on the wall clock: a divisor of a day, or whole days
	Months int           // a divisor of 12
	Zone   *time.Location
}

// String describes the window to people.
func (w *Window) String() string {
	switch {
	case w.Months > 0:
		return fmt.Sprintf("%dmo in %s", w.Months, w.Zone)
	case w.Length%day == 0:
		return fmt.Sprintf("%dd in %s", w.Length/day, w.Zone)
	}
	return fmt.Sprintf("%s in %s", w.Length, w.Zone)
}

// span is the time from start up to end.
type span struct{ start, end time.Time }

func (s span) holds(t time.Time) bool { return !t.Before(s.start) && t.Before(s.end) }

// around returns the window that holds t. A window goes on through a change of
// the clocks for as long as the wall clock stays in its period.
func (w *Window) around(t time.Time) span { return span{w.startBefore(t), w.endAfter(t)} }

// startBefore returns the start of the window that holds t. It goes back through one change of the clocks at a time.
func (w *Window) startBefore(t time.Time) time.Time {
	for {
		period, offset := w.period(t)
		start := period.start.Add(-offset)
		changed, _ := t.In(w.Zone).ZoneBounds()
		if changed.IsZero() || start.After(changed) {
			return start
		}
		if w.breaksAt(changed) {
			return changed.UTC()
		}
		t = changed.Add(-1)
	}
}

// endAfter is like startBefore, for the end of the window.
func (w *Window) endAfter(t time.Time) time.Time {
	for {
		period, offset := w.period(t)
		end := period.end.Add(-offset)
		// On the last day of a leap year, ZoneBounds can give an end that has passed.
		_, changes := t.In(w.Zone).ZoneBounds()
		if !changes.After(t) || end.Before(changes) {
			return end
		}
		if w.breaksAt(changes) {
			return changes.UTC()
		}
		t = changes
	}
}

// breaksAt reports whether a new window starts at a change of the clocks. The hour
// that autumn repeats has windows of its own, if they are no longer than that.
func (w *Window) breaksAt(change time.Time) bool {
	before, _ := w.period(change.Add(-1))
	after, offset := w.period(change)
	if !after.start.Equal(before.start) {
		return true
	}
	return w.Months == 0 && w.Length <= time.Hour && after.start.Add(-offset).Equal(change)
}

// period returns the period on the wall clock, written as UTC, and the zone's offset.
func (w *Window) period(t time.Time) (span, time.Duration) {
	_, seconds := t.In(w.Zone).Zone()
	offset := time.Duration(seconds) * time.Second
	wall := t.UTC().Add(offset)
	if w.Months == 0 {
		start := wall.Truncate(w.Length) // counted from the zero time, a Monday's midnight
		return span{start, start.Add(w.Length)}, offset
	}
	month := wall.Month() - (wall.Month()-1)%time.Month(w.Months)
	start := time.Date(wall.Year(), month, 1, 0, 0, 0, 0, time.UTC)
	return span{start, start.AddDate(0, w.Months, 0)}, offset
}
