package aggregate

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

var errUnmatched = errors.New("unmatched: no session is open for this record, and its kind cannot open one")

// merger makes sessions of one key's buffered records and its stored sessions, in one pass
// in order of time. It holds no record that it has passed, and no session that is due.
//
// A fragment is a stored session, or a record seen as a session of its own. Each one in
// turn either continues the session under way, or ends that and begins the next.
type merger struct {
	key    []byte    // of the entry
	events []event   // the key's records
	stored []session // the key's sessions before this batch
	taken  int       // how many of those have been merged

	underWay bool
	current  session // the one under way
	opened   bool    // it has a fragment that can open a session
	waiting  []event // its records, until it has

	counters []int          // the fields to check, if any
	other    []record.Value // a second row, to compare with
}

// stopsBefore reports whether a session ends between the record in hand and a later time.
func (m *merger) stopsBefore(t time.Time) bool {
	if m.underWay && m.current.stopped && m.current.last.Before(t) {
		return true
	}
	for _, s := range m.stored[m.taken:] {
		if s.stopped || !s.last.Before(t) {
			return s.last.Before(t)
		}
	}
	return false
}

// mergeSessions takes a group of arrivals into the entry. It emits the sessions that are due on the way.
func (s *sessions) mergeSessions(w table.Writer, key []byte, group int) error {
	m := &s.merger
	e := &s.entry
	if m.counters != nil {
		s.beginCheck()
	}
	m.key = key
	m.stored = append(m.stored[:0], e.open...)
	m.taken = 0
	e.open = e.open[:0]
	s.dropGroups()

	events, more, err := readEvents(m.events[:0], s.events().of(group))
	if err == nil && more {
		events, err = s.mergeSpilled(w, key[entryKeyStart:], events)
	}
	if err != nil {
		return err
	}
	m.events = events
	if _, err := s.mergeEventsBefore(events, nil); err != nil {
		return err
	}
	if err := s.mergeStored(nil); err != nil {
		return err
	}
	return s.endSession()
}

// mergeEventsBefore merges the records before a moment, or all if that is nil, and returns the rest.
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

// compareEvents orders records by moment. It puts the greatest readings of a moment first, so that
// which records are rejected does not depend on the order of lines.
func (s *sessions) compareEvents(a, b event) int {
	m := &s.merger
	if order := compareMoments(&a.at, &b.at, s.Time >= 0); order != 0 || m.counters == nil {
		return order
	}
	// Damage shows when each is unpacked in its turn.
	_, _ = record.UnpackFields(a.fields, s.input, s.Rules.Kept)
	_, _ = record.UnpackFields(b.fields, m.other, s.Rules.Kept)
	for _, field := range m.counters {
		x, y := &s.input[field], &m.other[field]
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

// mergeStored merges the stored sessions that start by a moment, or all if that is nil.
func (s *sessions) mergeStored(until *stamp) error {
	m := &s.merger
	for ; m.taken < len(m.stored); m.taken++ {
		stored := &m.stored[m.taken]
		if until != nil && stored.first.After(until.time) {
			break
		}
		if err := s.endSessionBefore(stored); err != nil {
			return err
		}
		if err := s.extend(stored, true); err != nil {
			return err
		}
		if err := s.restore(m.current.group, stored.values); err != nil {
			return err
		}
	}
	return nil
}

// mergeEvent rejects a record, or makes it part of a session after the stored ones that start by its time.
func (s *sessions) mergeEvent(ev *event) error {
	m := &s.merger
	t := ev.at.time
	if w := s.Rules.Window; w != nil && w.AnchorField != nil {
		if err := s.unpack(ev); err != nil {
			return err
		}
	}
	fragment := session{window: s.windows.of(t, s.input), first: t, last: t, stopped: ev.at.ends(), since: s.end.Since}
	late := s.lateness(&fragment)
	fragment.late = late != nil
	if fragment.late && !s.takesLate(ev.flags&allowsLate != 0) {
		return s.reject(ev, late, true)
	}
	if err := s.mergeStored(&ev.at); err != nil {
		return err
	}
	if err := s.endSessionBefore(&fragment); err != nil {
		return err
	}
	if m.counters != nil {
		if err := s.unpack(ev); err != nil {
			return err
		}
		var into *session
		if m.underWay {
			into = &m.current
		}
		if reason := s.checkCounters(ev, into); reason != nil {
			return s.reject(ev, reason, false)
		}
	}
	if err := s.extend(&fragment, fragment.late || ev.flags&opens != 0); err != nil {
		return err
	}
	if !m.opened {
		m.waiting = append(m.waiting, *ev)
		return nil
	}
	return s.addToSession(ev)
}

// lateness returns why a record is late, or nil.
func (s *sessions) lateness(fragment *session) error {
	if s.hasClosed(fragment.window.end) {
		return lateForWindow(fragment.first, fragment.window)
	}
	if !s.behindClosed(fragment.first) {
		return nil
	}
	advice := lateAdvice
	if s.merger.counters != nil && len(s.counters) == 0 && s.typedCounter {
		advice = "write it off if that row has its counters"
	}
	return lateForSession(fragment.first, s.entry.closed, advice)
}

// behindClosed reports whether a time is no later than the key's last session that when or idle closed.
func (s *sessions) behindClosed(t time.Time) bool {
	return !s.entry.closed.IsZero() && !t.After(s.entry.closed)
}

// extend makes a fragment part of the session under way, or begins one with it.
// The first fragment that can open a session lets the records before it count.
func (s *sessions) extend(fragment *session, opens bool) error {
	m := &s.merger
	if !m.underWay {
		m.current = *fragment
		m.underWay = true
		m.opened = false
		m.current.group = s.newGroup()
	}
	if fragment.last.After(m.current.last) {
		m.current.last = fragment.last
	}
	m.current.stopped = m.current.stopped || fragment.stopped
	m.current.since = min(m.current.since, fragment.since)
	if !opens || m.opened {
		return nil
	}
	m.opened = true
	return m.eachWaiting(s.addToSession)
}

// eachWaiting visits and drops the records that wait for their session to open.
func (m *merger) eachWaiting(visit func(*event) error) error {
	for i := range m.waiting {
		if err := visit(&m.waiting[i]); err != nil {
			return err
		}
	}
	m.waiting = m.waiting[:0]
	return nil
}

// endSessionBefore ends the session under way, unless the next fragment goes on with it.
func (s *sessions) endSessionBefore(next *session) error {
	if m := &s.merger; m.underWay && s.Rules.continues(&m.current, next) {
		return nil
	}
	return s.endSession()
}

// endSession puts the session under way among the open ones, and closes them all if it is due.
// If nothing opened it, its records are rejected.
func (s *sessions) endSession() error {
	m := &s.merger
	e := &s.entry
	if !m.underWay {
		return nil
	}
	m.underWay = false
	if !m.opened {
		s.check.billing.copyFrom(&s.check.beforeSession)
		return m.eachWaiting(func(ev *event) error { return s.reject(ev, errUnmatched, false) })
	}
	if m.counters != nil {
		s.followSession(&m.current)
	}
	e.open = append(e.open, m.current)
	if !s.isDue(&m.current) {
		return nil
	}
	defer s.dropGroups()
	return s.closeFirst(m.key, len(e.open), "")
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
	s.noteAnchor(&ev.at)
	for _, r := range s.implied {
		if v := r.number(&s.input[r.Field]); v.Type != record.Null {
			r.first.add(group, &v, &ev.at)
		}
	}
	return nil
}

// unpack puts the fields of a record in s.input.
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
