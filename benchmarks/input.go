package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/testkit/workload"
)

const (
	usageSubscribers = 200_000
	filesPerBatch    = 20
	sessionBatches   = 5
	smallBatchRows   = 500
)

// input is a folder of generated batches, and their right answer. The answer stays on disk,
// as this process's memory would count towards its children's.
type input struct {
	dir      string
	batches  []string // folders
	rows     int
	job      string // usage, sessions, rating or metering
	spelling workload.Spelling
	// repeats is set if a group has a row for each batch that it is in.
	repeats bool

	workflow string   // reads in/
	flush    bool     // closes all windows at the end of a batch
	tables   []string // files that the job looks things up in, by their base names
	branches []string // folders in out/, if the job has several outputs
}

// answer has one of its fields.
type answer struct {
	Totals workload.Totals
	Rows   workload.Rows
}

var usageWorkflow = workload.Workflow("usage", 12, "record_id")

// A generator writes about that many rows under dir.
type generator func(ctx context.Context, dir string, rows int) (*input, error)

// usageInput makes one batch, in the shape's spelling and skew.
func usageInput(shape workload.Usage) generator { return usageInFiles(shape, filesPerBatch) }

func usageInFiles(shape workload.Usage, files int) generator {
	// The reference holds every id in memory.
	const mostRowsToRead = 10_000_000
	return func(ctx context.Context, dir string, rows int) (*input, error) {
		u := shape
		batch := filepath.Join(dir, "batch")
		u.Seed = 1
		u.Subscribers = usageSubscribers
		u.RowsPerFile = max(1, rows/files)
		in := &input{
			dir: dir, batches: []string{batch}, rows: files * u.RowsPerFile, job: "usage", spelling: u.Spelling,
			workflow: usageWorkflow,
		}
		if err := writeUsage(ctx, u, files, func(int) string { return batch }); err != nil {
			return nil, err
		}
		if !u.Spelling.IsCSV() || rows > mostRowsToRead {
			return in, in.keepAnswer(answer{Totals: u.Expected(files, true)})
		}
		want, err := workload.Reference(batch, false)
		return in, errors.Join(err, in.keepAnswer(answer{Totals: want}))
	}
}

func smallBatchesInput(ctx context.Context, dir string, rows int) (*input, error) {
	u := workload.Usage{Seed: 1, Subscribers: usageSubscribers, RowsPerFile: smallBatchRows}
	count := max(1, rows/smallBatchRows)
	in := &input{
		dir: dir, batches: batchFolders(dir, count), rows: count * smallBatchRows, job: "usage", repeats: true,
		workflow: usageWorkflow,
	}
	if err := writeUsage(ctx, u, count, func(n int) string { return in.batches[n] }); err != nil {
		return nil, err
	}
	return in, in.keepAnswer(answer{Totals: u.Expected(count, true)})
}

func sessionsInput(_ context.Context, dir string, rows int) (*input, error) {
	in := &input{
		dir: dir, batches: batchFolders(dir, sessionBatches), rows: rows, job: "sessions",
		workflow: workload.SessionsWorkflow,
	}
	if err := (workload.Sessions{Seed: 1, Rows: rows}).Write(in.batches); err != nil {
		return nil, err
	}
	want, err := workload.SessionsReference(in.batches)
	return in, errors.Join(err, in.keepAnswer(answer{Totals: want}))
}

func batchFolders(dir string, count int) (folders []string) {
	for n := range count {
		folders = append(folders, filepath.Join(dir, fmt.Sprint("batch-", n)))
	}
	return folders
}

func writeUsage(ctx context.Context, u workload.Usage, files int, folder func(n int) string) error {
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for n := 0; n < files && ctx.Err() == nil; n++ {
		group.Go(func() error { return u.WriteFile(folder(n), n) })
	}
	return errors.Join(group.Wait(), ctx.Err())
}

func (in *input) keepAnswer(want answer) error {
	var encoded bytes.Buffer
	return errors.Join(
		gob.NewEncoder(&encoded).Encode(want),
		os.WriteFile(filepath.Join(in.dir, "answer"), encoded.Bytes(), 0o666),
	)
}

// check returns an error unless the files in a folder are the right answer.
func (in *input) check(out string) error {
	var want answer
	encoded, err := os.ReadFile(filepath.Join(in.dir, "answer"))
	if err := errors.Join(err, gob.NewDecoder(bytes.NewReader(encoded)).Decode(&want)); err != nil {
		return err
	}
	switch {
	case want.Rows != nil:
		return want.Rows.Check(out, in.branches...)
	case in.repeats:
		return want.Totals.Check(out)
	}
	return want.Totals.CheckOnce(out)
}
