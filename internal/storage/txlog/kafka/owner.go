package kafka

import (
	"bytes"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// owner is a table's partition in the hands of a session. takeover.go has how it gets there.
type owner struct {
	*replica
	log      *Log
	session  *session
	cursor   *cursor // on the table
	claimKey []byte
	oldFence []byte // see fenceUnclaimed
	token    int64
	pieces   map[string]int // see countPieces
	streams  map[string]*stream
	failure  error // of its own commit, which may be more telling than the session's
	closed   bool
}

func (o *owner) Token() int64 { return o.token }

func (o *owner) Check(ctx context.Context) error {
	return o.commit(ctx, nil, []*kgo.Record{newFence(o.slot)})
}

// Sync has nothing to do, as no commit is deferred on Kafka.
func (o *owner) Sync(context.Context, time.Time, ...string) error { return nil }

func (o *owner) Next(ctx context.Context, name string, wait time.Duration) ([]byte, error) {
	s, err := o.stream(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(s.fetched) == 0 && wait > 0 { // another partition's commit may end the session meanwhile
		var stop context.CancelFunc
		ctx, stop = context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(o.session.over, stop)()
	}
	message, err := s.read(ctx, wait)
	if o.session.over.Err() != nil {
		return nil, o.session.failure(o.slot)
	}
	return message, err
}

func (o *owner) Ready(name string) bool {
	return o.streams[name] != nil && len(o.streams[name].fetched) > 0
}

func (o *owner) Watch(ctx context.Context, name string, wake func()) error {
	s, err := o.stream(ctx, name)
	if err == nil {
		s.watch(ctx, wake)
		forget := context.AfterFunc(o.session.over, wake)
		context.AfterFunc(ctx, func() { forget() })
	}
	return err
}

func (o *owner) stream(ctx context.Context, name string) (*stream, error) {
	if o.streams[name] == nil {
		c, err := o.log.newCursor(ctx, slot{name, o.slot.partition})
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
	own := make([]*kgo.Record, 0, len(txn.Writes)+len(o.streams))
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

	if err := o.commit(ctx, appendSent(nil, txn), own); err != nil {
		return err
	}
	txn.FreeGiven()
	for _, s := range o.streams {
		if s.position() != s.committed {
			s.committed = s.position()
			o.log.trimmer.consumed(s)
		}
	}
	return nil
}

// commit commits records for others and for the owner's table, and only then takes the latter
// into the cache. So a crash leaves that behind the topic, and never beside it.
func (o *owner) commit(ctx context.Context, sent, own []*kgo.Record) error {
	began := time.Now()
	if err := o.transact(ctx, append(sent, own...)); err != nil || len(own) == 0 {
		return err
	}
	last := own[len(own)-1].Offset
	// Only the marker of the last commit should lie between. Anything else may be a claim, which the cache must have.
	if last != o.mark.Next+int64(len(own)) {
		return o.catchUp(ctx, last)
	}
	o.mark.CurrentAt = began
	return o.apply(own, last+1)
}

// catchUp reads the table into the cache, up to and including one of the owner's records.
func (o *owner) catchUp(ctx context.Context, offset int64) error {
	for o.mark.Next <= offset {
		if err := o.advanceTo(ctx, o.cursor, maxFetchWait, offset+1); err != nil {
			return err
		}
	}
	return nil
}

func (o *owner) transact(stop context.Context, records []*kgo.Record) error {
	if o.failure == nil {
		o.failure = o.log.recognizeSeal(o.session.commit(stop, stopGrace, o.slot, records))
	}
	return o.failure
}

func (o *owner) Close() {
	if o.closed {
		return
	}
	o.closed = true
	if o.claimKey != nil {
		o.withdraw()
	}
	o.log.leaveSession(o.session)
	if o.replica != nil {
		o.release()
	}
}
