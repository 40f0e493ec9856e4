package table

import (
	"bytes"
	"errors"
	"slices"
)

// Change sets a key, or deletes it if Value is nil.
type Change struct{ Key, Value []byte }

// Overlay is a table with some changes that it does not hold yet.
type Overlay struct {
	Base    Ranger
	Changes []Change // ascending, with each key once
}

func compareKey(c Change, key []byte) int { return bytes.Compare(c.Key, key) }

// Merge returns two lists like Overlay.Changes as one. Where both have a key, the later wins.
func Merge(earlier, later []Change) []Change {
	merged := make([]Change, 0, len(earlier)+len(later))
	for _, c := range later {
		at, found := gallop(earlier, c.Key)
		merged = append(append(merged, earlier[:at]...), c)
		earlier = earlier[at:]
		if found {
			earlier = earlier[1:]
		}
	}
	return append(merged, earlier...)
}

// gallop is a binary search that is quick for a key near the start.
func gallop(changes []Change, key []byte) (at int, found bool) {
	end := 1
	for end < len(changes) && compareKey(changes[end-1], key) < 0 {
		end *= 2
	}
	at, found = slices.BinarySearchFunc(changes[end/2:min(end, len(changes))], key, compareKey)
	return end/2 + at, found
}

// Sorted turns changes, in the order that they were made, into a list like Overlay.Changes. It reuses them.
func Sorted(changes []Change) []Change {
	var sorted []Change
	// Most come in a few ascending runs.
	var runs [][]Change
	for len(changes) > 0 {
		end := 1
		for end < len(changes) && compareKey(changes[end-1], changes[end].Key) < 0 {
			end++
		}
		runs, changes = append(runs, changes[:end]), changes[end:]
	}
	for len(runs) > 1 {
		for i := 0; i < len(runs); i += 2 {
			runs[i/2] = runs[i]
			if i+1 < len(runs) {
				runs[i/2] = Merge(runs[i], runs[i+1])
			}
		}
		runs = runs[:(len(runs)+1)/2]
	}
	if len(runs) > 0 {
		sorted = runs[0]
	}
	return sorted
}

// Get implements Reader.
func (o Overlay) Get(dst, key []byte) ([]byte, error) {
	if at, found := slices.BinarySearchFunc(o.Changes, key, compareKey); found {
		return append(dst, o.Changes[at].Value...), nil
	}
	return o.Base.Get(dst, key)
}

// between returns the changes from one key up to another, which is nil for no end.
func (o Overlay) between(from, to []byte) []Change {
	start, _ := slices.BinarySearchFunc(o.Changes, from, compareKey)
	if to == nil {
		return o.Changes[start:]
	}
	end, _ := slices.BinarySearchFunc(o.Changes[start:], to, compareKey)
	return o.Changes[start:][:end]
}

type visitor = func(key, value []byte) error

// Scan implements Reader.
func (o Overlay) Scan(prefix []byte, visit func(key, value []byte) error) error {
	return weave(o.between(prefix, End(prefix)), false, visit, func(v visitor) error { return o.Base.Scan(prefix, v) })
}

// Range implements Ranger.
func (o Overlay) Range(from, to []byte, backwards bool, visit func(key, value []byte) error) error {
	changes := o.between(from, append([]byte{}, to...))
	return weave(changes, backwards, visit, func(v visitor) error { return o.Base.Range(from, to, backwards, v) })
}

// Pick implements Ranger.
func (o Overlay) Pick(keys [][]byte, visit func(key, value []byte) error) error {
	var picked []Change
	for rest, i := o.Changes, 0; i < len(keys) && len(rest) > 0; i++ {
		at, found := gallop(rest, keys[i])
		rest = rest[at:]
		if found {
			picked = append(picked, rest[0])
		}
	}
	return weave(picked, false, visit, func(v visitor) error { return o.Base.Pick(keys, v) })
}

// weave visits what scan does, with some changes made to it.
func weave(changes []Change, backwards bool, visit visitor, scan func(visitor) error) error {
	if len(changes) == 0 {
		return scan(visit)
	}
	var failure error // of visit, which scan would hide if it is ErrStop
	// visitUpTo visits the changes as far as a key, or all for nil. It reports whether one has that key.
	visitUpTo := func(key []byte) (changed bool) {
		for len(changes) > 0 && failure == nil && !changed {
			next, rest, past := changes[0], changes[1:], 1
			if backwards {
				next, rest, past = changes[len(changes)-1], changes[:len(changes)-1], -1
			}
			order := compareKey(next, key)
			if key != nil && order == past {
				break
			}
			changes, changed = rest, key != nil && order == 0
			if next.Value != nil {
				failure = visit(next.Key, next.Value)
			}
		}
		return changed
	}
	err := scan(func(key, value []byte) error {
		if !visitUpTo(key) && failure == nil {
			failure = visit(key, value)
		}
		return failure
	})
	if err != nil && failure == nil {
		return err
	}
	visitUpTo(nil)
	if errors.Is(failure, ErrStop) {
		return nil
	}
	return failure
}
