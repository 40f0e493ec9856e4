package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"example.com/weir/internal/storage/txlog"
)

var _ txlog.Shuffle = (*Log)(nil)

// A fetch for one piece has this much room for what the broker stores around it.
const pieceOverheadBytes = 1 << 10

// shuffler writes records with no transaction. One that is sent twice is stored twice, which no ticket shows.
type shuffler struct {
	mu     sync.Mutex
	client *kgo.Client
	closed bool
}

func (l *Log) shuffleClient() (_ *kgo.Client, err error) {
	s := &l.shuffler
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if s.client == nil {
		s.client, err = kgo.NewClient(slices.Concat(l.options, []kgo.Opt{
			kgo.DisableIdempotentWrite(),
			kgo.RequiredAcks(kgo.AllISRAcks()),
			kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(kgo.NoCompression()),
			kgo.ProducerBatchMaxBytes(batchBytes),
		})...)
	}
	return s.client, err
}

func (s *shuffler) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.client != nil {
		s.client.Close()
	}
}

// Put implements txlog.Shuffle.
func (l *Log) Put(ctx context.Context, messages []txlog.Message) ([]txlog.Ticket, error) {
	client, err := l.shuffleClient()
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	var records []*kgo.Record
	ends := make([]int, len(messages))
	for i, m := range messages {
		records = appendMessage(records, slot{m.Stream, int32(m.Partition)}, m.Data)
		ends[i] = len(records)
	}
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	done := make(chan error, 1) // a request that is under way ignores its context
	go func() { done <- produce(ctx, client, records) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return nil, lost(slot{messages[0].Stream, int32(messages[0].Partition)}, err)
	}
	tickets := make([]txlog.Ticket, len(messages))
	start := 0
	for i, m := range messages {
		tickets[i] = txlog.Ticket{Partition: m.Partition, Size: len(m.Data), Hash: xxh3.Hash(m.Data)}
		for _, r := range records[start:ends[i]] {
			tickets[i].Offsets = append(tickets[i].Offsets, r.Offset)
		}
		start = ends[i]
	}
	(&txlog.Txn{Messages: messages}).FreeGiven()
	return tickets, nil
}

// Get implements txlog.Shuffle.
func (l *Log) Get(ctx context.Context, stream string, ticket txlog.Ticket) (message []byte, _ error) {
	s := slot{stream, int32(ticket.Partition)}
	at, err := l.locateWithin(ctx, s, quietTime/2)
	if err != nil {
		return nil, err
	}
	c := &cursor{log: l, slot: s, at: at, heard: time.Now()}
	for _, offset := range ticket.Offsets {
		c.next = offset
		c.maxBytes = int32(min(ticket.Size-len(message), pieceBytes) + pieceOverheadBytes)
		var records []*kgo.Record
		for c.next == offset {
			if records, err = c.fetch(ctx, maxFetchWait); err != nil {
				return nil, err
			}
			if c.next == offset { // the piece may share a batch with others
				c.maxBytes = 2 * batchBytes
			}
		}
		if len(records) == 0 || records[0].Offset != offset {
			break
		}
		if message == nil {
			message = slices.Clip(records[0].Value)
		} else {
			message = append(slices.Grow(message, ticket.Size-len(message)), records[0].Value...)
		}
	}
	if len(message) != ticket.Size || xxh3.Hash(message) != ticket.Hash {
		return nil, permanentf("%s does not hold what was written to it at %v; "+
			"the topic was deleted, or lost records. "+
			"Restore it, or delete all of the workflow's topics and collect again", s, ticket.Offsets)
	}
	return message, nil
}

// Discard implements txlog.Shuffle.
func (l *Log) Discard(ctx context.Context, stream string, partition int, before int64) {
	s := slot{stream, int32(partition)}
	if at, err := l.locateWithin(ctx, s, quietTime/2); err == nil { // or else a later call covers these too
		l.trimmer.cut(s, cut{at.topicID, before})
	}
}
