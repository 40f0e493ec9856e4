// Package queues runs job queues on a log, and operates them.
//
// Every change to a job is a command to its partition, whose owner applies it with
// package jobs and commits. A job starts only after its lease is committed. Its
// result goes to whoever owns the partition by then, so a job outlives a rebalance.
//
// On Kafka, commands go through the queue's topic and answers come back as notices,
// so any process that reaches the brokers can do anything. Embedded, both are calls.
package queues

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"example.com/weir/internal/handler"
	"example.com/weir/internal/host"
	"example.com/weir/internal/repository"
	"example.com/weir/profiles"
)

// What an error of the Service can be, besides a failure of the log.
var (
	ErrInvalid     = errors.New("invalid")
	ErrNotFound    = errors.New("not found")
	ErrConflict    = errors.New("conflict")
	ErrTooLarge    = errors.New("too large")
	ErrUnavailable = errors.New("unavailable")
)

type refusal struct{ kind, cause error }

func (r refusal) Error() string   { return r.cause.Error() }
func (r refusal) Unwrap() []error { return []error{r.kind, r.cause} }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Errorf(format, args...)}
}

// Loader turns a job's stored arguments into its handler's.
type Loader func(ctx context.Context, reference []byte) ([]byte, error)

// Service is the queues of some queue files. It outlives any one opening of the log.
type Service struct {
	config     *profiles.Queues
	options    host.Options
	repository *repository.Repository
	spool      *spool // nil but in a server on Kafka
	sinks      sinks
	tracers    tracers

	handlers, loaders sync.Map // by name

	mu       sync.Mutex
	link     *link // the latest
	attached chan struct{}
}

// New returns a Service that has no log yet.
func New(config *profiles.Queues, o host.Options) (_ *Service, err error) {
	s := &Service{config: config, options: host.WithDefaults(o, config.Dir), attached: make(chan struct{})}
	data := s.options.Data
	if host.OnKafka(o) { // where every node has a data folder of its own
		data = host.WithDefaults(host.Options{}, config.Dir).Data
	}
	if s.repository, err = repository.New(config.Large, filepath.Join(data, "large")); err != nil {
		return nil, host.Mistake{Err: err}
	}
	for name, h := range config.Handlers {
		s.Handle(name, handler.New(h))
	}
	return s, nil
}

// Options returns the options, with their defaults.
func (s *Service) Options() host.Options { return s.options }

// Handle registers a handler, and reports whether its name was free.
func (s *Service) Handle(name string, h handler.Func) bool {
	_, taken := s.handlers.LoadOrStore(name, h)
	return !taken
}

// Load registers a loader, and reports whether its name was free.
func (s *Service) Load(name string, l Loader) bool {
	_, taken := s.loaders.LoadOrStore(name, l)
	return !taken
}

// With calls use while the Service is on a log. The context of use also ends if the log fails.
func (s *Service) With(ctx context.Context, h *host.Host, use func(context.Context) error) error {
	l, err := s.openLink(ctx, h)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.link = l
	close(s.attached)
	s.attached = make(chan struct{})
	s.mu.Unlock()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(l.life, stop)()
	err = use(ctx)
	if failure := l.close(); failure != nil {
		return failure
	}
	return err
}

// connected waits for a log.
func (s *Service) connected(ctx context.Context) (*link, error) {
	for {
		s.mu.Lock()
		l, attached := s.link, s.attached
		s.mu.Unlock()
		if l != nil && l.life.Err() == nil {
			return l, nil
		}
		select {
		case <-attached:
		case <-ctx.Done():
			return nil, refuse(ErrUnavailable, "not connected to the log: %w", context.Cause(ctx))
		}
	}
}

// queue returns a queue that is ready for commands.
func (s *Service) queue(ctx context.Context, name string) (*queue, error) {
	l, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	return l.queue(ctx, name)
}
