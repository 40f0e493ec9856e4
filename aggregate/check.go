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

// counterCheck follows a key's counters as its records are woven in, so that a record that
// would spoil a figure is rejected while its text is at hand.
type counterCheck struct {
	billing  billing     // as it will be once all that has been woven so far is billed
	stored   [][]reading // for each delta, the readings of the stored sessions
	followed []int       // how many of those billing has followed
	unknown  bool        // nothing is stored of the key
	// beforeSession is billing before the session under way, to go back to if that is unmatched.
	beforeSession billing
}

// beginCheck needs the entry's sessions in their groups.
func (s *sessions) beginCheck() {
	v, e := &s.check, &s.entry
	v.billing.copyFrom(&e.billing)
	v.beforeSession.copyFrom(&e.billing)
	v.unknown = e.version == 0
	if v.stored == nil {
		v.stored = make([][]reading, len(s.counters))
		v.followed = make([]int, len(s.counters))
	}
	for i, c := range s.counters {
		v.stored[i], v.followed[i] = v.stored[i][:0], 0
		for _, open := range e.open {
			v.stored[i] = append(v.stored[i], c.sorted(open.group)...)
		}
	}
}

// followStored follows a counter's stored readings for as long as they come before something.
func (s *sessions) followStored(c *counter, before func(*reading) bool) {
	v := &s.check
	for passed := &v.followed[c.index]; *passed < len(v.stored[c.index]); *passed++ {
		r := &v.stored[c.index][*passed]
		if !before(r) {
			return
		}
		_, _ = c.follow(&v.billing, r) // a flaw shows in its row
	}
}

// followSession follows the counters to the end of a session.
func (s *sessions) followSession(whole *session) {
	v := &s.check
	for _, c := range s.counters {
		s.followStored(c, func(r *reading) bool { return !r.time.After(whole.last) })
	}
	s.noteRow(&v.billing, whole)
	v.beforeSession.copyFrom(&v.billing)
}

// checkCounters returns why the record in s.input cannot count, or else moves the counters on.
// into is the session that it would join, or nil if it would begin one.
func (s *sessions) checkCounters(ev *event, into *session) error {
	v := &s.check
	if !s.typedCounter { // text may be no counter at all, so only a sure repeat is rejected
		return s.checkAllImplied(ev, into)
	}
	if from := s.end.Outliers; s.Time >= 0 && !from.IsZero() && ev.at.time.After(from) && !s.batch.Replay {
		// Were its date mistyped, its reading would pass for a reset or a new session.
		return fmt.Errorf("future: dated %s, more than a day after the rest of its batch, so its counters may be out of place; "+
			"correct its time, or replay it if that is right", record.TimeValue(ev.at.time))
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
		if r := (reading{ev.at, s.input[c.Field]}); r.value.Type != record.Null {
			if err := s.checkReading(c, &r, among); err != nil {
				return err
			}
		}
	}
	for _, c := range s.counters {
		if r := (reading{ev.at, s.input[c.Field]}); r.value.Type != record.Null {
			_, _ = c.follow(&v.billing, &r) // it has just been vetted
		}
	}
	return nil
}

// checkNewSession rejects what would count from 0, and may belong to a session that has been billed.
// A replay says that it does not, unless the record was late before.
func (s *sessions) checkNewSession(ev *event, into *session) error {
	if s.Rules.Ends < 0 || s.Time < 0 || (s.batch.Replay && ev.flags&allowsLate == 0) {
		return nil
	}
	b, t := &s.check.billing, ev.at.time
	if s.check.unknown && !s.before.Forgotten.IsZero() && !t.After(s.before.Forgotten) {
		return fmt.Errorf("too_old: dated %s, and sessions that ended by %s are no longer remembered; "+
			"if this one has not been billed, replay it, or else write it off", record.TimeValue(t), record.TimeValue(s.before.Forgotten))
	}
	if into != nil || b.ended.IsZero() || t.Sub(b.ended) > resentWithin {
		return nil
	}
	same, other := false, false
	mayHaveCrossed := !ev.at.ends() && t.Sub(b.ended) <= crossedWithin
	agrees := func(v, last *record.Value) bool {
		return record.Compare(v, last) == 0 || (mayHaveCrossed && !isZero(last) && !belowHalf(v, last))
	}
	compare := func(v *record.Value, last *reading) {
		switch {
		case v.Type == record.Null:
		case last == nil || last.value.Type == record.Null || !b.endsBetween(last, t) || !agrees(v, &last.value):
			other = true
		case !isZero(v):
			same = true
		}
	}
	for _, c := range s.counters {
		compare(&s.input[c.Field], &b.billed[c.index])
	}
	for _, r := range s.implied {
		if !r.Gauge && !r.ignored {
			compare(&s.input[r.Field], b.shownOf(r.field))
		}
	}
	if same && !other {
		return fmt.Errorf("counter: this record repeats the last readings of the session that ended at %s, or goes on from them; "+
			"if it is a session of its own, replay it, or else write it off", record.TimeValue(b.ended))
	}
	return nil
}

func (s *sessions) checkAllImplied(ev *event, into *session) error {
	for i := range s.implied {
		if err := s.checkImplied(&s.implied[i], ev, into); err != nil {
			return err
		}
	}
	return nil
}

func (s *sessions) checkImplied(r *impliedCounter, ev *event, into *session) error {
	first := reading{ev.at, r.number(&s.input[r.Field])}
	start := ev.at.time
	if r.Gauge || first.value.Type == record.Null {
		return nil
	}
	if into != nil {
		start = into.first
		if earlier := &r.first.best[into.group]; earlier.value.Type != record.Null && !earlier.time.After(first.time) {
			return nil
		}
	}
	if s.repeated(&s.check.billing, r, start, &first) == nil && !s.behindClosed(first.time) {
		return nil
	}
	return fmt.Errorf("counter: this record goes on with a session that has a row already, and %s(%s) would bill its counter again; %s",
		r.Function, r.Argument, r.advice())
}

// checkReading checks a reading against the one before it, and against the stored one after it.
func (s *sessions) checkReading(c *counter, r *reading, among bool) error {
	v := &s.check
	s.followStored(c, func(stored *reading) bool { return c.compare(stored, r) <= 0 })
	last := &v.billing.billed[c.index]
	ahead := v.stored[c.index][v.followed[c.index]:]
	if r.ends() && last.value.Type != record.Null && r.time.Before(last.time) {
		return errEndsEarly
	}
	growth, err := c.growth(&v.billing, last, r)
	for len(ahead) > 0 && !ahead[0].ends() && compareMoments(&ahead[0].stamp, &r.stamp, c.timed) == 0 {
		ahead = ahead[1:] // r covers it
	}
	if growth.Type == record.Null || r.ends() || len(ahead) == 0 {
		return err
	}
	next := &ahead[0]
	falls := record.Compare(&next.value, &r.value) < 0
	if among && len(ahead) >= wholeReadings && last.value.Type != record.Null && record.Compare(&last.value, &next.value) <= 0 {
		// Readings between these two may have been thinned out, so a drop there cannot be measured.
		if falls || record.Compare(&r.value, &last.value) < 0 {
			return fmt.Errorf("counter: %s is %s, on a stretch where it rose from %s to %s; correct it or write it off",
				c.Argument, r.value, last.value, next.value)
		}
	}
	if falls && !belowHalf(&next.value, &r.value) && !s.merger.stopsBefore(next.time) && !v.billing.endsBetween(r, next.time) {
		return fmt.Errorf("counter: %s is %s, and its next reading, of %s, is only %s; correct it or write it off",
			c.Argument, r.value, record.TimeValue(next.time), next.value)
	}
	return nil
}
