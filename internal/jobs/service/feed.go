package service

import (
	"context"
	"errors"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

// Feed adds jobs to a queue in the commits of someone who owns a partition.
type Feed struct {
	queue *queue
	packer
}

// Feed returns one for a queue, for one goroutine.
func (s *Service) Feed(ctx context.Context, name string) (*Feed, error) {
	conn, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	q, err := conn.accepting(ctx, name)
	return &Feed{queue: q}, err
}

// Add adds a job by the next Flush. There is nobody to refuse a bad one to, so it arrives broken.
func (f *Feed) Add(ctx context.Context, txn *txlog.Txn, j machine.Job) error {
	conn := f.queue.conn
	err := conn.admit(f.queue.Queue, &j)
	if errors.Is(err, errs.ErrInvalid) {
		j.ID, j.Key, j.Locks, j.RunAt, j.FinishedAt = machine.NewID(), "", false, time.Time{}, conn.Now()
		j.Failures = []machine.Failure{{At: j.FinishedAt, Error: err.Error()}}
		err = nil
	}
	if err == nil {
		err = conn.offload(ctx, &j)
	}
	if err == nil {
		f.add(txn, f.queue, j)
	}
	return err
}

const messageBytes = 256 << 10

// packer puts jobs into few messages.
type packer struct{ open map[destination]*openMessage }

type destination struct {
	queue     *queue
	partition int
}

type openMessage struct {
	machine.Command
	size int
}

func (g *packer) add(txn *txlog.Txn, q *queue, j machine.Job) {
	to := destination{q, q.address.Of(&j)}
	if g.open == nil {
		g.open = map[destination]*openMessage{}
	}
	if g.open[to] == nil {
		g.open[to] = &openMessage{}
	}
	m := g.open[to]
	m.Jobs, m.size = append(m.Jobs, j), m.size+200+len(j.Args)
	if m.size >= messageBytes {
		txn.Messages = append(txn.Messages, q.message(to.partition, &m.Command))
		m.Jobs, m.size = m.Jobs[:0], 0
	}
}

// Flush adds the messages that are not yet full.
func (g *packer) Flush(txn *txlog.Txn) {
	for to, m := range g.open {
		if len(m.Jobs) > 0 {
			txn.Messages = append(txn.Messages, to.queue.message(to.partition, &m.Command))
		}
	}
	clear(g.open)
}
