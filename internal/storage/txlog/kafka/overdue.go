package kafka

import (
	"context"
	"time"
)

// A dead sender's open transaction holds up all that comes after it in a stream. The brokers abort it once its
// timeout has passed, but look for such only every 10 s. So the reader of a watched stream does it for them.

// lookInterval is how often a watched stream that has nothing new looks whether it is held up.
const lookInterval = time.Second

// blockage is how long a cursor has been held up at one offset.
type blockage struct {
	offset int64
	since  time.Time // zero if it is not
}

// check aborts the transaction that holds a cursor up, if that is overdue.
func (b *blockage) check(ctx context.Context, c *cursor) {
	switch {
	case c.stableEnd >= c.end:
		b.since = time.Time{}
	case b.since.IsZero() || b.offset != c.stableEnd:
		b.offset, b.since = c.stableEnd, time.Now()
	case time.Since(b.since) >= 2*lookInterval: // so that clocks that differ never abort a quick one
		ctx, stop := context.WithTimeout(ctx, 2*lookInterval)
		defer stop()
		_ = c.log.abortOverdue(ctx, c.slot, b.offset) // it is left to the next look, or to the brokers
	}
}

// abortOverdue aborts the transaction that starts at an offset, if its timeout has passed. Its producer
// then fails as if the brokers had done so.
func (l *Log) abortOverdue(ctx context.Context, s slot, offset int64) error {
	described, err := l.admin.DescribeProducers(ctx, map[string]map[int32]struct{}{s.topic: {s.partition: {}}})
	if err != nil {
		return err
	}
	for _, p := range described.SortedProducers() {
		if p.CurrentTxnStartOffset != offset {
			continue
		}
		open, err := l.admin.ListTransactions(ctx, []int64{p.ProducerID}, []string{"Ongoing"})
		if err != nil || len(open) != 1 {
			return err
		}
		id := open.TransactionalIDs()[0]
		transactions, err := l.admin.DescribeTransactions(ctx, id)
		if err != nil {
			return err
		}
		t := transactions[id]
		if t.State == "Ongoing" && time.Now().UnixMilli() > t.StartTimestamp+int64(t.TimeoutMillis) {
			return l.fence(ctx, id)
		}
	}
	return nil
}
