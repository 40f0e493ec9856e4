package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// usualSilence is how long a request may go with no byte passing, before its connection is given up.
const usualSilence = 5 * time.Second

var errSilent = errors.New("the server has been silent")

// settings overrides what a server, a database or a role may have as its defaults.
//
// A lock is waited for less long than usualSilence, so that connections that were given up do not pile up on the
// server. The planner is held to the indexes, as a plan that was made for an empty table outlasts its filling.
const settings = `SELECT set_config(name, value, false) FROM (VALUES
	('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
	('default_transaction_isolation', 'read committed'), ('standard_conforming_strings', 'on'),
	('lock_timeout', '3s'), ('statement_timeout', '0'), ('idle_session_timeout', '0'),
	('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_user_timeout', '60000'),
	('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('jit', 'off'), ('plan_cache_mode', 'force_generic_plan')
) AS wanted (name, value) WHERE current_setting(name, true) IS NOT NULL`

// request is something that is asked of the server.
type request func(ctx context.Context, conn *pgx.Conn) error

// connection is one session on the server.
type connection struct {
	conn   *pgx.Conn
	moves  atomic.Int64 // reads and writes that have ended
	usedAt time.Time
}

// connect returns a connection with Weir's settings. notified may be nil.
func connect(ctx context.Context, at *address, notified pgconn.NotificationHandler) (_ *connection, err error) {
	c := &connection{}
	config := at.config.Copy()
	config.OnNotification = notified
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return countedSocket{socket, &c.moves}, nil
	}
	if c.conn, err = pgx.ConnectConfig(ctx, config); err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // without the user and the database
	}
	if err := c.do(ctx, usualSilence, write(settings)); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// do makes a request, and gives it up once no byte has passed for a while. Its size sets no limit.
func (c *connection) do(ctx context.Context, silence time.Duration, request request) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	const looks = 5
	watch := time.AfterFunc(silence/looks, func() {
		for silent, moves := 1, c.moves.Load(); silent < looks; silent++ {
			select {
			case <-ctx.Done():
				return
			case <-time.After(silence / looks):
			}
			if now := c.moves.Load(); now != moves {
				silent, moves = -1, now
			}
		}
		giveUp(fmt.Errorf("%w for %s", errSilent, silence))
	})
	defer watch.Stop()
	err := request(ctx, c.conn)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, errSilent) {
		return cause
	}
	return err
}

func (c *connection) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_ = c.conn.Close(ctx) // it has no transaction open
}

// countedSocket shows that a large request or answer is moving.
type countedSocket struct {
	net.Conn
	moves *atomic.Int64
}

func (s countedSocket) Read(p []byte) (int, error) {
	defer s.moves.Add(1)
	return s.Conn.Read(p)
}

func (s countedSocket) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = s.Conn.Write(p[written:min(written+64<<10, len(p))])
		written += n
		s.moves.Add(1)
	}
	return written, err
}
