package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/workload"
)

// A file comes every second, unless this many wait for their output.
const rowsPerFile, filesAhead = 5000, 8

type chaosCommand struct{ faultFlags }

func (c *chaosCommand) Run(ctx context.Context, b *bench) error {
	return b.withChaos(ctx, func(ctx context.Context, x *chaos) (err error) {
		x.addWorkers(chaosFlags...)
		if x.reader, err = startReader(ctx, x.path("out"), x.path("taken"), x.partitions, x.fail); err != nil {
			return err
		}
		x.kinds = workflowFaults
		x.recovered = x.reader.awaitAll
		x.compacted = []string{x.topics.State(), x.topics.Catalog()}
		for i := range 2 {
			flags := slices.Concat(chaosFlags, []string{"--watch"})
			x.collectors = append(x.collectors, x.node("collector", fmt.Sprint("collector-", i+1), flags...))
		}
		if err := bringUp(ctx, x.workers[0], x.collectors[0], x.collectors[1]); err != nil {
			return err
		}
		return c.run(ctx, x)
	})
}

func (c *chaosCommand) run(ctx context.Context, x *chaos) error {
	began := time.Now()
	loading, stopLoad := context.WithCancel(ctx)
	defer stopLoad()
	files := make(chan int, 1)
	go func() { files <- x.load(loading, c.Seed) }()
	var outcomes []outcome
	err := x.reader.awaitAll(ctx)
	if err == nil {
		outcomes, err = c.inject(ctx, x)
	}
	stopLoad()
	rows := <-files * rowsPerFile
	if err != nil {
		return err
	}
	want, err := x.finish(ctx)
	if err != nil {
		return err
	}
	published, _ := x.reader.taken()
	fmt.Printf("%d faults in %s, seed %d, up to %d at once; %d rows, %d after dedup, in %d output files\n",
		len(outcomes), time.Since(began).Round(time.Second), c.Seed, c.AtOnce, rows, want.Records(), published)
	fmt.Print("The output equals the reference. No file was partial, " +
		"changed or published twice. No process ended by itself.\n")
	x.print(outcomes)
	return nil
}

// load writes input until ctx ends, and returns the number of files.
func (x *chaos) load(ctx context.Context, seed uint64) (files int) {
	usage := workload.Usage{Seed: seed, RowsPerFile: rowsPerFile, Subscribers: 1000, Conflicts: true}
	for sleep(ctx, time.Second) == nil {
		// About 2% of rows are duplicates, and never show in the output.
		if _, records := x.reader.taken(); int64(files-filesAhead)*rowsPerFile*98/100 < records {
			if err := usage.WriteFile(x.path("in"), files); err != nil {
				x.fail(err)
			}
			files++
		}
	}
	return files
}

// finish lets the cluster catch up, stops it, and checks all that it published.
func (x *chaos) finish(ctx context.Context) (workload.Totals, error) {
	// A last collector waits for every batch, so a record counted twice has time to show.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := errors.Join(stopAll(x.collectors), x.collect(ctx, "--wait"), stopAll(x.workers)); err != nil {
		return nil, err
	}
	err := rig.Until(ctx, patience, func() error {
		left, err := filepath.Glob(x.path("out", "[^.]*"))
		if len(left) > 0 {
			return fmt.Errorf("%s was never taken", left[0])
		}
		return err
	})
	if err = errors.Join(err, x.reader.checkUnchanged()); err != nil {
		return nil, err
	}
	return x.check("taken")
}
