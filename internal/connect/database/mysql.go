package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/record"
)

// mysql is the dialect of MySQL from version 8.0, and of MariaDB from 10.5.
type mysql struct{}

func (mysql) quote(name string) sql { return quoted("`", name) }

func (mysql) begin(ctx context.Context, c *conn, a access) (int64, error) {
	begin := []sql{verbatim("START TRANSACTION READ WRITE")}
	if a == reads {
		begin = []sql{
			verbatim("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"), verbatim("START TRANSACTION READ ONLY"),
		}
	}
	return c.driver.(*mysqlDriver).session, c.exec(ctx, begin...)
}

func (mysql) atWork(session int64) sql {
	return sqlf(`SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = ? AND COMMAND <> 'Sleep'
		AND COALESCE(STATE, '') NOT IN
			('Writing to net', 'Reading from net', 'Sending to client', 'Receiving from client')`,
		session)
}

func lockName(lock uint64) string { return fmt.Sprintf("weir-%016x", lock) }

func (mysql) tryLock(lock uint64) sql {
	return sqlf("SELECT 1 FROM (SELECT GET_LOCK(?, 0) AS taken) AS one WHERE taken = 1", lockName(lock))
}

func (mysql) evict(ctx context.Context, c *conn, lock uint64) error {
	holder, err := c.row(ctx, sqlf("SELECT IS_USED_LOCK(?)", lockName(lock)))
	if err != nil || holder[0] == "" {
		return err
	}
	err = c.exec(ctx, sqlf("KILL ?", number(int(integer(holder[0])))))
	if err != nil && strings.Contains(err.Error(), "Unknown thread") { // it has ended by itself
		return nil
	}
	return err
}

func (mysql) unlock(lock uint64) sql { return sqlf("DO RELEASE_LOCK(?)", lockName(lock)) }

func (m mysql) awaitLock(ctx context.Context, c *conn, lock uint64, mostIdle time.Duration) ([]sql, error) {
	if err := c.exec(ctx, sqlf("SET wait_timeout = ?", number(int(mostIdle.Seconds())))); err != nil {
		return nil, err
	}
	row, err := c.row(ctx, sqlf("SELECT GET_LOCK(?, ?)", lockName(lock), max(1, int64(c.settings.Timeout.Seconds()))))
	if err == nil && row[0] != "1" {
		err = errors.New("another session has held a lock for longer than mysql.timeout")
	}
	return []sql{m.unlock(lock), verbatim("SET wait_timeout = DEFAULT")}, err
}

var mysqlTypes = types{
	of: map[record.Type]string{
		record.String: "longtext", record.Int: "bigint", record.Decimal: "decimal(57,19)", record.Float: "double",
		record.Bool: "tinyint(1)", record.Timestamp: "datetime(6)",
	},
	name:   "varchar(255)",
	serial: "bigint AUTO_INCREMENT PRIMARY KEY",
	rowID:  true, // as replication wants one, and many servers insist
	// The usual collations would add up "acme" and "ACME" together.
	options:    " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin",
	nameLength: 64,
}

func (mysql) types() *types { return &mysqlTypes }

// rehearse only prepares the statement, which checks the user's rights. A table that is made stays.
func (mysql) rehearse(ctx context.Context, c *conn, creation sql) error {
	statement, err := c.driver.(*mysqlDriver).prepare(ctx, creation)
	if err == nil {
		err = statement.Close()
	}
	return c.explain(err)
}

func (mysql) describe(ctx context.Context, c *conn, schema, name string) (*table, error) {
	if schema == "" {
		schema = c.settings.Name
	}
	t, isIt := &table{schema: schema, name: name}, sqlf("TABLE_SCHEMA = ? AND TABLE_NAME = ?", schema, name)
	row, err := c.row(ctx, sqlf(`SELECT TABLE_TYPE, t.ENGINE, TRANSACTIONS, SAVEPOINTS
		FROM information_schema.TABLES AS t
		LEFT JOIN information_schema.ENGINES AS e ON e.ENGINE = t.ENGINE WHERE ?`, isIt))
	switch {
	case row == nil:
		return t, err
	case row[0] == "VIEW":
		t.unsafe = "it is a view; name the table behind it"
	case row[2] != "YES" || row[3] != "YES":
		t.unsafe = fmt.Sprintf("its engine, %s, has no transactions; alter it with ENGINE=InnoDB", row[1])
	}
	rows, err := c.all(ctx, sqlf(`SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, COLUMN_DEFAULT IS NOT NULL, EXTRA,
		COLUMN_DEFAULT
		FROM information_schema.COLUMNS WHERE ? ORDER BY ORDINAL_POSITION`, isIt))
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		column, extra := newColumn(row[0], row[1], 0), strings.ToLower(row[4])
		column.notNull = row[2] == "NO"
		column.hasDefault = row[3] == "1" || strings.Contains(extra, "auto_increment")
		column.generated = strings.Contains(extra, "virtual") || strings.Contains(extra, "stored")
		if column.declared == "bit(1)" {
			column.kind, column.isBit = boolKind, true
		}
		if extra == "" && !strings.HasSuffix(row[5], ")") { // which a function's call would end in
			column.isAsMade = sqlf("t.? <=> DEFAULT(t.?)", c.quote(column.Name), c.quote(column.Name))
		}
		t.columns = append(t.columns, column)
	}
	rows, err = c.all(ctx, sqlf(`SELECT COLUMN_NAME FROM information_schema.STATISTICS
		WHERE ? AND INDEX_NAME = 'PRIMARY' ORDER BY SEQ_IN_INDEX`, isIt))
	for _, row := range rows {
		t.key = append(t.key, row[0])
	}
	return t, err
}

func (mysql) dependants(t *table) sql {
	return sqlf(`SELECT CONCAT(k.CONSTRAINT_SCHEMA, '.', k.CONSTRAINT_NAME), k.TABLE_SCHEMA, k.TABLE_NAME,
			k.COLUMN_NAME, k.REFERENCED_COLUMN_NAME
		FROM information_schema.KEY_COLUMN_USAGE AS k JOIN information_schema.REFERENTIAL_CONSTRAINTS AS r
			ON r.CONSTRAINT_SCHEMA = k.CONSTRAINT_SCHEMA AND r.CONSTRAINT_NAME = k.CONSTRAINT_NAME
		WHERE k.REFERENCED_TABLE_SCHEMA = ? AND k.REFERENCED_TABLE_NAME = ?
			AND r.DELETE_RULE NOT IN ('RESTRICT', 'NO ACTION')
		ORDER BY 1`, t.schema, t.name)
}

func (m mysql) plain(c *Column) sql { return sqlf("t.?", m.quote(c.Name)) }

// takeBack compares rows by a hash of their bytes, as a collation takes different texts for the same.
//
// Only a primary key tells equal rows apart. With none, all of them are deleted, and those that stay are put back.
func (m mysql) takeBack(ctx context.Context, c *conn, t *target, own sql, load func(sql) error) (int64, error) {
	const makeScratch = "CREATE TEMPORARY TABLE ? (weir_scratch_id bigint AUTO_INCREMENT PRIMARY KEY) ?"
	name := c.nameOf(t.table)
	scratch := func(named string) sql { return c.nameOf(&table{schema: t.schema, name: named}) }
	taken, hashes, found := scratch("weir_taken"), scratch("weir_hashes"), scratch("weir_found")
	err := c.exec(ctx, sqlf(makeScratch, taken, sqlf("SELECT ? FROM ? LIMIT 0", c.columnList(t.written), name)))
	if err == nil {
		err = load(taken)
	}
	if err != nil {
		return 0, err
	}

	ofRow := func(name string) sql { return sqlf("t.?", m.quote(name)) }
	hash := sqlf("UNHEX(SHA2(CONCAT_WS(',', ?), 256))", list(t.written, ", ", func(column *Column) sql {
		return sqlf("COALESCE(HEX(CAST(? AS BINARY)), 'null')", ofRow(column.Name))
	}))
	equal := sqlf("? AS t STRAIGHT_JOIN ? ON weir_hash = ? WHERE ?", name, hashes, hash, own)
	kept, which := t.key, verbatim("weir_copy <= weir_count")
	remove := sqlf("DELETE t FROM ? AS f STRAIGHT_JOIN ? AS t ON ?", found, name,
		list(t.key, " AND ", func(name string) sql { return sqlf("? = f.?", ofRow(name), m.quote(name)) }))
	if t.key == nil {
		kept = Names(slices.DeleteFunc(slices.Clone(t.columns), func(c Column) bool { return c.generated }))
		which, remove = verbatim("weir_copy > weir_count"), sqlf("DELETE t FROM ?", equal)
	}
	columns := list(kept, ", ", m.quote)
	err = c.exec(ctx,
		sqlf(`CREATE TEMPORARY TABLE ? (weir_hash binary(32) PRIMARY KEY)
			SELECT ? AS weir_hash, COUNT(*) AS weir_count FROM ? AS t GROUP BY 1`, hashes, hash, taken),
		sqlf(makeScratch, found, sqlf(`SELECT ? FROM (
			SELECT ?, weir_count, ROW_NUMBER() OVER (PARTITION BY weir_hash) AS weir_copy FROM ?) AS equal WHERE ?`,
			columns, list(kept, ", ", ofRow), equal, which)))
	if err != nil {
		return 0, err
	}
	deleted, err := c.change(ctx, remove)
	var putBack int64
	if err == nil && t.key == nil {
		putBack, err = c.change(ctx, sqlf("INSERT INTO ? (?) SELECT ? FROM ?", name, columns, columns, found))
	}
	if err != nil {
		return 0, err
	}
	return deleted - putBack, c.exec(ctx, sqlf("DROP TEMPORARY TABLE ?, ?, ?", taken, hashes, found))
}

// bound gives the parameter a type, as text would be compared with a number as a float.
func (mysql) bound(c *Column, value string) sql {
	switch c.kind {
	case exactKind:
		return sqlf("CAST(? AS DECIMAL(65,30))", value)
	case timeKind, dateKind:
		return sqlf("CAST(? AS DATETIME(6))", strings.TrimSuffix(value, "Z"))
	case binaryKind:
		return sqlf("UNHEX(?)", strings.TrimPrefix(value, "0x"))
	default:
		return sqlf("?", value)
	}
}

func (m mysql) order(c *Column, exact bool) sql {
	if exact && c.kind == textKind {
		return sqlf("?, CAST(? AS BINARY)", m.plain(c), m.plain(c))
	}
	return m.plain(c)
}
