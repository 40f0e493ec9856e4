package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/weir/internal/base/retry"
)

// Any user of a database can listen and notify. So a notification only says where to look: it is a
// detail that may be empty, a space, and a subject. Nothing but promptness rests on it.

const (
	// Partitions are also polled, for notifications that were lost, and for commits that send none.
	watchInterval = 500 * time.Millisecond
	pingInterval  = time.Second
)

var errNoEcho = permanent{errors.New("notifications do not arrive, as through a pooler in transaction mode; " +
	"connect to the server itself, or have the pooler use session mode")}

// signal wakes one goroutine, once for any number of times that it was raised.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// listener hands notifications to those in this process who want them.
type listener struct {
	mu          sync.Mutex
	subscribers map[string]map[*subscriber]bool // by subject
}

type subscriber struct {
	notified func(detail string)
	// For one who watches a partition:
	slot slot
	seen version
}

// version changes whenever a partition's row does.
type version struct{ id, token, stamp int64 }

// subscribe calls s.notified, which must not block, until the function that it returns is called.
func (n *listener) subscribe(subject string, s *subscriber) (unsubscribe func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.subscribers == nil {
		n.subscribers = map[string]map[*subscriber]bool{}
	}
	if n.subscribers[subject] == nil {
		n.subscribers[subject] = map[*subscriber]bool{}
	}
	n.subscribers[subject][s] = true
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.subscribers[subject], s)
		if len(n.subscribers[subject]) == 0 {
			delete(n.subscribers, subject)
		}
	}
}

// watch is subscribe for the changes to a partition.
func (n *listener) watch(s slot, changed func()) (unwatch func()) {
	return n.subscribe(fmt.Sprint(s.topic, "/", s.partition),
		&subscriber{notified: func(string) { changed() }, slot: s, seen: version{token: -1}})
}

func (n *listener) receive(_ *pgconn.PgConn, notification *pgconn.Notification) {
	detail, subject, _ := strings.Cut(notification.Payload, " ")
	n.mu.Lock()
	defer n.mu.Unlock()
	for s := range n.subscribers[subject] {
		s.notified(detail)
	}
}

// startListening returns once notifications are seen to arrive. They then do until the log is closed.
func (l *Log) startListening(ctx context.Context) error {
	var c *connection
	err := l.persist(ctx, func(time.Duration) (err error) {
		if c, err = l.listen(ctx); err != nil {
			return err
		}
		if err = l.awaitEcho(ctx, c); err != nil {
			c.close()
		}
		return err
	})
	if err != nil {
		return err
	}
	l.running.Go(func() {
		for err := error(nil); l.life.Err() == nil; c, err = l.listen(l.life) {
			if err == nil {
				c.receiveAll(l.life)
			} else {
				_ = retry.Sleep(l.life, watchInterval)
			}
		}
		if c != nil {
			c.close()
		}
	})
	return nil
}

func (l *Log) listen(ctx context.Context) (*connection, error) {
	c, err := connect(ctx, l.address, l.listener.receive)
	if err != nil {
		return nil, err
	}
	if err := c.do(ctx, usualSilence, write("LISTEN weir")); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// awaitEcho notifies a listening connection from another. That also shows that settings last for a connection.
func (l *Log) awaitEcho(ctx context.Context, c *connection) error {
	subject, heard := fmt.Sprint("echo/", newStamp()), newSignal()
	defer l.listener.subscribe(subject, &subscriber{notified: func(string) { heard.raise() }})()
	if err := l.pool.do(ctx, usualSilence, write("SELECT pg_notify('weir', $1)", " "+subject)); err != nil {
		return err
	}
	// The server sends notifications before it says that it is ready for the next query.
	for range 20 {
		if err := c.do(ctx, usualSilence, ping); err != nil || len(heard) > 0 {
			return err
		}
		_ = retry.Sleep(ctx, 50*time.Millisecond) // the next ping fails
	}
	return errNoEcho
}

func ping(ctx context.Context, conn *pgx.Conn) error { return conn.Ping(ctx) }

// receiveAll takes in notifications until the connection fails, falls silent, or ctx ends. It then closes it.
func (c *connection) receiveAll(ctx context.Context) {
	defer c.close()
	for c.do(ctx, usualSilence/2, ping) == nil {
		waiting, stop := context.WithTimeout(ctx, pingInterval)
		for c.conn.PgConn().WaitForNotification(waiting) == nil {
			continue
		}
		stop()
	}
}

// pollPartitions tells the watchers of partitions that have changed. One query covers them all.
func (l *Log) pollPartitions() {
	l.every(watchInterval, func() {
		watchers := l.listener.watchers()
		if len(watchers) == 0 {
			return
		}
		versions, err := l.readVersions(watchers)
		if err != nil {
			if l.life.Err() == nil {
				l.warnUnreachable(err)
			}
			return
		}
		l.listener.mu.Lock()
		defer l.listener.mu.Unlock()
		for s, subscribers := range watchers {
			for _, w := range subscribers {
				if w.seen != versions[s] {
					w.seen = versions[s]
					w.notified("")
				}
			}
		}
	})
}

func (n *listener) watchers() map[slot][]*subscriber {
	n.mu.Lock()
	defer n.mu.Unlock()
	watchers := map[slot][]*subscriber{}
	for _, subscribers := range n.subscribers {
		for s := range subscribers {
			if s.slot.topic != "" {
				watchers[s.slot] = append(watchers[s.slot], s)
			}
		}
	}
	return watchers
}

func (l *Log) readVersions(watched map[slot][]*subscriber) (map[slot]version, error) {
	var topics []string
	var numbers []int
	for s := range watched {
		topics = append(topics, s.topic)
		numbers = append(numbers, s.partition)
	}
	versions := map[slot]version{}
	return versions, l.pool.do(l.life, usualSilence, func(ctx context.Context, conn *pgx.Conn) error {
		var s slot
		var v version
		rows, _ := conn.Query(ctx, `SELECT topic, number, id, token, stamp
			FROM unnest($1::text[], $2::int[]) AS watched (topic, number) JOIN weir_partitions USING (topic, number)`,
			topics, numbers)
		_, err := pgx.ForEachRow(rows, []any{&s.topic, &s.partition, &v.id, &v.token, &v.stamp}, func() error {
			versions[s] = v
			return nil
		})
		return err
	})
}
