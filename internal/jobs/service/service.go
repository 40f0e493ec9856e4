// Package service runs job queues on a log, and operates them.
//
// Every change to a job is a command to its partition, whose owner applies it with
// package jobs and commits. A job starts only after its lease is committed. Its
// result goes to whoever owns the partition by then, so a job outlives a rebalance.
//
// On Kafka, commands go through the queue's topic and answers come back as notices,
// so any process that reaches the brokers can do anything. Embedded, both are calls.
package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/handler"
	"example.com/weir/internal/jobs/payload"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// Service is the queues of some queue files. It outlives any one opening of the log.
type Service struct {
	config     *profiles.Queues
	options    backend.Options
	repository *payload.Repository
	spool      *spool // nil but in a server on Kafka
	jobLogs    jobLogs
	tracers    tracers

	registry

	mu      sync.Mutex
	conn    *connection // the latest
	closed  error
	changed chan struct{}
}

// New returns a Service that has no log yet.
func New(config *profiles.Queues, o backend.Options) (_ *Service, err error) {
	s := &Service{config: config, options: backend.WithDefaults(o, config.Dir), changed: make(chan struct{})}
	if s.repository, err = payload.New(config.Large, backend.DefaultLargeDir(s.options, config.Dir)); err != nil {
		return nil, errs.Mark(err, errs.ErrMistake)
	}
	for key, code := range registered.all.Range {
		s.all.Store(key, code)
	}
	for name, h := range config.Handlers {
		if s.Register(Code{Name: name, Handler: handler.New(h)}) != nil {
			return nil, errs.Newf(errs.ErrMistake, "the handler %s is both in the queue file and in this program", name)
		}
	}
	return s, nil
}

// Options returns the options, with their defaults.
func (s *Service) Options() backend.Options { return s.options }

// InFiles returns the names of the queues in the queue files, in order.
func (s *Service) InFiles() []string { return slices.Sorted(maps.Keys(s.config.Queues)) }

// With calls use while the Service is on a log. The context of use also ends if the log fails.
func (s *Service) With(ctx context.Context, h *backend.Backend, use func(context.Context) error) error {
	conn, err := s.attach(ctx, h)
	if err != nil {
		return err
	}
	ctx, stop := conn.within(ctx)
	defer stop()
	err = use(ctx)
	return cmp.Or(conn.close(), err)
}

// Attach puts the Service on a log until detach is called.
func (s *Service) Attach(ctx context.Context, h *backend.Backend) (detach func() error, err error) {
	conn, err := s.attach(ctx, h)
	return conn.close, err
}

func (s *Service) attach(ctx context.Context, h *backend.Backend) (*connection, error) {
	conn, err := s.connect(ctx, h)
	if err == nil {
		s.change(func() { s.conn = conn })
	}
	return conn, err
}

// Close says that the Service will have no log again, so that no call waits for one.
func (s *Service) Close(cause error) { s.change(func() { s.closed = cmp.Or(cause, errClosed) }) }

func (s *Service) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	close(s.changed)
	s.changed = make(chan struct{})
}

// connected waits for a log.
func (s *Service) connected(ctx context.Context) (*connection, error) {
	for {
		s.mu.Lock()
		conn := s.conn
		closed := s.closed
		changed := s.changed
		s.mu.Unlock()
		if conn != nil && conn.life.Err() == nil {
			return conn, nil
		}
		if closed != nil {
			return nil, errs.Newf(errs.ErrUnavailable, "%w", closed)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, errs.Newf(errs.ErrUnavailable, "not connected to the log: %w", context.Cause(ctx))
		}
	}
}

// queue returns a queue that is ready for commands.
func (s *Service) queue(ctx context.Context, name string) (*queue, error) {
	conn, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	return conn.queue(ctx, name)
}
