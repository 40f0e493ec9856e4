package aggregate

import (
	"errors"
	"slices"
	"time"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/record"
)

// A level, such as the bytes that a customer stores, holds from each reading until the next. So it
// goes on into the next window, and a window with no record still has a row while the level is not 0.

// level is the column of time_weighted.
type level struct {
	readingLists
	field uint32 // in billing.shown

	// Of the row that result is for. It moves billing on.
	window        span
	billedThrough time.Time
	billing       *billing
}

func (l *level) add(group int, v *record.Value, at *stamp) {
	r := reading{*at, *v}
	r.value.Text = slices.Clone(v.Text)
	l.readings[group] = append(l.readings[group], r)
}

func (l *level) sorted(group int) []reading {
	slices.SortFunc(l.readings[group], func(a, b reading) int { return compareReadings(&a, &b) })
	return l.readings[group]
}

func (l *level) save(dst []byte, group int) []byte { return appendReadings(dst, l.sorted(group)) }

// result is the mean level, cut after 19 places as that of avg is. A further row for a
// window has what its readings change of the mean, so that the window's rows add up.
func (l *level) result(group int) (record.Value, error) {
	readings := l.sorted(group)
	var last reading // a null is 0
	if shown := l.billing.shownOf(l.field); shown != nil {
		last = *shown
	}
	var area udecimal.Decimal
	if l.billedThrough.After(l.window.start) {
		if len(readings) == 0 && !l.billedThrough.Before(l.window.end) {
			return record.Value{Type: record.Decimal}, nil
		}
		if l.billedThrough.After(l.window.end) || (len(readings) > 0 && readings[0].time.Before(last.time)) {
			return record.Value{}, errors.New("a later reading or window of this level has been billed, " +
				"so what this one changes is not known; work that out, and correct this row or write it off")
		}
		area = area.Sub(last.value.Decimal().Mul(nanoseconds(l.window.start, l.billedThrough)))
	}
	from := l.window.start
	for _, r := range readings {
		area = area.Add(last.value.Decimal().Mul(nanoseconds(from, r.time)))
		last, from = r, r.time
	}
	area = area.Add(last.value.Decimal().Mul(nanoseconds(from, l.window.end)))
	if last.value.Type != record.Null {
		l.billing.show(l.field, last)
	}
	mean := record.DecimalValue(area.MustDiv(nanoseconds(l.window.start, l.window.end)))
	return mean.Trimmed(), nil
}

func nanoseconds(from, to time.Time) udecimal.Decimal {
	return udecimal.MustFromInt64(int64(to.Sub(from)), 0)
}

// readyLevels readies them for a session's row. The level that a window begins with
// counts for min and max of its field.
func (w *workspace) readyLevels(s *session) {
	for i, call := range w.spec.Values {
		l, isLevel := w.columns[i].(*level)
		if !isLevel {
			continue
		}
		l.window, l.billedThrough, l.billing = s.window, w.billedThrough(), &w.entry.billing
		carried, readings := l.billing.shownOf(l.field), l.sorted(s.group)
		if carried == nil || l.billedThrough.After(s.window.start) ||
			(len(readings) > 0 && readings[0].time.Equal(s.window.start)) {
			continue
		}
		for j, other := range w.spec.Values {
			if extreme, ok := w.columns[j].(*minOrMax); ok && other.Field == call.Field {
				extreme.add(s.group, &carried.value, nil)
			}
		}
	}
}

// billedThrough returns the end of the key's latest window that has a row with a level, or the zero time.
func (w *workspace) billedThrough() time.Time {
	if w.levels == nil {
		return time.Time{}
	}
	return w.entry.billing.timeOf(billedThroughField)
}

func (w *workspace) noteBilledThrough(end time.Time) {
	if w.levels != nil {
		w.entry.billing.showTime(billedThroughField, end)
	}
}

// holdsLevel reports whether any level that the key's rows have left is not 0.
func (w *workspace) holdsLevel() bool {
	return slices.ContainsFunc(w.levels, func(l *level) bool {
		shown := w.entry.billing.shownOf(l.field)
		return shown != nil && !isZero(&shown.value)
	})
}

// noteAnchor keeps the anchor of the record in s.input, for the windows that will have no record.
func (s *sessions) noteAnchor(at *stamp) {
	if s.levels != nil && s.Rules.Window.AnchorField != nil {
		s.entry.billing.show(anchorField, reading{*at, s.input[*s.Rules.Window.AnchorField]})
	}
}

// quietWindow returns an empty session for the window after the key's last row.
func (s *sessions) quietWindow() session {
	if anchor := s.entry.billing.shownOf(anchorField); anchor != nil && s.Rules.Window.AnchorField != nil {
		s.windows.anchorAt(anchor.value.Time())
	}
	window := s.windows.around(s.billedThrough())
	return session{window: window, first: window.start, last: window.start, since: s.end.Since, group: s.newGroup()}
}

// openQuietWindow opens the window that a level has gone on into, once that has begun, and reports whether it did.
func (s *sessions) openQuietWindow() bool {
	e := &s.entry
	if !s.holdsLevel() {
		return false
	}
	start := s.billedThrough()
	needed := !start.After(latest(s.end.RecordTime, s.before.Horizon)) || start.Before(s.end.Through)
	if len(e.open) > 0 {
		needed = e.open[0].window.start.After(start)
	}
	if needed {
		e.open = slices.Insert(e.open, 0, s.quietWindow())
		e.arrived = s.batch.Clock
	}
	return needed
}

// emitQuietWindows emits the rows that a level is owed for the time up to a later window.
func (s *sessions) emitQuietWindows(key []byte, until time.Time) error {
	for s.holdsLevel() && s.billedThrough().Before(until) {
		quiet := s.quietWindow()
		if err := s.emit(key, &quiet, closedByWindow); err != nil {
			return err
		}
	}
	return nil
}
