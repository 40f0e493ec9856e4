package embedded

import (
	"context"
	"fmt"
	"sync"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/pebbledb"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

var tokenFormat = codec.Format{Name: "an owner's token", Version: 1}

// seat is who may commit to a table's partition. It is locked for a whole commit.
type seat struct {
	sync.Mutex
	token int64
	// latest numbers the last deferred commit that its owners have made or read from. It needs the log's mu.
	latest uint64
	reads  map[string]bool // the streams that its owners have read. It needs the log's mu too.
}

type owner struct {
	stored pebbledb.Reader
	log    *Log
	slot   slot
	seat   *seat
	token  int64
	taken  map[string]int // by stream: entries returned since the last commit
	buf    []byte
}

// Own implements txlog.Log.
func (l *Log) Own(_ context.Context, topic string, partition int) (txlog.Owner, error) {
	s := slot{topic, partition}
	l.mu.Lock()
	if l.seats[s] == nil {
		l.seats[s] = &seat{reads: map[string]bool{}}
	}
	seat := l.seats[s]
	err := l.exists(s)
	l.mu.Unlock()
	if err != nil {
		return nil, err
	}

	seat.Lock()
	defer seat.Unlock()
	if err := l.checkpointFor(seat); err != nil { // so that an owner starts from what is durable
		return nil, err
	}
	if _, err := table.Load(l.db.Reader(s.in(tokenSpace)), nil, tokenFormat, &seat.token); err != nil {
		return nil, err
	}
	seat.token++
	batch := l.db.NewBatch(0)
	batch.Set(s.in(tokenSpace), nil, tokenFormat.Marshal(seat.token))
	if err := batch.Commit(); err != nil {
		return nil, err
	}
	return &owner{
		stored: l.db.Reader(s.in(tableSpace)),
		log:    l,
		slot:   s,
		seat:   seat,
		token:  seat.token,
		taken:  map[string]int{},
	}, nil
}

// table returns the partition as it is now.
func (o *owner) table() table.Overlay {
	o.log.mu.Lock()
	defer o.log.mu.Unlock()
	return table.Overlay{Base: o.stored, Changes: o.log.held.changesOf(o.slot)}
}

func (o *owner) Get(dst, key []byte) ([]byte, error) { return o.table().Get(dst, key) }

func (o *owner) Scan(prefix []byte, visit func(key, value []byte) error) error {
	return o.table().Scan(prefix, visit)
}

func (o *owner) Range(from, to []byte, backwards bool, visit func(key, value []byte) error) error {
	return o.table().Range(from, to, backwards, visit)
}

func (o *owner) Pick(keys [][]byte, visit func(key, value []byte) error) error {
	return o.table().Pick(keys, visit)
}

func (o *owner) Token() int64 { return o.token }
func (o *owner) Close()       {}

func (o *owner) Check(context.Context) error {
	o.seat.Lock()
	defer o.seat.Unlock()
	return o.seated()
}

func (o *owner) seated() error {
	if o.seat.token != o.token {
		return fmt.Errorf("%s, partition %d: %w", o.slot.topic, o.slot.partition, txlog.ErrReplaced)
	}
	return nil
}

func (o *owner) Next(ctx context.Context, stream string, wait time.Duration) ([]byte, error) {
	o.log.awaitRoom(stream)
	for {
		e, changed, err := o.take(slot{stream, o.slot.partition})
		if err != nil {
			return nil, err
		}
		if changed == nil {
			data, err := o.log.segments.read(e, &o.buf)
			return data, o.log.db.Explain(err)
		}
		if wait <= 0 {
			return nil, ctx.Err()
		}
		select {
		case <-changed:
		case <-time.After(wait):
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (o *owner) Ready(stream string) bool {
	o.log.mu.Lock()
	defer o.log.mu.Unlock()
	q := o.log.queues[slot{stream, o.slot.partition}]
	return q != nil && o.taken[stream] < len(q.entries)
}

func (o *owner) Watch(ctx context.Context, stream string, wake func()) error {
	go func() {
		for ctx.Err() == nil {
			o.log.mu.Lock()
			changed := o.log.queue(slot{stream, o.slot.partition}).changed
			o.log.mu.Unlock()
			wake()
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	return nil
}

// take returns the next entry, or else a channel that closes when there is one.
func (o *owner) take(s slot) (entry, <-chan struct{}, error) {
	o.log.mu.Lock()
	defer o.log.mu.Unlock()
	if err := o.log.exists(s); err != nil {
		return entry{}, nil, err
	}
	q := o.log.queue(s)
	taken := o.taken[s.topic]
	if taken >= len(q.entries) {
		return entry{}, q.changed, nil
	}
	o.taken[s.topic]++
	o.seat.reads[s.topic] = true
	e := q.entries[taken]
	e.readers++
	o.log.held.waiting[s.topic] -= e.waitingBytes
	e.waitingBytes = 0
	o.seat.latest = max(o.seat.latest, e.deferredBy)
	return *e, nil, nil
}

func (o *owner) Commit(ctx context.Context, txn *txlog.Txn) error {
	o.seat.Lock()
	defer o.seat.Unlock()
	if err := o.seated(); err != nil {
		return err
	}
	if txn.Deferred {
		return o.commitDeferred(ctx, txn)
	}
	return o.commit(txn)
}

// Send implements txlog.Log.
func (l *Log) Send(_ context.Context, txn *txlog.Txn) error {
	l.closing.RLock()
	defer l.closing.RUnlock()
	if l.closed {
		return txlog.ErrLost
	}
	return (&owner{log: l}).commit(txn)
}

func (o *owner) commit(txn *txlog.Txn) error {
	l := o.log
	if err := l.checkpoint(o.restsOn(txn)); err != nil {
		return err
	}
	size := 0
	for _, w := range txn.Writes {
		size += len(w.Key) + len(w.Value) + 64
	}
	batch := l.db.NewBatch(size)
	first, consumed, err := o.prepare(txn, batch)
	if err != nil {
		return err
	}
	sent := make([]*entry, len(txn.Messages))
	for i, m := range txn.Messages {
		sent[i] = &entry{sequence: first + uint64(i), inline: m.Data}
	}
	if err := l.segments.write(first, sent); err != nil {
		return l.db.Explain(err)
	}
	for i, m := range txn.Messages {
		batch.Set(slot{m.Stream, m.Partition}.in(messageSpace), sent[i].key(), sent[i].value())
	}
	for _, w := range txn.Writes {
		batch.Set(o.tableOf(w).in(tableSpace), w.Key, w.Value)
	}
	if err := batch.Commit(); err != nil {
		return err
	}
	l.mu.Lock()
	o.deliver(txn, sent)
	l.mu.Unlock()
	l.segments.release(consumed)
	txn.FreeGiven()
	return nil
}

func (o *owner) tableOf(w txlog.Write) slot {
	if w.Table == "" {
		return o.slot
	}
	return slot{w.Table, w.Partition}
}

// restsOn returns the last deferred commit that must be durable before a txn is.
func (o *owner) restsOn(txn *txlog.Txn) uint64 {
	o.log.mu.Lock()
	defer o.log.mu.Unlock()
	for _, w := range txn.Writes {
		if w.Table != "" && o.log.held.tables[o.tableOf(w)] != nil { // which may have the same key
			return o.log.held.commits
		}
	}
	if o.seat == nil {
		return 0
	}
	return o.seat.latest
}

// prepare numbers the messages to send, and takes the consumed ones out of the index.
func (o *owner) prepare(txn *txlog.Txn, batch pebbledb.Batch) (first uint64, consumed []*entry, err error) {
	l := o.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := o.checkTopics(txn); err != nil {
		return 0, nil, err
	}
	for s, e := range o.consumed {
		batch.Set(s.in(messageSpace), e.key(), nil)
		consumed = append(consumed, e)
	}
	first = l.sequence
	l.sequence += uint64(len(txn.Messages))
	return first, consumed, nil
}

// checkTopics fails if one that a commit touches is gone. It needs the log's mu.
func (o *owner) checkTopics(txn *txlog.Txn) error {
	for _, m := range txn.Messages {
		if err := o.log.takesMessages(slot{m.Stream, m.Partition}); err != nil {
			return err
		}
	}
	for stream := range o.taken {
		if err := o.log.exists(slot{stream, o.slot.partition}); err != nil {
			return err
		}
	}
	if o.seat == nil {
		return nil
	}
	return o.log.exists(o.slot)
}

// consumed yields the entries that the next commit covers. It needs the log's mu.
func (o *owner) consumed(yield func(slot, *entry) bool) {
	for stream, taken := range o.taken {
		s := slot{stream, o.slot.partition}
		for _, e := range o.log.queue(s).entries[:taken] {
			if !yield(s, e) {
				return
			}
		}
	}
}

// deliver shows all of a commit's messages at once, which gives the log's ordering. It needs the log's mu.
func (o *owner) deliver(txn *txlog.Txn, sent []*entry) {
	for i, m := range txn.Messages {
		o.log.queue(slot{m.Stream, m.Partition}).push(sent[i])
	}
	for stream, taken := range o.taken {
		q := o.log.queue(slot{stream, o.slot.partition})
		clear(q.entries[:taken])
		q.entries = q.entries[taken:]
	}
	clear(o.taken)
}
