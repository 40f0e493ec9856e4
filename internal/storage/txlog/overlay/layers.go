package overlay

import (
	"bytes"
	"errors"
	"slices"

	"example.com/weir/internal/storage/table"
)

type visitor = func(key, value []byte) error

// A scan reads ahead in the top layer: little at first, as many stop early, and never more than this.
const firstChanges, mostChanges, mostChangeBytes = 8, 4096, 1 << 20

// afterAllKeys ends a scan that has no prefix.
var afterAllKeys = bytes.Repeat([]byte{0xff}, 32)

// layers is a table whose top layer has the last word.
type layers struct{ top, base table.Ranger }

func (l layers) Get(dst, key []byte) ([]byte, error) {
	with, err := l.top.Get(dst, key)
	switch {
	case err != nil:
		return nil, err
	case len(with) == len(dst):
		return l.base.Get(dst, key)
	case bytes.Equal(with[len(dst):], tombstone):
		return with[:len(dst)], nil
	}
	return with, nil
}

func (l layers) Scan(prefix []byte, visit visitor) error {
	end := table.End(prefix)
	if end == nil {
		end = afterAllKeys
	}
	return l.Range(prefix, end, false, visit)
}

// Range goes a stretch at a time, since two scans cannot be stepped side by side.
func (l layers) Range(from, to []byte, backwards bool, visit visitor) error {
	stopped := false
	watch := func(key, value []byte) error {
		err := visit(key, value)
		stopped = errors.Is(err, table.ErrStop)
		return err
	}
	for most := firstChanges; ; most = min(4*most, mostChanges) {
		changes, more, err := l.readAhead(from, to, backwards, most)
		if err != nil {
			return err
		}
		start, end := from, to
		if more && backwards {
			start = changes[0].Key
			to = start
		} else if more {
			end = append(slices.Clone(changes[len(changes)-1].Key), 0)
			from = end
		}
		err = table.Overlay{Base: l.base, Changes: changes}.Range(start, end, backwards, watch)
		if err != nil || stopped || !more {
			return err
		}
	}
}

// readAhead returns, ascending, the changes at one end of a range.
func (l layers) readAhead(from, to []byte, backwards bool, most int) (changes []table.Change, more bool, err error) {
	size := 0
	err = l.top.Range(from, to, backwards, func(key, value []byte) error {
		more = len(changes) == most || size >= mostChangeBytes
		if more {
			return table.ErrStop
		}
		changes = append(changes, changeOf(key, value))
		size += len(key) + len(value)
		return nil
	})
	if backwards {
		slices.Reverse(changes)
	}
	return changes, more, err
}

func changeOf(key, value []byte) table.Change {
	if bytes.Equal(value, tombstone) {
		value = nil
	}
	return table.Change{Key: slices.Clone(key), Value: slices.Clone(value)}
}

func (l layers) Pick(keys [][]byte, visit visitor) error {
	var changes []table.Change
	err := l.top.Pick(keys, func(key, value []byte) error {
		changes = append(changes, changeOf(key, value))
		return nil
	})
	if err != nil {
		return err
	}
	return table.Overlay{Base: l.base, Changes: changes}.Pick(keys, visit)
}

// shown is the part of a base that shows through.
type shown struct{ base *Base }

func (s shown) only(visit visitor) visitor {
	return func(key, value []byte) error {
		if !s.base.shows(key) {
			return nil
		}
		return visit(key, value)
	}
}

func (s shown) Get(dst, key []byte) ([]byte, error) {
	if !s.base.shows(key) {
		return dst, nil
	}
	return s.base.Get(dst, key)
}

func (s shown) Scan(prefix []byte, visit visitor) error { return s.base.Scan(prefix, s.only(visit)) }

func (s shown) Range(from, to []byte, backwards bool, visit visitor) error {
	return s.base.Range(from, to, backwards, s.only(visit))
}

func (s shown) Pick(keys [][]byte, visit visitor) error { return s.base.Pick(keys, s.only(visit)) }
