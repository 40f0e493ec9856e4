package aggregate

import (
	"errors"
	"slices"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// OpenSession is an open session as it stands.
type OpenSession struct {
	Row         []record.Value // that it would make now; valid only during the visit
	First, Last time.Time      // of its records; zero in a plain window
	Arrived     time.Time      // the clock of its key's last record's batch
	Since       uint64         // the earliest batch behind it
	// ClosesAt is the record time that closes it if no record comes, if there is one.
	ClosesAt time.Time
	ClosesBy string
}

// Search narrows EachOpen. The zero Search finds all.
type Search struct {
	By   []record.Value // one whole key, if the Spec FindsByKey
	From []byte         // what an earlier EachOpen returned
	Room func() bool    // is asked before each key
}

// FindsByKey reports whether the By fields alone tell where a key is stored.
func (s Spec) FindsByKey() bool { return s.Rules.Window == nil || !s.Folds() }

// EachOpen visits the open sessions in a partition's state. If there was no room
// for all, it returns where to go on from.
func EachOpen(
	spec Spec, space KeySpace, state table.Ranger, search Search, visit func(*OpenSession) error,
) (next []byte, err error) {
	mark, err := loadWatermark(state, space)
	if err != nil {
		return nil, err
	}
	from, to, err := search.keyRange(spec, space)
	if err != nil {
		return nil, err
	}
	w := newWorkspace(spec)
	err = state.Range(from, to, false, func(key, value []byte) error {
		if search.Room != nil && !search.Room() {
			next = slices.Clone(key[entryPrefixBytes:])
			return table.ErrStop
		}
		if err := w.load(value, mark.Horizon); err != nil {
			return err
		}
		return w.eachOpen(key, visit)
	})
	return next, err
}

// keyRange returns the keys of the entries to look at, from one up to but not including another.
func (s Search) keyRange(spec Spec, space KeySpace) (from, to []byte, err error) {
	if s.By == nil {
		prefix := space.prefix(nil, table.StateSessions)
		return slices.Concat(prefix, s.From), table.End(prefix), nil
	}
	if !spec.FindsByKey() {
		return nil, nil, errors.New("these sessions are stored by window, so a key alone does not find them")
	}
	var key []byte
	for i := range s.By {
		key = record.AppendKey(key, s.By, []int{i})
	}
	if spec.Folds() {
		key = span{}.append(key)
	}
	from = space.entryKey(key)
	return from, append(slices.Clone(from), 0), nil
}

// eachOpen visits the sessions of the entry that is loaded.
func (w *workspace) eachOpen(entryKey []byte, visit func(*OpenSession) error) (err error) {
	rules := w.spec.Rules
	for i := range w.entry.open {
		s := &w.entry.open[i]
		open := OpenSession{Arrived: w.entry.arrived, Since: s.since}
		if w.spec.Time >= 0 {
			open.First, open.Last = s.first, s.last
		}
		if at, reason := rules.due(s); reason != "" {
			open.ClosesAt = at.Add(rules.Grace).Truncate(time.Microsecond)
			open.ClosesBy = reason
		}
		if open.Row, _, err = w.row(entryKey, s, "open"); err != nil {
			return err
		}
		if err := visit(&open); err != nil {
			return err
		}
	}
	return nil
}
