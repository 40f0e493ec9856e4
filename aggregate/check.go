package aggregate

import (
	"errors"
	"fmt"
	"time"

	"example.com/weir/internal/record"
)

// A device that sends its last record again, with a new time, does so within this.
const resentWithin = time.Hour

// An update that crosses its session's last record is dated no more than this after it.
const crossedWithin = time.Minute

var errEndsEarly = errors.New("counter: this record ends a session, but later records of its key have been counted, " +
	"so there is no telling which session they belong to; " +
	"correct its time, or its key if the session is another, or write it off")

// counterCheck follows a key's counters as its records are merged, so that a record that
// would spoil a figure is rejected while its text is at hand.
type counterCheck struct {
	billing  billing     // as it will be once all that has been merged so far is billed
	stored   [][]reading // for each delta, the readings of the stored sessions
	followed []int       // how many of those billing has followed
	unknown  bool        // nothing is stored of the key
	// beforeSession is billing before the session under way, to go back to if that is unmatched.
	beforeSession billing
}

// beginCheck starts on a key. It needs the entry's sessions in their groups.
func (s *sessions) beginCheck() {
	check := &s.check
	e := &s.entry
	check.billing.copyFrom(&e.billing)
	check.beforeSession.copyFrom(&e.billing)
	check.unknown = e.version == 0
	if check.stored == nil {
		check.stored = make([][]reading, len(s.counters))
		check.followed = make([]int, len(s.counters))
	}
	for i, c := range s.counters {
		check.stored[i] = check.stored[i][:0]
		check.followed[i] = 0
		for _, open := range e.open {
			check.stored[i] = append(check.stored[i], c.sorted(open.group)...)
		}
	}
}

// followStored follows a counter's stored readings for as long as they come before something.
func (s *sessions) followStored(c *counter, before func(*reading) bool) {
	check := &s.check
	stored := check.stored[c.index]
	for next := &check.followed[c.index]; *next < len(stored); *next++ {
		r := &stored[*next]
		if !before(r) {
			return
		}
		_, _ = c.follow(&check.billing, r) // a flaw shows in its row
	}
}

// followSession follows the counters to the end of a session.
func (s *sessions) followSession(whole *session) {
	check := &s.check
	for _, c := range s.counters {
		s.followStored(c, func(r *reading) bool { return !r.time.After(whole.last) })
	}
	s.noteRow(&check.billing, whole)
	check.beforeSession.copyFrom(&check.billing)
}

// checkCounters returns why the record in s.input cannot count, or else moves the counters on.
// into is the session that it would join, or nil if it would begin one.
func (s *sessions) checkCounters(ev *event, into *session) error {
	check := &s.check
	if !s.typedCounter { // text may be no counter at all, so only a sure repeat is rejected
		return s.checkAllImplied(ev, into)
	}
	isOutlier := s.Time >= 0 && !s.end.Outliers.IsZero() && ev.at.time.After(s.end.Outliers)
	if isOutlier && !s.batch.Replay {
		// Were its date mistyped, its reading would pass for a reset or a new session.
		return fmt.Errorf("future: dated %s, more than a day after the rest of its batch, "+
			"so its counters may be out of place; correct its time, or replay it if that is right",
			record.TimeValue(ev.at.time))
	}
	among := into != nil && ev.at.time.Before(into.last) // the records of a stored session
	if among && ev.at.ends() {
		return errEndsEarly
	}
	if err := s.checkNewSession(ev, into); err != nil {
		return err
	}
	if err := s.checkAllImplied(ev, into); err != nil {
		return err
	}
	for _, c := range s.counters {
		r := reading{ev.at, s.input[c.Field]}
		if r.value.Type == record.Null {
			continue
		}
		if err := s.checkReading(c, &r, among); err != nil {
			return err
		}
	}
	for _, c := range s.counters {
		r := reading{ev.at, s.input[c.Field]}
		if r.value.Type != record.Null {
			_, _ = c.follow(&check.billing, &r) // it has just been checked
		}
	}
	return nil
}

// checkNewSession returns a reason to reject a record that would count from 0, and may belong to
// a session that has been billed. A replay says that it does not, unless the record was late before.
func (s *sessions) checkNewSession(ev *event, into *session) error {
	if s.Rules.Ends < 0 || s.Time < 0 || (s.batch.Replay && ev.flags&allowsLate == 0) {
		return nil
	}
	t := ev.at.time
	if forgotten := s.before.Forgotten; s.check.unknown && !forgotten.IsZero() && !t.After(forgotten) {
		return fmt.Errorf("too_old: dated %s, and sessions that ended by %s are no longer remembered; "+
			"if this one has not been billed, replay it, or else write it off",
			record.TimeValue(t), record.TimeValue(forgotten))
	}
	ended := s.check.billing.ended
	if into != nil || ended.IsZero() || t.Sub(ended) > resentWithin || !s.repeatsEndedSession(ev) {
		return nil
	}
	return fmt.Errorf("counter: this record repeats the last readings of the session that ended at %s, "+
		"or goes on from them; if it is a session of its own, replay it, or else write it off", record.TimeValue(ended))
}

// repeatsEndedSession reports whether all the readings of the record in s.input agree with the
// last ones of the session that has just ended, and not all of them are 0.
func (s *sessions) repeatsEndedSession(ev *event) bool {
	b := &s.check.billing
	t := ev.at.time
	mayHaveCrossed := !ev.at.ends() && t.Sub(b.ended) <= crossedWithin
	agrees := func(v, last *record.Value) bool {
		return record.Compare(v, last) == 0 || (mayHaveCrossed && !isZero(last) && !belowHalf(v, last))
	}
	var someAgree, someDiffer bool
	compare := func(v *record.Value, last *reading) {
		switch {
		case v.Type == record.Null:
		case last == nil || last.value.Type == record.Null || !b.endsBetween(last, t) || !agrees(v, &last.value):
			someDiffer = true
		case !isZero(v):
			someAgree = true
		}
	}
	for _, c := range s.counters {
		compare(&s.input[c.Field], &b.billed[c.index])
	}
	for _, c := range s.implied {
		if !c.Gauge && !c.ignored {
			compare(&s.input[c.Field], b.shownOf(c.field))
		}
	}
	return someAgree && !someDiffer
}

func (s *sessions) checkAllImplied(ev *event, into *session) error {
	for i := range s.implied {
		if err := s.checkImplied(&s.implied[i], ev, into); err != nil {
			return err
		}
	}
	return nil
}

// checkImplied returns a reason to reject a record that would be the first reading of a further
// row for a session, in which last or max would show again what an earlier row has.
func (s *sessions) checkImplied(c *impliedCounter, ev *event, into *session) error {
	first := reading{ev.at, c.number(&s.input[c.Field])}
	if c.Gauge || first.value.Type == record.Null {
		return nil
	}
	start := ev.at.time
	if into != nil {
		start = into.first
		earlier := &c.first.best[into.group]
		if earlier.value.Type != record.Null && !earlier.time.After(first.time) {
			return nil
		}
	}
	if s.repeated(&s.check.billing, c, start, &first) == nil && !s.behindClosed(first.time) {
		return nil
	}
	return fmt.Errorf("counter: this record goes on with a session that has a row already, "+
		"and %s(%s) would bill its counter again; %s", c.Function, c.Argument, c.advice())
}

// checkReading checks a reading of delta against the one before it, and against the stored one
// after it. Among means that it is dated among the records of a stored session.
func (s *sessions) checkReading(c *counter, r *reading, among bool) error {
	check := &s.check
	s.followStored(c, func(stored *reading) bool { return c.compare(stored, r) <= 0 })
	last := &check.billing.billed[c.index]
	hasLast := last.value.Type != record.Null
	if r.ends() && hasLast && r.time.Before(last.time) {
		return errEndsEarly
	}
	growth, err := c.growth(&check.billing, last, r)
	ahead := check.stored[c.index][check.followed[c.index]:]
	for len(ahead) > 0 && !ahead[0].ends() && compareMoments(&ahead[0].stamp, &r.stamp, c.timed) == 0 {
		ahead = ahead[1:] // r covers it
	}
	if growth.Type == record.Null || r.ends() || len(ahead) == 0 {
		return err
	}
	next := &ahead[0]
	fallsAfter := record.Compare(&next.value, &r.value) < 0
	// Readings on a rise may have been thinned out, so a drop there cannot be measured.
	onThinnedRise := among && len(ahead) >= wholeReadings && hasLast && record.Compare(&last.value, &next.value) <= 0
	if onThinnedRise && (fallsAfter || record.Compare(&r.value, &last.value) < 0) {
		return fmt.Errorf("counter: %s is %s, on a stretch where it rose from %s to %s; correct it or write it off",
			c.Argument, r.value, last.value, next.value)
	}
	if !fallsAfter || belowHalf(&next.value, &r.value) {
		return nil
	}
	if s.merger.stopsBefore(next.time) || check.billing.endsBetween(r, next.time) {
		return nil // the next reading is of another session
	}
	return fmt.Errorf("counter: %s is %s, and its next reading, of %s, is only %s; correct it or write it off",
		c.Argument, r.value, record.TimeValue(next.time), next.value)
}
