package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"text/template"

	"example.com/weir/internal/testkit/workload"
)

const duckDBName = "DuckDB"

// query is a peer's work on one batch. The SQL in peers/ is a template of it.
type query struct {
	job      string
	Batch    int
	Files    string   // a pattern
	Format   string   // csv, jsonl or parquet; every peer unpacks gzip by itself
	Notes    []string // further columns, which no step reads
	KeepsIDs bool     // for later batches
}

// pythonPeer is an engine that runs inside Python.
type pythonPeer struct {
	name, pinnedAs string
	command        func(python, query) ([]string, error)
}

var pythonPeers = map[string]pythonPeer{
	"duckdb":     {duckDBName, "duckdb", duckDBCommand},
	"clickhouse": {"ClickHouse", "chdb-core", clickHouseCommand},
	"polars":     {"Polars", "polars", polarsCommand},
}

func duckDBCommand(p python, q query) ([]string, error) {
	sql, err := q.sql("duckdb")
	if err != nil {
		return nil, err
	}
	database := ":memory:"
	if q.KeepsIDs {
		database = "state/ids.duckdb"
	}
	return p.command("duckdb/run.py", database, sql)
}

func clickHouseCommand(p python, q query) ([]string, error) {
	sql, err := q.sql("clickhouse")
	if err != nil {
		return nil, err
	}
	return p.command("clickhouse/run.py", sql)
}

func polarsCommand(p python, q query) ([]string, error) {
	return p.command("polars/"+q.job+".py", q.Files, q.Format)
}

// system runs a process for each batch.
func (peer pythonPeer) system(ctx context.Context) (*system, error) {
	p, err := installPython(ctx)
	commands := func(t *trial) (runs []invocation, err error) {
		for batch := range t.batches {
			q, err := t.query(batch)
			if err != nil {
				return nil, err
			}
			args, err := peer.command(p, q)
			if err != nil {
				return nil, err
			}
			runs = append(runs, invocation{args: args})
		}
		return runs, nil
	}
	return &system{name: peer.name, version: pinnedVersion(peer.pinnedAs), commands: commands}, err
}

func (t *trial) query(batch int) (query, error) {
	// A relative path has only our own names in it, and so needs no quoting.
	folder, err := filepath.Rel(t.dir, t.batches[batch])
	q := query{job: t.job, Batch: batch, Files: folder + "/*", Format: "csv", KeepsIDs: t.repeats}
	switch t.spelling {
	case workload.JSONLines:
		q.Format = "jsonl"
	case workload.Parquet:
		q.Format = "parquet"
	case workload.WideCSV:
		for i := range workload.Notes {
			q.Notes = append(q.Notes, fmt.Sprint("note_", i+1))
		}
	}
	return q, err
}

func (q query) sql(peer string) (string, error) {
	parsed, err := template.ParseFS(peerFiles, "peers/"+peer+"/"+q.job+".sql")
	if err != nil {
		return "", err
	}
	var sql strings.Builder
	err = parsed.Execute(&sql, q)
	return sql.String(), err
}
