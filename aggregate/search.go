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
	Arrived     time.Time
	Since       uint64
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

// EachOpen visits the open sessions in a partition's state. If there was no room for all, it returns where to
// go on from.
func EachOpen(spec Spec, space KeySpace, state table.Ranger, search Search, visit func(*OpenSession) error) (next []byte, err error) {
	w := newWorkspace(spec)
	prefix := space.prefix(nil, table.StateSessions)
	var stands watermark
	if _, err := table.Load(state, space.watermarkKey(), watermarkFormat, &stands); err != nil {
		return nil, err
	}
	from := slices.Concat(prefix, search.From)
	to := table.End(prefix)
	if search.By != nil {
		if !spec.FindsByKey() {
			return nil, errors.New("these sessions are stored by window, so a key alone does not find them")
		}
		var key []byte
		for i := range search.By {
			key = record.AppendKey(key, search.By, []int{i})
		}
		if spec.Folds() {
			key = appendTime(appendTime(key, time.Time{}), time.Time{})
		}
		from = space.entryKey(key)
		to = append(slices.Clone(from), 0)
	}
	err = state.Range(from, to, false, func(key, value []byte) error {
		if search.Room != nil && !search.Room() {
			next = slices.Clone(key[entryPrefixBytes:])
			return table.ErrStop
		}
		err := w.load(value, stands.Horizon)
		for i := 0; err == nil && i < len(w.entry.open); i++ {
			s := &w.entry.open[i]
			open := OpenSession{Arrived: w.entry.arrived, Since: s.since}
			if spec.Time >= 0 {
				open.First, open.Last = s.first, s.last
			}
			if at, reason := spec.Rules.due(s); reason != "" {
				open.ClosesAt = at.Add(spec.Rules.Grace).Truncate(time.Microsecond)
				open.ClosesBy = reason
			}
			if open.Row, _, err = w.row(key, s, "open"); err == nil {
				err = visit(&open)
			}
		}
		return err
	})
	return next, err
}

// Repartition copies the keys that wanted picks, by their By fields, from an old
// partition's state. It calls commit whenever it has written about commitBytes.
func Repartition(
	spec Spec, space KeySpace, old table.Reader, w table.Writer, wanted func(by []record.Value) bool, commitBytes int, commit func() error,
) error {
	mark, err := old.Get(nil, space.watermarkKey())
	if err != nil || len(mark) == 0 {
		return err
	}
	w.Put(space.watermarkKey(), mark) // the same in every partition

	var e entry
	by := make([]record.Value, len(spec.By))
	set := timers{space: space}
	written := 0
	err = old.Scan(space.prefix(nil, table.StateSessions), func(key, value []byte) error {
		if err := unpackKey(key[entryKeyStart:], by); err != nil || !wanted(by) {
			return err
		}
		if err := e.read(value); err != nil {
			return err
		}
		key = slices.Clone(key)
		w.Put(key, slices.Clone(value))
		for kind, at := range e.timers {
			if !at.IsZero() {
				set.add(kind, at, key[entryKeyStart:])
			}
		}
		written += len(key) + len(value)
		if written < commitBytes {
			return nil
		}
		set.flush(w)
		written = 0
		return commit()
	})
	set.flush(w)
	return err
}
