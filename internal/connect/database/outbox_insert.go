package database

import (
	"context"
	stdsql "database/sql"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/weir/internal/base/errs"
	"example.com/weir/profiles"
)

// The transactions of applications. Rollback tells one from a pool, on which an insert would commit by itself.
type (
	standardTx interface {
		ExecContext(ctx context.Context, query string, args ...any) (stdsql.Result, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *stdsql.Row
		Rollback() error
	}
	pgxTx interface {
		Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error)
		Rollback(ctx context.Context) error
	}
)

// InsertInOutbox inserts a row in an application's transaction. If the kind of database is empty, it asks.
// After errs.ErrInvalid and errs.ErrTooLarge the transaction is as it was.
func InsertInOutbox(ctx context.Context, tx any, kind string, r *OutboxRow) error {
	switch tx := tx.(type) {
	case pgxTx:
		statement, values := postgresInsertion(r)
		_, err := tx.Exec(ctx, statement, values...)
		return err
	case standardTx:
		return insertByStandard(ctx, tx, kind, r)
	}
	return errs.Newf(errs.ErrInvalid, "%T is not a transaction; pass a *sql.Tx or a pgx.Tx", tx)
}

func insertByStandard(ctx context.Context, tx standardTx, kind string, r *OutboxRow) error {
	if kind == "" {
		var version string
		if err := tx.QueryRowContext(ctx, "SELECT version()").Scan(&version); err != nil {
			return err
		}
		if strings.HasPrefix(version, "PostgreSQL") {
			kind = profiles.Postgres
		}
	}
	insertion := postgresInsertion
	if kind != profiles.Postgres {
		insertion = mysqlInsertion
		if err := checkPacket(ctx, tx, 2*len(r.Args)); err != nil {
			return err
		}
	}
	statement, values := insertion(r)
	_, err := tx.ExecContext(ctx, statement, values...)
	return err
}

// checkPacket refuses what MySQL would hang up on.
func checkPacket(ctx context.Context, tx standardTx, argsBytes int) error {
	const surelyTaken, otherBytes = 512 << 10, 8 << 10
	if argsBytes < surelyTaken {
		return nil
	}
	var most int
	if err := tx.QueryRowContext(ctx, "SELECT @@max_allowed_packet").Scan(&most); err != nil {
		return err
	}
	if argsBytes+otherBytes > most {
		return errs.Newf(errs.ErrTooLarge, "the arguments are over half of the server's max_allowed_packet, "+
			"which is %d; raise that", most)
	}
	return nil
}

// postgresInsertion sends text as bytes, so that the encoding of the application's connection cannot change it.
func postgresInsertion(r *OutboxRow) (statement string, values []any) {
	s := r.insertion(
		func(text []byte) sql { return sqlf("convert_from(?::bytea, 'UTF8')", text) },
		func(utc string) sql { return sqlf("?::text::timestamptz", utc+"+00") })
	return s.text(func(n int) string { return "$" + strconv.Itoa(n) }), s.values
}

// mysqlInsertion sends text as hex, and the time as text, for the same reason and for the driver's time zone.
func mysqlInsertion(r *OutboxRow) (statement string, values []any) {
	s := r.insertion(
		func(text []byte) sql { return sqlf("CONVERT(UNHEX(?) USING utf8mb4)", hex.EncodeToString(text)) },
		func(utc string) sql { return sqlf("?", utc) })
	return s.String(), s.values
}

// insertion names only the columns that have a value.
func (r *OutboxRow) insertion(asText func([]byte) sql, asTime func(utc string) sql) sql {
	columns := []string{"priority", "replaces"}
	values := []sql{sqlf("?", r.Priority), verbatim(fmt.Sprint(r.Replace))}
	add := func(column string, value sql) {
		columns = append(columns, column)
		values = append(values, value)
	}
	for i, field := range r.texts() {
		if *field != "" {
			add(outboxTexts[i], asText([]byte(*field)))
		}
	}
	if len(r.Args) > 0 {
		add("args", asText(r.Args))
	}
	if r.RunAt.Unix() > 0 { // an earlier time is as good as none, and may be out of a server's range
		add("run_at", asTime(r.RunAt.UTC().Format(time.DateTime+".000000")))
	}
	return sqlf("INSERT INTO weir_outbox (?) VALUES (?)",
		list(columns, ", ", verbatim), list(values, ", ", func(value sql) sql { return value }))
}
