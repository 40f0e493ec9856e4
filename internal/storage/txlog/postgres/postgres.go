// Package postgres is the log on PostgreSQL.
//
// Every partition is a sequence of entries, which are rows. A stream's entries are its messages,
// and are deleted as they are read. A table's entries are its changelog, one for each commit,
// which Pebble caches (replica.go) and its owner compacts (compact.go).
//
// Every write is one message to the server, and commits with no further word from the client.
// So a process that freezes or is cut off holds no lock.
//
// docs/design/postgresql.md argues this through its failures.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/storage/txlog"
)

const (
	// A process has these, one to listen on, and one for its groups.
	commitConnections = 4
	pollInterval      = 200 * time.Millisecond
)

// Config says how to reach a database.
type Config struct {
	URL secret.Text
	// CacheDir holds the local copy of owned tables. Without it there is no Own.
	CacheDir   string
	CacheBytes int // of memory
	// Patience is how long the database may stay out of reach. 0 is for ever.
	Patience time.Duration
	Logger   *zap.Logger
}

// Log is a txlog.Log and a txlog.Coordinator in a database.
type Log struct {
	config  Config
	address *address
	pool    *pool
	opened  atomic.Bool

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	cache    cache
	sender   sender
	listener listener
	session  session

	warnedAt atomic.Int64 // in seconds since 1970
}

var _ txlog.Coordinator = (*Log)(nil)

// Open connects to the database, and makes the tables if they are not there.
func Open(ctx context.Context, config Config) (*Log, error) {
	l, err := newLog(ctx, config)
	if err != nil {
		return nil, err
	}
	err = l.cache.open(config)
	if err == nil {
		err = l.startListening(ctx)
	}
	if err == nil {
		err = l.retry(ctx, ensureSchema)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.opened.Store(true)
	l.running.Go(l.sendWaiting)
	l.running.Go(l.pollPartitions)
	l.running.Go(l.keepSession)
	l.running.Go(l.deleteExpired)
	return l, nil
}

// newLog returns a log that has yet to connect.
func newLog(ctx context.Context, config Config) (*Log, error) {
	at, err := parseAddress(config.URL)
	if err != nil {
		return nil, err
	}
	l := &Log{config: config, address: at, pool: newPool(at, commitConnections)}
	l.life, l.end = context.WithCancel(context.WithoutCancel(ctx))
	l.sender = sender{id: newStamp(), waiting: make(chan send)}
	l.session = session{id: newStamp(), pool: newPool(at, 1), members: map[*membership]bool{}}
	return l, nil
}

// Close implements txlog.Log.
func (l *Log) Close() error {
	l.end()
	l.running.Wait()
	l.pool.close()
	l.session.pool.close()
	return l.cache.close()
}

// Shared implements txlog.Coordinator.
func (*Log) Shared() bool { return true }

// PollInterval implements txlog.Coordinator.
func (*Log) PollInterval() time.Duration { return pollInterval }

// LeaseTerm implements txlog.Coordinator.
func (*Log) LeaseTerm(asked time.Duration) time.Duration { return asked }

// NewDispatcher implements txlog.Coordinator.
func (l *Log) NewDispatcher(ctx context.Context, config txlog.DispatchConfig) txlog.Dispatcher {
	return txlog.NewStreamDispatcher(ctx, l, l, l.config.CacheDir != "", config)
}

// retry repeats a request until it works, is refused, or patience runs out.
func (l *Log) retry(ctx context.Context, request request) error {
	return l.persist(ctx, func(silence time.Duration) error { return l.pool.do(ctx, silence, request) })
}

// persist is retry for any attempt. One that has met silence is given longer, in case the server is only slow.
func (l *Log) persist(ctx context.Context, attempt func(silence time.Duration) error) error {
	began := time.Now()
	backoff := retry.Backoff{Shortest: 20 * time.Millisecond, Longest: time.Second}
	silence := retry.Backoff{Shortest: usualSilence, Longest: 4 * usualSilence}
	for {
		err := attempt(silence.Pause())
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !l.mayPass(err):
			return l.explain(err)
		case l.config.Patience > 0 && time.Since(began) > l.config.Patience:
			return fmt.Errorf("no answer from PostgreSQL at %s for %s: %w; check --database, or raise --broker-timeout",
				l.address, l.config.Patience, err)
		case time.Since(began) > 2*time.Second:
			l.warnUnreachable(err)
		}
		if errors.Is(err, errSilent) {
			silence.Failures++
		}
		if err := retry.Sleep(ctx, backoff.Next()); err != nil {
			return err
		}
	}
}

// warnUnreachable speaks for all partitions, and not too often.
func (l *Log) warnUnreachable(err error) {
	last, now := l.warnedAt.Load(), time.Now().Unix()
	if now-last > 10 && l.warnedAt.CompareAndSwap(last, now) {
		l.config.Logger.Warn("cannot reach PostgreSQL; retrying", zap.Stringer("database", l.address), zap.Error(err))
	}
}

// every calls do at intervals, until the log is closed.
func (l *Log) every(interval time.Duration, do func()) {
	for retry.Sleep(l.life, interval) == nil {
		do()
	}
}

// deleteExpired clears away what only matters for a while. It does so again and again, so a failure is of no account.
func (l *Log) deleteExpired() {
	l.every(30*time.Second, func() {
		_ = l.pool.do(l.life, usualSilence, write(`
			DELETE FROM weir_notices WHERE at < now() - interval '30 seconds';
			DELETE FROM weir_sessions WHERE until < now() - interval '1 hour';
			DELETE FROM weir_fences WHERE at < now() - interval '7 days'`))
		_ = l.pruneCache(l.life)
	})
}

// inOneMessage is for statements that write. In the extended protocol the server holds a statement's
// locks until a further message comes, which a frozen client might never send.
const inOneMessage = pgx.QueryExecModeSimpleProtocol

// write returns a request that runs some statements as one transaction.
func write(statements string, args ...any) request {
	return func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statements, append([]any{inOneMessage}, args...)...)
		return err
	}
}

// newStamp returns a random number above 0.
func newStamp() int64 { return rand.Int64() | 1 }

// slot is one partition of one topic.
type slot struct {
	topic     string
	partition int
}

func (s slot) String() string { return fmt.Sprintf("%s, partition %d", s.topic, s.partition) }
