package rows

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/weir/dedup"
	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/connect/database"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/txlog"
)

// A row is remembered under its key, with a digest of the columns that the workflow reads.
//
// With no real key, the rows that share a cursor are a group, and may come in any order. Its members are then
// remembered under the cursor and a number from 0, and are matched by their digests. Otherwise a group is one row.

const (
	// Rows are sifted, and committed, a page at a time.
	pageBytes = 4 << 20
	// A page holds whole groups.
	mostGroupBytes = 64 << 20
)

// sieve sorts rows into those that are new, those that have changed, and the rest.
type sieve struct {
	*Source
	relation *database.Relation
	key      []int
	bases    []basis

	onlyRemembers bool
	beforeCommit  func() // may be nil
	changes       int64

	page
	group, packed []byte // the key of the last row, and room for packing
	groupStart    int    // in the page
	fresh, change pile
}

type basis struct {
	id      uint32
	columns []int
}

// page is the rows that are yet to be sifted.
type page struct {
	text   []byte
	ends   []int32
	ids    []dedup.Key
	starts []bool   // a group
	sums   []int64  // in today's basis
	older  []uint32 // in each of the others
}

// pile is the rows of one sort on their way into the spool.
type pile struct {
	unit *unit // that is being written, if one is
	text []byte
	rows int64
}

func newSieve(s *Source, r *database.Relation) *sieve {
	v := &sieve{Source: s, relation: r}
	v.key, _ = columnsOf(r, "", s.state.Key) // identify has found them
	for _, names := range s.state.Bases {
		columns, _ := columnsOf(r, "", names) // as has withBasis
		v.bases = append(v.bases, basis{uint32(xxh3.HashString(strings.Join(names, "\x00"))) | 1, columns})
	}
	return v
}

func (v *sieve) pack(cells [][]byte, columns []int) []byte {
	v.packed = v.packed[:0]
	for _, i := range columns {
		v.packed = codec.AppendBytes(v.packed, v.relation.Columns[i].Essence(cells[i]))
	}
	return v.packed
}

// add takes the next row. It may first commit those before it.
func (v *sieve) add(ctx context.Context, cells [][]byte) error {
	key := v.pack(cells, v.key)
	starts := !v.state.Ties || len(v.ids) == 0 || !bytes.Equal(key, v.group)
	switch {
	case starts && len(v.text) >= pageBytes:
		if err := v.commit(ctx); err != nil {
			return err
		}
	case !starts && len(v.text)-v.offset(v.groupStart) > mostGroupBytes:
		return fmt.Errorf("rows of over %d MiB have the same %s, and nothing else tells them apart; set collect.key",
			mostGroupBytes>>20, v.state.Cursor)
	}
	if starts {
		v.group, v.groupStart = append(v.group[:0], key...), len(v.ids)
	}
	v.ids, v.starts = append(v.ids, dedup.Key{}), append(v.starts, starts)
	v.packed = binary.AppendUvarint(key, uint64(len(v.ids)-1-v.groupStart))
	v.ids[len(v.ids)-1].Fill(v.packed, v.state.Seed)

	for i, b := range v.bases {
		sum := uint32(xxh3.HashSeed(v.pack(cells, b.columns), v.state.Seed))
		if i == len(v.bases)-1 {
			v.sums = append(v.sums, int64(sum))
		} else {
			v.older = append(v.older, sum)
		}
	}
	v.text = database.AppendCSV(v.text, cells)
	v.ends = append(v.ends, int32(len(v.text)))
	return nil
}

func (p *page) offset(row int) int {
	if row == 0 {
		return 0
	}
	return int(p.ends[row-1])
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
	to.text = append(to.text, v.text[v.offset(from):v.offset(end)]...)
	to.rows += int64(end - from)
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

// commit sifts the page, and commits its keys, its rows and the state together.
func (v *sieve) commit(ctx context.Context) error {
	source.NoteProgress(ctx)
	if err := v.sift(); err != nil {
		return inLog(err)
	}
	v.page = page{v.text[:0], v.ends[:0], v.ids[:0], v.starts[:0], v.sums[:0], v.older[:0]}
	if v.beforeCommit != nil {
		v.beforeCommit()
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
	defer func() { p.text, p.rows = p.text[:0], 0 }()
	if p.rows == 0 || v.onlyRemembers {
		return
	}
	top := v.state.Ranges.through()
	if p.unit == nil || p.unit.Size >= unitBytes {
		v.state.Serial++
		p.unit = &unit{Source: v.name, Serial: v.state.Serial, Changed: p == &v.change}
		p.unit.add(txn, v.relation.Header(), 0, top)
	}
	delete(v.units, p.unit.name())
	p.unit.add(txn, p.text, p.rows, top)
	v.units[p.unit.name()] = p.unit
}
