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
	budgetShare       = 4
	mostRoundBytes    = 8 << 20
	mostBufferedBytes = 48 << 20
	bytesPerKey       = 256
	keysAtOnce        = 512
)

func roundBytes(budgetBytes int) int   { return min(budgetBytes/budgetShare, mostRoundBytes) }
func keysPerRound(budgetBytes int) int { return max(1, roundBytes(budgetBytes)/bytesPerKey) }

// bufferedBytes is the most that is closed straight from memory, and so never goes to state and back.
func bufferedBytes(budgetBytes int) int { return min(budgetBytes/budgetShare, mostBufferedBytes) }

// sessions is the Step of an aggregate with Rules. The package comment follows it through a batch.
type sessions struct {
	Spec
	space  KeySpace
	state  table.Ranger
	batch  Batch
	before watermark // as the last batch left it

	// arrivals has this batch's records. If the Spec Folds, it has a group for each key and
	// window. Otherwise it has one for each key, whose only column is an eventBuffer.
	arrivals *groupTable
	folds    bool
	windows  windows
	closed   time.Time   // earlier batches have closed the windows that end by then
	taken    record.Rows // those of the rows being added that are not rejected
	scratch  []byte

	// From here on, for Close:
	phase  func(w table.Writer, budgetBytes int) (done bool, err error) // does the next round
	end    Ending
	now    [timerKinds]time.Time // timers fire up to these
	timers timers
	cursor []byte // the last key that visitAllKeys has seen
	workspace
	merger merger
	check  counterCheck
}

func openSessions(spec Spec, space KeySpace, state table.Ranger, batch Batch) (_ *sessions, err error) {
	s := &sessions{
		Spec:      spec,
		space:     space,
		state:     state,
		batch:     batch,
		folds:     spec.Folds(),
		windows:   newWindows(spec.Rules.Window),
		timers:    timers{space: space},
		workspace: newWorkspace(spec),
	}
	s.phase = s.applyArrivals
	if batch.ChecksCounters {
		s.merger.counters = spec.Counters()
		s.merger.other = make([]record.Value, len(s.input))
	}
	if s.before, err = loadWatermark(state, space); err != nil {
		return nil, err
	}
	s.closed = s.before.windowsClosed()
	s.arrivals, err = openGroupTable(state, spec.Values, func(w *words) columns {
		if s.folds {
			return newColumns(spec.Values, w)
		}
		return columns{&eventBuffer{}}
	})
	return s, err
}

// Folds reports whether an aggregate with Rules adds records to their groups as they come, and
// keeps each window under a key of its own. It can when no record bears on another.
func (s Spec) Folds() bool {
	return s.Rules.Ends < 0 && s.Rules.Joins < 0 && s.Rules.Idle == 0 && !s.Uses("delta", "time_weighted")
}

// Rejectable returns a test for the records that an aggregate may reject in its next batch, which therefore
// need their text. It is given their time field, and is nil if any may be. It holds for all partitions,
// as they have one watermark.
func Rejectable(spec Spec, space KeySpace, state table.Reader) (func(time.Time) bool, error) {
	r := spec.Rules
	if r.Window == nil || r.Ends >= 0 || r.Joins >= 0 || r.Idle > 0 || spec.Counters() != nil {
		return nil, nil
	}
	closed, err := WindowsClosed(spec, space, state)
	return closed.After, err
}

func (s *sessions) Add(c *record.Chunk, rows record.Rows) error {
	if !s.folds {
		s.buffer(c, rows)
		return nil
	}
	t := s.arrivals
	t.keys.Reset()
	s.taken = s.taken[:0]
	for _, row := range rows {
		i := int(row)
		at := s.batch.Clock
		if s.Time >= 0 {
			at = c.Vectors[s.Time].Time(i)
		}
		window := s.windows.in(at, c, i)
		if s.hasClosed(window.end) && !s.takesLate(s.batch.AllowsLate(c, i)) {
			late := make([]record.Value, len(c.Vectors))
			c.Load(i, late)
			if err := s.batch.Reject(c.Origin(i), late, lateForWindow(at, window.span), true); err != nil {
				return err
			}
			continue
		}
		t.keys.Add(c, i, s.By, window.packed)
		s.taken = append(s.taken, row)
	}
	t.add(c, s.taken, &s.batch, s.Time)
	return nil
}

// hasClosed reports whether an earlier batch closed the window that ends at a time.
func (s *sessions) hasClosed(windowEnd time.Time) bool {
	return s.Rules.Window != nil && !s.closed.Before(windowEnd)
}

func (s *sessions) Full(budgetBytes int) bool {
	if !s.folds {
		budgetBytes = bufferedBytes(budgetBytes)
	}
	return s.arrivals.sizeBytes() >= budgetBytes
}

func (s *sessions) Flush(w table.Writer) {
	s.flushArrivals(w)
	s.timers.flush(w)
}

func (s *sessions) flushArrivals(w table.Writer) {
	if !s.folds {
		s.spill(w)
	}
	s.arrivals.flush(w)
}

// Close goes through the phases applyArrivals, visitAllKeys if that is needed, and fireTimers.
// It can be begun again at any commit, as it leaves the watermark for last and does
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

// applyArrivals is one round of updating the keys that have records in this batch.
func (s *sessions) applyArrivals(w table.Writer, budgetBytes int) (done bool, err error) {
	if s.arrivals.sizeBytes() > bufferedBytes(budgetBytes) || s.arrivals.isSplit() {
		s.flushArrivals(w) // to be read back a round at a time
		return false, nil
	}
	drained, err := s.arrivals.drain(w, roundBytes(budgetBytes), keyOrder, func(groups []int) error {
		if !s.folds {
			s.events().prefetch(groups)
		}
		return s.updateKeys(w, s.entryKeys(groups), groups)
	})
	if drained {
		s.phase = s.fireTimers
		rulesChanged := s.before.Rules != "" && s.before.Rules != s.timerRules()
		if s.end.Flush || !s.end.Through.IsZero() || rulesChanged || s.lacksIndex() {
			s.phase = s.visitAllKeys
		}
	}
	return false, err
}

// entryKeys returns where the entries of some groups of arrivals are stored.
func (s *sessions) entryKeys(groups []int) [][]byte {
	keys := make([][]byte, len(groups))
	shared := make([]byte, 0, 32*len(groups))
	for i, group := range groups {
		start := len(shared)
		shared = s.space.appendEntryKey(shared, s.arrivals.index.key(group))
		keys[i] = slices.Clip(shared[start:])
	}
	return keys
}

// timerRules encodes the rules that timers are set by, as the watermark stores them.
// Once they change, a stored key may lack the timer that it needs.
func (s *sessions) timerRules() string {
	rules := fmt.Sprint(s.Rules.Idle, s.Rules.Timeout > 0)
	if s.Rules.Manual {
		rules += manualMark
	}
	return rules
}

// lacksIndex reports whether entries may have been stored with no index, so that this batch must make it.
func (s *sessions) lacksIndex() bool {
	return s.hasIndex() && s.before.Rules != "" && !s.before.Indexed
}

// flushesAll reports whether the batch leaves nothing that needs a timer to close it.
func (s *sessions) flushesAll() bool {
	isNarrowed := s.end.Picks != nil || s.end.OpenedBy > 0
	return s.end.Flush && !isNarrowed && !s.Rules.Manual && s.levels == nil && !s.Rules.Priced
}

// visitAllKeys is one round of updating every stored key. A scan cannot start in the
// middle, so it takes the keys in 256 ranges, by the first byte of their hashes.
func (s *sessions) visitAllKeys(w table.Writer, budgetBytes int) (done bool, err error) {
	if s.cursor == nil {
		s.cursor = append(s.space.prefix(nil, table.StateSessions), 0)
	}
	left := keysPerRound(budgetBytes)
	for {
		prefix := slices.Clone(s.cursor[:entryPrefixBytes+1])
		err := s.state.Scan(prefix, func(key, value []byte) error {
			switch {
			case bytes.Compare(key, s.cursor) <= 0:
				return nil
			case left == 0:
				return table.ErrStop
			}
			left--
			s.cursor = slices.Clone(key)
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

// fireTimers is one round of updating the keys whose timers are due. With none left, it ends the batch.
func (s *sessions) fireTimers(w table.Writer, budgetBytes int) (done bool, err error) {
	var keys [][]byte
	for kind, until := range s.now {
		if s.flushesAll() && kind != forgetTimer {
			until = time.Date(99999, 1, 1, 0, 0, 0, 0, time.UTC) // nothing is open, so these are all spent
		}
		fired, err := s.timers.fire(s.state, w, kind, until, keysPerRound(budgetBytes)-len(keys))
		if err != nil {
			return false, err
		}
		keys = append(keys, fired...)
	}
	if len(keys) == 0 {
		return true, s.finish(w)
	}
	slices.SortFunc(keys, bytes.Compare)
	keys = slices.CompactFunc(keys, bytes.Equal)
	for some := range slices.Chunk(keys, keysAtOnce) {
		if err := s.updateKeys(w, some, nil); err != nil {
			return false, err
		}
	}
	return false, nil
}

// finish stores the new watermark, and tells when the next session may time out.
func (s *sessions) finish(w table.Writer) error {
	after := s.before
	after.Horizon = s.now[recordTimer]
	after.Rules = s.timerRules()
	after.Indexed = s.hasIndex()
	after.Closed = latest(after.Closed, s.end.Through)
	if s.Rules.Manual {
		after.Closed = latest(after.Closed, s.closed)
	}
	after.age(s.batch.Clock, s.end.RecordTime, s.Rules.Remember)
	w.Put(s.space.watermarkKey(), watermarkFormat.Marshal(after))

	arrived, err := s.timers.earliest(s.state, timeoutTimer)
	if !arrived.IsZero() {
		s.batch.Outcome.TimeoutAt = arrived.Add(s.Rules.Timeout)
	}
	return err
}
