package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/workload"
)

type filesCommand struct {
	Files int   `default:"100000" help:"How many small files, of 20 rows each; 0 leaves them out."`
	Bytes int64 `default:"5000000000" help:"The least size of the large file; 0 leaves it out."`
	Dedup bool  `help:"Drop duplicates in the large file too. That takes memory for each key."`
}

const (
	leastRowBytes  = 104
	smallFileBytes = 4096 // on disk
)

// The peers do the least that any program must: read each file, or look at it.
var (
	readAll = []string{"find", "in", "-type", "f", "-exec", "cksum", "{}", "+"}
	statAll = []string{"find", "in", "-type", "f", "-size", "0"}
)

func (c *filesCommand) Run(ctx context.Context, b *bench) error {
	var volume unix.Statfs_t
	if err := unix.Statfs(b.dir, &volume); err != nil {
		return err
	}
	// The input, its records on their way, and the state.
	need := 3 * max(c.Bytes, int64(c.Files)*smallFileBytes)
	free := int64(volume.Bavail) * int64(volume.Bsize) //nolint:unconvert // the types differ by system
	if free < need {
		return fmt.Errorf("this needs %d MB of disk, and %s has %d MB; see --dir", need/1e6, b.dir, free/1e6)
	}
	fmt.Printf("The usage workflow, embedded, on %d cores. The peer is cksum, or for the rerun find.\n\n",
		runtime.NumCPU())
	fmt.Print("| Input | Steps | Wall | CPU | Peak memory | Wall, to the peer's |\n|---|---|---|---|---|---|\n")
	var small, large error
	if c.Files > 0 {
		small = collectFiles(ctx, b, c.Files, 20, true)
	}
	if c.Bytes > 0 {
		large = collectFiles(ctx, b, 1, int(c.Bytes/leastRowBytes), c.Dedup)
	}
	return errors.Join(small, large)
}

func collectFiles(ctx context.Context, b *bench, files, rowsPerFile int, dedup bool) (err error) {
	dir := b.path("files")
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	usage := workload.Usage{Seed: 1, RowsPerFile: rowsPerFile, Subscribers: 200_000}
	text := workload.Workflow("usage", 12, "record_id")
	steps := "dedup and aggregate"
	if !dedup {
		text = strings.Replace(text, "  - dedup:\n      fields: [record_id]\n", "", 1)
		steps = "aggregate"
	}
	if err := errors.Join(usage.WriteFiles(filepath.Join(dir, "in"), 0, files),
		os.WriteFile(filepath.Join(dir, "workflow.yaml"), []byte(text), 0o666)); err != nil {
		return err
	}
	unix.Sync()
	time.Sleep(2 * time.Second) // a younger file's time stamps do not vouch for it

	measure := func(input string, peer []string) error {
		other := rig.Start(ctx, dir, nil, peer[0], peer[1:]...)
		if err := other.Succeed(); err != nil {
			return err
		}
		weir := rig.Start(ctx, dir, nil, b.path("bin", "weir"), "run", "workflow.yaml")
		if err := weir.Succeed(); err != nil {
			return err
		}
		cost := weir.Usage()
		fmt.Printf("| %s | %s | %.1f s | %.1f s | %d MB | %.1f |\n",
			input, steps, cost.Wall.Seconds(), cost.CPU.Seconds(), cost.PeakBytes/1e6,
			cost.Wall.Seconds()/other.Usage().Wall.Seconds())
		if cost.PeakBytes >= mostPeakBytes {
			return fmt.Errorf("%s took more than 1 GB", input)
		}
		return nil
	}
	if files > 1 {
		err = errors.Join(measure(fmt.Sprint(files, " files"), readAll), measure("The same again", statAll))
	} else if info, statErr := os.Stat(filepath.Join(dir, "in", "usage-00000.csv")); statErr != nil {
		return statErr
	} else {
		err = measure(fmt.Sprintf("One file of %.2f GB, %d rows", float64(info.Size())/1e9, rowsPerFile), readAll)
	}
	return errors.Join(err, usage.Expected(files, dedup).Check(filepath.Join(dir, "out")))
}
