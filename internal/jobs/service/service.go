// Package service runs job queues on a log, and operates them.
//
// Every change to a job is a command to its partition, whose owner applies it with
// package machine and commits. A job starts only after its lease is committed. Its
// result goes to whoever owns the partition by then, so a job outlives a rebalance.
// A txlog.Dispatcher carries the commands, so any process on the log can do anything.
//
// From the outside in, the parts are:
//
//	Service     the queues of some files, and all that can be done to them
//	connection  a Service on one opening of the log, with the controls that people have set
//	queue       one queue on a connection: its settings, its topics and its dispatcher
//	runner      a partition that this process owns, which applies commands and commits
//	worker      a queue's jobs as they run in this process, whichever partitions they are from
//	relay       takes in the jobs that wait outside the log, in an outbox or on SQS
package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/handler"
	"example.com/weir/internal/jobs/joblog"
	"example.com/weir/internal/jobs/payload"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// Service is the queues of some queue files. It outlives any one opening of the log.
type Service struct {
	config     *profiles.Queues
	options    backend.Options
	logger     *zap.Logger
	now        func() time.Time
	repository *payload.Repository
	spool      *spool // nil unless it is Spooling
	tracers    tracers
	troubles   sync.Map // why a relay is failing, by *relay
	outboxes   outboxTables
	stamps     stamps

	logTroubles joblog.Troubles

	registry

	mu      sync.Mutex
	conn    *connection // the latest
	closed  error
	changed chan struct{}
}

// New returns a Service that has no log yet.
func New(config *profiles.Queues, o backend.Options) (_ *Service, err error) {
	s := &Service{config: config, options: backend.WithDefaults(o, config.Dir), changed: make(chan struct{})}
	s.logger, s.now = s.options.Logger, s.options.Now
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
func (s *Service) With(ctx context.Context, b *backend.Backend, use func(context.Context) error) error {
	conn, err := s.attach(ctx, b)
	if err != nil {
		return err
	}
	ctx, stop := conn.within(ctx)
	defer stop()
	err = use(ctx)
	return cmp.Or(conn.close(), err)
}

// Attach puts the Service on a log until detach is called.
func (s *Service) Attach(ctx context.Context, b *backend.Backend) (detach func() error, err error) {
	conn, err := s.attach(ctx, b)
	return conn.close, err
}

func (s *Service) attach(ctx context.Context, b *backend.Backend) (*connection, error) {
	conn, err := s.connect(ctx, b)
	if err == nil {
		s.change(func() { s.conn = conn })
	}
	return conn, err
}

// Close says that the Service will have no log again, so that no call waits for one.
func (s *Service) Close(cause error) { s.change(func() { s.closed = cmp.Or(cause, errClosed) }) }

// change makes a change to s.conn or s.closed, and wakes those who wait in connected.
func (s *Service) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	close(s.changed)
	s.changed = make(chan struct{})
}

// connected returns the live connection. It waits for one, unless the Service is closed.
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
			return nil, errs.Mark(closed, errs.ErrUnavailable)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, errs.Newf(errs.ErrUnavailable, "not connected to the log: %w", context.Cause(ctx))
		}
	}
}

// queue returns a queue that is ready for commands, once there is a connection.
func (s *Service) queue(ctx context.Context, name string) (*queue, error) {
	conn, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	return conn.usersQueue(ctx, name)
}
