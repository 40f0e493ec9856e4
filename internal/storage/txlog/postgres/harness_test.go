package postgres

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/logtest"
	"example.com/weir/internal/testkit/servertest"
)

type contents = map[string]string

func configFor(url, cacheDir string) Config {
	return Config{URL: secret.Text(url), CacheDir: cacheDir, Patience: time.Minute, Logger: zap.NewNop()}
}

// open returns a log, and a function that closes it before the test ends.
func open(t *testing.T, url, cacheDir string) (_ *Log, closeLog func()) {
	t.Helper()
	l, err := Open(t.Context(), configFor(url, cacheDir))
	testkit.Must(t, err)
	closeLog = sync.OnceFunc(func() { testkit.Must(t, l.Close()) })
	t.Cleanup(closeLog)
	return l, closeLog
}

// node is a process on a log that has the topics of a logtest.Fixture.
type node struct {
	*logtest.Fixture
	log      *Log
	url, dir string
	close    func()
}

// newNode returns one in a schema of its own.
func newNode(t *testing.T) *node {
	t.Parallel()
	return newNodeAt(t, testkit.Postgres(t))
}

func newNodeAt(t *testing.T, url string) *node {
	n := &node{url: url, dir: t.TempDir()}
	n.log, n.close = open(t, url, n.dir)
	n.Fixture = logtest.NewFixture(t, n.log)
	return n
}

// at returns another process on the same topics.
func (n *node) at(url, dir string) *node {
	other := &node{url: url, dir: dir}
	other.log, other.close = open(n.T, url, dir)
	other.Fixture = n.On(other.log)
	return other
}

func (n *node) other() *node { return n.at(n.url, n.TempDir()) }

func (n *node) proxied() (*node, *servertest.Proxy) {
	proxy, url := servertest.ProxyFor(n.T, n.url)
	return n.at(url, n.TempDir()), proxy
}

// strike has a fault befall the first request that holds some text.
func strike(proxy *servertest.Proxy, text string, fault servertest.Fault) (struck *atomic.Bool) {
	struck = &atomic.Bool{}
	proxy.Meddle(func(sent []byte) servertest.Fault {
		if bytes.Contains(sent, []byte(text)) && struck.CompareAndSwap(false, true) {
			return fault
		}
		return servertest.NoFault
	})
	return struck
}

func (n *node) do(statements string) {
	n.Helper()
	n.Must(n.log.retry(n.Context(), write(statements)))
}

func (n *node) number(query string, args ...any) (number int64) {
	n.Helper()
	n.Must(n.log.retry(n.Context(), func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, query, args...).Scan(&number)
	}))
	return number
}

func (n *node) send(messages ...string) error {
	var txn txlog.Txn
	for _, m := range messages {
		txn.Send(n.Stream, 0, []byte(m))
	}
	return n.log.Send(n.Context(), &txn)
}

func (n *node) isLost(what string, err error) {
	n.Helper()
	if !errors.Is(err, txlog.ErrLost) {
		n.Fatalf("%s gave %v, want ErrLost", what, err)
	}
}

// backUp returns a function that takes the log back to how it is now, and disturbs no connection.
func (n *node) backUp() (restore func()) {
	n.do("CREATE TABLE old_partitions AS TABLE weir_partitions; CREATE TABLE old_entries AS TABLE weir_entries")
	return func() {
		n.do(`DELETE FROM weir_partitions; INSERT INTO weir_partitions TABLE old_partitions;
			DELETE FROM weir_entries; INSERT INTO weir_entries TABLE old_entries`)
	}
}
