// Package queue adds and runs background jobs from Go, embedded, on PostgreSQL or on Kafka.
//
// A job that was added is never lost, and its state changes exactly once. It runs
// at least once, so a handler should use the job's id to make its effects happen once.
//
// A program calls, in this order:
//
//  1. [Open], or [Connect] if it runs no jobs.
//  2. [Client.Register], with a [Handler] for each kind of job that it runs.
//  3. [Client.Work], in a goroutine of its own if it has more to do.
//  4. [Client.Close].
//
// From the first to the last, any goroutine can add jobs with [Client.Add] or a [Batch], look at
// them with [Client.Get] and [Client.Count], and act on them with [Client.Update], [Client.Cancel]
// and [Client.Retry].
package queue

import (
	"context"
	"errors"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// Standard is the queue that always exists. Each of its jobs names a handler.
const Standard = profiles.StandardQueue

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
	client  *service.Client
	user    string // who adds a job that names nobody
	ballast []byte
}

// Open opens the queues of some queue files. With none there is only Standard.
// It takes the data folder until Close. ctx bounds the opening, and not the Client's life.
func Open(ctx context.Context, o Options, files ...string) (*Client, error) {
	c, err := newClient(service.Open(ctx, backendOptions(o), files...))
	if err == nil {
		c.ballast = backend.Ballast(backendOptions(o))
	}
	return c, err
}

// Connect is like Open, for a client that only adds and looks at jobs, on PostgreSQL or Kafka.
// It has no data folder, so any number can run side by side.
func Connect(ctx context.Context, o Options, files ...string) (*Client, error) {
	c, err := newClient(service.Connect(ctx, backendOptions(o), files...))
	if errors.Is(err, txlog.ErrNoBrokers) {
		return nil, errors.New("an embedded log has one process, so Connect needs brokers or a Database; " +
			"use Open, or the HTTP API of `weir serve`")
	}
	return c, err
}

func newClient(client *service.Client, err error) (*Client, error) {
	if err != nil {
		return nil, err
	}
	return &Client{client: client, user: service.LocalUser()}, nil
}

// Work runs jobs until ctx ends or the Client is closed. Running jobs then have their
// queue's stop_grace to finish, and the rest are handed back at no cost to their attempts.
// Register handlers first. Work can be called again after it has returned.
func (c *Client) Work(ctx context.Context) error { return c.client.Work(ctx) }

// Close ends Work, and closes the log. Later calls fail with ErrUnavailable.
func (c *Client) Close() error { return c.client.Close() }
