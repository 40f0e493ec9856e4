package servertest

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
)

// DatabaseKinds are the schemes of the two servers that scripts/servers starts.
var DatabaseKinds = []string{"postgres", "mysql"}

// Database is an empty database of one test's own.
type Database struct {
	*sql.DB
	Kind string
	URL  url.URL // with its password
	t    testing.TB
}

// NewDatabase makes one on the server that WEIR_TEST_POSTGRES or WEIR_TEST_MYSQL names, until the test ends.
func NewDatabase(t testing.TB, kind string) *Database {
	t.Helper()
	testkit.Long(t)
	server := os.Getenv("WEIR_TEST_" + strings.ToUpper(kind))
	if server == "" {
		testkit.Missing(t, `needs databases: run eval "$(scripts/servers start)"`)
	}
	return newDatabase(t, server)
}

func newDatabase(t testing.TB, server string) *Database {
	t.Helper()
	address, err := url.Parse(server)
	testkit.Must(t, err)
	admin, name := connectTo(t, *address), strings.ReplaceAll(testkit.Name(), "-", "_")
	admin.Do("CREATE DATABASE " + name)
	t.Cleanup(func() { // the server may have gone, and is temporary anyway
		_, _ = admin.Exec("DROP DATABASE " + name + admin.Pick(" WITH (FORCE)", ""))
	})
	address.Path = "/" + name
	return connectTo(t, *address)
}

func connectTo(t testing.TB, address url.URL) *Database {
	t.Helper()
	db, err := OpenDatabase(address)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &Database{DB: db, Kind: address.Scheme, URL: address, t: t}
}

// OpenDatabase returns a client that takes several statements at once, and has times in UTC.
func OpenDatabase(address url.URL) (*sql.DB, error) {
	if address.Scheme == "postgres" {
		address.RawQuery = "sslmode=disable&timezone=UTC&default_query_exec_mode=simple_protocol"
		return sql.Open("pgx", address.String())
	}
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr = address.User.Username(), "tcp", address.Host
	config.Passwd, _ = address.User.Password()
	config.DBName, config.MultiStatements, config.Logger = address.Path[1:], true, &mysql.NopLogger{}
	config.Params = map[string]string{"time_zone": "'+00:00'"}
	return sql.Open("mysql", config.FormatDSN())
}

// Pick returns the text that is for this kind of database.
func (d *Database) Pick(forPostgres, forMySQL string) string {
	if d.Kind == "postgres" {
		return forPostgres
	}
	return forMySQL
}

// Do runs some statements.
func (d *Database) Do(statements string, args ...any) {
	d.t.Helper()
	_, err := d.Exec(statements, args...)
	testkit.Must(d.t, err)
}

// Lines returns a query's rows, with commas between their values, and NULL for null.
func (d *Database) Lines(query string) (lines []string, _ error) {
	rows, err := d.Query(query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err has any failure
	columns, _ := rows.Columns()
	for rows.Next() {
		cells, texts := make([]any, len(columns)), make([]string, len(columns))
		for i := range cells {
			cells[i] = &sql.NullString{}
		}
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		for i, cell := range cells {
			texts[i] = "NULL"
			if cell := cell.(*sql.NullString); cell.Valid {
				texts[i] = cell.String
			}
		}
		lines = append(lines, strings.Join(texts, ","))
	}
	return lines, rows.Err()
}

// Has returns an error unless a query has exactly these rows, in any order.
func (d *Database) Has(query string, want ...string) error {
	got, err := d.Lines(query)
	if err != nil {
		return err
	}
	return testkit.SameLines(query, got, want)
}

// Want ends the test unless it has.
func (d *Database) Want(query string, want ...string) {
	d.t.Helper()
	testkit.Must(d.t, d.Has(query, want...))
}

// Proxied returns a proxy for the server, and the database's address by way of that.
func (d *Database) Proxied() (*Proxy, string) {
	return ProxyFor(d.t, d.URL.String())
}

// ProxyFor is Proxied for any database's URL.
func ProxyFor(t testing.TB, database string) (*Proxy, string) {
	t.Helper()
	address, err := url.Parse(database)
	testkit.Must(t, err)
	proxy := NewProxy(t, address.Host)
	address.Host = proxy.Address
	return proxy, address.String()
}

// DatabaseServers is servers of the caller's own, which it may kill.
type DatabaseServers struct {
	env []string
	// URLs has each one's address, by its kind.
	URLs map[string]string
}

// StartDatabaseServers starts them on a port and the next. They must be stopped with Script.
func StartDatabaseServers(port int) (*DatabaseServers, error) {
	s := &DatabaseServers{env: []string{fmt.Sprint("WEIR_SERVERS_PORT=", port)}, URLs: map[string]string{}}
	for i, kind := range DatabaseKinds {
		s.URLs[kind] = fmt.Sprintf("%s://weir:weir@127.0.0.1:%d/weir", kind, port+i)
	}
	return s, s.Script("start")
}

// Script runs scripts/servers for them.
func (s *DatabaseServers) Script(args ...string) error {
	script := exec.CommandContext(context.Background(), filepath.Join(rig.Root(), "scripts", "servers"), args...)
	script.Env = append(os.Environ(), s.env...)
	if said, err := script.CombinedOutput(); err != nil {
		return fmt.Errorf("scripts/servers %s: %w\n%s", strings.Join(args, " "), err, said)
	}
	return nil
}

// NewDatabase is like the function NewDatabase.
func (s *DatabaseServers) NewDatabase(t testing.TB, kind string) *Database {
	t.Helper()
	return newDatabase(t, s.URLs[kind])
}
