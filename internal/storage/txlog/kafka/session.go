package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/storage/txlog"
)

const (
	// The brokers abort a transaction that a dead session left open after this long,
	// unless a new owner comes first. Until then it holds up readers.
	transactionTimeout = 60 * time.Second
	// A commit goes on for this long after it is told to stop.
	stopGrace = 5 * time.Second
)

var errNoAnswer = errors.New("the brokers did not answer a commit in time")

// session is the transactional producer of all partitions that a process owns of one table.
// Commits that wait together share a transaction, which costs the brokers
// about as much as one of them would.
//
// Its id is used once. After any failure it is over for all its owners: a commit that
// reports failure may have happened, and franz-go would recover by taking a new epoch,
// which would undo a rightful successor's fencing.
type session struct {
	id       string
	producer *producer
	plain    *kgo.Client // writes claims, which are in no transaction
	over     context.Context
	end      context.CancelCauseFunc
	owners   int // under the Log's lock

	mu         sync.Mutex
	waiting    []commit
	committing bool
	claims     int // made so far
	fencings   map[string]func() error
}

type commit struct {
	records []*kgo.Record
	done    chan error
}

// joinSession returns the table's session, which is new if the last is over.
func (l *Log) joinSession(table string) (_ *session, isNew bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.sessions[table]
	if isNew = s == nil || s.over.Err() != nil; isNew {
		if s, err = l.newSession(table); err != nil {
			return nil, false, err
		}
		l.sessions[table] = s
	}
	s.owners++
	return s, isNew, nil
}

func (l *Log) newSession(table string) (_ *session, err error) {
	s := &session{id: table + "." + rand.Text(), fencings: map[string]func() error{}}
	if s.producer, err = l.newProducer(s.id, transactionTimeout); err != nil {
		return nil, err
	}
	s.plain, err = kgo.NewClient(slices.Concat(l.options, []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
	})...)
	if err != nil {
		s.producer.Close()
		return nil, err
	}
	s.over, s.end = context.WithCancelCause(context.Background())
	// A produce that is under way ignores its context, and ends only with the client.
	context.AfterFunc(s.over, s.producer.Close)
	context.AfterFunc(s.over, s.plain.Close)
	return s, nil
}

func (l *Log) leaveSession(s *session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.owners--
	if s.owners == 0 {
		s.end(errClosed)
	}
}

// failure is the error of an owner whose session is over, or nil.
func (s *session) failure(of slot) error {
	cause := context.Cause(s.over)
	if errors.As(cause, &refusedRecord{}) { // which is final only for those who sent it
		return fmt.Errorf("%s: %w: %v", of, txlog.ErrLost, cause) //nolint:errorlint // so it is hidden
	}
	return lost(of, cause)
}

// await returns what comes on done. It ends the session if that takes too long, or too long after a stop.
func (s *session) await(stop context.Context, grace time.Duration, done <-chan error) error {
	timeout := time.NewTimer(transactionTimeout)
	defer timeout.Stop()
	for stopping := stop.Done(); ; {
		select {
		case err := <-done:
			return err
		case <-stopping:
			stopping = nil
			timeout.Reset(grace)
		case <-timeout.C:
			s.end(errNoAnswer)
			return context.Cause(s.over)
		}
	}
}

// commit commits one owner's records, which then have their offsets.
func (s *session) commit(stop context.Context, grace time.Duration, of slot, records []*kgo.Record) error {
	done := make(chan error, 1)
	s.mu.Lock()
	s.waiting = append(s.waiting, commit{records, done})
	if !s.committing {
		s.committing = true
		go s.commitWaiting()
	}
	s.mu.Unlock()

	err := s.await(stop, grace, done)
	if err == nil {
		return nil
	}
	refused, isRefusal := errors.AsType[refusedRecord](err)
	if isRefusal && slices.ContainsFunc(records, func(r *kgo.Record) bool { return r.Topic == refused.topic }) {
		return err
	}
	return s.failure(of)
}

func (s *session) commitWaiting() {
	for {
		s.producer.awaitSettled()
		s.mu.Lock()
		commits := s.waiting
		s.waiting = nil
		s.committing = len(commits) > 0
		s.mu.Unlock()
		if len(commits) == 0 {
			return
		}
		err := s.over.Err()
		if err == nil {
			err = transact(s.over, s.producer, joinRecords(commits))
		}
		if err != nil {
			s.end(err)
		}
		for _, c := range commits {
			c.done <- err
		}
	}
}

// joinRecords puts each partition's records together, so that the brokers append to it once.
func joinRecords(commits []commit) []*kgo.Record {
	var runs [][]*kgo.Record // each for one partition
	for _, c := range commits {
		for rest := c.records; len(rest) > 0; {
			n := 1
			for n < len(rest) && compareSlots(rest[0], rest[n]) == 0 {
				n++
			}
			runs, rest = append(runs, rest[:n]), rest[n:]
		}
	}
	slices.SortStableFunc(runs, func(a, b []*kgo.Record) int { return compareSlots(a[0], b[0]) })
	return slices.Concat(runs...)
}

func compareSlots(a, b *kgo.Record) int {
	return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}
