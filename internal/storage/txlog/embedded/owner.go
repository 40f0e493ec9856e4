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
}

type owner struct {
	pebbledb.Reader
	log   *Log
	slot  slot
	seat  *seat
	token int64
	taken map[string]int // by stream: entries returned since the last commit
	buf   []byte
}

// Own implements txlog.Log.
func (l *Log) Own(_ context.Context, topic string, partition int) (txlog.Owner, error) {
	s := slot{topic, partition}
	l.mu.Lock()
	if l.seats[s] == nil {
		l.seats[s] = &seat{}
	}
	seat := l.seats[s]
	err := l.exists(s)
	l.mu.Unlock()
	if err != nil {
		return nil, err
	}

	seat.Lock()
	defer seat.Unlock()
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
		Reader: l.db.Reader(s.in(tableSpace)),
		log:    l,
		slot:   s,
		seat:   seat,
		token:  seat.token,
		taken:  map[string]int{},
	}, nil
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
	return q.entries[taken], nil, nil
}

func (o *owner) Commit(_ context.Context, txn *txlog.Txn) error {
	o.seat.Lock()
	defer o.seat.Unlock()
	if err := o.seated(); err != nil {
		return err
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
	size := 0
	for _, w := range txn.Writes {
		size += len(w.Key) + len(w.Value) + 64
	}
	batch := l.db.NewBatch(size)
	first, consumed, err := o.prepare(txn, batch)
	if err != nil {
		return err
	}
	sent, err := l.segments.write(first, txn.Messages)
	if err != nil {
		return l.db.Explain(err)
	}
	for i, m := range txn.Messages {
		batch.Set(slot{m.Stream, m.Partition}.in(messageSpace), sent[i].key(), sent[i].value())
	}
	for _, w := range txn.Writes {
		table := o.slot
		if w.Table != "" {
			table = slot{w.Table, 0}
		}
		batch.Set(table.in(tableSpace), w.Key, w.Value)
	}
	if err := batch.Commit(); err != nil {
		return err
	}
	o.deliver(txn, sent)
	l.segments.release(consumed)
	return nil
}

// prepare numbers the messages to send, and takes the consumed ones out of the index.
func (o *owner) prepare(txn *txlog.Txn, batch pebbledb.Batch) (first uint64, consumed []entry, err error) {
	l := o.log
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range txn.Messages {
		if err := l.exists(slot{m.Stream, m.Partition}); err != nil {
			return 0, nil, err
		}
	}
	for stream, taken := range o.taken {
		s := slot{stream, o.slot.partition}
		if err := l.exists(s); err != nil {
			return 0, nil, err
		}
		for _, e := range l.queue(s).entries[:taken] {
			batch.Set(s.in(messageSpace), e.key(), nil)
			consumed = append(consumed, e)
		}
	}
	first = l.sequence
	l.sequence += uint64(len(txn.Messages))
	if o.seat != nil {
		err = l.exists(o.slot)
	}
	return first, consumed, err
}

// deliver shows all of a commit's messages at once, which gives the log's ordering.
func (o *owner) deliver(txn *txlog.Txn, sent []entry) {
	o.log.mu.Lock()
	defer o.log.mu.Unlock()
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
