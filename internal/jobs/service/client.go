package service

import (
	"context"
	"errors"
	"sync"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// Client is a Service that opens a log for itself, and keeps it open until Close.
// It is for a program that has queues and no node.
type Client struct {
	*Service
	canWork bool

	life context.Context // ends when the Client is closed, or its log fails
	end  context.CancelFunc
	done chan struct{} // closed once the log is
	err  error         // once done
}

// Open returns a Client for some queue files, which takes the data folder. ctx bounds only the opening.
func Open(ctx context.Context, o backend.Options, files ...string) (*Client, error) {
	c := &Client{canWork: true}
	return c.start(ctx, o, files, func(use func(*backend.Backend) error) error {
		return backend.With(c.life, c.options, "queues", true, use)
	})
}

// Connect returns a Client that has no data folder, and so runs no jobs. It fails as backend.Connect does.
func Connect(ctx context.Context, o backend.Options, files ...string) (*Client, error) {
	c := &Client{}
	return c.start(ctx, o, files, func(use func(*backend.Backend) error) error {
		return backend.Connect(c.life, c.options, use)
	})
}

// start calls withLog in the background, and returns once the Service is on the log that it opens.
func (c *Client) start(
	ctx context.Context, o backend.Options, files []string, withLog func(use func(*backend.Backend) error) error,
) (*Client, error) {
	config, err := profiles.LoadQueues(files...)
	if err != nil {
		return nil, err
	}
	if c.Service, err = New(config, o); err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	c.done = make(chan struct{})
	defer context.AfterFunc(ctx, c.end)()

	opened := make(chan struct{})
	noteOpened := sync.OnceFunc(func() { close(opened) }) // the log is opened again if its cache is damaged
	go func() {
		defer close(c.done)
		defer c.end()
		c.err = withLog(func(b *backend.Backend) error {
			return c.With(c.life, b, func(ctx context.Context) error {
				noteOpened()
				<-ctx.Done()
				return nil
			})
		})
		c.Service.Close(c.err)
	}()
	select {
	case <-opened:
		return c, nil
	case <-c.done:
		return nil, errors.Join(c.err, ctx.Err())
	}
}

// Work is Service.Work that outlasts each opening of the log. It returns when ctx ends or the Client has closed.
func (c *Client) Work(ctx context.Context) error {
	if !c.canWork {
		return errors.New("a Client from Connect runs no jobs; use Open")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(c.life, stop)()
	for ctx.Err() == nil {
		if err := c.Service.Work(ctx); err != nil && !errors.Is(err, errs.ErrUnavailable) {
			return err
		}
	}
	if c.life.Err() == nil {
		return nil
	}
	<-c.done
	return c.err
}

// Close ends Work, closes the log, and returns any error that the log has had.
func (c *Client) Close() error {
	c.end()
	<-c.done
	return c.err
}
