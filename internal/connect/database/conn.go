package database

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// dialect is all that differs between kinds of database.
type dialect interface {
	connect(ctx context.Context, settings *profiles.Database, over *line) (driver, error)
	// classify returns nil for an error that is not the server's own answer.
	classify(err error) *failure
	quote(name string) sql
	// begin begins a transaction, and returns the id of its session.
	begin(ctx context.Context, c *conn, a access) (session int64, _ error)
	// atWork has a row if a session is busy with something other than waiting for its client.
	atWork(session int64) sql

	// tryLock has a row if it has taken a lock. evict ends the session that holds one. unlock may be empty.
	tryLock(lock uint64) sql
	evict(ctx context.Context, c *conn, lock uint64) error
	unlock(lock uint64) sql
	// awaitLock waits its turn for a lock, and then has the server end the session if that stays idle for long.
	// It returns the statements that undo this before the transaction ends.
	awaitLock(ctx context.Context, c *conn, lock uint64, mostIdle time.Duration) (undo []sql, _ error)

	// outbox returns what is particular to the outbox table.
	outbox() *outboxDialect

	// describe returns a table that has no columns if it is not there. The schema may be empty.
	describe(ctx context.Context, c *conn, schema, name string) (*table, error)
	types() *types
	// rehearse returns the error that making a table would, and makes none that outlasts a rollback.
	rehearse(ctx context.Context, c *conn, creation sql) error
	// takeBack deletes a row of a target for each that load puts in a scratch table, and returns how many it found.
	takeBack(ctx context.Context, c *conn, t *target, own sql, load func(into sql) error) (int64, error)
	// dependants has a row for each column of the foreign keys by which a deletion would change another table:
	// the key's id, that table's schema and name, its column, and the one that it refers to.
	dependants(t *table) sql
	// plain is a column of the relation t, as it is read.
	plain(c *Column) sql
	// bound is a value of a column, as a query has given it, to compare that column with.
	bound(c *Column, value string) sql
	// order sorts the relation t by a column. With exact, values that are spelt alike come together.
	order(c *Column, exact bool) sql
}

// types is how a dialect spells those of the tables that Weir makes.
type types struct {
	of                  map[record.Type]string
	name, serial        string
	rowID               bool // a table needs a key of its own
	options             string
	nameLength          int
	nameLengthIsInBytes bool
}

// driver is a connection, as a library has it. A cell is text, or nil for null, and is valid only during a call.
type driver interface {
	exec(ctx context.Context, s sql) (rows int64, _ error)
	// query leaves the connection good only for close if a visitor fails.
	query(ctx context.Context, s sql, head func([]Column), visit func(cells [][]byte) error) error
	insert(ctx context.Context, table, columns sql, rows *rows, from, to int) error
	// unfit says why no row can have a cell, or returns "".
	unfit(cell []byte, rowBytes int) string
	close()
}

// conn is a connection. Its methods return what goes wrong on it as a *failure.
type conn struct {
	dialect
	driver   driver
	line     *line
	settings *profiles.Database
	locks    []uint64
}

func (db *DB) connect(ctx context.Context, isAtWork func(session int64) bool) (*conn, error) {
	c := &conn{dialect: db.dialect, settings: &db.settings, line: newLine(&db.settings, isAtWork)}
	var err error
	if c.driver, err = db.dialect.connect(ctx, &db.settings, c.line); err != nil {
		c.close()
		return nil, c.explain(err)
	}
	return c, nil
}

// isAtWork asks over another connection whether a session that is silent has a reason to be.
func (db *DB) isAtWork(session int64) bool {
	ctx := context.Background() // the line's timeout ends it
	c, err := db.connect(ctx, nil)
	if err != nil {
		return false
	}
	defer c.close()
	row, _ := c.row(ctx, c.atWork(session))
	return row != nil
}

func (c *conn) close() {
	if c.driver != nil {
		c.driver.close()
	}
	c.line.close()
}

func (c *conn) begin(ctx context.Context, a access) error {
	if a == autocommits {
		return nil
	}
	session, err := c.dialect.begin(ctx, c, a)
	c.line.session.Store(session)
	return err
}

func (c *conn) end(ctx context.Context, a access) error {
	if a == autocommits {
		return nil
	}
	last := verbatim("COMMIT")
	if a == rehearses {
		last = verbatim("ROLLBACK")
	}
	err := c.exec(ctx, last)
	for _, lock := range c.locks {
		if unlock := c.unlock(lock); err == nil && unlock.texts != nil {
			err = c.exec(ctx, unlock)
		}
	}
	c.locks = nil
	return err
}

// exec runs statements until one fails.
func (c *conn) exec(ctx context.Context, statements ...sql) error {
	for _, s := range statements {
		if _, err := c.change(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// change runs a statement, and returns how many rows it has changed.
func (c *conn) change(ctx context.Context, s sql) (int64, error) {
	rows, err := c.driver.exec(ctx, s)
	return rows, c.explain(err)
}

// each visits a query's rows. It returns visit's error as it is.
func (c *conn) each(ctx context.Context, s sql, visit func(cells [][]byte) error) error {
	var own error
	err := c.driver.query(ctx, s, func([]Column) {}, func(cells [][]byte) error {
		own = visit(cells)
		return own
	})
	if own != nil {
		return own
	}
	return c.explain(err)
}

// all returns the rows of a small result, with "" for null.
func (c *conn) all(ctx context.Context, s sql) (rows [][]string, err error) {
	err = c.each(ctx, s, func(cells [][]byte) error {
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell)
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// row returns the first of those, or nil.
func (c *conn) row(ctx context.Context, s sql) ([]string, error) {
	rows, err := c.all(ctx, s)
	if err != nil || rows == nil {
		return nil, err
	}
	return rows[0], nil
}

// integer reads a cell of an integer column.
func integer(cell string) int64 {
	n, _ := strconv.ParseInt(cell, 10, 64) // null is 0
	return n
}

// evictAfter is how long a lock's holder has to finish by itself.
const evictAfter = 2 * time.Second

// lock takes a lock until the transaction ends. Only one owner at a time has a use for it, so any holder is a
// forerunner: a frozen process, or a connection whose loss the server has yet to notice. That one's session is
// ended, as its rows would keep this one waiting for good. Nothing else rests on the lock.
func (c *conn) lock(ctx context.Context, name string) error {
	lock := xxh3.HashString(c.settings.Name + "\x00" + name)
	for since := time.Now(); ; {
		row, err := c.row(ctx, c.tryLock(lock))
		switch waited := time.Since(since); {
		case err != nil:
			return err
		case row != nil:
			c.locks = append(c.locks, lock)
			return nil
		case waited > evictAfter+c.settings.Timeout:
			return errors.New("another session is writing the same rows, and does not end")
		case waited > evictAfter:
			if err := c.evict(ctx, c, lock); err != nil {
				return fmt.Errorf("cannot end another session that is writing the same rows: %w", err)
			}
		}
		if err := retry.Sleep(ctx, evictAfter/20); err != nil {
			return err
		}
	}
}

// columnList quotes the names of some columns.
func (c *conn) columnList(columns []*Column) sql {
	return list(columns, ", ", func(column *Column) sql { return c.quote(column.Name) })
}
