package database

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/weir/internal/record"
)

// postgres is the dialect of PostgreSQL, from version 13. Its settings and locks last for one transaction, and
// it names no statement, so it also works through a pooler.
type postgres struct{}

func (postgres) quote(name string) sql { return quoted(`"`, name) }

func (postgres) begin(ctx context.Context, c *conn, a access) (int64, error) {
	begin := []sql{verbatim("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")}
	if a != reads { // a constraint that waited for the commit would fail all rows together
		begin = []sql{
			verbatim("BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE"), verbatim("SET CONSTRAINTS ALL IMMEDIATE"),
		}
	}
	if err := c.exec(ctx, begin...); err != nil {
		return 0, err
	}
	// Floats need all their digits, and a commit that could be lost must not be taken for done.
	row, err := c.row(ctx, sqlf(`SELECT pg_backend_pid(), set_config('lock_timeout', ?, true),
		set_config('extra_float_digits', '3', true),
		CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END`,
		fmt.Sprint(min(c.settings.Timeout.Milliseconds(), 1<<31-1))))
	if err != nil {
		return 0, err
	}
	return integer(row[0]), nil
}

func (postgres) atWork(session int64) sql {
	return sqlf(`SELECT 1 FROM pg_stat_activity
		WHERE pid = ? AND state = 'active' AND wait_event_type IS DISTINCT FROM 'Client'`, session)
}

// halves returns a lock as the two numbers that pg_locks shows.
func halves(lock uint64) (high, low int64) { return int64(lock >> 33), int64(lock & (1<<31 - 1)) }

func (postgres) tryLock(lock uint64) sql {
	high, low := halves(lock)
	return sqlf("SELECT 1 WHERE pg_try_advisory_xact_lock(?::int, ?::int)", high, low)
}

func (postgres) evict(ctx context.Context, c *conn, lock uint64) error {
	high, low := halves(lock)
	return c.exec(ctx, sqlf(`SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND granted AND classid = ?::oid AND objid = ?::oid AND objsubid = 2
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, high, low))
}

func (postgres) unlock(uint64) sql { return sql{} }

func (postgres) awaitLock(ctx context.Context, c *conn, lock uint64, mostIdle time.Duration) ([]sql, error) {
	high, low := halves(lock)
	return nil, c.exec(ctx, sqlf(`SELECT set_config('idle_in_transaction_session_timeout', ?, true),
		pg_advisory_xact_lock(?::int, ?::int)`, mostIdle.Milliseconds(), high, low))
}

var postgresTypes = types{
	of: map[record.Type]string{
		record.String: "text", record.Int: "bigint", record.Decimal: "numeric", record.Float: "double precision",
		record.Bool: "boolean", record.Timestamp: "timestamp with time zone",
	},
	name:       "text",
	serial:     "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
	nameLength: 63, nameLengthIsInBytes: true,
}

func (postgres) types() *types { return &postgresTypes }

func (postgres) rehearse(ctx context.Context, c *conn, creation sql) error {
	return c.exec(ctx, creation)
}

// describe takes a name as it is written, or else in lower case, as SQL would.
func (p postgres) describe(ctx context.Context, c *conn, schema, name string) (*table, error) {
	whole := p.quote(name).String()
	if schema != "" {
		whole = p.quote(schema).String() + "." + whole
	}
	row, err := c.row(ctx, sqlf(`SELECT c.oid, n.nspname, c.relname, c.relkind, c.relpersistence,
			row_security_active(c.oid), current_schema(), c.relhassubclass AND c.relkind = 'r'
		FROM (SELECT COALESCE(to_regclass(?), to_regclass(?)) AS oid) AS named
		LEFT JOIN pg_class AS c ON c.oid = named.oid LEFT JOIN pg_namespace AS n ON n.oid = c.relnamespace`,
		whole, strings.ToLower(whole)))
	if err != nil {
		return nil, err
	}
	t := &table{schema: row[1], name: row[2], hasHeirs: row[7] == "t"}
	switch {
	case row[0] == "" && schema != "":
		return &table{schema: schema, name: name}, nil
	case row[0] == "" && row[6] != "":
		return &table{schema: row[6], name: name}, nil
	case row[0] == "":
		return nil, fmt.Errorf("there is no table %s, and the user has no schema; write SCHEMA.%[1]s", name)
	case row[3] != "r" && row[3] != "p":
		t.unsafe = "it is a view or a foreign table; name the table behind it"
	case row[4] != "p":
		t.unsafe = "it is unlogged, and would lose its rows in a crash; alter it with SET LOGGED"
	case row[5] == "t":
		t.unsafe = "it has row-level security, with which COPY does not work; give the user BYPASSRLS"
	}
	return t, p.describeColumns(ctx, c, t, row[0])
}

// describeColumns follows each domain to the type that it is made of. It finds the defaults that never vary.
func (postgres) describeColumns(ctx context.Context, c *conn, t *table, oid string) error {
	rows, err := c.all(ctx, sqlf(`WITH RECURSIVE a (num, name, type, mod, not_null, has_default, generated) AS (
			SELECT attnum, attname, atttypid, atttypmod, attnotnull, atthasdef OR attidentity <> '', attgenerated <> ''
			FROM pg_attribute WHERE attrelid = ?::oid AND attnum > 0 AND NOT attisdropped
			UNION ALL
			SELECT num, name, typbasetype, typtypmod, not_null OR typnotnull, has_default OR typdefault IS NOT NULL,
				generated
			FROM a JOIN pg_type ON oid = type AND typtype = 'd')
		SELECT name, format_type(type, mod), not_null, has_default, generated,
			(SELECT array_position(conkey, num) FROM pg_constraint WHERE conrelid = ?::oid AND contype = 'p'),
			(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = ?::oid AND adnum = num
				AND adbin::text !~ 'SQLVALUEFUNCTION' AND NOT EXISTS (
					SELECT 1 FROM regexp_matches(adbin::text, 'funcid ([0-9]+)', 'g') AS called
					JOIN pg_proc AS p ON p.oid = called[1]::oid WHERE provolatile <> 'i'))
		FROM a JOIN pg_type ON oid = type AND typtype <> 'd' ORDER BY num`, oid, oid, oid))
	key := map[int64]string{}
	for _, row := range rows {
		column := newColumn(row[0], row[1], 6)
		column.notNull, column.hasDefault, column.generated = row[2] == "t", row[3] == "t", row[4] == "t"
		if !column.hasDefault || row[6] != "" { // both texts are SQL that the server has made
			column.isAsMade = sqlf("t.?::text IS NOT DISTINCT FROM CAST(? AS ?)::text",
				c.quote(column.Name), verbatim(cmp.Or(row[6], "NULL")), verbatim(column.declared))
		}
		t.columns, key[integer(row[5])] = append(t.columns, column), row[0]
	}
	for place := int64(1); key[place] != ""; place++ {
		t.key = append(t.key, key[place])
	}
	return err
}

func (postgres) dependants(t *table) sql {
	return sqlf(`SELECT k.oid, n.nspname, child.relname, own.attname, other.attname
		FROM pg_constraint AS k
		JOIN pg_class AS child ON child.oid = k.conrelid JOIN pg_namespace AS n ON n.oid = child.relnamespace
		CROSS JOIN unnest(k.conkey, k.confkey) AS pair (own, other)
		JOIN pg_attribute AS own ON own.attrelid = k.conrelid AND own.attnum = pair.own
		JOIN pg_attribute AS other ON other.attrelid = k.confrelid AND other.attnum = pair.other
		CROSS JOIN to_regclass(format('%I.%I', ?::text, ?::text)) AS whole
		WHERE (k.confrelid = whole OR k.confrelid IN (SELECT relid FROM pg_partition_tree(whole)))
			AND k.conparentid = 0 AND k.confdeltype IN ('c', 'n', 'd')
		ORDER BY k.oid`, t.schema, t.name)
}

// plain leaves out the padding of a char, and the currency and commas of money.
func (p postgres) plain(c *Column) sql {
	if as := map[string]string{"character": "text", "money": "numeric"}[c.declared]; as != "" {
		return sqlf("t.?::?", p.quote(c.Name), verbatim(as))
	}
	return sqlf("t.?", p.quote(c.Name))
}

// takeBack compares rows as text, which any type has, and where null equals null.
func (p postgres) takeBack(ctx context.Context, c *conn, t *target, own sql, load func(sql) error) (int64, error) {
	name, scratch := c.nameOf(t.table), verbatim("pg_temp.weir_taken")
	err := c.exec(ctx, sqlf("CREATE TABLE ? AS SELECT ? FROM ? WITH NO DATA", scratch, c.columnList(t.written), name))
	if err == nil {
		err = load(scratch)
	}
	if err != nil {
		return 0, err
	}
	text := sqlf("ROW(?)::text", list(t.written, ", ", func(column *Column) sql {
		if column.kind == exactKind {
			return sqlf("trim_scale(t.?::numeric)", p.quote(column.Name))
		}
		return sqlf("t.?", p.quote(column.Name))
	}))
	found, err := c.change(ctx, sqlf(`WITH
		taken AS MATERIALIZED (SELECT ? AS weir_text, COUNT(*) AS weir_count FROM ? AS t GROUP BY 1),
		found AS MATERIALIZED (
			SELECT t.tableoid AS part, t.ctid AS place, weir_count,
				row_number() OVER (PARTITION BY weir_text ORDER BY t.ctid DESC) AS copy
			FROM ? AS t JOIN taken ON weir_text = ? WHERE ?)
		DELETE FROM ? AS t USING found
		WHERE t.tableoid = found.part AND t.ctid = found.place AND found.copy <= found.weir_count`,
		text, scratch, name, text, own, name))
	if err != nil {
		return 0, err
	}
	return found, c.exec(ctx, sqlf("DROP TABLE ?", scratch))
}

// bound leaves it to the server to give the parameter the column's type.
func (postgres) bound(_ *Column, value string) sql { return sqlf("?", value) }

func (p postgres) order(c *Column, _ bool) sql { return sqlf("t.?", p.quote(c.Name)) }
