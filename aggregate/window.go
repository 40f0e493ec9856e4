package aggregate

import (
	"fmt"
	"time"

	"example.com/weir/internal/record"
)

const day = 24 * time.Hour

// Window cuts time into periods of a zone. Set Length or Months.
type Window struct {
	Length time.Duration // on the wall clock: a divisor of a day, or whole days
	Months int           // with no anchor, a divisor of 12
	Zone   *time.Location
	// Anchor is the start of one period, from which the others count. Zero means the calendar's.
	Anchor time.Time
	// AnchorField, if set, is the field in which each record has its own Anchor.
	AnchorField *int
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
func (w *Window) around(t time.Time) span {
	if w.Anchor.IsZero() || (w.Months == 0 && w.Length <= time.Hour) {
		return span{w.startBefore(t), w.endAfter(t)}
	}
	// An anchor can lie in an hour that is repeated or skipped, and must still begin just one window.
	period, _ := w.period(t)
	if t.Before(w.instant(period.start)) {
		period = w.anchoredPeriod(period.start.Add(-1))
	} else if !t.Before(w.instant(period.end)) {
		period = w.anchoredPeriod(period.end)
	}
	return span{w.instant(period.start), w.instant(period.end)}
}

// instant returns one that has a time on the wall clock. For a time that is skipped, it is as long after the change.
func (w *Window) instant(wall time.Time) time.Time {
	at := func(probe time.Duration) time.Time {
		_, seconds := wall.Add(probe).In(w.Zone).Zone()
		return wall.Add(-time.Duration(seconds) * time.Second)
	}
	shows := func(t time.Time) bool {
		_, seconds := t.In(w.Zone).Zone()
		return t.Add(time.Duration(seconds) * time.Second).Equal(wall)
	}
	earlier, later := at(-day), at(day)
	if shows(earlier) || !shows(later) {
		return earlier
	}
	return later
}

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
	if !w.Anchor.IsZero() {
		return w.anchoredPeriod(wall), offset
	}
	if w.Months == 0 {
		start := wall.Truncate(w.Length) // counted from the zero time, a Monday's midnight
		return span{start, start.Add(w.Length)}, offset
	}
	month := wall.Month() - (wall.Month()-1)%time.Month(w.Months)
	start := time.Date(wall.Year(), month, 1, 0, 0, 0, 0, time.UTC)
	return span{start, start.AddDate(0, w.Months, 0)}, offset
}

// anchoredPeriod returns the period that holds a time on the wall clock.
func (w *Window) anchoredPeriod(wall time.Time) span {
	_, seconds := w.Anchor.In(w.Zone).Zone()
	anchor := w.Anchor.UTC().Add(time.Duration(seconds) * time.Second)
	if w.Months == 0 {
		shift := anchor.Sub(anchor.Truncate(w.Length))
		start := wall.Add(-shift).Truncate(w.Length).Add(shift)
		return span{start, start.Add(w.Length)}
	}
	months := 12*(wall.Year()-anchor.Year()) + int(wall.Month()-anchor.Month())
	months -= (months%w.Months + w.Months) % w.Months
	if addMonths(anchor, months).After(wall) {
		months -= w.Months
	}
	return span{addMonths(anchor, months), addMonths(anchor, months+w.Months)}
}

// addMonths gives a month's last day for one that it lacks, so the 31st is followed by February's end.
func addMonths(t time.Time, months int) time.Time {
	later := t.AddDate(0, months, 0)
	if later.Day() != t.Day() {
		return later.AddDate(0, 0, -later.Day())
	}
	return later
}

// windows finds the windows of records. It keeps the last few, which most records share.
type windows struct {
	window *Window // nil for none
	recent [4]foundWindow
	last   int // in recent
}

// foundWindow is a window, and the bytes that it has in a key.
type foundWindow struct {
	span
	packed []byte
}

func newWindows(w *Window) windows {
	if w == nil {
		return windows{recent: [4]foundWindow{{packed: span{}.append(nil)}}}
	}
	return windows{window: new(*w)} // a copy, as its anchor may change
}

// of returns the window that holds a record's time, or the zero span if there are no windows.
func (w *windows) of(t time.Time, row []record.Value) span {
	if w.window != nil && w.window.AnchorField != nil {
		w.anchorAt(row[*w.window.AnchorField].Time())
	}
	return w.around(t)
}

// in is like of, for a row of a chunk. The result is valid until the next call.
func (w *windows) in(t time.Time, c *record.Chunk, row int) *foundWindow {
	if w.window != nil && w.window.AnchorField != nil {
		w.anchorAt(c.Vectors[*w.window.AnchorField].Time(row))
	}
	return w.find(t)
}

func (w *windows) anchorAt(anchor time.Time) {
	if anchor.Equal(w.window.Anchor) {
		return
	}
	w.window.Anchor = anchor
	for i := range w.recent {
		w.recent[i].span = span{}
	}
}

// around is like of, with the anchor that was last set.
func (w *windows) around(t time.Time) span { return w.find(t).span }

func (w *windows) find(t time.Time) *foundWindow {
	found := &w.recent[w.last]
	if w.window == nil || found.holds(t) {
		return found
	}
	for range len(w.recent) - 1 {
		w.last = (w.last + 1) % len(w.recent)
		if found = &w.recent[w.last]; found.holds(t) {
			return found
		}
	}
	found.span = w.window.around(t)
	found.packed = found.append(found.packed[:0])
	return found
}
