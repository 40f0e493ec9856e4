package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/workload"
)

const (
	duckDBColumns = `record_id: 'VARCHAR', subscriber: 'VARCHAR', session_id: 'VARCHAR', ts: 'TIMESTAMP',
  service: 'VARCHAR', duration_s: 'BIGINT', bytes: 'BIGINT', charge: 'DECIMAL(18,4)'`

	duckDBTotals = `SELECT subscriber, service, count(*) AS records,
  sum(duration_s) AS seconds, sum(bytes) AS bytes, sum(charge) AS charge
  FROM fresh GROUP BY subscriber, service`

	// Duplicates are exact copies here, so DuckDB is free to keep any one of them.
	duckDBInMemory = `SET preserve_insertion_order = false;
COPY (
  WITH fresh AS (SELECT DISTINCT ON (record_id) subscriber, service, duration_s, bytes, charge FROM %s)
  ` + duckDBTotals + `
) TO 'out/%d.csv'`

	// The ids have no index, which a join would not use and every commit would have to write.
	duckDBWithState = `SET preserve_insertion_order = false;
BEGIN;
CREATE TABLE IF NOT EXISTS seen (record_id VARCHAR);
CREATE TEMP TABLE fresh AS
  SELECT DISTINCT ON (record_id) record_id, subscriber, service, duration_s, bytes, charge
  FROM %s ANTI JOIN seen USING (record_id);
INSERT INTO seen SELECT record_id FROM fresh;
COPY (` + duckDBTotals + `) TO 'out/%d.csv';
COMMIT`
)

// duckDBSystem keeps nothing if there is one batch, and otherwise the ids, in a database file.
func duckDBSystem(ctx context.Context, program string) (*system, error) {
	program, err := findDuckDB(ctx, program)
	if err != nil {
		return nil, err
	}
	about := rig.Start(ctx, "", nil, program, "--version")
	err = about.Succeed()
	version, _, _ := strings.Cut(strings.TrimPrefix(about.Stdout.String(), "v"), " ")
	return &system{
		name:    "DuckDB",
		version: version,
		commands: func(t *trial) (runs []invocation, err error) {
			database, query := ":memory:", duckDBInMemory
			if t.repeats {
				database, query = "state/ids.duckdb", duckDBWithState
			}
			for n, batch := range t.batches {
				runs = append(runs, invocation{
					args: []string{program, database, "-c", fmt.Sprintf(query, duckDBReader(t.spelling, batch), n)},
				})
			}
			return runs, nil
		}}, err
}

func duckDBReader(spelling workload.Spelling, folder string) string {
	files := strings.ReplaceAll(folder, "'", "''") + "/*"
	columns := duckDBColumns
	if spelling == workload.JSONLines {
		return fmt.Sprintf("read_json('%s', format = 'newline_delimited', columns = {%s})", files, columns)
	}
	if spelling == workload.WideCSV {
		for i := range workload.Notes {
			columns += fmt.Sprintf(", note_%d: 'VARCHAR'", i+1)
		}
	}
	return fmt.Sprintf(`read_csv('%s', header = true, auto_detect = false, quote = '"', escape = '"', columns = {%s})`,
		files, columns)
}

// findDuckDB installs it, unless a program is given.
func findDuckDB(ctx context.Context, given string) (string, error) {
	if given != "" {
		program, err := exec.LookPath(given)
		if err != nil {
			return "", err
		}
		return filepath.Abs(program)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "weir", "duckdb")
	program := filepath.Join(prefix, "bin", "duckdb")
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	install := rig.Start(ctx, "", nil, "micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "duckdb-cli")
	if err := install.Succeed(); err != nil {
		return "", fmt.Errorf("installing DuckDB; or else pass --duckdb: %w", err)
	}
	return program, nil
}
