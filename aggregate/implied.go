package aggregate

import (
	"fmt"
	"slices"
	"time"

	"example.com/weir/internal/record"
)

// impliedCounter is last or max of a number, in a session. The number is taken for a counter:
// if the session were cut into two rows, the second would repeat what the first billed.
type impliedCounter struct {
	*Call
	field   uint32       // see fieldID
	value   int          // its place among the values
	first   *firstOrLast // a further column: a row's first reading shows whether the counter began again
	ignored bool         // the field is text that is no counter
}

// mayImplyCounter reports whether a call has an impliedCounter. A gauge has one too, so that
// calling it one changes nothing that is stored.
func (s Spec) mayImplyCounter(c Call) bool {
	isNumber := c.Type == record.Int || c.Type == record.Decimal || c.Type == record.Float
	return isNumber && (c.Function == "last" || c.Function == "max") && (s.Rules.Ends >= 0 || s.Rules.Idle > 0)
}

// isCounter reports a call that takes a number for a counter.
func (s Spec) isCounter(c Call) bool {
	return s.Rules != nil && (c.Function == "delta" || (s.mayImplyCounter(c) && !c.Gauge))
}

// hasTypedCounter reports whether any call takes a number for a counter, and not just text.
func (s Spec) hasTypedCounter() bool { return slices.ContainsFunc(s.Values, s.isCounter) }

// Counters returns the fields that are taken for cumulative counters.
func (s Spec) Counters() (fields []int) {
	for _, c := range s.Values {
		if (s.isCounter(c) || s.isTextCounter(c)) && !slices.Contains(fields, c.Field) {
			fields = append(fields, c.Field)
		}
	}
	return fields
}

// addImpliedCounters adds a column for the first reading of each implied counter.
func (w *workspace) addImpliedCounters() {
	for i := range w.spec.Values {
		call := &w.spec.Values[i]
		if !w.spec.mayImplyCounter(*call) {
			continue
		}
		rising := w.spec.Time >= 0 && !call.Gauge
		if last, ok := w.columns[i].(*firstOrLast); ok {
			last.rising = rising
		}
		first := &firstOrLast{sign: -1, rising: rising}
		w.columns = append(w.columns, first)
		w.implied = append(w.implied, impliedCounter{Call: call, field: fieldID(call), value: i, first: first})
	}
	w.addTextCounters()
}

// isNewSession reports whether a session that starts at a time is another than the one that showed a value.
// With `when`, only that ends a session, and an idle gap merely cuts it.
func (w *workspace) isNewSession(b *billing, shown *reading, start time.Time) bool {
	if rules := w.spec.Rules; rules.Ends < 0 {
		return start.Sub(shown.time) > rules.Idle
	}
	return b.endsBetween(shown, start)
}

// repeated returns the value of an earlier row that a row would bill again, given its start
// and its first reading. It returns nil if the session is new, or its counter has begun again.
func (w *workspace) repeated(b *billing, r *impliedCounter, start time.Time, first *reading) *reading {
	shown := b.shownOf(r.field)
	if r.Gauge || shown == nil || isZero(&shown.value) || w.isNewSession(b, shown, start) {
		return nil
	}
	if compareMoments(&first.stamp, &shown.stamp, w.spec.Time >= 0) > 0 && belowHalf(&first.value, &shown.value) {
		return nil
	}
	return shown
}

// advice tells the user how to keep a counter from being billed twice.
func (r *impliedCounter) advice() string {
	declare := ""
	if r.Type == record.String {
		declare = fmt.Sprintf("make %s an int or a decimal under collect.fields and ", r.Argument)
	}
	return fmt.Sprintf("%swrite delta(%s), which bills only the growth, or list %s under gauges if it is no counter",
		declare, r.Argument, r.Name)
}

// withholdRepeats takes a value that would bill a counter again out of its row, and returns that as a flaw.
func (w *workspace) withholdRepeats(s *session, values []record.Value) (flaw error) {
	for i := range w.implied {
		r := &w.implied[i]
		first := &r.first.best[s.group]
		if first.value.Type == record.Null {
			continue
		}
		if shown := w.repeated(&w.entry.billing, r, s.first, first); shown != nil {
			flaw = fmt.Errorf("counter: %s is %s, in a session whose earlier row gave %s; "+
				"correct this row to the growth, and for later ones %s",
				r.Name, values[r.value], shown.value, r.advice())
			values[r.value] = record.Value{}
		}
	}
	return flaw
}

// noteRow enters in b what a session's row shows, and its end if it has one.
func (w *workspace) noteRow(b *billing, s *session) {
	for i := range w.implied {
		w.noteShown(b, &w.implied[i], s)
	}
	if s.stopped {
		b.end(s.last, w.spec.Time >= 0)
	}
}

// noteShown enters what a session's row shows of one implied counter.
func (w *workspace) noteShown(b *billing, r *impliedCounter, s *session) {
	now := reading{stamp: stamp{time: s.last}}
	switch c := w.columns[r.value].(type) {
	case *firstOrLast:
		now = c.best[s.group]
		now.value = r.number(&now.value)
	case *minOrMax:
		now.value = c.best[s.group]
	}
	shown := b.shownOf(r.field)
	if w.spec.Rules.Ends < 0 { // an idle gap is measured from the last record, with a reading or without
		now.time = s.last
		if now.value.Type == record.Null && shown != nil && !w.isNewSession(b, shown, s.first) {
			now.value = shown.value
		}
	}
	if now.value.Type != record.Null {
		b.show(r.field, now)
	}
}
