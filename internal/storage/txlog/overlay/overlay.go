// Package overlay is a scratch log that starts out with the tables of another, and copies none of them.
//
// Reads fall through to the other log's tables, and all changes stay in the scratch log. So work can be
// tried on a large state at no more than its own cost, and its changes can be listed afterwards.
package overlay

import (
	"bytes"
	"context"
	"sync"
	"time"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// tombstone hides a key of the base. No stored value is like it.
var tombstone = []byte("\x00\x9e\x37\x79\xb9deleted\x7f\x4a\x7c\x15")

// Base is what lies under a table's partition. It must be safe for concurrent use.
type Base struct {
	table.Ranger

	// Shows picks the keys that show through. Nil picks all.
	Shows func(key []byte) bool
}

func (b *Base) shows(key []byte) bool { return b.Shows == nil || b.Shows(key) }

type slot struct {
	table     string
	partition int
}

// Log is the scratch log, with its bases.
type Log struct {
	txlog.Log
	bases sync.Map // a *Base by slot
}

// New takes an empty log for the changes.
func New(scratch txlog.Log) *Log { return &Log{Log: scratch} }

// Lay puts a base under a table's partition, which nobody may have open or have changed yet.
func (l *Log) Lay(name string, partition int, base Base) { l.bases.Store(slot{name, partition}, &base) }

func (l *Log) baseOf(s slot) *Base {
	found, _ := l.bases.Load(s)
	base, _ := found.(*Base)
	return base
}

func (l *Log) layered(s slot, top table.Ranger) table.Ranger {
	if base := l.baseOf(s); base != nil {
		return layers{top, shown{base}}
	}
	return top
}

// Changes visits, in order, the keys of a table's partition that have been written. The value of one
// that hides the base's is nil. The slices are valid only during the call.
func (l *Log) Changes(ctx context.Context, name string, partition int, visit func(key, value []byte) error) error {
	top, err := l.Log.View(ctx, name, partition)
	if err != nil {
		return err
	}
	defer top.Close()
	return top.Scan(nil, func(key, value []byte) error {
		if bytes.Equal(value, tombstone) {
			value = nil
		}
		return visit(key, value)
	})
}

// View implements txlog.Log.
func (l *Log) View(ctx context.Context, name string, partition int) (txlog.View, error) {
	top, err := l.Log.View(ctx, name, partition)
	if err != nil {
		return nil, err
	}
	return view{l.layered(slot{name, partition}, top), top}, nil
}

type view struct {
	table.Ranger
	top txlog.View
}

func (v view) Refresh(ctx context.Context) error { return v.top.Refresh(ctx) }

func (v view) Close() { v.top.Close() }

// Own implements txlog.Log.
func (l *Log) Own(ctx context.Context, name string, partition int) (txlog.Owner, error) {
	top, err := l.Log.Own(ctx, name, partition)
	if err != nil {
		return nil, err
	}
	own := slot{name, partition}
	return &owner{Owner: top, log: l, slot: own, table: l.layered(own, top)}, nil
}

// Send implements txlog.Log.
func (l *Log) Send(ctx context.Context, txn *txlog.Txn) error {
	l.markDeletes(txn, slot{})
	return l.Log.Send(ctx, txn)
}

func (l *Log) markDeletes(txn *txlog.Txn, own slot) {
	for i, w := range txn.Writes {
		if w.Value != nil {
			continue
		}
		in := own
		if w.Table != "" {
			in = slot{w.Table, w.Partition}
		}
		if base := l.baseOf(in); base != nil && base.shows(w.Key) {
			txn.Writes[i].Value = tombstone
		}
	}
}

type owner struct {
	txlog.Owner
	log   *Log
	slot  slot
	table table.Ranger
}

func (o *owner) Get(dst, key []byte) ([]byte, error) { return o.table.Get(dst, key) }

func (o *owner) Scan(prefix []byte, visit visitor) error { return o.table.Scan(prefix, visit) }

func (o *owner) Range(from, to []byte, backwards bool, visit visitor) error {
	return o.table.Range(from, to, backwards, visit)
}

func (o *owner) Pick(keys [][]byte, visit visitor) error { return o.table.Pick(keys, visit) }

// Commit defers every commit, as nothing here has to outlast the process.
func (o *owner) Commit(ctx context.Context, txn *txlog.Txn) error {
	o.log.markDeletes(txn, o.slot)
	txn.Deferred = true
	return o.Owner.Commit(ctx, txn)
}

// Sync has nothing to make durable.
func (o *owner) Sync(ctx context.Context, _ time.Time, _ ...string) error { return o.Check(ctx) }
