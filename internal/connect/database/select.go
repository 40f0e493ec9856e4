package database

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"example.com/weir/profiles"
)

// Relation is a table or a query, as the server has described it.
type Relation struct {
	Columns []Column
	Key     []string // its primary key, if it is a table that has one

	db   *DB
	from sql
}

// Inspect describes a table or a query, and reads no row.
func (db *DB) Inspect(ctx context.Context, named profiles.Relation) (r *Relation, err error) {
	err = db.transact(ctx, reads, func(c *conn) error {
		r = &Relation{db: db, from: sqlf("(?\n)", verbatim(named.Query))} // which may end in a comment
		if named.Table != "" {
			t, err := c.find(ctx, named.Table)
			if err != nil {
				return err
			}
			if t.columns == nil {
				return fmt.Errorf("there is no table %s, or this user may not read it", named.Table)
			}
			r.from, r.Key = c.nameOf(t), t.key
		}
		head := func(columns []Column) { r.Columns = columns }
		return c.explain(c.driver.query(ctx, sqlf("SELECT * FROM ? AS t LIMIT 0", r.from), head, nil))
	})
	return r, err
}

// Span is the rows whose cursor, which is a column, is above one value and up to another. Nil is no bound.
type Span struct {
	Cursor         *Column
	After, Through *string
}

func (c *conn) within(s Span) sql {
	cursor := c.quote(s.Cursor.Name)
	where := sqlf("? IS NOT NULL", cursor)
	if s.After != nil {
		where = sqlf("? > ?", cursor, c.bound(s.Cursor, *s.After))
	}
	if s.Through != nil {
		where = sqlf("? AND ? <= ?", where, cursor, c.bound(s.Cursor, *s.Through))
	}
	return where
}

// Read visits a span's rows as they are at one moment, in the order of the cursor. With together, those that have
// one value of it are sure to come together. It holds one row at a time.
//
// It does not try again: see WasInterrupted.
func (r *Relation) Read(ctx context.Context, s Span, together bool, visit func(cells [][]byte) error) error {
	return r.db.transactOnce(ctx, reads, func(c *conn) error {
		query := sqlf("? WHERE ? ORDER BY ?", r.selectAll(c), c.within(s), c.order(s.Cursor, together))
		return c.each(ctx, query, visit)
	})
}

// selectAll names the columns, so that the rows keep to Columns whatever becomes of the table.
func (r *Relation) selectAll(c *conn) sql {
	return sqlf("SELECT ? FROM ? AS t", list(Names(r.Columns), ", ", c.quote), r.from)
}

// Count counts the rows above a value of the cursor: those up to each of some rising bounds, and above
// the one before. It also counts those whose cursor is null.
func (r *Relation) Count(
	ctx context.Context, cursor *Column, after *string, bounds []string,
) (counts []int64, nulls int64, err error) {
	err = r.db.transact(ctx, reads, func(c *conn) error {
		counts, nulls = make([]int64, len(bounds)), 0
		name := c.quote(cursor.Name)
		query := sqlf("SELECT -1, COUNT(*) FROM ? AS t WHERE ? IS NULL", r.from, name)
		if len(bounds) > 0 {
			query = sqlf("? UNION ALL SELECT n, COUNT(*) FROM (SELECT ? AS n FROM ? AS t WHERE ?) AS found GROUP BY n",
				query, c.search(cursor, bounds, 0), r.from, c.within(Span{cursor, after, &bounds[len(bounds)-1]}))
		}
		rows, err := c.all(ctx, query)
		for _, row := range rows {
			if n := integer(row[0]); n < 0 {
				nulls = integer(row[1])
			} else {
				counts[n] = integer(row[1])
			}
		}
		return err
	})
	return counts, nulls, err
}

// search is a binary search for the first of some bounds that a cursor is not above. They are numbered from first.
func (c *conn) search(cursor *Column, bounds []string, first int) sql {
	if len(bounds) == 1 {
		return number(first)
	}
	half := len(bounds) / 2
	return sqlf("CASE WHEN ? <= ? THEN ? ELSE ? END", c.quote(cursor.Name), c.bound(cursor, bounds[half-1]),
		c.search(cursor, bounds[:half], first), c.search(cursor, bounds[half:], first+half))
}

// Export writes all of a table or a query as CSV, as it is at one moment. It calls start before each try.
func Export(ctx context.Context, from *profiles.Remote, start func() (io.Writer, error)) error {
	db := Open(from.Database)
	defer db.Close()
	r, err := db.Inspect(ctx, from.Relation)
	if err != nil {
		return err
	}
	return db.transact(ctx, reads, func(c *conn) error {
		to, err := start()
		if err != nil {
			return err
		}
		out := bufio.NewWriter(to)
		_, _ = out.Write(r.Header()) // Flush has any error
		err = c.each(ctx, r.selectAll(c), func(cells [][]byte) error {
			_, err := out.Write(r.AppendCSV(out.AvailableBuffer(), cells))
			return err
		})
		if err != nil {
			return err
		}
		return out.Flush()
	})
}
