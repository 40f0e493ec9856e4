package database

import (
	"context"
	sqldriver "database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	library "github.com/go-sql-driver/mysql"

	"example.com/weir/profiles"
)

type mysqlDriver struct {
	conn        sqldriver.Conn
	line        *line
	session     int64
	packetBytes int
}

func (mysql) connect(ctx context.Context, settings *profiles.Database, over *line) (driver, error) {
	config := library.NewConfig()
	config.User, config.Passwd, config.DBName = settings.User, string(settings.Password), settings.Name
	config.Net, config.Addr, config.DialFunc = settings.Network, settings.Address, over.dial
	config.Logger, config.MaxAllowedPacket = &library.NopLogger{}, 0 // which asks the server
	var err error
	if config.TLS, err = tlsConfig(settings); err != nil {
		return nil, err
	}
	connector, err := library.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errSettings, err)
	}
	d := &mysqlDriver{line: over}
	if d.conn, err = connector.Connect(ctx); err != nil {
		return nil, err
	}
	return d, d.setUp(ctx, settings)
}

func (d *mysqlDriver) close() { _ = d.conn.Close() } // what was not committed is dropped

// setUp has the server refuse a value that it would otherwise cut or replace.
func (d *mysqlDriver) setUp(ctx context.Context, settings *profiles.Database) error {
	seconds := number(max(1, int(settings.Timeout.Seconds())))
	for _, s := range []sql{
		verbatim("SET NAMES utf8mb4"),
		sqlf(`SET time_zone = '+00:00', lock_wait_timeout = ?, innodb_lock_wait_timeout = ?, net_write_timeout = 3600,
			sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')`,
			seconds, seconds),
		verbatim("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"),
	} {
		if _, err := d.exec(ctx, s); err != nil {
			return err
		}
	}
	return d.query(ctx, verbatim("SELECT CONNECTION_ID(), @@max_allowed_packet"), func([]Column) {},
		func(cells [][]byte) error {
			d.session, d.packetBytes = integer(string(cells[0])), int(integer(string(cells[1])))
			return nil
		})
}

func (mysql) classify(err error) *failure {
	answer, ok := errors.AsType[*library.MySQLError](err)
	if !ok {
		return nil
	}
	f := &failure{text: answer.Message}
	// Those that have no class of their own: a row too large, truncated, a wrong value, no partition, and a check.
	refusals := []uint16{1118, 1265, 1366, 1526, 3819}
	switch state := string(answer.SQLState[:2]); {
	case state == "22" || state == "23" || state == "44" || state == "45" || slices.Contains(refusals, answer.Number):
		f.class = refused
	case answer.Number == 1213:
		f.class = deadlocked
	case state == "08" || answer.Number == 1927 || answer.Number == 1317: // or the session was killed
		f.class = interrupted
	case answer.Number == 1045:
		f.text += "; check the user, and mysql.password"
	case answer.Number == 1205:
		f.text = "another session has held a lock for longer than mysql.timeout"
	}
	return f
}

func (d *mysqlDriver) prepare(ctx context.Context, s sql) (sqldriver.Stmt, error) {
	return d.conn.(sqldriver.ConnPrepareContext).PrepareContext(ctx, s.String())
}

func parameters(values []any) []sqldriver.NamedValue {
	named := make([]sqldriver.NamedValue, len(values))
	for i, value := range values {
		named[i] = sqldriver.NamedValue{Ordinal: i + 1, Value: value}
	}
	return named
}

func (d *mysqlDriver) exec(ctx context.Context, s sql) (int64, error) {
	if len(s.values) == 0 {
		return rowsOf(d.conn.(sqldriver.ExecerContext).ExecContext(ctx, s.String(), nil))
	}
	statement, err := d.prepare(ctx, s)
	if err != nil {
		return 0, err
	}
	defer func() { _ = statement.Close() }() // the next statement meets any failure
	return rowsOf(statement.(sqldriver.StmtExecContext).ExecContext(ctx, parameters(s.values)))
}

func rowsOf(result sqldriver.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// query always prepares, as floats are otherwise sent with digits missing.
func (d *mysqlDriver) query(ctx context.Context, s sql, head func([]Column), visit func([][]byte) error) error {
	statement, err := d.prepare(ctx, s)
	if err != nil {
		return err
	}
	defer func() { _ = statement.Close() }() // the next statement meets any failure
	result, err := statement.(sqldriver.StmtQueryContext).QueryContext(ctx, parameters(s.values))
	if err != nil {
		return err
	}
	defer func() { _ = result.Close() }() // likewise
	var columns []Column
	for i, name := range result.Columns() {
		declared := result.(sqldriver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)
		columns = append(columns, newColumn(name, declared, 6))
	}
	head(columns)
	values, cells := make([]sqldriver.Value, len(columns)), make([][]byte, len(columns))
	for text := make([]byte, 0, 1<<10); ; {
		if err := result.Next(values); err == io.EOF { //nolint:errorlint // any other end is no end of the rows
			return nil
		} else if err != nil {
			return err
		}
		text = text[:0]
		for i, value := range values {
			start := len(text)
			text = appendCell(text, &columns[i], value)
			cells[i] = text[start:]
			if value == nil {
				cells[i] = nil
			}
		}
		if err := visit(cells); err != nil {
			_ = d.line.Close() // or else the library would read all the rest
			return err
		}
	}
}

func appendCell(dst []byte, c *Column, value sqldriver.Value) []byte {
	switch value := value.(type) {
	case nil:
		return dst
	case int64:
		return appendInt(dst, value)
	case float32:
		return strconv.AppendFloat(dst, float64(value), 'f', -1, 32)
	case float64:
		return strconv.AppendFloat(dst, value, 'f', -1, 64)
	case []byte:
		switch {
		case c.kind == binaryKind:
			return hex.AppendEncode(append(dst, "0x"...), value)
		case c.declared == "TIMESTAMP": // which is an instant, whatever zone a field has
			return append(append(dst, value...), 'Z')
		case c.declared == "BIT":
			var bits uint64
			for _, b := range value {
				bits = bits<<8 | uint64(b)
			}
			return strconv.AppendUint(dst, bits, 10)
		}
		return append(dst, value...)
	}
	return fmt.Append(dst, value)
}

// A statement takes up to 65,535 parameters. Larger ones than this are no faster.
const mysqlStatementCells, mysqlStatementBytes = 8192, 512 << 10

// insert does not use LOAD DATA LOCAL, which turns a refusal into a warning, and which most servers forbid.
func (d *mysqlDriver) insert(ctx context.Context, table, columns sql, r *rows, from, to int) error {
	width := r.width()
	var statement sqldriver.Stmt
	var values []sqldriver.NamedValue
	defer func() {
		if statement != nil {
			_ = statement.Close() // the next statement meets any failure
		}
	}()
	for from < to {
		count := min(to-from, max(1, mysqlStatementCells/width))
		for count > 1 && r.offset((from+count)*width)-r.offset(from*width) > min(mysqlStatementBytes, d.packetBytes/2) {
			count /= 2
		}
		if count*width != len(values) {
			if statement != nil {
				_ = statement.Close() // likewise
			}
			tuples := strings.Repeat(",(?"+strings.Repeat(",?", width-1)+")", count)[1:]
			var err error
			statement, err = d.prepare(ctx, sqlf("INSERT INTO ? (?) VALUES ?", table, columns, verbatim(tuples)))
			if err != nil {
				return err
			}
			values = make([]sqldriver.NamedValue, count*width)
		}
		for i := range values {
			values[i].Value = nil
			if cell := r.cell(from*width + i); cell != nil {
				values[i].Value = cell
			}
		}
		if _, err := statement.(sqldriver.StmtExecContext).ExecContext(ctx, values); err != nil {
			return err
		}
		from += count
	}
	return nil
}

func (d *mysqlDriver) unfit(_ []byte, rowBytes int) string {
	if rowBytes < d.packetBytes/16*15 {
		return ""
	}
	return fmt.Sprintf("it takes %d bytes, which is too near the server's max_allowed_packet; raise that", rowBytes)
}
