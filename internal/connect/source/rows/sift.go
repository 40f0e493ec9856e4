package rows

import (
	"bytes"
	"context"
	"encoding/binary"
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

	onlyRemembers bool
	changes       int64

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

// versionKey is for remembering that a group has had a row with other values, which is reported once.
func (v *sieve) versionKey(group int, d dedup.Digest) (k dedup.Key) {
	packed := binary.LittleEndian.AppendUint64(nil, uint64(d.Basis)<<32|uint64(d.Sum))
	k.Fill(append(packed, v.ids[group][:]...), ^v.state.Seed)
	return k
}

func (v *sieve) take(to *pile, from, end int) {
	if end > from {
		to.texts = append(to.texts, v.text[v.offset(from):v.offset(end)])
		to.rows += int64(end - from)
	}
}

// sift sorts the page's rows into the piles, and remembers them.
func (v *sieve) sift() error {
	count := len(v.ids)
	if count == 0 {
		return nil
	}
	if !v.keys.FullyLoaded() {
		if err := v.keys.LoadMatching(v.allKeys()); err != nil {
			return err
		}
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
		// A group whose first member is new is new throughout.
		for from = stop + 1; from < count && v.starts[stop] && !v.starts[from]; {
			from++
		}
		if err := v.siftGroup(stop, from); err != nil {
			return err
		}
	}
	return nil
}

// allKeys returns all that sift may ask for.
func (v *sieve) allKeys() []dedup.Key {
	keys, group := append([]dedup.Key{}, v.ids...), 0
	for row := 0; v.state.Keys > 0 && row < len(v.ids); row++ {
		if v.starts[row] {
			group = row
		}
		for basis := range v.bases {
			keys = append(keys, v.versionKey(group, v.digest(row, basis)))
		}
	}
	return keys
}

// siftGroup sifts a group of which some members may be known.
func (v *sieve) siftGroup(from, to int) error {
	known, stored := from, map[dedup.Digest]int{}
	for ; known < to; known++ {
		d, found, err := v.keys.Find(&v.ids[known])
		if err != nil {
			return err
		}
		if !found {
			break
		}
		if to-from == 1 && d == v.digest(from, len(v.bases)-1) { // as is usual
			return nil
		}
		stored[d]++
	}

	var strangers []int
	for row := from; row < to; row++ {
		matched, err := v.match(from, row, stored)
		if err != nil {
			return err
		}
		if !matched {
			strangers = append(strangers, row)
		}
	}
	// If more rows are strangers than the group has gained, nothing tells which of them are new.
	pile := &v.fresh
	if gained := to - known; len(strangers) > gained {
		pile = &v.change
		if gained == 0 && !v.comparesAll(stored) {
			return nil
		}
	}
	for n, row := range strangers {
		if err := v.remember(from, row, known+n, to, pile); err != nil {
			return err
		}
	}
	return nil
}

// match reports whether a row is one that its group has had. It uses up one of the stored digests for that.
func (v *sieve) match(group, row int, stored map[dedup.Digest]int) (bool, error) {
	for basis := range v.bases {
		if d := v.digest(row, basis); stored[d] > 0 {
			stored[d]--
			return true, nil
		}
	}
	for basis := 0; len(stored) > 0 && basis < len(v.bases); basis++ {
		version := v.versionKey(group, v.digest(row, basis))
		if _, found, err := v.keys.Find(&version); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// comparesAll is false if some digests that are left over are of columns that have gone.
func (v *sieve) comparesAll(stored map[dedup.Digest]int) bool {
	for d, left := range stored {
		isIts := func(b basis) bool { return b.id == d.Basis }
		if left > 0 && !slices.ContainsFunc(v.bases, isIts) {
			return false
		}
	}
	return true
}

// remember puts a row on a pile. It takes some member's key if that is in the group, which ends before another.
func (v *sieve) remember(group, row, member, end int, on *pile) (err error) {
	d := v.digest(row, len(v.bases)-1)
	v.take(on, row, row+1)
	v.state.Keys++
	if member < end {
		_, _, err = v.keys.AddWithDigest(&v.ids[member], d, 0)
	}
	if on == &v.change && err == nil {
		version := v.versionKey(group, d)
		_, err = v.keys.Add(&version, 0)
		v.changes++
	}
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
	txn := txlog.Txn{Deferred: true}
	v.keys.Flush(&txn)
	v.spool(&txn, &v.fresh)
	v.spool(&txn, &v.change)
	if saved := format.Marshal(v.state); !v.onlyRemembers && !bytes.Equal(saved, v.saved) {
		txn.Put(stateKey, saved)
		v.saved = saved
	}
	if len(txn.Writes) == 0 {
		return nil
	}
	return inLog(v.owner.Commit(ctx, &txn))
}

func (v *sieve) spool(txn *txlog.Txn, p *pile) {
	defer func() { p.texts, p.rows = p.texts[:0], 0 }()
	if p.rows == 0 || v.onlyRemembers {
		return
	}
	top := v.state.Ranges.through()
	if p.unit == nil || p.unit.Size >= unitBytes {
		v.state.Serial++
		p.unit = &unit{Source: v.name, Serial: v.state.Serial, Changed: p == &v.change}
		p.texts = slices.Insert(p.texts, 0, v.header)
	}
	delete(v.units, p.unit.name())
	p.unit.add(txn, p.texts, p.rows, top)
	v.units[p.unit.name()] = p.unit
}
