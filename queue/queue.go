// Package queue adds and runs background jobs from Go, embedded or on Kafka.
//
// A job that was added is never lost, and its state changes exactly once. It runs
// at least once, so a handler should use the job's id to make its effects happen once.
package queue

import (
	"context"
	"errors"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// Standard is the queue that always exists. Each of its jobs names a handler.
const Standard = profiles.StandardQueue

// These are the same for queues and for workflows.
type (
	// Options say where queues run. The zero value runs them embedded.
	Options = backend.Options
	// Kafka selects and reaches a cluster.
	Kafka = backend.Kafka
	// Node is how a worker takes part in a cluster.
	Node = backend.Node
)

// What a Client's error can be, by errors.Is.
var (
	ErrInvalid  = errs.ErrInvalid
	ErrNotFound = errs.ErrNotFound
	ErrConflict = errs.ErrConflict // the job is in a state that does not allow it
	ErrTooLarge = errs.ErrTooLarge
	// ErrUnavailable means that what was asked may or may not have happened.
	ErrUnavailable = errs.ErrUnavailable
)

// Client is the queues of some files, on an open log. It is safe for concurrent use.
type Client struct {
	service *service.Service
	by      string
	canWork bool

	life  context.Context // ends when it is closed
	close context.CancelFunc
	done  chan struct{}
	err   error // once done
}

// Open opens the queues of some queue files. With none there is only Standard.
// It takes the data folder until Close.
func Open(ctx context.Context, o Options, files ...string) (*Client, error) {
	return open(ctx, o, "queues", files)
}

// Connect is like Open, for a client that only adds and looks at jobs, on Kafka.
// It has no data folder, so any number can run side by side.
func Connect(ctx context.Context, o Options, files ...string) (*Client, error) {
	if !backend.OnKafka(o) {
		return nil, errors.New(
			"an embedded log has one process, so Connect needs brokers; use Open, or the HTTP API of `weir serve`")
	}
	return open(ctx, o, "", files)
}

func open(ctx context.Context, o Options, cache string, files []string) (*Client, error) {
	config, err := profiles.LoadQueues(files...)
	if err != nil {
		return nil, err
	}
	c := &Client{by: service.LocalUser(), canWork: cache != "", done: make(chan struct{})}
	if c.service, err = service.New(config, o); err != nil {
		return nil, err
	}
	c.life, c.close = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, c.close)()
	opened := make(chan struct{}, 1)
	go func() {
		defer close(c.done)
		defer c.close()
		c.err = backend.With(c.life, c.service.Options(), cache, c.canWork, func(h *backend.Backend) error {
			return c.service.With(c.life, h, func(ctx context.Context) error {
				select {
				case opened <- struct{}{}:
				default:
				}
				<-ctx.Done()
				return nil
			})
		})
		c.service.Close(c.err)
	}()
	select {
	case <-opened:
		return c, nil
	case <-c.done:
		return nil, errors.Join(c.err, ctx.Err())
	}
}

// Work runs jobs until ctx ends or the Client is closed. Running jobs then have their
// queue's stop_grace to finish, and the rest are handed back at no cost to their attempts.
func (c *Client) Work(ctx context.Context) error {
	if !c.canWork {
		return errors.New("a Client from Connect runs no jobs; use Open")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(c.life, stop)()
	for ctx.Err() == nil { // again after a damaged cache was emptied
		if err := c.service.Work(ctx); err != nil && !errors.Is(err, ErrUnavailable) {
			return err
		}
	}
	if c.life.Err() == nil {
		return nil
	}
	<-c.done
	return c.err
}

// Close ends Work, and closes the log.
func (c *Client) Close() error {
	c.close()
	<-c.done
	return c.err
}
