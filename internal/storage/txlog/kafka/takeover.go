package kafka

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/weir/internal/storage/txlog"
)

// A claim is a record in a table's partition that names a session. It is written before that
// session commits anything there, and withdrawn after the last. Of two claims, the maker of the
// later one reads the earlier, and fences its session before it trusts the table.
// docs/design/commits.md argues this through its failures.

// A transaction that came before a claim, and is still open this long after it, is taken for a dead session's.
const settleTime = 300 * time.Millisecond

// An owner that closes waits this long for its claim to be withdrawn.
const withdrawTime = 2 * time.Second

// Own implements txlog.Log.
func (l *Log) Own(ctx context.Context, table string, partition int) (txlog.Owner, error) {
	for {
		session, isNew, err := l.joinSession(table)
		if err != nil {
			return nil, err
		}
		o := &owner{log: l, session: session, streams: map[string]*stream{}}
		if err = o.takeOver(ctx, slot{table, int32(partition)}); err == nil {
			return o, nil
		}
		o.Close()
		// An idle session may have been fenced long ago.
		if isNew || ctx.Err() != nil || !errors.Is(err, txlog.ErrLost) {
			return nil, err
		}
	}
}

func (o *owner) takeOver(ctx context.Context, s slot) (err error) {
	if o.replica, o.cursor, err = o.log.openReplica(ctx, s); err != nil {
		return err
	}
	began := time.Now()
	claimedAt, err := o.claim(ctx)
	if err != nil {
		return err
	}
	if o.mark.Next > claimedAt {
		if err := o.discard(o.cursor.at, "it is ahead of the topic"); err != nil {
			return err
		}
	}
	progress := o.log.beginRestore(s, o.mark.Next)
	defer progress.end()
	for settledAt := time.Now().Add(settleTime); o.mark.Next <= claimedAt; {
		if err := o.advanceTo(ctx, o.cursor, settleTime/10, claimedAt+1); err != nil {
			return err
		}
		// An open transaction can be in the way, but then its session's claim came before it.
		blocked := o.mark.Next <= claimedAt && o.mark.Next >= o.cursor.stableEnd
		if blocked && time.Now().After(settledAt) {
			if _, err := o.fenceEarlier(ctx); err != nil {
				return err
			}
		}
		progress.update(o.mark.Next, claimedAt+1)
	}
	o.mark.CurrentAt = began
	withdrawals, err := o.fenceEarlier(ctx)
	if err != nil {
		return err
	}
	// The fence record is a sure end for the restore. The last stable offset is
	// not, nor is a control marker, which compaction may remove.
	fence := newFence(s)
	if err := o.transact(ctx, append(withdrawals, fence)); err != nil {
		return err
	}
	o.token = fence.Offset
	if err := o.catchUp(ctx, fence.Offset); err != nil {
		return err
	}
	if err := o.retireUnclaimed(ctx); err != nil {
		return err
	}
	o.pieces, err = o.countPieces()
	return err
}

// claim writes the owner's claim, and returns its offset.
func (o *owner) claim(ctx context.Context) (offset int64, _ error) {
	s := o.session
	s.mu.Lock()
	s.claims++
	o.claimKey = fmt.Appendf(nil, "%s/%d", s.id, s.claims)
	s.mu.Unlock()
	record := newClaim(o.slot, o.claimKey, []byte(s.id))
	done := make(chan error, 1)
	go func() {
		// An id that came later would outrank the fencing of whoever reads this claim.
		_, _, err := s.producer.ProducerID(s.over)
		if err == nil {
			err = s.plain.ProduceSync(s.over, record).FirstErr()
		}
		done <- err
	}()
	if err := s.await(ctx, withdrawTime, done); err != nil {
		s.end(err)
		return 0, s.failure(o.slot)
	}
	return record.Offset, nil
}

// withdraw spares the session's other partitions from being fenced by this one's next owner.
func (o *owner) withdraw() {
	stopped, stop := context.WithCancel(context.Background())
	stop()
	// If this fails, the session is over, and has nothing to lose.
	_ = o.session.commit(stopped, withdrawTime, o.slot, []*kgo.Record{newClaim(o.slot, o.claimKey, nil)})
}

// fenceEarlier fences the sessions of the other claims in the replica, and returns records that withdraw those.
func (o *owner) fenceEarlier(ctx context.Context) (withdrawals []*kgo.Record, _ error) {
	var sessions []string
	err := o.reader.Scan([]byte{kindClaim}, func(key, id []byte) error {
		if !bytes.Equal(key[1:], o.claimKey) {
			sessions = append(sessions, string(id))
			withdrawals = append(withdrawals, newClaim(o.slot, key[1:], nil))
		}
		return nil
	})
	for i := 0; err == nil && i < len(sessions); i++ {
		err = o.fenceOnce(ctx, sessions[i])
	}
	if err != nil {
		return nil, err
	}
	return withdrawals, o.fenceUnclaimed(ctx)
}

// fenceOnce fences another session, on behalf of all partitions that have its claims.
func (o *owner) fenceOnce(ctx context.Context, id string) error {
	s := o.session
	if id == s.id {
		return nil // a process has one owner for a partition at a time
	}
	s.mu.Lock()
	if s.fencings[id] == nil {
		s.fencings[id] = sync.OnceValue(func() error { return o.log.fence(s.over, id) })
	}
	fence := s.fencings[id]
	s.mu.Unlock()
	return o.awaitFencing(ctx, fence)
}

func (o *owner) awaitFencing(ctx context.Context, fence func() error) error {
	done := make(chan error, 1)
	go func() { done <- fence() }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-done:
		if err == nil {
			return nil
		}
		o.session.end(err)
		return o.session.failure(o.slot)
	}
}

// fence has the brokers finish or abort the open transaction of an id, and refuse all later ones of its producer.
func (l *Log) fence(ctx context.Context, id string) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &id, int32(transactionTimeout.Milliseconds())
	return l.retry(ctx, func() error {
		response, err := request.RequestWith(ctx, l.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

// newClaim returns a claim, or with no session, its withdrawal.
func newClaim(s slot, key, session []byte) *kgo.Record {
	return &kgo.Record{
		Topic: s.topic, Partition: s.partition, Key: append([]byte{claimsVersion, kindClaim}, key...), Value: session,
	}
}

func newFence(s slot) *kgo.Record {
	return &kgo.Record{
		Topic: s.topic, Partition: s.partition, Key: []byte{claimsVersion, kindFence}, Value: []byte(rand.Text()),
	}
}
