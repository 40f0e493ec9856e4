package aggregate

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// Closing a group writes several times what the group held, so a round takes a part of the budget.
const (
	budgetShare    = 4
	mostRoundBytes = 8 << 20
	bytesPerKey    = 256
	keysAtOnce     = 512
)

// sessions is an aggregate with Rules.
//
// During a batch it only gathers, in a table. Where the order of records cannot
// matter, that folds them into a group for each key and window. Otherwise it keeps
// each key's records. Close then takes one key at a time, with its stored entry.
type sessions struct {
	Spec
	space    KeySpace
	batch    Batch
	state    table.Ranger
	arrivals *groupTable
	folds    bool
	before   watermark
	window   span // the last one that was worked out
	taken    [][]record.Value
	scratch  []byte

	// From here on, for Close:
	phase  func(w table.Writer, budgetBytes int) (done bool, err error)
	end    Ending
	now    [timerKinds]time.Time // alarms ring up to these
	timers timers
	cursor []byte // the last key that the review has seen
	workspace
	merger merger
	check  counterCheck
}

func openSessions(spec Spec, space KeySpace, state table.Ranger, batch Batch) (_ *sessions, err error) {
	s := &sessions{
		Spec:      spec,
		batch:     batch,
		state:     state,
		folds:     spec.Folds(),
		timers:    timers{space: space},
		workspace: newWorkspace(spec),
	}
	s.space = space
	s.phase = s.applyArrivals
	if batch.ChecksCounters {
		s.merger.counters = spec.Counters()
		s.merger.other = make([]record.Value, len(s.input))
	}
	if _, err := table.Load(state, space.watermarkKey(), watermarkFormat, &s.before); err != nil {
		return nil, err
	}
	s.arrivals, err = openGroupTable(state, spec.Values, func() columns {
		if s.folds {
			return newColumns(spec.Values)
		}
		return columns{&eventBuffer{}}
	})
	return s, err
}

// Folds reports whether an aggregate with Rules keeps each window under a key of
// its own, as it can when no record bears on another.
func (s Spec) Folds() bool {
	return s.Rules.Ends < 0 && s.Rules.Joins < 0 && s.Rules.Idle == 0 &&
		!slices.ContainsFunc(s.Values, func(c Call) bool { return c.Function == "delta" })
}

func (s *sessions) windowOf(t time.Time) span {
	if s.Rules.Window != nil && !s.window.holds(t) {
		s.window = s.Rules.Window.around(t)
	}
	return s.window
}

// lateForWindow returns why a record's window cannot take it, or nil.
func (s *sessions) lateForWindow(t time.Time, window span) error {
	if s.Rules.Window == nil || s.before.Horizon.Before(window.end) {
		return nil
	}
	return fmt.Errorf(
		"late: dated %s, in a window that ended at %s and has closed; replay it as a further row, or see close.grace",
		record.TimeValue(t), record.TimeValue(window.end))
}

// takesLate reports whether any record that is late makes a further row.
func (s *sessions) takesLate() bool { return s.Rules.EmitLate || s.batch.AllowsAllLate }

func (s *sessions) Add(rows [][]record.Value, origins []record.Origin) error {
	if !s.folds {
		s.buffer(rows, origins)
		return nil
	}
	t := s.arrivals
	s.taken = s.taken[:0]
	for i, row := range rows {
		at := s.batch.stamp(row, s.Time, origins[i])
		window := s.windowOf(at.time)
		if s.Rules.Window != nil && !s.before.Horizon.Before(window.end) && !s.takesLate() && !s.batch.AllowsLate(row) {
			if err := s.batch.Reject(origins[i], row, s.lateForWindow(at.time, window), true); err != nil {
				return err
			}
			continue
		}
		t.keys = appendTime(appendTime(record.AppendKey(t.keys, row, s.By), window.start), window.end)
		t.endKey()
		t.stamps, s.taken = append(t.stamps, at), append(s.taken, row)
	}
	t.add(s.taken)
	return nil
}

func (s *sessions) Full(budgetBytes int) bool {
	if !s.folds {
		budgetBytes = bufferedBytes(budgetBytes)
	}
	return s.arrivals.sizeBytes() >= budgetBytes
}

// bufferedBytes is the most that is closed straight from memory, and so never goes to state and back.
func bufferedBytes(budgetBytes int) int { return 2 * roundBytes(budgetBytes) }
func keysPerRound(budgetBytes int) int  { return max(1, roundBytes(budgetBytes)/bytesPerKey) }
func roundBytes(budgetBytes int) int    { return min(budgetBytes/budgetShare, mostRoundBytes) }

func (s *sessions) Flush(w table.Writer) {
	s.flushArrivals(w)
	s.timers.flush(w)
}

func (s *sessions) flushArrivals(w table.Writer) {
	if !s.folds {
		s.spill(w)
	}
	s.arrivals.Flush(w)
}

// Close can be begun again at any commit, as it leaves the mark for last and does
// nothing to a key that it has seen before.
func (s *sessions) Close(w table.Writer, budgetBytes int, end Ending) (done bool, err error) {
	s.end = end
	s.now = [timerKinds]time.Time{
		recordTimer:  s.before.Horizon,
		timeoutTimer: s.batch.Clock.Add(-s.Rules.Timeout),
		forgetTimer:  s.batch.Clock.Add(-s.Rules.Remember),
	}
	if horizon := end.RecordTime.Add(-s.Rules.Grace); horizon.After(s.before.Horizon) {
		s.now[recordTimer] = horizon
	}
	return s.phase(w, budgetBytes)
}

func (s *sessions) applyArrivals(w table.Writer, budgetBytes int) (bool, error) {
	if s.arrivals.sizeBytes() > bufferedBytes(budgetBytes) || s.arrivals.isSplit() {
		s.flushArrivals(w) // to be read back a round at a time
		return false, nil
	}
	done, err := s.arrivals.drain(w, roundBytes(budgetBytes), true, func(groups []int) error {
		keys := make([][]byte, len(groups))
		room := make([]byte, 0, 32*len(groups))
		for i, group := range groups {
			start := len(room)
			room = s.space.appendEntryKey(room, s.arrivals.index.key(group))
			keys[i] = slices.Clip(room[start:])
		}
		if !s.folds {
			s.arrivals.columns[0].(*eventBuffer).prefetch(groups)
		}
		return s.updateKeys(w, keys, groups)
	})
	if done {
		s.phase = s.fireTimers
		if s.end.Flush || (s.before.Rules != "" && s.before.Rules != s.timerRules()) {
			s.phase = s.visitAllKeys
		}
	}
	return false, err
}

func (s *sessions) timerRules() string { return fmt.Sprint(s.Rules.Idle, s.Rules.Timeout > 0) }

// visitAllKeys looks at every key, for a flush or after a change to the rules. A scan
// cannot start in the middle, so it goes by the first byte of the hash.
func (s *sessions) visitAllKeys(w table.Writer, budgetBytes int) (bool, error) {
	if s.cursor == nil {
		s.cursor = append(s.space.prefix(nil, table.StateSessions), 0)
	}
	for left := keysPerRound(budgetBytes); ; {
		prefix := slices.Clone(s.cursor[:entryPrefixBytes+1])
		err := s.state.Scan(prefix, func(key, value []byte) error {
			switch {
			case bytes.Compare(key, s.cursor) <= 0:
				return nil
			case left == 0:
				return table.ErrStop
			}
			left, s.cursor = left-1, slices.Clone(key)
			return s.updateKey(w, s.cursor, value, noArrivals)
		})
		if err != nil || left == 0 {
			return false, err
		}
		prefix[entryPrefixBytes]++
		if prefix[entryPrefixBytes] == 0 {
			s.phase = s.fireTimers
			return false, nil
		}
		s.cursor = prefix
	}
}

func (s *sessions) fireTimers(w table.Writer, budgetBytes int) (done bool, err error) {
	var keys [][]byte
	for kind, until := range s.now {
		if s.end.Flush && kind != forgetTimer {
			until = time.Date(99999, 1, 1, 0, 0, 0, 0, time.UTC) // nothing is open, so these are all spent
		}
		if keys, err = s.timers.fire(s.state, w, kind, until, keys, keysPerRound(budgetBytes)); err != nil {
			return false, err
		}
	}
	if len(keys) == 0 {
		return true, s.finish(w)
	}
	slices.SortFunc(keys, bytes.Compare)
	for some := range slices.Chunk(slices.CompactFunc(keys, bytes.Equal), keysAtOnce) {
		if err := s.updateKeys(w, some, nil); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (s *sessions) finish(w table.Writer) error {
	after := s.before
	after.Horizon, after.Rules = s.now[recordTimer], s.timerRules()
	after.age(s.batch.Clock, s.end.RecordTime, s.Rules.Remember)
	w.Put(s.space.watermarkKey(), watermarkFormat.Marshal(after))
	arrived, err := s.timers.earliest(s.state, timeoutTimer)
	if !arrived.IsZero() {
		s.batch.Outcome.TimeoutAt = arrived.Add(s.Rules.Timeout)
	}
	return err
}
