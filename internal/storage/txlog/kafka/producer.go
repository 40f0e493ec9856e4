package kafka

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var errStrayCommit = errors.New("a commit had to be sent twice, and its first copy may yet arrive")

// producer is a transactional client.
//
// franz-go repeats a commit that gets no answer. With transaction.version 2 each
// transaction has an epoch of its own, so a late first copy does nothing. Below
// that it would commit half of the next transaction, so there a producer with a
// commit unanswered begins no other. Its successor's epoch makes the copy harmless.
type producer struct {
	*kgo.Client
	oneEpoch   bool
	unanswered atomic.Int32 // requests to end a transaction
	settledAt  time.Time    // see awaitSettled
}

func (l *Log) newProducer(id string, timeout time.Duration) (_ *producer, err error) {
	p := &producer{oneEpoch: l.oldTransactions}
	p.Client, err = kgo.NewClient(slices.Concat(l.options, []kgo.Opt{
		kgo.TransactionalID(id),
		kgo.TransactionTimeout(timeout),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytesFn(l.batchLimit),
		kgo.ConcurrentTransactionsBackoff(5 * time.Millisecond),
		kgo.WithHooks(p),
	})...)
	return p, err
}

// OnBrokerWrite implements kgo.HookBrokerWrite.
func (p *producer) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.EndTxn.Int16() {
		p.unanswered.Add(1)
	}
}

// OnBrokerRead implements kgo.HookBrokerRead.
func (p *producer) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.EndTxn.Int16() && err == nil {
		p.unanswered.Add(-1)
	}
}

// The brokers answer a commit before they have finished with it, which takes them a few more writes like the one
// that they answer for. A transaction that begins sooner is put off by 20 ms, so a shorter wait here saves time.
const leastSettling, mostSettling = 1500 * time.Microsecond, 10 * time.Millisecond

// awaitSettled returns once the brokers have probably finished with the last transaction.
func (p *producer) awaitSettled() { time.Sleep(time.Until(p.settledAt)) }

func (p *producer) begin() error {
	if p.oneEpoch && p.unanswered.Load() > 0 {
		return errStrayCommit
	}
	return p.BeginTransaction()
}

// transact commits records. It does not abort or try again, so after an error the producer must be closed.
func transact(ctx context.Context, client *producer, records []*kgo.Record) error {
	// A produce that is under way ignores its context, and ends only with the client.
	defer context.AfterFunc(ctx, client.Close)()
	err := client.begin()
	if err == nil { // franz-go commits even after a failed produce, so every result is checked first
		err = produce(ctx, client.Client, records)
	}
	if err == nil {
		began := time.Now()
		err = client.EndTransaction(ctx, kgo.TryCommit)
		client.settledAt = time.Now().Add(min(max(2*time.Since(began), leastSettling), mostSettling))
	}
	if err != nil && ctx.Err() != nil {
		err = errNoAnswer
	}
	return err
}

func produce(ctx context.Context, client *kgo.Client, records []*kgo.Record) (err error) {
	for err == nil && len(records) > 0 {
		// Larger requests make the client and the broker fill fresh memory, which costs more than a round trip.
		n, now := 0, time.Now()
		for size := 0; n < len(records) && size < pieceBytes; n++ {
			size += len(records[n].Value)
			records[n].Timestamp = now // or the client reads the clock for each
		}
		err = produceError(client.ProduceSync(ctx, records[:n]...))
		records = records[n:]
	}
	return err
}
