package testkit

import (
	"context"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Postgres returns the URL of an empty schema in the database that WEIR_TEST_POSTGRES names, or ends the test as
// Missing does. The schema is dropped when the test ends. It is far cheaper to make than a database.
func Postgres(t testing.TB) string {
	t.Helper()
	Long(t)
	server := os.Getenv("WEIR_TEST_POSTGRES")
	if server == "" {
		Missing(t, `needs PostgreSQL: run eval "$(scripts/servers start)"`)
	}
	address, err := url.Parse(server)
	Must(t, err)
	schema := strings.ReplaceAll(Name(), "-", "_")
	Must(t, execute(server, "CREATE SCHEMA "+schema))
	t.Cleanup(func() {
		if err := execute(server, "DROP SCHEMA "+schema+" CASCADE"); err != nil {
			t.Logf("the schema %s is left behind: %v", schema, err)
		}
	})
	address.RawQuery = strings.TrimPrefix(address.RawQuery+"&search_path="+schema, "&")
	return address.String()
}

func execute(address, statement string) error {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }() // the statement has committed or failed
	_, err = conn.Exec(ctx, statement).ReadAll()
	return err
}

// OnPostgres is Embedded with a schema of the test's own, on which only queues run.
func OnPostgres(t *testing.T) *Harness {
	t.Helper()
	return Embedded(t).WithPostgres()
}

// WithPostgres returns a harness for the same folder whose programs run on PostgreSQL. The receiver stays as it is.
func (h *Harness) WithPostgres() *Harness {
	h.Helper()
	other := *h
	other.Cluster = &Cluster{Database: Postgres(h), Prefix: Name()}
	other.Env = slices.Concat(h.Env, []string{
		"WEIR_DATABASE=" + other.Cluster.Database,
		"WEIR_TOPIC_PREFIX=" + other.Cluster.Prefix,
	})
	return &other
}

// OnEvery runs a test of queues as the parallel subtests "embedded", "kafka" and "postgres".
func OnEvery(t *testing.T, test func(*Harness)) {
	OnBoth(t, test)
	t.Run("postgres", func(t *testing.T) { test(OnPostgres(t)) })
}

// OnShared is OnEvery for a test that needs several processes on one log, and so leaves out "embedded".
func OnShared(t *testing.T, test func(*Harness)) {
	t.Parallel()
	t.Run("kafka", func(t *testing.T) { test(OnKafka(t)) })
	t.Run("postgres", func(t *testing.T) { test(OnPostgres(t)) })
}
