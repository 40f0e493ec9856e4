package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/workload"
)

const (
	callsPerCaller    = 50
	eventsPerCustomer = 200
)

func ratingInput(_ context.Context, dir string, rows int) (*input, error) {
	batch := filepath.Join(dir, "batch")
	in := &input{
		dir: dir, batches: []string{batch}, rows: rows, job: "rating",
		workflow: workload.RatingWorkflow, tables: []string{filepath.Join(dir, "rates.csv")},
	}
	calls := workload.Rating{Calls: rows, Files: filesPerBatch, Callers: rows / callsPerCaller}
	if err := calls.Write(batch, dir); err != nil {
		return nil, err
	}
	want, err := workload.RatingReference(batch, dir)
	return in, errors.Join(err, in.keepAnswer(answer{Rows: want}))
}

// meteringInput makes one batch for the example as it stands, and closes its months at the end.
func meteringInput(ctx context.Context, dir string, rows int) (*input, error) {
	example := filepath.Join(rig.Root(), "examples", "metering")
	workflow, err := os.ReadFile(filepath.Join(example, "workflow.yaml"))
	batch := filepath.Join(dir, "in") // where the SQL looks
	in := &input{
		dir: dir, batches: []string{batch}, rows: rows, job: "metering", spelling: workload.JSONLines,
		workflow: string(workflow), flush: true, branches: workload.MeteringBranches,
		tables: []string{
			filepath.Join(dir, "customers.csv"),
			filepath.Join(example, "prices.csv"),
			filepath.Join(example, "tiers.csv"),
		},
	}
	events := workload.Metering{Events: rows, Files: filesPerBatch, Customers: rows / eventsPerCustomer}
	for n := 0; err == nil && n < events.Files; n++ {
		err = events.WriteFile(batch, n)
	}
	if err := errors.Join(err, events.WriteCustomers(dir)); err != nil {
		return nil, err
	}
	want, err := meteringAnswer(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("working out the answer in DuckDB: %w", err)
	}
	return in, in.keepAnswer(answer{Rows: want})
}

func meteringAnswer(ctx context.Context, dir string) (workload.Rows, error) {
	p, err := installPython(ctx)
	if err != nil {
		return nil, err
	}
	args, err := p.command("duckdb/run.py", ":memory:", workload.MeteringSQL(filesPerBatch))
	if err != nil {
		return nil, err
	}
	duckDB := rig.Start(ctx, dir, nil, args[0], args[1:]...)
	err = duckDB.Succeed()
	return strings.Fields(duckDB.Stdout.String()), err
}
