package pebbledb

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"example.com/weir/internal/storage/table"
)

// Space is a key prefix. No space may be a prefix of another that is in use.
type Space string

// Key returns the full key of a key in the space.
func (s Space) Key(key []byte) []byte {
	return append(append(make([]byte, 0, len(s)+len(key)), s...), key...)
}

// Reader is a state.Ranger over one space.
type Reader struct {
	db    *DB
	from  pebble.Reader
	space Space
}

// Reader reads a space as it changes.
func (db *DB) Reader(s Space) Reader { return Reader{db, db.pebble, s} }

// Snapshot reads a space as it is now, until it is closed.
func (db *DB) Snapshot(s Space) Snapshot { return Snapshot{Reader{db, db.pebble.NewSnapshot(), s}} }

// Snapshot is a Reader that does not see later commits.
type Snapshot struct{ Reader }

// Close releases the snapshot.
func (s Snapshot) Close() { _ = s.from.Close() } // closing a snapshot cannot fail

// failed breaks the database if a read did not work.
func (db *DB) failed(err error) error {
	err = Damage(err)
	if err != nil {
		db.fail(err)
	}
	return db.Explain(err)
}

// Get implements state.Reader.
func (r Reader) Get(dst, key []byte) ([]byte, error) {
	value, closer, err := r.from.Get(r.space.Key(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return dst, nil
	}
	if err != nil {
		return nil, r.db.failed(err)
	}
	return append(dst, value...), closer.Close()
}

// Scan implements state.Reader.
func (r Reader) Scan(prefix []byte, visit func(key, value []byte) error) error {
	start := r.space.Key(prefix)
	return r.scan(start, table.End(start), false, visit)
}

// Names returns the names that the reader's keys start with, each of which ends at a zero byte.
func (r Reader) Names() (names []string, _ error) {
	for from := []byte{1}; from != nil; {
		var next []byte
		err := r.Range(from, []byte{0xff}, false, func(key, _ []byte) error {
			name, _, _ := bytes.Cut(key, []byte{0})
			names = append(names, string(name))
			next = append(bytes.Clone(name), 1)
			return table.ErrStop
		})
		if err != nil {
			return nil, err
		}
		from = next
	}
	return names, nil
}

// Range implements state.Ranger.
func (r Reader) Range(from, to []byte, backwards bool, visit func(key, value []byte) error) error {
	return r.scan(r.space.Key(from), r.space.Key(to), backwards, visit)
}

// Pick implements state.Ranger.
func (r Reader) Pick(keys [][]byte, visit func(key, value []byte) error) error {
	if len(keys) == 0 {
		return nil
	}
	first, last := r.space.Key(keys[0]), r.space.Key(keys[len(keys)-1])
	it, err := r.from.NewIter(&pebble.IterOptions{LowerBound: first, UpperBound: append(last, 0)})
	if err != nil {
		return r.db.failed(err)
	}
	for i, full := 0, []byte(r.space); i < len(keys) && err == nil; i++ {
		full = append(full[:len(r.space)], keys[i]...)
		if it.SeekGE(full) && bytes.Equal(it.Key(), full) {
			var value []byte
			if value, err = it.ValueAndErr(); r.db.failed(err) == nil {
				err = visit(keys[i], value)
			}
		} else {
			err = r.db.failed(it.Error()) // which the next seek would clear
		}
	}
	return errors.Join(err, r.db.failed(it.Close()))
}

func (r Reader) scan(from, to []byte, backwards bool, visit func(key, value []byte) error) error {
	it, err := r.from.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return r.db.failed(err)
	}
	first, next := it.First, it.Next
	if backwards {
		first, next = it.Last, it.Prev
	}
	for ok := first(); ok && err == nil; ok = err == nil && next() {
		value, readErr := it.ValueAndErr()
		if err = r.db.failed(readErr); err == nil {
			err = visit(it.Key()[len(r.space):], value)
		}
	}
	if errors.Is(err, table.ErrStop) {
		err = nil
	}
	return errors.Join(err, r.db.failed(it.Close()))
}

// Batch is a set of changes that commit together. Pebble fails to add a change
// only to an indexed batch, and this is none, so adding returns no error.
type Batch struct {
	db    *DB
	batch *pebble.Batch
}

// NewBatch starts a batch that will hold about sizeBytes.
func (db *DB) NewBatch(sizeBytes int) Batch { return Batch{db, db.pebble.NewBatchWithSize(sizeBytes)} }

// Set sets a key, or deletes it if value is nil.
func (b Batch) Set(s Space, key, value []byte) {
	var op *pebble.DeferredBatchOp
	if value == nil {
		op = b.batch.DeleteDeferred(len(s) + len(key))
	} else {
		op = b.batch.SetDeferred(len(s)+len(key), len(value))
		copy(op.Value, value)
	}
	copy(op.Key[copy(op.Key, s):], key)
	_ = op.Finish()
}

// Clear deletes every key in a space.
func (b Batch) Clear(s Space) { _ = b.batch.DeleteRange([]byte(s), table.End([]byte(s)), nil) }

// Clear deletes every key in a space, in a commit of its own.
func (db *DB) Clear(s Space) error {
	batch := db.NewBatch(0)
	batch.Clear(s)
	return batch.Commit()
}

// Commit applies the batch.
func (b Batch) Commit() error {
	return b.db.guard(func() error {
		return errors.Join(b.batch.Commit(&pebble.WriteOptions{Sync: b.db.purpose != Cache}), b.batch.Close())
	})
}
