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
	space  KeySpace
	batch  Batch
	store  table.Ranger
	table  *entries
	folds  bool
	before mark
	window span // the last one that was worked out
	taken  [][]record.Value
	event  []byte

	// From here on, for Close:
	phase  func(w table.Writer, budgetBytes int) (done bool, err error)
	end    Ending
	now    [alarmKinds]time.Time // alarms ring up to these
	alarms alarms
	cursor []byte // the last key that the review has seen
	work
	weaving weaving
	vetting vetting
}

func openSessions(spec Spec, space KeySpace, store table.Ranger, batch Batch) (_ *sessions, err error) {
	s := &sessions{
		Spec:   spec,
		batch:  batch,
		store:  store,
		folds:  spec.Folds(),
		alarms: alarms{space: space},
		work:   newWork(spec),
	}
	s.space = space
	s.phase = s.takeArrivals
	if batch.ChecksCounters {
		s.weaving.counters = spec.Counters()
		s.weaving.other = make([]record.Value, len(s.input))
	}
	if _, err := table.Load(store, space.markKey(), markFormat, &s.before); err != nil {
		return nil, err
	}
	s.table, err = openTable(store, spec.Values, func() columns {
		if s.folds {
			return newColumns(spec.Values)
		}
		return columns{&events{}}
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
		s.gather(rows, origins)
		return nil
	}
	t := s.table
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
		budgetBytes = gatheredBytes(budgetBytes)
	}
	return s.table.SizeBytes() >= budgetBytes
}

// gatheredBytes is the most that is closed straight from memory, and so never goes to state and back.
func gatheredBytes(budgetBytes int) int { return 2 * roundBytes(budgetBytes) }
func keysPerRound(budgetBytes int) int  { return max(1, roundBytes(budgetBytes)/bytesPerKey) }
func roundBytes(budgetBytes int) int    { return min(budgetBytes/budgetShare, mostRoundBytes) }

func (s *sessions) Flush(w table.Writer) {
	s.flushTable(w)
	s.alarms.flush(w)
}

func (s *sessions) flushTable(w table.Writer) {
	if !s.folds {
		s.spill(w)
	}
	s.table.Flush(w)
}

// Close can be begun again at any commit, as it leaves the mark for last and does
// nothing to a key that it has seen before.
func (s *sessions) Close(w table.Writer, budgetBytes int, end Ending) (done bool, err error) {
	s.end = end
	s.now = [alarmKinds]time.Time{
		recordAlarm:  s.before.Horizon,
		timeoutAlarm: s.batch.Clock.Add(-s.Rules.Timeout),
		forgetAlarm:  s.batch.Clock.Add(-s.Rules.Remember),
	}
	if horizon := end.RecordTime.Add(-s.Rules.Grace); horizon.After(s.before.Horizon) {
		s.now[recordAlarm] = horizon
	}
	return s.phase(w, budgetBytes)
}

func (s *sessions) takeArrivals(w table.Writer, budgetBytes int) (bool, error) {
	if s.table.SizeBytes() > gatheredBytes(budgetBytes) || s.table.split() {
		s.flushTable(w) // to be read back a round at a time
		return false, nil
	}
	done, err := s.table.drain(w, roundBytes(budgetBytes), true, func(groups []int) error {
		keys := make([][]byte, len(groups))
		room := make([]byte, 0, 32*len(groups))
		for i, group := range groups {
			start := len(room)
			room = s.space.appendEntryKey(room, s.table.groups.key(group))
			keys[i] = slices.Clip(room[start:])
		}
		if !s.folds {
			s.table.columns[0].(*events).prefetch(groups)
		}
		return s.update(w, keys, groups)
	})
	if done {
		s.phase = s.ringAlarms
		if s.end.Flush || (s.before.Rules != "" && s.before.Rules != s.alarmRules()) {
			s.phase = s.review
		}
	}
	return false, err
}

func (s *sessions) alarmRules() string { return fmt.Sprint(s.Rules.Idle, s.Rules.Timeout > 0) }

// review looks at every key, for a flush or after a change to the rules. A scan
// cannot start in the middle, so it goes by the first byte of the hash.
func (s *sessions) review(w table.Writer, budgetBytes int) (bool, error) {
	if s.cursor == nil {
		s.cursor = append(s.space.prefix(nil, table.StateSessions), 0)
	}
	for left := keysPerRound(budgetBytes); ; {
		prefix := slices.Clone(s.cursor[:entryPrefixBytes+1])
		err := s.store.Scan(prefix, func(key, value []byte) error {
			switch {
			case bytes.Compare(key, s.cursor) <= 0:
				return nil
			case left == 0:
				return table.ErrStop
			}
			left, s.cursor = left-1, slices.Clone(key)
			return s.settle(w, s.cursor, value, noArrivals)
		})
		if err != nil || left == 0 {
			return false, err
		}
		prefix[entryPrefixBytes]++
		if prefix[entryPrefixBytes] == 0 {
			s.phase = s.ringAlarms
			return false, nil
		}
		s.cursor = prefix
	}
}

func (s *sessions) ringAlarms(w table.Writer, budgetBytes int) (done bool, err error) {
	var keys [][]byte
	for kind, until := range s.now {
		if s.end.Flush && kind != forgetAlarm {
			until = time.Date(99999, 1, 1, 0, 0, 0, 0, time.UTC) // nothing is open, so these are all spent
		}
		if keys, err = s.alarms.ring(s.store, w, kind, until, keys, keysPerRound(budgetBytes)); err != nil {
			return false, err
		}
	}
	if len(keys) == 0 {
		return true, s.finish(w)
	}
	slices.SortFunc(keys, bytes.Compare)
	for some := range slices.Chunk(slices.CompactFunc(keys, bytes.Equal), keysAtOnce) {
		if err := s.update(w, some, nil); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (s *sessions) finish(w table.Writer) error {
	after := s.before
	after.Horizon, after.Rules = s.now[recordAlarm], s.alarmRules()
	after.age(s.batch.Clock, s.end.RecordTime, s.Rules.Remember)
	w.Put(s.space.markKey(), markFormat.Marshal(after))
	arrived, err := s.alarms.earliest(s.store, timeoutAlarm)
	if !arrived.IsZero() {
		s.batch.Outcome.TimeoutAt = arrived.Add(s.Rules.Timeout)
	}
	return err
}
