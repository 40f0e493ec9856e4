package aggregate

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
)

// noArrivals stands for the group of a key that has no records in this batch.
const noArrivals = -1

// updateKeys calls updateKey for some ascending keys of entries, which it reads in one
// pass. Groups has each key's group of arrivals, or is nil.
func (s *sessions) updateKeys(w table.Writer, keys [][]byte, groups []int) error {
	next := 0
	updateNext := func(stored []byte) error {
		key, group := keys[next], noArrivals
		if groups != nil {
			group = groups[next]
		}
		next++
		return s.updateKey(w, key, stored, group)
	}
	err := s.state.Pick(keys, func(key, stored []byte) error {
		for !bytes.Equal(keys[next], key) { // Pick passes over new keys
			if err := updateNext(nil); err != nil {
				return err
			}
		}
		return updateNext(stored)
	})
	for err == nil && next < len(keys) {
		err = updateNext(nil)
	}
	return err
}

// updateKey brings one entry to the end of the batch: it takes in its group of arrivals,
// closes what is due, and writes back the rest. It keeps the key's memory.
func (s *sessions) updateKey(w table.Writer, key, stored []byte, group int) error {
	err := s.load(stored, s.before.Horizon)
	if err != nil {
		return err
	}
	s.tallyOpen(-1)
	wasListed := s.isListed() && !s.lacksIndex()
	switch {
	case group == noArrivals:
	case s.folds:
		err = s.fold(key, group)
	default:
		err = s.mergeSessions(w, key, group)
	}
	if err != nil {
		return err
	}
	if err := s.closeDue(key); err != nil {
		return err
	}
	s.tallyOpen(1)
	s.save(w, key, stored)
	switch listed := s.isListed(); {
	case listed && !wasListed:
		w.Put(s.space.indexKey(key[entryKeyStart:]), indexed)
	case wasListed && !listed:
		w.Delete(s.space.indexKey(key[entryKeyStart:]))
	}
	return nil
}

// isListed reports whether the entry belongs in the index.
func (w *workspace) isListed() bool {
	return w.spec.hasIndex() && (len(w.entry.open) > 0 || w.holdsLevel())
}

// tallyOpen adds the entry's open sessions and their control totals to the batch's
// Outcome, or with a sign of -1 takes them out. Doing both leaves the change.
func (s *sessions) tallyOpen(sign int64) {
	o := s.batch.Outcome
	o.Opened += sign * int64(len(s.entry.open))
	if o.Amounts == nil {
		o.Amounts = make([]tally.Amount, len(s.Rules.Totals))
	}
	for i, value := range s.Rules.Totals {
		for _, open := range s.entry.open {
			total := s.columns[value].(*exactSum).total(open.group)
			if sign > 0 {
				o.Amounts[i].Take(&total)
			} else {
				o.Amounts[i].GiveBack(&total)
			}
		}
	}
}

// fold adds a group of arrivals to the one session that its key can have, if the Spec Folds.
func (s *sessions) fold(key []byte, group int) error {
	e := &s.entry
	if len(e.open) == 0 {
		window := s.windowOf(key[entryKeyStart:])
		late := s.hasClosed(window.end)
		e.open = append(e.open, session{window: window, since: s.end.Since, late: late, group: s.newGroup()})
	}
	e.arrived = s.batch.Clock
	only := &e.open[0]
	only.since = min(only.since, s.end.Since)
	s.packed = s.arrivals.columns.save(s.packed[:0], group)
	_, err := s.columns.merge(only.group, s.packed)
	return err
}

// windowOf returns the window in a group's key, if the Spec Folds.
func (s *sessions) windowOf(groupKey []byte) span {
	r := newReader(groupKey)
	for range s.By {
		r.value()
	}
	return r.span()
}

// isDue reports whether a session closes in this batch by its own records.
func (s *sessions) isDue(open *session) bool {
	// With no grace an end is final at once, even one dated ahead of the clock.
	if open.late || (open.stopped && s.Rules.Grace == 0) {
		return true
	}
	return s.isDueByTime(open) || s.isClosedThrough(open)
}

func (s *sessions) isDueByTime(open *session) bool {
	at, reason := s.Rules.due(open)
	return reason != "" && !at.After(s.now[recordTimer])
}

// isClosedThrough reports whether an operator has closed a session's window.
func (s *sessions) isClosedThrough(open *session) bool {
	return s.Rules.Window != nil && !open.window.end.After(latest(s.before.Closed, s.end.Through))
}

// closeDue emits the entry's sessions that close in this batch. One that is due takes all earlier
// ones with it, so that counters are billed in order and nothing open is behind entry.closed.
func (s *sessions) closeDue(key []byte) error {
	flushed := s.flushes(key)
	s.openQuietWindow()
	for {
		if err := s.closeDueOnce(key, flushed); err != nil || !s.openQuietWindow() {
			return err
		}
	}
}

func (s *sessions) closeDueOnce(key []byte, flushed bool) error {
	e := &s.entry
	due := 0
	for i := range e.open {
		if s.isDue(&e.open[i]) {
			due = i + 1
		}
	}
	var restReason string
	switch {
	case !s.Rules.StaysOpen():
		restReason = closedByBatch
	case s.Rules.Timeout > 0 && !e.arrived.After(s.now[timeoutTimer]):
		restReason = closedByTimeout
	case flushed:
		restReason = closedByFlush
	}
	return s.closeFirst(key, due, restReason)
}

// flushes reports whether the batch flushes an entry.
func (s *sessions) flushes(key []byte) bool {
	if !s.end.Flush || s.Rules.Manual {
		return false
	}
	isOldEnough := func(open session) bool { return open.since <= s.end.OpenedBy }
	if s.end.OpenedBy > 0 && !slices.ContainsFunc(s.entry.open, isOldEnough) {
		return false
	}
	by := s.output[:len(s.By)]
	return s.end.Picks == nil || (unpackKey(key[entryKeyStart:], by) == nil && s.end.Picks(by))
}

// closeFirst emits the entry's first few sessions as due, and then the rest if there is a reason for those.
func (s *sessions) closeFirst(key []byte, due int, restReason string) error {
	e := &s.entry
	closing := due
	if restReason != "" {
		closing = len(e.open)
	}
	for i := range closing {
		open := &e.open[i]
		reason := restReason
		switch {
		case open.late:
			reason = closedLate
		case i >= due:
		case s.isClosedThrough(open) && !s.isDueByTime(open) && !open.stopped:
			reason = closedByWindow
		default:
			_, reason = s.Rules.due(open)
		}
		if err := s.emitQuietWindows(key, open.window.start); err != nil {
			return err
		}
		if err := s.emit(key, open, reason); err != nil {
			return err
		}
	}
	e.open = slices.Delete(e.open, 0, closing)
	return nil
}

// emit hands on the row of a session that closes, and notes that in the entry.
func (s *sessions) emit(key []byte, closing *session, reason string) error {
	e := &s.entry
	if (reason == closedByWhen || reason == closedByIdle) && s.Time >= 0 {
		e.closed = closing.last
	}
	e.touched = s.batch.Clock
	if o := s.batch.Outcome; o.Since == 0 || closing.since < o.Since {
		o.Since = closing.since
	}
	row, flaw, err := s.row(key, closing, reason)
	if err != nil {
		return err
	}
	if s.batch.Closing != nil {
		s.batch.Closing(closing.first, closing.last)
	}
	return s.batch.Emit(row, cmp.Or(flaw, s.checkPriced(closing, reason)))
}

// save writes the entry back if it differs from what is stored, or deletes it if nothing in it matters any more.
func (s *sessions) save(w table.Writer, key, stored []byte) {
	e := &s.entry
	running := e.billing.running(s.Rules) || !s.billedThrough().IsZero() || s.mayGetFurtherRow()
	remembered := e.remembers() && e.touched.After(s.now[forgetTimer])
	if len(e.open) == 0 && !running && !remembered {
		if len(stored) > 0 {
			w.Delete(key)
		}
		return
	}
	if len(e.open) == 0 {
		e.arrived = time.Time{}
	}
	s.packed = s.packed[:0]
	for i := range e.open {
		start := len(s.packed)
		s.packed = s.columns.save(s.packed, e.open[i].group)
		e.open[i].values = s.packed[start:]
	}
	s.setTimers(key, running)
	s.scratch = e.append(s.scratch[:0])
	if !bytes.Equal(s.scratch, stored) {
		w.Put(key, s.keep(s.scratch))
	}
}

// setTimers sets those that the entry needs, unless it has one that fires no later.
// An entry with a running counter is never forgotten.
func (s *sessions) setTimers(key []byte, running bool) {
	e := &s.entry
	var wanted [timerKinds]time.Time
	for i := range e.open {
		at, reason := s.Rules.due(&e.open[i])
		if reason != "" && (wanted[recordTimer].IsZero() || at.Before(wanted[recordTimer])) {
			wanted[recordTimer] = at
		}
	}
	if len(e.open) == 0 && s.holdsLevel() {
		wanted[recordTimer] = s.billedThrough()
	}
	if wanted[recordTimer].IsZero() && s.mayGetFurtherRow() {
		wanted[recordTimer] = s.closedEarly()
	}
	if len(e.open) == 0 && !running {
		wanted[forgetTimer] = e.touched
	}
	if len(e.open) > 0 && s.Rules.Timeout > 0 {
		wanted[timeoutTimer] = e.arrived
	}
	for kind, at := range wanted {
		set := &e.timers[kind]
		if !set.After(s.now[kind]) || (s.flushesAll() && kind != forgetTimer) {
			*set = time.Time{} // it fires in this batch
		}
		if !at.IsZero() && (set.IsZero() || at.Before(*set)) {
			*set = at
			s.timers.add(kind, at, key[entryKeyStart:])
		}
	}
}
