package queue_test

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/queue"
)

// shop is a harness with an application's database.
type shop struct {
	*harness
	db *servertest.Database
}

func onDatabases(t *testing.T, log func(*testing.T) *harness, test func(shop)) {
	t.Parallel()
	for _, kind := range servertest.DatabaseKinds {
		t.Run(kind, func(t *testing.T) {
			db := servertest.NewDatabase(t, kind)
			test(shop{log(t), db})
		})
	}
}

func (s shop) define(settings string, more ...string) {
	s.harness.define(settings, append(more, "outbox: "+s.db.URL.String())...)
}

func (s shop) begin() *sql.Tx {
	s.Helper()
	tx, err := s.db.BeginTx(s.Context(), nil)
	s.Must(err)
	return tx
}

func (s shop) outbox(files ...string) *queue.Outbox {
	s.Helper()
	outbox, err := queue.NewOutbox(files...)
	s.Must(err)
	return outbox
}

func (s shop) addTx(outbox *queue.Outbox, tx queue.Tx, job queue.New) {
	s.Helper()
	_, err := outbox.AddTx(s.Context(), tx, job)
	s.Must(err)
}

// awaitEmpty returns once the outbox is there, and has no committed row.
func (s shop) awaitEmpty() {
	s.Helper()
	s.Until(func() error { return s.db.Has("SELECT count(*) FROM weir_outbox", "0") })
}

func TestAJobIsAddedOnlyIfItsTransactionCommits(t *testing.T) {
	onDatabases(t, embedded, func(s shop) {
		s.define("")
		n := s.open("a", s.noting())
		s.db.Do("CREATE TABLE orders (id int)")
		for _, id := range []string{"kept", "dropped"} {
			tx := s.begin()
			var orders int // The table is made after this snapshot was taken.
			s.Must(tx.QueryRow("SELECT count(*) FROM orders").Scan(&orders))
			got, err := n.AddTx(s.Context(), tx, queue.New{Queue: "q", ID: id, Key: "k"})
			s.Must(err)
			testkit.Equal(s, "the id", got, id)
			if id == "kept" {
				s.Must(tx.Commit())
			} else {
				s.Must(tx.Rollback())
			}
		}
		// With no file, it has to ask what kind the database is.
		type wrapped struct{ *sql.Tx }
		tx := wrapped{s.begin()}
		s.addTx(s.outbox(), tx, queue.New{Queue: "q", ID: "wrapped", Key: "k"})
		s.Must(tx.Commit())
		n.work()
		s.notes.Await(s, "kept wrapped")
		s.awaitEmpty()
		n.awaitCounts(queue.Counts{Done: 2, Succeeded: 2})
	})
}

func TestAddTxTakesAPgxTransaction(t *testing.T) {
	db := servertest.NewDatabase(t, "postgres")
	s := shop{embedded(t), db}
	s.define("")
	outbox := s.outbox(s.file())
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		conn, err := pgx.Connect(t.Context(), db.URL.String()+"?default_query_exec_mode="+mode)
		s.Must(err)
		job := queue.New{Queue: "q", ID: mode, Key: "k", Args: `it's \ é`, RunAt: time.Now().Add(-time.Hour)}
		_, err = outbox.AddTx(t.Context(), conn, job)
		s.Assert(errors.Is(err, queue.ErrInvalid), "a connection was taken for a transaction: %v", err)
		s.Must(pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
			_, err := outbox.AddTx(t.Context(), tx, job)
			return err
		}))
		s.Must(conn.Close(t.Context()))
	}
	db.Want("SELECT DISTINCT args FROM weir_outbox", `"it's \\ é"`)
	s.open("a", s.noting()).work()
	s.notes.Await(s, "cache_statement exec simple_protocol")
}

func TestAddTxKeepsEveryFieldWhateverTheSessionsSettings(t *testing.T) {
	onDatabases(t, embedded, func(s shop) {
		s.define("identities: [billing]")
		const text = `Zoë's "😀" \ ? $1`
		at := time.Now().Add(time.Hour).Truncate(time.Microsecond).In(time.FixedZone("", -7*3600))
		tx := s.begin()
		_, err := tx.Exec(s.db.Pick("SET LOCAL timezone = 'Asia/Tokyo'", "SET NAMES latin1, time_zone = '+09:00'"))
		s.Must(err)
		s.addTx(s.outbox(s.file()), tx, queue.New{
			Queue: "q", ID: "é", Key: text, Label: text, Args: []string{text}, Priority: -5, RunAt: at,
			Loader: "fresh", By: "zoë", As: "billing",
		})
		s.Must(tx.Commit())
		n := s.open("a", s.noting())
		n.work()
		j := n.await("é", queue.Delayed)
		testkit.Equal(s, "the job",
			fmt.Sprintln(j.Key, j.Label, string(j.Args), j.Priority, j.RunAt.Equal(at), j.Loader, j.By, j.As),
			fmt.Sprintln(text, text, `["Zoë's \"😀\" \\ ? $1"]`, -5, true, "fresh", "zoë", "billing"))
	})
}

func TestAddTxRefusesABadJobAndLeavesTheTransactionGood(t *testing.T) {
	onDatabases(t, embedded, func(s shop) {
		s.define("lock: key", "large_messages: {limit: 20MB}")
		n := s.open("a", s.noting())
		tx := s.begin()
		refuse := func(want error, tx queue.Tx, job queue.New) {
			s.Helper()
			_, err := n.AddTx(s.Context(), tx, job)
			s.Assert(errors.Is(err, want), "got %v, want %v", err, want)
		}
		refuse(queue.ErrInvalid, tx, queue.New{Queue: "q"})
		refuse(queue.ErrInvalid, tx, queue.New{Queue: "q", Key: "zero\x00"})
		refuse(queue.ErrInvalid, tx, queue.New{Queue: "q", Key: "k", Args: func() {}})
		refuse(queue.ErrInvalid, tx, queue.New{})
		refuse(queue.ErrNotFound, tx, queue.New{Queue: "typo"})
		refuse(queue.ErrTooLarge, tx, queue.New{Queue: "q", Key: "k", Args: strings.Repeat("x", 20_000_000)})
		refuse(queue.ErrInvalid, s.db.DB, queue.New{Queue: "q", Key: "k"})
		refuse(queue.ErrInvalid, nil, queue.New{Queue: "q", Key: "k"})
		if s.db.Kind == "mysql" {
			var packet int
			s.Must(tx.QueryRow("SELECT @@max_allowed_packet").Scan(&packet))
			refuse(queue.ErrTooLarge, tx, queue.New{Queue: "q", Key: "k", Args: strings.Repeat("x", packet/2)})
		}
		_, err := n.AddTx(s.Context(), tx, queue.New{Queue: "q", ID: "large", Key: "k", Args: strings.Repeat("x", 1e6)})
		s.Must(err)
		s.Must(tx.Commit())
		n.work()
		s.notes.Await(s, "large")
	})
}
