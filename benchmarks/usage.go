package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"example.com/weir/internal/rig"
	"example.com/weir/internal/workload"
)

type usageCommand struct {
	Rows   int    `default:"5000000"`
	Runs   int    `default:"5" help:"Runs of each system, taken in turn."`
	DuckDB string `name:"duckdb" help:"The DuckDB program. Default: conda-forge's, installed with micromamba."`
}

// Duplicates are exact copies here, so DuckDB is free to keep any one of them.
const duckDBQuery = `
SET preserve_insertion_order = false;
COPY (
  SELECT subscriber, service, count(*) AS records, sum(duration_s) AS seconds, sum(bytes) AS bytes, sum(charge) AS charge
  FROM (
    SELECT DISTINCT ON (record_id) subscriber, service, duration_s, bytes, charge
    FROM read_csv('in/*.csv', header = true, auto_detect = false, columns = {
      record_id: 'VARCHAR', subscriber: 'VARCHAR', session_id: 'VARCHAR', ts: 'TIMESTAMP',
      service: 'VARCHAR', duration_s: 'BIGINT', bytes: 'BIGINT', charge: 'DECIMAL(18,4)'}))
  GROUP BY subscriber, service
) TO 'out/totals.csv'`

func (c *usageCommand) Run(ctx context.Context, b *bench) error {
	const files = 20
	duckDB, err := c.installDuckDB(ctx)
	if err != nil {
		return err
	}
	type system struct {
		name    string
		command []string
		costs   []rig.Usage
	}
	systems := []system{{name: "DuckDB", command: []string{duckDB, "-c", duckDBQuery}}}
	for _, input := range []struct {
		name, folder string
		spelling     workload.Spelling
	}{{"Weir", "in", workload.PlainCSV}, {"Weir, all cells quoted", "quoted", workload.QuotedCSV}, {"Weir, JSON Lines", "json", workload.JSONLines}} {
		usage := workload.Usage{Seed: 1, RowsPerFile: c.Rows / files, Subscribers: 200_000, Spelling: input.spelling}
		workflow := strings.Replace(workload.Workflow("usage", 12, "record_id"), "in/*.csv", input.folder, 1)
		if err := errors.Join(usage.WriteFiles(b.path(input.folder), 0, files), os.WriteFile(b.path(input.folder+".yaml"), []byte(workflow), 0o666)); err != nil {
			return err
		}
		systems = append(systems, system{name: input.name, command: []string{b.path("bin", "weir"), "run", input.folder + ".yaml"}})
	}
	// Outputs are checked last: a child's peak memory starts at its parent's, and the reference is large.
	var outputs []string
	for run := range c.Runs {
		for i := range systems {
			s := &systems[i]
			if err := errors.Join(os.RemoveAll(b.path(".weir")), os.MkdirAll(b.path("out"), 0o777)); err != nil {
				return err
			}
			syscall.Sync() // no system pays for the writes of the one before
			p := rig.Start(ctx, b.dir, nil, s.command[0], s.command[1:]...)
			outputs = append(outputs, b.path(fmt.Sprintf("out-%s-%d", s.name, run)))
			if err := errors.Join(p.Succeed(), os.RemoveAll(outputs[len(outputs)-1]), os.Rename(b.path("out"), outputs[len(outputs)-1])); err != nil {
				return err
			}
			s.costs = append(s.costs, p.Usage())
		}
	}
	want, err := workload.Reference(b.path("in"), false)
	for i := 0; err == nil && i < len(outputs); i++ {
		if err = want.Check(outputs[i]); err != nil {
			err = fmt.Errorf("%s is wrong: %w", outputs[i], err)
		}
	}
	if err != nil {
		return err
	}

	version := rig.Start(ctx, b.dir, nil, duckDB, "--version")
	version.Wait()
	fmt.Printf("%d rows, %d after dedup, %d groups; %d cores; DuckDB %s; medians of %d; every output equals the reference\n\n",
		c.Rows, want.Records(), len(want), runtime.NumCPU(), strings.TrimSpace(version.Stdout.String()), c.Runs)
	fmt.Print("| System | Wall | CPU | Peak memory | Wall, to DuckDB's | To Weir's on plain CSV |\n|---|---|---|---|---|---|\n")
	wall := func(u rig.Usage) time.Duration { return u.Wall }
	for _, s := range systems {
		fmt.Printf("| %s | %.2f s | %.2f s | %d MB | %.2f | %.2f |\n", s.name, median(s.costs, wall).Seconds(),
			median(s.costs, func(u rig.Usage) time.Duration { return u.CPU }).Seconds(),
			median(s.costs, func(u rig.Usage) int64 { return u.PeakBytes })/1e6,
			median(s.costs, wall).Seconds()/median(systems[0].costs, wall).Seconds(),
			median(s.costs, wall).Seconds()/median(systems[1].costs, wall).Seconds())
	}
	return nil
}

func (c *usageCommand) installDuckDB(ctx context.Context) (string, error) {
	if c.DuckDB != "" {
		return exec.LookPath(c.DuckDB)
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
	if err := rig.Start(ctx, "", nil, "micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "duckdb-cli").Succeed(); err != nil {
		return "", fmt.Errorf("installing DuckDB; or else pass --duckdb: %w", err)
	}
	return program, nil
}
