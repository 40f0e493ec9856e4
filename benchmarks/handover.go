package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"example.com/weir/internal/testkit/workload"
)

type handoverCommand struct {
	Keys int `default:"10000000" help:"Dedup keys of state, at least."`
	Runs int `default:"3"`
}

const (
	handoverPartitions = 12
	handoverRate       = 20_000 // records a second in each worker, which makes the backlog last
	handoverFileRows   = 250_000
	// Small files make small frames, and so a commit from each partition several times a second.
	backlogFileRows, backlogFilesPerRun = 2500, 500
)

// move is one way for partitions to change hands, and the longest gaps that it left in each run.
type move struct {
	name          string
	moved, stayed []time.Duration
}

// handover is a deployment whose workers replace each other in the middle of one long batch.
type handover struct {
	*deployment
	commits *commits
	workers int // started so far

	restores                     []time.Duration
	join, stop, standby, crashed move
}

func (c *handoverCommand) Run(ctx context.Context, b *bench) error {
	return b.withCluster(ctx, 1, nil, "", func(kafka *cluster) error {
		return b.withDeployment(ctx, kafka, "handover", handoverPartitions, func(
			ctx context.Context, s *deployment,
		) error {
			h := &handover{deployment: s}
			h.join.name = "A worker joins, with no cache"
			h.crashed.name = "kill -9; the other has no cache of its partitions"
			h.stop.name = "SIGTERM; the other has no cache of its partitions"
			h.standby.name = "SIGTERM, with `--standbys 1`"
			keys, err := h.prepare(ctx, c.Keys, c.Runs)
			for run := 0; err == nil && run < c.Runs; run++ {
				err = h.measure(ctx)
			}
			if err != nil {
				return err
			}
			last := s.node("worker", "last").start()
			if err := errors.Join(s.collect(ctx, "--wait"), last.stop()); err != nil {
				return err
			}
			want, err := s.check("out")
			if err == nil {
				h.print(keys, want.Records())
			}
			return err
		})
	})
}

// prepare builds the state, and leaves a backlog in the inbox with no worker running.
func (h *handover) prepare(ctx context.Context, leastKeys, runs int) (keys int64, err error) {
	usage := workload.Usage{Seed: 1, RowsPerFile: handoverFileRows, Subscribers: 1000, Conflicts: true}
	files := leastKeys/(handoverFileRows*97/100) + 1
	worker := h.node("worker", "first").start()
	err = errors.Join(
		usage.WriteFiles(h.path("in"), 0, files),
		h.collect(ctx, "--wait"),
		worker.stop(),
	)
	if err != nil {
		return 0, err
	}
	totals, err := workload.Output(h.path("out"))
	usage.RowsPerFile = backlogFileRows
	files *= handoverFileRows / backlogFileRows
	err = errors.Join(
		err,
		usage.WriteFiles(h.path("in"), files, files+runs*backlogFilesPerRun),
		h.collect(ctx, "--memory", "1MB"),
	)
	if err != nil {
		return 0, err
	}
	syscall.Sync()
	h.commits, err = h.watchCommits(ctx)
	return totals.Records(), err
}

func (h *handover) newWorker(flags ...string) *node {
	h.workers++
	return h.node("worker", fmt.Sprint("worker-", h.workers),
		append(flags, "--max-rate", fmt.Sprint(handoverRate), "--commit-interval", "1ns")...).start()
}

func (h *handover) measure(ctx context.Context) error {
	began := time.Now()
	owner := h.newWorker()
	working, err := h.commits.awaitAll(ctx, began, 3)
	if err != nil {
		return err
	}
	h.restores = append(h.restores, working.Sub(began))
	for _, step := range []struct {
		move  *move
		flags []string // of the worker that joins first, and stays
		end   func(*node) error
	}{
		{&h.stop, nil, (*node).stop},
		{&h.crashed, nil, (*node).kill},
		{&h.standby, []string{"--standbys", "1"}, (*node).stop},
	} {
		began := time.Now()
		next := h.newWorker(step.flags...)
		moved, err := next.awaitShare(ctx, h.partitions/2)
		if err = errors.Join(err, h.settle(ctx)); err != nil {
			return err
		}
		if step.flags == nil {
			h.join.record(h.commits.longestGaps(began, moved))
		} else if err := sleep(ctx, 3*time.Second); err != nil { // for the standbys to catch up
			return err
		}

		stayed := moved
		began, err = time.Now(), step.end(owner)
		_, shareErr := next.awaitShare(ctx, h.partitions)
		if err = errors.Join(err, shareErr, h.settle(ctx), os.RemoveAll(h.path(owner.name))); err != nil {
			return err
		}
		inStayed, inMoved := h.commits.longestGaps(began, stayed)
		step.move.record(inMoved, inStayed)
		owner = next
	}
	return owner.stop()
}

// settle waits for enough commits that none can be a last one of the old owner.
func (h *handover) settle(ctx context.Context) error {
	_, err := h.commits.awaitAll(ctx, time.Now(), 3)
	return err
}

func (m *move) record(moved, stayed time.Duration) {
	m.moved, m.stayed = append(m.moved, moved), append(m.stayed, stayed)
}

func (h *handover) print(keys, finalKeys int64) {
	seconds := time.Duration.Seconds
	fmt.Printf("%d dedup keys in %d partitions, and %d at the end; the output equals the reference\n\n",
		keys, h.partitions, finalKeys)
	fmt.Printf("Cold restore: median %.2f s, %.1f million keys a second; slowest of %d, %.2f s\n\n",
		median(h.restores, seconds), float64(keys)/median(h.restores, seconds)/1e6, len(h.restores),
		slices.Max(h.restores).Seconds())
	fmt.Print("| Half of the partitions move because | Runs | Longest pause of a moved partition, " +
		"median | Worst run | Of the others, median |\n|---|---|---|---|---|\n")
	for _, m := range []move{h.join, h.standby, h.stop, h.crashed} {
		fmt.Printf("| %s | %d | %.2f s | %.2f s | %.2f s |\n",
			m.name, len(m.moved), median(m.moved, seconds), slices.Max(m.moved).Seconds(), median(m.stayed, seconds))
	}
}
