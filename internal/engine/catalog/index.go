package catalog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"example.com/weir/internal/storage/table"
)

// An index lets a run read only the history that it needs. All that an entry says is in its key, and
// it is written and deleted in the same commit as what it points to. docs/design/formats.md draws them.

// indexValue is that of every entry, since a table has no empty values.
var indexValue = []byte{format.Version}

// appendTime appends the second of a time, so that keys sort by it.
func appendTime(key []byte, t time.Time) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(t.Unix())^(1<<63))
}

const timeBytes = 8

// upTo returns the end of the range that has the keys with a prefix, and then a time no later than t.
func upTo(prefix []byte, t time.Time) []byte { return table.End(appendTime(slices.Clone(prefix), t)) }

// reindex replaces some entries with others, and leaves alone those that stay.
func reindex(w table.Writer, was, now [][]byte) {
	has := func(keys [][]byte, key []byte) bool {
		return slices.ContainsFunc(keys, func(other []byte) bool { return bytes.Equal(key, other) })
	}
	for _, key := range was {
		if !has(now, key) {
			w.Delete(key)
		}
	}
	for _, key := range now {
		if !has(was, key) {
			w.Put(key, indexValue)
		}
	}
}

// scanIndex visits the committed entries from one key up to another. visit may return table.ErrStop.
func (l *Catalog) scanIndex(from, to []byte, backwards bool, visit func(key []byte) error) error {
	if l.Settings.Indexed {
		return l.table.Range(from, to, backwards, func(key, _ []byte) error { return visit(key) })
	}
	keys, err := l.missingIndex(from)
	if err != nil {
		return err
	}
	first, _ := slices.BinarySearchFunc(keys, from, bytes.Compare)
	end, _ := slices.BinarySearchFunc(keys, to, bytes.Compare)
	keys = keys[first:max(first, end)]
	inOrder := slices.All(keys)
	if backwards {
		inOrder = slices.Backward(keys)
	}
	for _, key := range inOrder {
		if err := visit(key); errors.Is(err, table.ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}
