package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/internal/testkit/workload"
)

type databasesCommand struct {
	Rows int `default:"5000000"`
	Runs int `default:"5" help:"Pairs of runs, of psql and of Weir."`
}

const (
	eventColumns = `record_id text, subscriber text, session_id text, ts timestamptz, service text,
		duration_s int, bytes bigint, charge numeric(12,4)`
	eventFields = "fields: {id: int, ts: timestamp, duration_s: int, bytes: int, charge: decimal}"

	toTable = "name: load\ncollect: {from: events.csv, " + eventFields + "}\n" +
		`forward: {to: "${DB}", table: lines}`
	fromTable = "name: unload\n" + `collect: {from: "${DB}", table: events, cursor: id, ` + eventFields + "}\n" +
		"forward: {to: out}\n"
	toTotals = "steps: [{aggregate: {by: [service], values: " +
		"{records: count(), seconds: sum(duration_s), bytes: sum(bytes), charge: sum(charge)}}}]\n"
)

// tables is a folder with events.csv, and a database whose table events has the same rows.
type tables struct {
	pastWork
	address string
	usage   workload.Usage
	digest  string // of those rows
}

// tableJob is something that both psql and Weir do.
type tableJob struct {
	title, copy, workflow string
	// check looks at what either has done, or with weirOnly, at what Weir has.
	check    func(context.Context) error
	weirOnly bool
}

func (c *databasesCommand) Run(ctx context.Context, b *bench) (err error) {
	servers, err := servertest.StartDatabaseServers(commands.Port)
	defer func() { err = errors.Join(err, servers.Script("stop")) }()
	if err != nil {
		return err
	}
	t := &tables{address: servers.URLs["postgres"]}
	t.dir, t.weir = b.path("tables"), b.path("bin", "weir")
	if err := errors.Join(os.Setenv("DB", t.address), t.fill(ctx, c.Rows)); err != nil {
		return err
	}
	fmt.Printf("%d rows, embedded, whole process, on %d cores that PostgreSQL shares. Medians of %d pairs of runs.\n\n",
		c.Rows, runtime.NumCPU(), c.Runs)
	fmt.Print("| | psql | Weir | Ratio | Weir's CPU | Its memory |\n|---|---|---|---|---|---|\n")
	const copyOut = `\copy events TO 'copied.csv' CSV HEADER`
	for _, job := range []tableJob{
		{"CSV to a table", `\copy lines FROM 'events.csv' CSV HEADER`, toTable, t.checkLines, false},
		{"A table to totals", copyOut, fromTable + toTotals, t.checkTotals, true},
		{"A table to CSV", copyOut, fromTable, t.checkFiles, true},
	} {
		if err := t.compare(ctx, job, c.Runs); err != nil {
			return err
		}
	}
	return nil
}

func (t *tables) psql(ctx context.Context, statements ...string) (*rig.Process, error) {
	args := []string{"--no-psqlrc", "--quiet", "--tuples-only", "--set", "ON_ERROR_STOP=1", t.address}
	for _, statement := range statements {
		args = append(args, "--command", statement)
	}
	run := rig.Start(ctx, t.dir, nil, "psql", args...)
	return run, run.Succeed()
}

func (t *tables) fill(ctx context.Context, rows int) error {
	t.usage = workload.Usage{Seed: 1, Subscribers: usageSubscribers, RowsPerFile: rows}
	if err := os.MkdirAll(t.dir, 0o777); err != nil {
		return err
	}
	file, err := os.Create(t.path("events.csv"))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	_, _ = w.Write(append([]byte("id,"), t.usage.Header()...)) // Flush tells
	for row := range rows {
		_, _ = w.Write(t.usage.AppendRow(append(strconv.AppendInt(w.AvailableBuffer(), int64(row), 10), ','), row))
	}
	if err := errors.Join(w.Flush(), file.Close()); err != nil {
		return err
	}
	_, err = t.psql(ctx, "CREATE TABLE events (id bigint PRIMARY KEY, "+eventColumns+")",
		`\copy events FROM 'events.csv' CSV HEADER`, "VACUUM ANALYZE events",
		"CREATE TABLE lines (LIKE events) WITH (autovacuum_enabled = false)")
	if err == nil {
		t.digest, err = t.digestOf(ctx, "events")
	}
	return err
}

func (t *tables) digestOf(ctx context.Context, table string) (string, error) {
	run, err := t.psql(ctx, "SELECT COUNT(*), SUM(hash_record_extended(t, 0)) FROM "+table+" AS t")
	return strings.TrimSpace(run.Stdout.String()), err
}

func (t *tables) checkLines(ctx context.Context) error {
	digest, err := t.digestOf(ctx, "lines")
	if err == nil && digest != t.digest {
		err = fmt.Errorf("the rows come to %s, and should to %s", digest, t.digest)
	}
	return err
}

func (t *tables) checkFiles(ctx context.Context) error {
	files, err := os.ReadDir(t.path("out"))
	for _, file := range files {
		if err == nil && !file.IsDir() {
			_, err = t.psql(ctx, fmt.Sprintf(`\copy lines FROM 'out/%s' CSV HEADER`, file.Name()))
		}
	}
	return errors.Join(err, t.checkLines(ctx))
}

func (t *tables) checkTotals(ctx context.Context) error {
	run, err := t.psql(ctx, "COPY (SELECT service, COUNT(*), SUM(duration_s), SUM(bytes), SUM(charge) "+
		"FROM events GROUP BY service) TO STDOUT CSV")
	for line := range strings.Lines(run.Stdout.String()) {
		if err == nil {
			_, err = t.expect(ctx, 0, line, "export")
		}
	}
	return err
}

// clear undoes a run.
func (t *tables) clear(ctx context.Context) error {
	_, err := t.psql(ctx, "TRUNCATE lines", "DROP TABLE IF EXISTS weir_batches, weir_progress", "CHECKPOINT")
	for _, name := range []string{".weir", "out", "copied.csv"} {
		err = errors.Join(err, os.RemoveAll(t.path(name)))
	}
	return errors.Join(err, clearSlate())
}

// once has Weir do a job, or else psql. Only the first round's result is checked, as that takes longer than the job.
func (t *tables) once(ctx context.Context, job tableJob, byWeir, checks bool) (cost rig.Usage, err error) {
	if err := t.clear(ctx); err != nil {
		return cost, err
	}
	if byWeir {
		cost, err = t.expect(ctx, 0, fmt.Sprintf(`"accepted":%d,`, t.usage.RowsPerFile), "run", "--json")
	} else {
		var run *rig.Process
		run, err = t.psql(ctx, job.copy)
		cost = run.Usage()
	}
	if err == nil && checks && (byWeir || !job.weirOnly) {
		err = job.check(ctx)
	}
	return cost, err
}

func (t *tables) compare(ctx context.Context, job tableJob, runs int) error {
	if err := os.WriteFile(t.path("workflow.yaml"), []byte(job.workflow), 0o666); err != nil {
		return err
	}
	const psql, weir = 0, 1
	type pair = [2]rig.Usage
	pairs := make([]pair, runs)
	for round := range pairs {
		for turn := range 2 {
			who := (round + turn) % 2 // each goes first in turn
			cost, err := t.once(ctx, job, who == weir, round == 0)
			if err != nil {
				return fmt.Errorf("%s: %w", job.title, err)
			}
			pairs[round][who] = cost
		}
	}
	fmt.Printf("| %s | %.1f s | %.1f s | %.2f | %.1f s | %s |\n", job.title,
		median(pairs, func(p pair) float64 { return p[psql].Wall.Seconds() }),
		median(pairs, func(p pair) float64 { return p[weir].Wall.Seconds() }),
		median(pairs, func(p pair) float64 { return p[weir].Wall.Seconds() / p[psql].Wall.Seconds() }),
		median(pairs, func(p pair) float64 { return p[weir].CPU.Seconds() }),
		megabytes(median(pairs, func(p pair) int64 { return p[weir].PeakBytes })))
	return nil
}
