package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// A firewall may forget a connection that is idle for longer, and the server has better uses for it.
const longestIdle = time.Minute

var errClosed = errors.New("the log is closed")

// pool is a few connections, which are opened when they are needed.
type pool struct {
	address *address
	turns   chan struct{}

	mu     sync.Mutex
	idle   []*connection // the latest to be used is last
	closed bool
}

func newPool(at *address, size int) *pool {
	return &pool{address: at, turns: make(chan struct{}, size)}
}

// do makes a request once, as connection.do does.
func (p *pool) do(ctx context.Context, silence time.Duration, request request) error {
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	c, err := p.take(ctx)
	if err != nil {
		return err
	}
	err = c.do(ctx, silence, request)
	broken := c.conn.IsClosed() || codeOf(err) == readOnly
	if broken && ctx.Err() == nil { // what has befallen one has most likely befallen all
		p.dropIdle(0)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if broken || p.closed {
		c.close()
	} else {
		c.usedAt = time.Now()
		p.idle = append(p.idle, c)
	}
	return err
}

func (p *pool) take(ctx context.Context) (*connection, error) {
	p.dropIdle(longestIdle)
	p.mu.Lock()
	var c *connection
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
	}
	closed := p.closed
	p.mu.Unlock()
	switch {
	case closed:
		return nil, errClosed
	case c != nil:
		return c, nil
	}
	return connect(ctx, p.address, nil)
}

// dropIdle closes the connections that have been idle for some time.
func (p *pool) dropIdle(after time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c *connection) bool {
		old := time.Since(c.usedAt) >= after
		if old {
			c.close()
		}
		return old
	})
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.dropIdle(0)
}
