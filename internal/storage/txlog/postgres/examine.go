package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Health is what Examine finds. A problem stops a node, or can lose jobs.
type Health struct {
	Server             string // which it is
	Problems, Warnings []string
}

// serverChecks has a row for each fault that the server has: whether it is a problem, and what to say.
const serverChecks = `SELECT problem, advice FROM (VALUES
	(current_setting('server_version_num')::int < 130000, true, 'Weir needs PostgreSQL 13 or later'),
	(current_setting('fsync') = 'off', true, 'fsync is off, so a crash can lose jobs; turn it on'),
	(current_setting('full_page_writes') = 'off', false,
		'full_page_writes is off, so a crash can damage tables on most file systems'),
	(current_setting('autovacuum') = 'off' OR current_setting('track_counts') = 'off', true,
		'autovacuum does not run, so the tables grow without end; turn it and track_counts on'),
	(current_setting('synchronous_standby_names') <> '' AND current_setting('synchronous_commit') = 'local', false,
		'synchronous_commit is local, so a fail-over can lose the latest jobs; set it to on for this user'),
	(current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication), false,
		'no standby is synchronous, so a fail-over can lose the latest jobs; set synchronous_standby_names'),
	(current_setting('max_connections')::int - (SELECT sum(numbackends) FROM pg_stat_database) < 10, false,
		'fewer than 10 connections are free, and each node takes up to 6; raise max_connections'),
	(EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()
		AND backend_xmin IS NOT NULL AND xact_start < now() - interval '1 hour'), false,
		'a transaction has been open for an hour, and keeps deleted rows from being cleared; see pg_stat_activity')
) AS checks (found, problem, advice) WHERE found`

var tables = []string{
	"weir_topics", "weir_partitions", "weir_entries", "weir_fences", "weir_sessions", "weir_groups", "weir_notices",
}

// Examine checks a database as Open and a node would use it, and changes nothing.
func Examine(ctx context.Context, config Config) (h Health, _ error) {
	l, err := newLog(ctx, config)
	if err != nil {
		return h, err
	}
	err = l.startListening(ctx)
	if err == nil {
		err = l.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			version, _, _ := strings.Cut(conn.PgConn().ParameterStatus("server_version"), " ")
			h = Health{Server: fmt.Sprintf("PostgreSQL %s at %s", version, l.address)}
			if err := h.checkServer(ctx, conn); err != nil {
				return err
			}
			return h.checkRights(ctx, conn)
		})
	}
	return h, errors.Join(err, l.Close())
}

func (h *Health) checkServer(ctx context.Context, conn *pgx.Conn) error {
	var problem bool
	var advice string
	rows, _ := conn.Query(ctx, serverChecks)
	_, err := pgx.ForEachRow(rows, []any{&problem, &advice}, func() error {
		if problem {
			h.Problems = append(h.Problems, advice)
		} else {
			h.Warnings = append(h.Warnings, advice)
		}
		return nil
	})
	return err
}

func (h *Health) checkRights(ctx context.Context, conn *pgx.Conn) error {
	found, err := checkSchema(ctx, conn)
	if codeOf(err) == notAllowed {
		h.Problems = append(h.Problems, "grant this user SELECT on weir_schema")
		found, err = true, nil
	}
	if err != nil {
		return err
	}
	if !found {
		var mayCreate bool
		err := conn.QueryRow(ctx, "SELECT coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)").
			Scan(&mayCreate)
		if err == nil && !mayCreate {
			h.Problems = append(h.Problems, "there are no tables yet, and this user has no schema to make them in; "+
				"create one with the user's name and AUTHORIZATION, or name one as ?search_path=SCHEMA")
		}
		return err
	}
	rows, _ := conn.Query(ctx, `
		SELECT format('grant this user %s on %s', string_agg(privilege, ', '), name)
		FROM unnest($1::text[]) AS name, unnest('{SELECT, INSERT, UPDATE, DELETE}'::text[]) AS privilege
		WHERE NOT has_table_privilege(name, privilege) GROUP BY name ORDER BY name`, tables)
	lacking, err := pgx.CollectRows(rows, pgx.RowTo[string])
	h.Problems = append(h.Problems, lacking...)
	return err
}
