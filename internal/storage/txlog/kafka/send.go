package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/storage/txlog"
)

// No successor settles a dead sender's transaction, so it holds up readers this long.
const sendTimeout = 10 * time.Second

// sender commits for those who own nothing. Sends that wait together share a transaction.
type sender struct {
	life context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	waiting []send

	turn   sync.Mutex // held for a transaction
	id     string     // kept after a failure, so that the next client settles what is in doubt
	client *producer
}

type send struct {
	ctx  context.Context
	txn  *txlog.Txn
	done chan error
}

// Send implements txlog.Log.
func (l *Log) Send(ctx context.Context, txn *txlog.Txn) error {
	s, done := &l.sender, make(chan error, 1)
	s.mu.Lock()
	s.waiting = append(s.waiting, send{ctx, txn, done})
	if len(s.waiting) == 1 {
		go l.sendWaiting()
	}
	s.mu.Unlock()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Log) sendWaiting() {
	s := &l.sender
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.client != nil {
		s.client.awaitSettled()
	}
	s.mu.Lock()
	sends := s.waiting
	s.waiting = nil
	s.mu.Unlock()

	var records []*kgo.Record
	for _, one := range sends {
		if one.ctx.Err() == nil {
			records = appendSent(records, one.txn)
		}
	}
	err := s.life.Err()
	if err == nil && len(records) > 0 {
		err = lost(slot{records[0].Topic, records[0].Partition}, l.sendRecords(records))
		err = l.recognizeSeal(err)
	}
	for _, one := range sends {
		if err == nil && one.ctx.Err() != nil {
			continue // it may have been left out
		}
		one.done <- failureOf(one.txn, err)
	}
}

func (l *Log) sendRecords(records []*kgo.Record) error {
	err := l.trySending(records)
	// The brokers forget a transactional id that has been idle for a week, and then take nothing
	// from its producer. Neither error leaves anything in doubt, so a new producer can send it all.
	if errors.Is(err, kerr.InvalidProducerIDMapping) || errors.Is(err, errStrayCommit) {
		for i, r := range records { // a client keeps notes of its own in a record
			records[i] = &kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value}
		}
		err = l.trySending(records)
	}
	return err
}

func (l *Log) trySending(records []*kgo.Record) (err error) {
	s := &l.sender
	if s.id == "" {
		s.id = records[0].Topic + ".sender-" + rand.Text()
	}
	if s.client == nil {
		if s.client, err = l.newProducer(s.id, sendTimeout); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(s.life, sendTimeout)
	defer cancel()
	if err = transact(ctx, s.client, records); err != nil {
		s.client.Close()
		s.client = nil
	}
	return err
}

func (s *sender) close() {
	s.stop()
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.client != nil {
		s.client.Close()
	}
}
