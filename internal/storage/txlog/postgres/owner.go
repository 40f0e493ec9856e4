package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/storage/txlog"
)

// A commit goes on for this long after its context has ended.
const stopGrace = 5 * time.Second

// owner is a table's partition, for as long as that has its token.
type owner struct {
	*replica
	ownToken int64
	streams  map[string]*stream
	failure  error
	suspect  atomic.Bool // the partition's row has changed, perhaps by another's hand
	close    func()
}

// Own implements txlog.Log.
func (l *Log) Own(ctx context.Context, table string, partition int) (txlog.Owner, error) {
	r, err := l.openReplica(slot{table, partition})
	if err != nil {
		return nil, err
	}
	o := &owner{replica: r, streams: map[string]*stream{}}
	unwatch := l.listener.watch(r.slot, func() { o.suspect.Store(true) })
	o.close = sync.OnceFunc(func() {
		unwatch()
		for _, s := range o.streams {
			s.unwatch()
		}
		l.cache.release(r.slot)
	})
	// The token comes first. It waits for the last owner's commit, if one is under way, and refuses any later one.
	if err = o.takeToken(ctx); err == nil {
		err = r.restore(ctx)
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// takeToken goes by the server's clock, so that a token is not given out again after a restore.
func (o *owner) takeToken(ctx context.Context) error {
	err := o.log.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			WITH taken AS (
				UPDATE weir_partitions SET token = greatest(token + 1, (extract(epoch FROM now()) * 1e6)::bigint)
				WHERE topic = $1 AND number = $2 RETURNING token)
			SELECT coalesce(max(token), 0) FROM taken`,
			inOneMessage, o.slot.topic, o.slot.partition).Scan(&o.ownToken)
	})
	if err == nil && o.ownToken == 0 {
		return missing(o.slot)
	}
	return err
}

func (o *owner) Token() int64 { return o.ownToken }
func (o *owner) Close()       { o.close() }

// Sync has nothing to do, as no commit is deferred.
func (o *owner) Sync(context.Context, time.Time, ...string) error { return nil }

func (o *owner) Check(ctx context.Context) error {
	if errors.Is(o.failure, txlog.ErrLost) {
		return o.failure
	}
	var token, stamp int64
	err := o.log.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT coalesce(max(token), 0), coalesce(max(stamp), 0)
			FROM weir_partitions WHERE topic = $1 AND number = $2`, o.slot.topic, o.slot.partition).Scan(&token, &stamp)
	})
	switch {
	case err != nil:
		return err
	case token > o.ownToken:
		o.failure = fmt.Errorf("%s: %w", o.slot, txlog.ErrReplaced)
	case token != o.ownToken || stamp != o.mark.Stamp:
		o.failure = fmt.Errorf("%s: %w, as the table is not as its owner left it", o.slot, txlog.ErrLost)
	default:
		return nil
	}
	return o.failure
}

func (o *owner) Commit(stop context.Context, txn *txlog.Txn) error {
	if o.failure != nil {
		return o.failure
	}
	sent, err := appendsOf(txn)
	if err != nil {
		return err
	}
	if sent[o.slot] != nil {
		return fmt.Errorf("%s has an owner, and so takes no Insert", o.slot)
	}
	var own changes
	for _, w := range txn.Writes {
		if w.Table == "" {
			own = own.with(kindValue, w.Key, w.Value)
		}
	}
	c := commit{appends: sent}
	for _, s := range o.streams {
		if s.taken.Position > s.consumed {
			c.cuts = append(c.cuts, cut{s.id, s.consumed, s.taken})
		}
	}

	ctx, cancel := retry.WithGrace(stop, stopGrace)
	defer cancel()
	if err := o.commit(ctx, o.ownToken, own, c); err != nil {
		o.failure = fmt.Errorf("%s: %w", o.slot, err)
		return o.failure
	}
	txn.FreeGiven()
	for _, s := range o.streams {
		s.consumed = s.taken.Position
	}
	return nil
}

func (o *owner) Next(ctx context.Context, name string, wait time.Duration) ([]byte, error) {
	s := o.stream(name)
	var late <-chan time.Time
	for len(s.fetched) == 0 {
		if err := o.fetch(ctx, s); err != nil {
			return nil, err
		}
		if len(s.fetched) > 0 {
			break
		}
		if wait <= 0 {
			return nil, nil
		}
		if late == nil {
			late = time.After(wait)
		}
		select {
		case <-s.changed:
		case <-late:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return s.take()
}

// fetch asks the server only for what may have changed, so that an idle partition costs it nothing.
func (o *owner) fetch(ctx context.Context, s *stream) error {
	if o.failure != nil {
		return o.failure
	}
	if o.suspect.Swap(false) {
		if err := o.Check(ctx); err != nil {
			o.suspect.Store(true)
			return err
		}
	}
	if !s.stale.Swap(false) {
		return nil
	}
	err := s.fetch(ctx, o.log)
	if err != nil {
		s.stale.Store(true)
		return txlog.Confirm(ctx, o, err)
	}
	return nil
}

func (o *owner) Ready(name string) bool {
	return o.streams[name] != nil && len(o.streams[name].fetched) > 0
}

func (o *owner) Watch(ctx context.Context, name string, wake func()) error {
	s := o.stream(name)
	// Each sets its flag first, whichever watcher of the partition is called first.
	unwatchStream := o.log.listener.watch(s.slot, func() {
		s.stale.Store(true)
		wake()
	})
	unwatchTable := o.log.listener.watch(o.slot, func() {
		o.suspect.Store(true)
		wake()
	})
	context.AfterFunc(ctx, unwatchStream)
	context.AfterFunc(ctx, unwatchTable)
	wake()
	return nil
}

func (o *owner) stream(name string) *stream {
	if o.streams[name] == nil {
		o.streams[name] = o.log.newStream(slot{name, o.slot.partition})
	}
	return o.streams[name]
}
