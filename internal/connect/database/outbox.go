package database

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// OutboxTable is where applications leave jobs, each in a transaction of their own.
const OutboxTable = "weir_outbox"

const (
	// One read takes about this much.
	outboxRows, outboxBytes = 5000, 8 << 20
	// longestTurn is how long a frozen process can keep others from an outbox.
	longestTurn = 5 * time.Second
)

// OutboxRow is a job as the outbox has it. Null is the zero value.
type OutboxRow struct {
	// The server fills these in. Seq starts again when the table is emptied or made again, and no Token comes twice.
	Seq        int64
	Token      string
	InsertedAt time.Time

	Queue, ID, Key, Label, Handler, Loader, As, By, Schedule string

	Args     []byte
	Priority int64
	Replace  bool
	RunAt    time.Time
	// BadRunAt has a run_at that is no time, such as infinity or a zero date.
	BadRunAt string
}

// outboxTexts are the columns of a job's texts, but for args. No name is a reserved word of either server. They
// take any length, so that the queue refuses what is too long, where a server might cut it short.
var outboxTexts = []string{
	"queue", "job_id", "job_key", "label", "handler", "loader", "run_as", "enqueued_by", "schedule",
}

// texts returns the fields for outboxTexts.
func (r *OutboxRow) texts() []*string {
	return []*string{&r.Queue, &r.ID, &r.Key, &r.Label, &r.Handler, &r.Loader, &r.As, &r.By, &r.Schedule}
}

// outboxDialect is what differs between the two kinds of outbox table.
type outboxDialect struct {
	token, insertedAt string // the definitions of those columns
	deleteAtOnce      int
	deletion          func(rows []OutboxRow) sql
}

func (postgres) outbox() *outboxDialect {
	return &outboxDialect{
		token:        "uuid NOT NULL DEFAULT gen_random_uuid()",
		insertedAt:   "timestamp with time zone NOT NULL DEFAULT now()",
		deleteAtOnce: outboxRows,
		deletion: func(rows []OutboxRow) sql {
			var seqs, tokens []byte
			for i := range rows {
				seqs = appendInt(append(seqs, ','), rows[i].Seq)
				tokens = append(append(tokens, ','), rows[i].Token...)
			}
			return sqlf("DELETE FROM weir_outbox WHERE seq = ANY(?::bigint[]) AND token = ANY(?::uuid[])",
				"{"+string(seqs[1:])+"}", "{"+string(tokens[1:])+"}")
		},
	}
}

// outbox deletes by the primary key alone, as a scan would wait for each row that is not yet committed. From
// 1,000 items, MariaDB makes a join of a list, and may scan for that.
func (mysql) outbox() *outboxDialect {
	return &outboxDialect{
		token:        "char(36) NOT NULL DEFAULT (uuid())",
		insertedAt:   "datetime(6) NOT NULL DEFAULT (utc_timestamp(6))",
		deleteAtOnce: 999,
		deletion: func(rows []OutboxRow) sql {
			return sqlf("DELETE t FROM weir_outbox AS t FORCE INDEX (PRIMARY) WHERE seq IN (?) AND token IN (?)",
				list(rows, ",", func(r OutboxRow) sql { return sqlf("?", r.Seq) }),
				list(rows, ",", func(r OutboxRow) sql { return sqlf("?", r.Token) }))
		},
	}
}

// Outbox is the outbox table of a database. It connects when it is first used, and is for one goroutine.
type Outbox struct {
	db    *DB
	turns *DB // whose connection holds the lock, and does nothing else
}

// OpenOutbox returns an Outbox that must be closed.
func OpenOutbox(settings *profiles.Database) *Outbox {
	return &Outbox{db: open(settings, 1), turns: open(settings, 1)}
}

// Close ends the connections.
func (o *Outbox) Close() {
	o.db.Close()
	o.turns.Close()
}

// Prepare makes the table if it is missing. It refuses one that could lose a row, or keep one through a rollback.
func (o *Outbox) Prepare(ctx context.Context) (err error) {
	// Of two who make it at once, one fails, and then finds it.
	for range 2 {
		err = o.db.transact(ctx, writes, func(c *conn) error { return c.readyOutbox(ctx, c.make) })
		if !errors.Is(err, errNotMade) {
			break
		}
	}
	return err
}

// Check returns the error that Prepare would, and changes nothing.
func (o *Outbox) Check(ctx context.Context) error {
	return o.db.transact(ctx, rehearses, func(c *conn) error { return c.readyOutbox(ctx, c.mayMake) })
}

func (c *conn) readyOutbox(ctx context.Context, makeTable maker) error {
	t, err := c.find(ctx, OutboxTable)
	switch {
	case err != nil:
		return err
	case t.columns == nil:
		return makeTable(ctx, t, c.outboxDefinitions())
	case t.unsafe != "":
		return fmt.Errorf("the table %s: %s", t.name, t.unsafe)
	}
	for _, d := range c.outboxDefinitions() {
		if t.column(d.name) == nil {
			return fmt.Errorf("the table %s has no column %s; add it as %s", t.name, d.name, d.text)
		}
	}
	// This needs the rights to read and to delete. Without the second, rows would be read again and again.
	_, err = c.all(ctx, verbatim("EXPLAIN DELETE FROM weir_outbox WHERE seq = 0"))
	return err
}

func (c *conn) outboxDefinitions() []definition {
	types := c.types()
	text := types.of[record.String]
	all := []definition{{"seq", types.serial}, {"token", c.outbox().token}, {"inserted_at", c.outbox().insertedAt}}
	for _, name := range outboxTexts {
		all = append(all, definition{name, text})
	}
	return append(all, definition{"args", text}, definition{"priority", types.of[record.Int]},
		definition{"run_at", types.of[record.Timestamp]}, definition{"replaces", types.of[record.Bool]})
}

// notFor is the condition that a row is for none of some queues.
func notFor(queues []string) sql {
	if len(queues) == 0 {
		return verbatim("true")
	}
	names := list(queues, ", ", func(name string) sql { return sqlf("?", name) })
	return sqlf("COALESCE(queue, '') NOT IN (?)", names)
}

// Waiting reports whether there is a row, besides those for some queues. It takes one statement.
func (o *Outbox) Waiting(ctx context.Context, skipped []string) (waiting bool, err error) {
	err = o.db.transact(ctx, autocommits, func(c *conn) error {
		row, err := c.row(ctx, sqlf("SELECT seq FROM weir_outbox WHERE ? ORDER BY seq LIMIT 1", notFor(skipped)))
		waiting = row != nil
		return err
	})
	return waiting, err
}

// InTurn calls work once no other process is at work on the outbox, so that they do not all move the same rows.
// The turn passes on after longestTurn though work goes on, so no result may rest on it.
func (o *Outbox) InTurn(ctx context.Context, work func() error) error {
	var worked bool
	var outcome error
	err := o.turns.transact(ctx, reads, func(c *conn) error {
		if worked { // it has lost its turn meanwhile
			return nil
		}
		undo, err := c.awaitLock(ctx, c, xxh3.HashString(c.settings.Name+"\x00"+OutboxTable), longestTurn)
		if err != nil {
			return err
		}
		worked = true
		outcome = work()
		return c.exec(ctx, undo...)
	})
	if worked {
		return outcome
	}
	return err
}

// Read returns the first rows that are committed, besides those for some queues. It always starts from the
// first, as a row can be committed after one with a higher Seq.
func (o *Outbox) Read(ctx context.Context, skipped []string) (rows []OutboxRow, err error) {
	err = o.db.transact(ctx, autocommits, func(c *conn) error {
		rows = nil
		count, last, err := c.measureOutbox(ctx, skipped)
		if err != nil || count == 0 {
			return err
		}
		rows = make([]OutboxRow, 0, count)
		query := sqlf(`SELECT seq, token, inserted_at, args, priority, run_at, replaces, ? FROM weir_outbox
			WHERE seq <= ? AND ? ORDER BY seq LIMIT ?`,
			list(outboxTexts, ", ", verbatim), last, notFor(skipped), number(count))
		return c.each(ctx, query, func(cells [][]byte) error {
			rows = append(rows, outboxRow(cells))
			return nil
		})
	})
	return rows, err
}

// measureOutbox returns how many of the first rows make one read, and the Seq of the last of those.
func (c *conn) measureOutbox(ctx context.Context, skipped []string) (count int, last int64, err error) {
	query := sqlf("SELECT seq, OCTET_LENGTH(args) FROM weir_outbox WHERE ? ORDER BY seq LIMIT ?",
		notFor(skipped), number(outboxRows))
	var size int64
	err = c.each(ctx, query, func(cells [][]byte) error {
		size += integer(string(cells[1]))
		if count == 0 || size <= outboxBytes {
			count++
			last = integer(string(cells[0]))
		}
		return nil
	})
	return count, last, err
}

func outboxRow(cells [][]byte) OutboxRow {
	r := OutboxRow{
		Seq:      integer(string(cells[0])),
		Token:    string(cells[1]),
		Args:     bytes.Clone(cells[3]),
		Priority: integer(string(cells[4])),
		Replace:  !slices.Contains([]string{"", "f", "0"}, string(cells[6])),
	}
	r.InsertedAt, _ = outboxTime(cells[2]) // it serves only to sort ids
	if cells[5] != nil {
		var err error
		if r.RunAt, err = outboxTime(cells[5]); err != nil {
			r.BadRunAt = string(cells[5])
		}
	}
	for i, field := range r.texts() {
		*field = string(cells[7+i])
	}
	return r
}

// outboxTime reads a time as either server gives it to a session in UTC.
func outboxTime(cell []byte) (time.Time, error) {
	return time.Parse(time.DateTime, strings.TrimSuffix(strings.TrimSuffix(string(cell), "+00"), "Z"))
}

// Delete deletes rows that were read, and no others that have since been given their Seq. It can be repeated.
func (o *Outbox) Delete(ctx context.Context, rows []OutboxRow) error {
	dialect := o.db.dialect.outbox()
	for some := range slices.Chunk(rows, dialect.deleteAtOnce) {
		err := o.db.transact(ctx, autocommits, func(c *conn) error { return c.exec(ctx, dialect.deletion(some)) })
		if err != nil {
			return err
		}
	}
	return nil
}
