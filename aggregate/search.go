package aggregate

import (
	"bytes"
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
	Leading []record.Value // the first few By fields
	From    []byte         // what an earlier EachOpen returned
	Room    func() bool    // is asked before each key
}

// EachOpen visits the open sessions in a partition's state. If there was no room
// for all, it returns where to go on from.
func EachOpen(
	spec Spec, space KeySpace, state table.Ranger, search Search, visit func(*OpenSession) error,
) (next []byte, err error) {
	mark, err := loadWatermark(state, space)
	if err != nil {
		return nil, err
	}
	w := newWorkspace(spec)
	return search.eachEntry(spec, space, state, mark.Indexed, func(key, value []byte) error {
		if err := w.load(value, mark.Horizon); err != nil {
			return err
		}
		return w.eachOpen(key, visit)
	})
}

// eachEntry visits the entries that the search finds. It reads no others, if the index or the key tells where they are.
func (s Search) eachEntry(
	spec Spec, space KeySpace, state table.Ranger, isIndexed bool, visit func(key, value []byte) error,
) (next []byte, err error) {
	start := record.PackKey(s.Leading)
	get := func(groupKey []byte) error {
		key := space.entryKey(groupKey)
		value, err := state.Get(nil, key)
		if err != nil || len(value) == 0 {
			return err
		}
		return visit(key, value)
	}
	prefix := space.prefix(nil, table.StateSessions)
	byIndex := len(start) > 0 && isIndexed && spec.hasIndex()
	switch isWhole := len(start) > 0 && len(s.Leading) == len(spec.By); {
	case isWhole && !spec.Folds():
		return nil, get(start)
	case isWhole && spec.Rules.Window == nil:
		return nil, get(span{}.append(start))
	case byIndex:
		prefix = space.indexKey(start)
	}
	err = state.Range(slices.Concat(prefix, s.From), table.End(prefix), false, func(key, value []byte) error {
		switch {
		case s.Room != nil && !s.Room():
			next = slices.Clone(key[len(prefix):])
			return table.ErrStop
		case byIndex:
			return get(key[entryPrefixBytes:])
		case bytes.HasPrefix(key[entryKeyStart:], start):
			return visit(key, value)
		}
		return nil
	})
	return next, err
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

// Export visits what is stored for the keys that start with some values, so that a copy of it can be flushed.
// It also shows the By fields of each entry, and nil for the watermark.
func Export(
	spec Spec, space KeySpace, state table.Ranger, leading []record.Value,
	put func(key, value []byte, by []record.Value) error,
) error {
	mark, err := loadWatermark(state, space)
	if err != nil || mark.Rules == "" {
		return err
	}
	if err := put(space.watermarkKey(), watermarkFormat.Marshal(mark), nil); err != nil {
		return err
	}
	by := make([]record.Value, len(spec.By))
	_, err = Search{Leading: leading}.eachEntry(spec, space, state, mark.Indexed, func(key, value []byte) error {
		if err := unpackKey(key[entryKeyStart:], by); err != nil {
			return err
		}
		return put(key, value, by)
	})
	return err
}
