package postgres

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/weir/internal/storage/txlog"
)

// Beyond these, notices are dropped.
const mostUnpostedBytes, mostUnreadRows = 64 << 20, 4096

// notices go through the table weir_notices, and a notification has only their row's id. So they
// can have any size, and only those who may read the table see them.
type notices struct {
	log         *Log
	subject     string
	unsubscribe func()
	stop        context.CancelFunc
	posting     sync.WaitGroup
	reading     sync.WaitGroup
	closing     chan struct{}
	posted      signal

	mu            sync.Mutex
	unposted      [][]byte
	unpostedBytes int
}

// OpenNotices implements txlog.Coordinator.
func (l *Log) OpenNotices(_ context.Context, topic string, visit func(notice []byte)) (txlog.Notices, error) {
	n := &notices{log: l, subject: "notices/" + topic, closing: make(chan struct{}), posted: newSignal()}
	unread := make(chan int64, mostUnreadRows)
	n.unsubscribe = l.listener.subscribe(n.subject, &subscriber{notified: func(detail string) {
		id, _ := strconv.ParseInt(detail, 10, 64) // no row has 0
		select {
		case unread <- id:
		default:
		}
	}})
	ctx, stop := context.WithCancel(l.life)
	n.stop = stop
	n.posting.Go(func() { n.postAll(ctx) })
	n.reading.Go(func() { n.readAll(ctx, unread, visit) })
	return n, nil
}

func (n *notices) Post(notice []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.unpostedBytes < mostUnpostedBytes {
		n.unposted = append(n.unposted, notice)
		n.unpostedBytes += len(notice)
		n.posted.raise()
	}
}

// postAll writes the notices that have gathered as one row, until Close.
func (n *notices) postAll(ctx context.Context) {
	for last := false; !last; {
		select {
		case <-n.posted:
		case <-n.closing:
			last = true
		}
		n.mu.Lock()
		batch := n.unposted
		n.unposted, n.unpostedBytes = nil, 0
		n.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		id := newStamp()
		// A notice may be lost. The row is new, so its lock is in nobody's way.
		_ = n.log.pool.do(ctx, usualSilence, func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx,
				"WITH posted AS (INSERT INTO weir_notices VALUES ($1, $2)) SELECT pg_notify('weir', $3)",
				id, batch, fmt.Sprint(id, " ", n.subject))
			return err
		})
	}
}

// readAll visits the notices of the rows that it is told of, in that order, until ctx ends.
func (n *notices) readAll(ctx context.Context, unread <-chan int64, visit func(notice []byte)) {
	for {
		var ids []int64
		select {
		case id := <-unread:
			ids = append(ids, id)
		case <-ctx.Done():
			return
		}
		for len(unread) > 0 && len(ids) < 100 {
			ids = append(ids, <-unread)
		}
		var batch [][]byte
		_ = n.log.pool.do(ctx, usualSilence, func(ctx context.Context, conn *pgx.Conn) (err error) { // likewise
			rows, _ := conn.Query(ctx, `SELECT notice
				FROM unnest($1::bigint[]) WITH ORDINALITY AS told (id, turn) JOIN weir_notices USING (id),
					unnest(notices) WITH ORDINALITY AS posted (notice, place)
				ORDER BY turn, place`, ids)
			batch, err = pgx.CollectRows(rows, pgx.RowTo[[]byte])
			return err
		})
		for _, notice := range batch {
			visit(notice)
		}
	}
}

// Close gives the last notices a moment to leave.
func (n *notices) Close() {
	n.unsubscribe()
	close(n.closing)
	late := time.AfterFunc(time.Second, n.stop)
	defer late.Stop()
	n.posting.Wait()
	n.stop()
	n.reading.Wait()
}
