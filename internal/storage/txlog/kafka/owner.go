package kafka

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

const (
	// The brokers abort a transaction that a dead owner left open after this long,
	// unless a new owner comes first. Until then it holds up readers.
	transactionTimeout = 60 * time.Second
	// A commit goes on for this long after it is told to stop.
	stopGrace = 5 * time.Second
)

type owner struct {
	*replica
	log     *Log
	client  *producer
	token   int64
	pieces  map[string]int // see countPieces
	streams map[string]*stream
	failure error // of a transaction; the client must not be used again
}

// Own implements txlog.Log.
func (l *Log) Own(ctx context.Context, table string, partition int) (txlog.Owner, error) {
	s := slot{table, int32(partition)}
	client, err := l.newProducer(fmt.Sprintf("%s.%d", table, partition), transactionTimeout)
	if err != nil {
		return nil, err
	}
	o := &owner{log: l, client: client, streams: map[string]*stream{}}
	if err := o.takeOver(ctx, s); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func (o *owner) takeOver(ctx context.Context, s slot) error {
	replica, c, err := o.log.openReplica(ctx, o.client.Client, s)
	if err != nil {
		return err
	}
	o.replica = replica

	// The producer id comes before any read: getting it makes the brokers settle
	// the last owner's open transaction and refuse all its later ones.
	if _, _, err := o.client.ProducerID(ctx); err != nil {
		return lost(s, err)
	}
	// The fence record is a sure end for the restore. The last stable offset is
	// not, nor is a control marker, which compaction may remove.
	fence, err := o.fence(ctx)
	if err != nil {
		return err
	}
	o.token = fence.Offset
	if o.mark.Next > fence.Offset {
		if err := o.discard(c.at, "it is ahead of the topic"); err != nil {
			return err
		}
	}
	progress := o.log.beginRestore(s, o.mark.Next)
	defer progress.end()
	for o.mark.Next <= fence.Offset {
		if err := o.advance(ctx, c, maxFetchWait); err != nil {
			return err
		}
		progress.update(o.mark.Next, fence.Offset+1)
	}
	latest, err := o.reader.Get(nil, []byte{kindFence})
	if err != nil {
		return err
	}
	if !bytes.Equal(latest, fence.Value) {
		return fmt.Errorf("%s: %w", s, txlog.ErrReplaced)
	}
	o.pieces, err = o.countPieces()
	return err
}

func (o *owner) fence(ctx context.Context) (*kgo.Record, error) {
	record := newRecord(o.slot, kindFence, nil, []byte(rand.Text()))
	return record, o.transact(ctx, []*kgo.Record{record})
}

func (o *owner) Token() int64 { return o.token }

func (o *owner) Check(ctx context.Context) error {
	_, err := o.fence(ctx)
	return err
}

// Sync has nothing to do, as no commit is deferred on Kafka.
func (o *owner) Sync(context.Context, time.Time, ...string) error { return nil }

func (o *owner) Next(ctx context.Context, name string, wait time.Duration) ([]byte, error) {
	s, err := o.stream(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.read(ctx, wait)
}

func (o *owner) Ready(name string) bool {
	return o.streams[name] != nil && len(o.streams[name].fetched) > 0
}

func (o *owner) Watch(ctx context.Context, name string, wake func()) error {
	s, err := o.stream(ctx, name)
	if err == nil {
		s.watch(ctx, wake)
	}
	return err
}

func (o *owner) stream(ctx context.Context, name string) (*stream, error) {
	if o.streams[name] == nil {
		c, err := o.log.newCursor(ctx, o.client.Client, slot{name, o.slot.partition})
		if err != nil {
			return nil, err
		}
		var p position
		found, err := table.Load(o.reader, append([]byte{kindPosition}, name...), positionFormat, &p)
		if err != nil {
			return nil, err
		}
		if found && !bytes.Equal(p.TopicID, c.at.topicID[:]) {
			return nil, recreated(c.slot)
		}
		c.next = p.Next
		o.streams[name] = &stream{cursor: c, committed: p.Next}
		o.log.trimmer.consumed(o.streams[name]) // the last owner may have died before it did
	}
	return o.streams[name], nil
}

func (o *owner) Commit(ctx context.Context, txn *txlog.Txn) error {
	var own []*kgo.Record
	for _, w := range txn.Writes {
		if w.Table != "" {
			continue
		}
		if isLong(w.Key) { // which a record of version 1 may hold
			old, err := o.getStored(nil, w.Key)
			if err != nil {
				return err
			}
			if len(old) > 0 {
				own, _ = appendValue(own, o.slot, w.Key, nil, o.pieces[string(w.Key)])
			}
		}
		own = appendWrite(own, o.slot, w, o.pieces)
	}
	for name, s := range o.streams {
		if s.position() != s.committed {
			p := position{TopicID: s.at.topicID[:], Next: s.position()}
			own = append(own, newRecord(o.slot, kindPosition, []byte(name), positionFormat.Marshal(p)))
		}
	}

	began := time.Now()
	if err := o.transact(ctx, append(appendSent(nil, txn), own...)); err != nil {
		return err
	}
	txn.FreeGiven()
	for _, s := range o.streams {
		if s.position() != s.committed {
			s.committed = s.position()
			o.log.trimmer.consumed(s)
		}
	}
	if len(own) == 0 {
		return nil
	}
	// Only now, so that a crash leaves the cache behind the topic and never beside it.
	o.mark.CurrentAt = began
	return o.apply(own, own[len(own)-1].Offset+1)
}

// transact commits records, or fails the owner for good. It does not abort or
// try again: a commit that reports failure may have happened, and franz-go would
// recover by taking a new producer id, which may fence a rightful successor.
func (o *owner) transact(stop context.Context, records []*kgo.Record) error {
	if o.failure != nil {
		return o.failure
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(stop), transactionTimeout)
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(stopGrace, cancel) })()
	o.failure = lost(o.slot, transact(ctx, o.client, records))
	return o.failure
}

func transact(ctx context.Context, client *producer, records []*kgo.Record) error {
	// A produce that is under way ignores its context, and ends only with the client.
	defer context.AfterFunc(ctx, client.Close)()
	err := client.begin()
	for err == nil && len(records) > 0 {
		// Larger requests make the client and the broker fill fresh memory, which costs more than a round trip.
		n := 0
		for size := 0; n < len(records) && size < pieceBytes; n++ {
			size += len(records[n].Value)
		}
		// franz-go commits even after a failed produce, so every result is checked first.
		err = produceError(client.ProduceSync(ctx, records[:n]...))
		records = records[n:]
	}
	if err == nil {
		err = client.EndTransaction(ctx, kgo.TryCommit)
	}
	if err != nil && ctx.Err() != nil {
		err = errors.New("the brokers did not answer a commit in time")
	}
	return err
}

func (o *owner) Close() {
	o.client.Close()
	if o.replica != nil {
		o.release()
	}
}
