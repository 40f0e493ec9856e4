package aggregate

import (
	"maps"
	"slices"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
)

// A map takes several times the size of short values, so a large set packs most of its own.
const (
	leastToPack = 1 << 16
	freshShare  = 8 // a set has about this many packed values for each fresh one
)

// distinct is the column of count_distinct. It is exact, as it keeps all the values.
type distinct struct {
	sets      []valueSet
	heldBytes int
	key       []byte
}

type valueSet struct {
	fresh  map[string]struct{} // may repeat packed values
	packed []byte              // in order, each as codec.AppendBytes writes it
	count  int                 // of those
}

const mapEntryBytes = 40

func (d *distinct) grow()          { d.sets = append(d.sets, valueSet{}) }
func (d *distinct) empty()         { d.sets, d.heldBytes = d.sets[:0], 0 }
func (d *distinct) sizeBytes() int { return 256*len(d.sets) + d.heldBytes }

func (d *distinct) add(group int, v *record.Value, _ *stamp) {
	d.key = record.AppendKey(d.key[:0], []record.Value{*v}, []int{0})
	d.insert(group, d.key)
}

func (d *distinct) insert(group int, key []byte) {
	set := &d.sets[group]
	if set.fresh == nil {
		set.fresh = map[string]struct{}{}
	}
	if _, seen := set.fresh[string(key)]; seen {
		return
	}
	set.fresh[string(key)] = struct{}{}
	d.heldBytes += len(key) + mapEntryBytes
	if len(set.fresh) >= max(leastToPack, set.count/freshShare) {
		d.pack(set)
	}
}

// pack merges a set's fresh values into its packed ones.
func (d *distinct) pack(set *valueSet) {
	fresh := slices.Sorted(maps.Keys(set.fresh))
	freshBytes := 0
	for _, key := range fresh {
		freshBytes += len(key)
	}
	merged := make([]byte, 0, len(set.packed)+freshBytes+2*len(fresh))
	old := newReader(set.packed)
	for _, key := range fresh {
		known := false
		for len(old.Rest) > 0 && !known {
			next := old
			value := next.Bytes()
			if string(value) > key {
				break
			}
			merged = codec.AppendBytes(merged, value)
			old = next
			known = string(value) == key
		}
		if !known {
			merged = codec.AppendBytes(merged, key)
			set.count++
		}
	}
	merged = append(merged, old.Rest...)
	d.heldBytes += cap(merged) - cap(set.packed) - freshBytes - mapEntryBytes*len(fresh)
	set.fresh, set.packed = nil, merged
}

// whole returns a group's set with no value in it twice.
func (d *distinct) whole(group int) *valueSet {
	set := &d.sets[group]
	if set.count > 0 && len(set.fresh) > 0 {
		d.pack(set)
	}
	return set
}

func (d *distinct) kept(group int) int {
	set := d.whole(group)
	return set.count + len(set.fresh)
}

func (d *distinct) save(dst []byte, group int) []byte {
	set := d.whole(group)
	dst = codec.AppendInt(dst, set.count+len(set.fresh))
	dst = append(dst, set.packed...)
	for key := range set.fresh {
		dst = codec.AppendBytes(dst, key)
	}
	return dst
}

func (d *distinct) merge(group int, src []byte) ([]byte, error) {
	r := newReader(src)
	for n := r.Int(); n > 0 && !r.Damaged; n-- {
		d.insert(group, r.Bytes())
	}
	return r.Rest, r.err()
}

func (d *distinct) result(group int) (record.Value, error) {
	return record.Value{Type: record.Int, N: int64(d.kept(group))}, nil
}
