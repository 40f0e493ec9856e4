package aggregate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

var errUnmatched = errors.New("unmatched: no session is open for this record, and its kind cannot open one")

// merger joins one key's records and its stored sessions into sessions, in one pass
// in order of time. It holds no record that it has passed, and no session that is due.
type merger struct {
	key    []byte
	stored []session
	taken  int // of those

	current  session
	underWay bool
	opened   bool    // current has a part that can open a session
	waiting  []event // for that

	counters []int // the fields to vet, if any
	events   []event
	other    []record.Value // a second row, to compare with
}

// stopsBefore reports whether a session ends between the record in hand and a later time.
func (v *merger) stopsBefore(t time.Time) bool {
	if v.underWay && v.current.stopped && v.current.last.Before(t) {
		return true
	}
	for _, s := range v.stored[v.taken:] {
		if s.stopped || !s.last.Before(t) {
			return s.last.Before(t)
		}
	}
	return false
}

func (s *sessions) mergeSessions(w table.Writer, key []byte, arrivals int) error {
	v, e := &s.merger, &s.entry
	if v.counters != nil {
		s.beginCheck()
	}
	v.key = key
	v.stored = append(v.stored[:0], e.open...)
	v.taken = 0
	e.open = e.open[:0]
	s.dropGroups()

	events, more, err := readEvents(v.events[:0], s.arrivals.columns[0].(*eventBuffer).of(arrivals))
	if err == nil && more {
		events, err = s.mergeSpilled(w, key[entryKeyStart:], events)
	}
	if err != nil {
		return err
	}
	v.events = events
	if _, err := s.mergeEventsBefore(events, nil); err != nil {
		return err
	}
	if err := s.mergeStored(nil); err != nil {
		return err
	}
	return s.endSession()
}

// mergeEventsBefore takes in the records before a moment, or all if that is nil, and returns the rest.
func (s *sessions) mergeEventsBefore(events []event, until *stamp) ([]event, error) {
	slices.SortFunc(events, s.compareEvents)
	for i := range events {
		if until != nil && compareMoments(&events[i].at, until, s.Time >= 0) >= 0 {
			return slices.Delete(events, 0, i), nil
		}
		if err := s.mergeEvent(&events[i]); err != nil {
			return nil, err
		}
	}
	return events[:0], nil
}

// compareEvents puts the greatest readings of a moment first, so that
// which records are rejected does not depend on the order of lines.
func (s *sessions) compareEvents(a, b event) int {
	v := &s.merger
	if order := compareMoments(&a.at, &b.at, s.Time >= 0); order != 0 || v.counters == nil {
		return order
	}
	// Damage shows when each is unpacked in its turn.
	_, _ = record.UnpackFields(a.fields, s.input, s.Rules.Kept)
	_, _ = record.UnpackFields(b.fields, v.other, s.Rules.Kept)
	for _, field := range v.counters {
		x, y := &s.input[field], &v.other[field]
		order := cmp.Compare(y.Type, x.Type) // a null is last
		if order == 0 && x.Type != record.Null {
			order = record.Compare(y, x)
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(a.flags&stops, b.flags&stops), bytes.Compare(a.fields, b.fields))
}

// mergeStored takes in the stored sessions that start by a moment, or all if that is nil.
func (s *sessions) mergeStored(until *stamp) error {
	v := &s.merger
	for ; v.taken < len(v.stored); v.taken++ {
		stored := &v.stored[v.taken]
		if until != nil && stored.first.After(until.time) {
			break
		}
		if err := s.endSessionBefore(stored); err != nil {
			return err
		}
		if err := s.extend(stored, true); err != nil {
			return err
		}
		if err := s.restore(v.current.group, stored.values); err != nil {
			return err
		}
	}
	return nil
}

func (s *sessions) mergeEvent(ev *event) error {
	v, t := &s.merger, ev.at.time
	fragment := session{window: s.windowOf(t), first: t, last: t, stopped: ev.at.ends(), since: s.end.Since}
	late := s.lateness(&fragment)
	fragment.late = late != nil
	if fragment.late && !s.takesLate() && ev.flags&allowsLate == 0 {
		return s.reject(ev, late, true)
	}
	if err := s.mergeStored(&ev.at); err != nil {
		return err
	}
	if err := s.endSessionBefore(&fragment); err != nil {
		return err
	}
	if v.counters != nil {
		if err := s.unpack(ev); err != nil {
			return err
		}
		var into *session
		if v.underWay {
			into = &v.current
		}
		if reason := s.checkCounters(ev, into); reason != nil {
			return s.reject(ev, reason, false)
		}
	}
	if err := s.extend(&fragment, fragment.late || ev.flags&opens != 0); err != nil {
		return err
	}
	if !v.opened {
		v.waiting = append(v.waiting, *ev)
		return nil
	}
	return s.addToSession(ev)
}

// lateness returns why a record is late, or nil.
func (s *sessions) lateness(fragment *session) error {
	if err := s.lateForWindow(fragment.first, fragment.window); err != nil || !s.behindClosed(fragment.first) {
		return err
	}
	advice := "replay it as a further row"
	if s.merger.counters != nil && len(s.counters) == 0 && s.typedCounter {
		advice = "write it off if that row has its counters"
	}
	return fmt.Errorf("late: dated %s, and its session ended at %s and has closed; %s, or see close.grace",
		record.TimeValue(fragment.first), record.TimeValue(s.entry.closed), advice)
}

func (s *sessions) behindClosed(t time.Time) bool {
	return !s.entry.closed.IsZero() && !t.After(s.entry.closed)
}

// extend makes a stored session or a record part of the session under way, or begins one with it.
func (s *sessions) extend(fragment *session, opens bool) error {
	v := &s.merger
	if !v.underWay {
		v.current = *fragment
		v.underWay = true
		v.opened = false
		v.current.group = s.newGroup()
	}
	if fragment.last.After(v.current.last) {
		v.current.last = fragment.last
	}
	v.current.stopped = v.current.stopped || fragment.stopped
	v.current.since = min(v.current.since, fragment.since)
	if !opens || v.opened {
		return nil
	}
	v.opened = true
	return v.eachWaiting(s.addToSession)
}

func (v *merger) eachWaiting(visit func(*event) error) error {
	for i := range v.waiting {
		if err := visit(&v.waiting[i]); err != nil {
			return err
		}
	}
	v.waiting = v.waiting[:0]
	return nil
}

// endSessionBefore ends the session under way, unless the next part goes on with it.
func (s *sessions) endSessionBefore(next *session) error {
	if v := &s.merger; v.underWay && s.Rules.continues(&v.current, next) {
		return nil
	}
	return s.endSession()
}

// endSession puts the session under way among the open ones, and closes them if it is due.
func (s *sessions) endSession() error {
	v, e := &s.merger, &s.entry
	if !v.underWay {
		return nil
	}
	v.underWay = false
	if !v.opened {
		s.check.billing.copyFrom(&s.check.beforeSession)
		return v.eachWaiting(func(ev *event) error { return s.reject(ev, errUnmatched, false) })
	}
	if v.counters != nil {
		s.followSession(&v.current)
	}
	e.open = append(e.open, v.current)
	if !s.isDue(&v.current) {
		return nil
	}
	defer s.dropGroups()
	return s.closeFirst(v.key, len(e.open), "")
}

// addToSession adds a record to the values of the session under way.
func (s *sessions) addToSession(ev *event) error {
	if err := s.unpack(ev); err != nil {
		return err
	}
	s.entry.arrived = s.batch.Clock
	group := s.merger.current.group
	for i := range s.Values {
		if field := s.Values[i].Field; field < 0 {
			s.columns[i].add(group, nil, &ev.at)
		} else if v := &s.input[field]; v.Type != record.Null {
			s.columns[i].add(group, v, &ev.at)
		}
	}
	for _, r := range s.implied {
		if v := r.number(&s.input[r.Field]); v.Type != record.Null {
			r.first.add(group, &v, &ev.at)
		}
	}
	return nil
}

func (s *sessions) unpack(ev *event) error {
	_, err := record.UnpackFields(ev.fields, s.input, s.Rules.Kept)
	return err
}

func (s *sessions) reject(ev *event, reason error, late bool) error {
	if err := s.unpack(ev); err != nil {
		return err
	}
	return s.batch.Reject(ev.at.origin, s.input, reason, late)
}
