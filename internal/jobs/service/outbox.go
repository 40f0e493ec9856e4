package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/database"
	"example.com/weir/internal/jobs/intake"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// preparePatience is how long an application's transaction waits for the outbox's table to be made.
const preparePatience = 5 * time.Second

// Load returns a Client that never has a log, and so is good only for EnqueueIn. It need not be closed.
func Load(files ...string) (*Client, error) {
	config, err := profiles.LoadQueues(files...)
	if err != nil {
		return nil, err
	}
	s, err := New(config, backend.Options{})
	return &Client{Service: s}, err
}

func outboxName(r *profiles.Remote) string { return "the outbox in " + r.Root + r.Path }

// EnqueueIn puts a job that has an id in the outbox, as part of an application's SQL transaction. It does not use
// the log. After errs.ErrInvalid and errs.ErrTooLarge the transaction is as it was.
func (s *Service) EnqueueIn(ctx context.Context, tx any, j machine.Job) error {
	if err := s.checkAhead(j); err != nil {
		return err
	}
	unprepared := s.outboxes.prepare(ctx, s.config.Outboxes)
	err := intake.Insert(ctx, tx, s.outboxKind(), &j)
	if err == nil || errors.Is(err, errs.ErrInvalid) || errors.Is(err, errs.ErrTooLarge) {
		return err
	}
	s.outboxes.doubt()
	if s.config.Outboxes == nil {
		unprepared = errors.New("no queue file here names an outbox, so the table may be missing")
	}
	return errors.Join(fmt.Errorf("cannot insert into %s: %w", database.OutboxTable, err), unprepared)
}

// checkAhead refuses a job that its queue would, as far as this process knows the queue.
func (s *Service) checkAhead(j machine.Job) error {
	if !profiles.IsName(j.Queue) {
		return errs.Newf(errs.ErrInvalid, "%.100q is not the name of a queue", j.Queue)
	}
	var m controls
	s.mu.Lock()
	if s.conn != nil {
		m = s.conn.controls()
	}
	s.mu.Unlock()
	q, err := s.settings(j.Queue, m)
	if err != nil && m != nil {
		return err
	}
	if err != nil { // only the log knows the queues that were created at run time
		q = profiles.NewQueue(j.Queue)
		q.Identities = []string{j.As}
	}
	return s.admit(q, &j)
}

// outboxKind returns the kind of database that all outboxes are, or "" if the files do not tell.
func (s *Service) outboxKind() (kind string) {
	for _, r := range s.config.Outboxes {
		if kind != "" && kind != r.Database.Kind {
			return ""
		}
		kind = r.Database.Kind
	}
	return kind
}

// outboxTables makes the tables for an application that adds a job before any relay has run. That takes a
// connection of its own, as MySQL would commit the application's transaction.
type outboxTables struct {
	mu    sync.Mutex
	tried bool
	err   error
}

// prepare tries once, and returns what went wrong then. The application may well insert where Weir cannot connect.
func (t *outboxTables) prepare(ctx context.Context, outboxes []*profiles.Remote) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tried {
		return t.err
	}
	t.tried = true
	t.err = nil
	for _, r := range outboxes {
		preparing, stop := context.WithTimeout(ctx, preparePatience)
		table := database.OpenOutbox(r.Database)
		if err := table.Prepare(preparing); err != nil {
			t.err = errors.Join(t.err, fmt.Errorf("%s: %w", outboxName(r), err))
		}
		table.Close()
		stop()
	}
	return t.err
}

// doubt has the next call of prepare try again.
func (t *outboxTables) doubt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tried = false
}
