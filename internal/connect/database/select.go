package database

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/weir/profiles"
)

// Relation is a table or a query, as the server has described it.
type Relation struct {
	Columns []Column
	// Key is what its table's primary key says that a row is known by. It is nil if there is none.
	Key []string

	primary []string
	db      *DB
	from    sql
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
			r.from, r.primary, r.Key = c.nameOf(t), t.key, t.lastingKey()
			if t.hasHeirs {
				r.primary = nil
			}
		}
		head := func(columns []Column) { r.Columns = columns }
		return c.explain(c.driver.query(ctx, sqlf("SELECT * FROM ? AS t LIMIT 0", r.from), head, nil))
	})
	return r, err
}

// lastingKey returns the primary key, without the times that it has beside an id which the server gives out.
// Those are there to partition the table by, and can be corrected.
func (t *table) lastingKey() []string {
	rest := slices.DeleteFunc(slices.Clone(t.key), func(name string) bool { return t.column(name).IsTime() })
	if len(rest) == 1 && t.column(rest[0]).hasDefault && t.column(rest[0]).isAsMade.texts == nil {
		return rest
	}
	return t.key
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

// Read visits a span's rows as they are at one moment, in the order of the cursor. It holds one row at a time.
// It fails if one has the key of another. With no key, those that share a cursor are sure to come together.
//
// It does not try again: see WasInterrupted.
func (r *Relation) Read(ctx context.Context, s Span, key []int, visit func(cells [][]byte) error) error {
	return r.db.transactOnce(ctx, reads, func(c *conn) error {
		if err := r.checkKey(ctx, c, key, c.within(s)); err != nil {
			return err
		}
		query := sqlf("? WHERE ? ORDER BY ?", r.selectAll(c), c.within(s), c.order(s.Cursor, key == nil))
		return c.each(ctx, query, visit)
	})
}

// CheckKey fails if two rows have the same values in some columns.
func (r *Relation) CheckKey(ctx context.Context, key []int) error {
	return r.db.transact(ctx, reads, func(c *conn) error { return r.checkKey(ctx, c, key, verbatim("true")) })
}

// checkKey looks at the keys of the rows that meet a condition, unless the primary key vouches for them.
func (r *Relation) checkKey(ctx context.Context, c *conn, key []int, where sql) error {
	var columns []Column
	for _, i := range key {
		columns = append(columns, r.Columns[i])
	}
	names := Names(columns)
	isLeftOut := func(name string) bool { return !slices.Contains(names, name) }
	if key == nil || (r.primary != nil && !slices.ContainsFunc(r.primary, isLeftOut)) {
		return nil
	}
	all := list(names, ", ", c.quote)
	for _, suspect := range []sql{
		sqlf("(?) IN (SELECT ? FROM ? AS t WHERE ?)", all, all, r.from, where),
		list(names, " OR ", func(name string) sql { return sqlf("? IS NULL", c.quote(name)) }),
	} {
		row, err := c.row(ctx, sqlf("SELECT ? FROM ? AS t WHERE ? GROUP BY ? HAVING COUNT(*) > 1 LIMIT 1",
			all, r.from, suspect, list(columns, ", ", func(column Column) sql { return c.order(&column, true) })))
		if err != nil {
			return err
		}
		if row != nil {
			return fmt.Errorf("several rows have the %s %.100q, so that is no key; give collect.key the columns "+
				"that tell them apart", strings.Join(names, " and "), strings.Join(row, ", "))
		}
	}
	return nil
}

// selectAll names the columns, so that the rows keep to Columns whatever becomes of the table.
func (r *Relation) selectAll(c *conn) sql {
	columns := list(r.Columns, ", ", func(column Column) sql { return c.plain(&column) })
	return sqlf("SELECT ? FROM ? AS t", columns, r.from)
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

// Size counts all rows.
func (r *Relation) Size(ctx context.Context) (rows int64, err error) {
	err = r.db.transact(ctx, reads, func(c *conn) error {
		row, err := c.row(ctx, sqlf("SELECT COUNT(*) FROM ? AS t", r.from))
		if err == nil {
			rows = integer(row[0])
		}
		return err
	})
	return rows, err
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
