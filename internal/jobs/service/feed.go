package service

import (
	"context"

	"example.com/weir/internal/jobs/intake"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

// Feed adds jobs to a queue in the commits of someone who owns a partition.
type Feed struct {
	queue    *queue
	messages packer
}

// Feed returns a Feed to a queue. It is for one goroutine.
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
	j = conn.admitOrBreak(f.queue.Queue, intake.Arrival{Job: j})
	err := conn.offload(ctx, &j)
	if err == nil {
		f.messages.add(txn, f.queue, j)
	}
	return err
}

// Flush moves to txn the jobs that Add has held back.
func (f *Feed) Flush(txn *txlog.Txn) { f.messages.flush(txn) }
