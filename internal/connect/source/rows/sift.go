package rows

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"example.com/weir/dedup"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/txlog"
)

// sieve sorts rows into those that are new, those that have changed, and the rest.
type sieve struct {
	*Source
	header []byte
	bases  []basis
	seed   uint64

	wasRefilled    bool  // before this pass
	added          int64 // rows
	onlyRemembers  bool
	known, changes int // rows that were read again, and those of them that had changed

	*page         // that is being sifted
	fresh, change pile
}

// pile is the rows of one sort on their way into the spool.
type pile struct {
	unit  *unit    // that is being written, if one is
	texts [][]byte // in the page
	rows  int64
}

// digest returns a row's in one of the bases.
func (v *sieve) digest(row, basis int) dedup.Digest {
	last := len(v.bases) - 1
	if basis == last {
		return dedup.Digest{Basis: v.bases[last].id, Sum: uint32(v.sums[row])}
	}
	return dedup.Digest{Basis: v.bases[basis].id, Sum: v.older[row*last+basis]}
}

func (v *sieve) take(to *pile, from, end int) {
	if end > from {
		to.texts = append(to.texts, v.text[v.offset(from):v.offset(end)])
		to.rows += int64(end - from)
	}
	if to == &v.fresh {
		v.added += int64(end - from)
	}
}

// sift sorts the page's rows into the piles, and remembers them.
func (v *sieve) sift() error {
	count := len(v.ids)
	if count == 0 {
		return nil
	}
	if err := v.loadKeys(); err != nil {
		return err
	}
	today := v.bases[len(v.bases)-1].id
	arrivals := dedup.Arrivals{Keys: v.ids, AtMillis: make([]int64, count), Basis: today, Sums: v.sums}
	for from := 0; from < count; {
		stop, err := v.keys.AddNew(&arrivals, from, count)
		if err != nil {
			return err
		}
		v.state.Keys += int64(stop - from)
		v.take(&v.fresh, from, stop)
		if stop == count {
			break
		}
		from = v.groupEnd(stop) // a group whose first member is new is new throughout
		if err := v.siftGroup(stop, from); err != nil {
			return err
		}
	}
	return nil
}

// loadKeys makes the set ready for all that sift may ask of it. A group may have had more members than it has now.
func (v *sieve) loadKeys() error {
	if v.keys.FullyLoaded() {
		return nil
	}
	keys, loaded := slices.Clone(v.ids), map[int]int{} // members, by the first rows of groups that may have more
	for row := 0; v.state.Ties && row < len(v.ids); row = v.groupEnd(row) {
		loaded[row] = v.groupEnd(row) - row
	}
	for {
		for row, members := range loaded {
			for member := members; member < 2*members; member++ {
				keys = append(keys, memberKey(&v.ids[row], member, v.seed))
			}
			loaded[row] = 2 * members
		}
		if err := v.keys.LoadMatching(keys); err != nil {
			return err
		}
		for row, members := range loaded {
			_, found, err := v.keys.Find(new(memberKey(&v.ids[row], members-1, v.seed)))
			if err != nil {
				return err
			}
			if !found {
				delete(loaded, row)
			}
		}
		if len(loaded) == 0 {
			return nil
		}
	}
}

// siftGroup sifts a group of which some members may be known.
func (v *sieve) siftGroup(from, to int) error {
	first, found, err := v.keys.Find(&v.ids[from])
	if found {
		v.known += to - from
	}
	if err != nil || (found && to-from == 1 && first == v.digest(from, len(v.bases)-1)) { // as is usual
		return err
	}
	stored, members, err := v.membersOf(from)
	if err != nil {
		return err
	}
	var strangers []int
	for row := from; row < to; row++ {
		switch member, basis := v.match(row, stored); {
		case basis < 0:
			strangers = append(strangers, row)
		case basis < len(v.bases)-1: // from now on it is compared in today's columns
			if err := v.remember(row, memberKey(&v.ids[from], member, v.seed), nil); err != nil {
				return err
			}
		}
	}
	missing := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(stored))...)))

	// If a member is missing too, nothing tells whether a stranger is new, or is that one.
	pile := &v.change
	switch {
	case len(missing) == 0:
		pile = &v.fresh
	case len(strangers) <= len(missing) && !v.canCompare(stored):
		pile = nil
	}
	for n, row := range strangers {
		member := members + n - len(missing)
		if n < len(missing) {
			member = missing[n]
		}
		if err := v.remember(row, memberKey(&v.ids[from], member, v.seed), pile); err != nil {
			return err
		}
	}
	return nil
}

// membersOf returns the numbers of the members that a group has had, by their digests, and how many they are.
func (v *sieve) membersOf(group int) (stored map[dedup.Digest][]int, count int, _ error) {
	stored = map[dedup.Digest][]int{}
	for ; count == 0 || v.state.Ties; count++ {
		d, found, err := v.keys.Find(new(memberKey(&v.ids[group], count, v.seed)))
		if !found {
			return stored, count, err
		}
		stored[d] = append(stored[d], count)
	}
	return stored, count, nil
}

// match takes the member that a row is out of some, and says in which basis it was found. That is -1 for none.
func (v *sieve) match(row int, stored map[dedup.Digest][]int) (member, basis int) {
	for basis := range v.bases {
		if d := v.digest(row, basis); len(stored[d]) > 0 {
			member, stored[d] = stored[d][0], stored[d][1:]
			return member, basis
		}
	}
	return 0, -1
}

// canCompare is false if some members are known by columns that have gone.
func (v *sieve) canCompare(stored map[dedup.Digest][]int) bool {
	for d, members := range stored {
		isIts := func(b basis) bool { return b.id == d.Basis }
		if len(members) > 0 && !slices.ContainsFunc(v.bases, isIts) {
			return false
		}
	}
	return true
}

// remember has a key stand for a row's values from now on, and puts the row on a pile unless that is nil.
func (v *sieve) remember(row int, key dedup.Key, on *pile) error {
	if on != nil {
		v.take(on, row, row+1)
	}
	if on == &v.change {
		v.changes++
	}
	v.state.Keys++
	if err := v.keys.Free(&key); err != nil {
		return err
	}
	_, _, err := v.keys.AddWithDigest(&key, v.digest(row, len(v.bases)-1), 0)
	return err
}

// commit sifts a page, and commits its keys, its rows and the state together.
func (v *sieve) commit(ctx context.Context, p *page) error {
	source.NoteProgress(ctx)
	v.page = p
	if err := v.sift(); err != nil {
		return inLog(err)
	}
	if p.ranges != nil {
		v.state.Ranges.All = p.ranges
	}
	v.state.Refilled = v.wasRefilled || v.suspectsRefill()
	txn := txlog.Txn{Deferred: true}
	v.keys.Flush(&txn)
	if err := errors.Join(v.spool(&txn, &v.fresh), v.spool(&txn, &v.change)); err != nil {
		return inLog(err)
	}
	if saved := format.Marshal(v.state); !v.onlyRemembers && !bytes.Equal(saved, v.saved) {
		txn.Put(stateKey, saved)
		v.saved = saved
	}
	if len(txn.Writes) == 0 {
		return nil
	}
	return inLog(v.owner.Commit(ctx, &txn))
}

func (v *sieve) spool(txn *txlog.Txn, p *pile) error {
	defer func() { p.texts, p.rows = p.texts[:0], 0 }()
	if p.rows == 0 || v.onlyRemembers {
		return nil
	}
	if p.unit == nil || p.unit.Size >= unitBytes {
		v.state.Serial++
		p.unit = &unit{Source: v.name, Serial: v.state.Serial, Changed: p == &v.change}
		p.texts = slices.Insert(p.texts, 0, v.header)
	}
	delete(v.units, p.unit.name())
	p.unit.Rows, p.unit.Through = p.unit.Rows+p.rows, v.state.Ranges.through()
	v.units[p.unit.name()] = p.unit
	return v.add(txn, p.unit, p.texts)
}
