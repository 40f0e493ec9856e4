package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/testkit/rig"
)

type queueChaosCommand struct {
	faultFlags
	Jobs int           `default:"100000" help:"At least this many, and more while there are faults to come."`
	Long time.Duration `default:"5m" help:"How long the jobs take that run through the planned rebalances."`
}

// Jobs are posted so many at a time, ten times a second, unless jobsAhead are waiting.
const jobsPerPost, jobsAhead, longJobs = 50, 20_000, 12

const chaosQueues = `
queues:
  standard: {partitions: 1, node_type: runner}
  q:
    handler: {http: %q}
    partitions: %d
    threads: 200
    node_type: runner
    max_attempts: 100
    backoff: {initial: 50ms, max: 1s}
    lease: 15s
large_messages: {repository: large}
`

func (c *queueChaosCommand) Run(ctx context.Context, b *bench) error {
	return c.withChaos(ctx, b, func(ctx context.Context, x *chaos) error {
		w := newWitness(x.fail)
		url, err := serveHandler(ctx, w)
		if err != nil {
			return err
		}
		x.file = "queues.yaml"
		x.group = "weir._queues.q.workers"
		x.compacted = []string{"weir._queues.q.state"}
		x.kinds, x.recovered, x.server = queueFaults, w.awaitAll, x.node("worker", "server", freeAPI().flags()...)
		err = errors.Join(
			os.WriteFile(x.path(x.file), fmt.Appendf(nil, chaosQueues, url, chaosPartitions), 0o666),
			bringUp(ctx, x.server, x.workers[0]),
		)
		if err != nil {
			return err
		}
		return c.run(ctx, x, w)
	})
}

func (c *queueChaosCommand) run(ctx context.Context, x *chaos, w *witness) error {
	began := time.Now()
	posted := 0
	var outcomes []outcome
	if err := c.rebalance(ctx, x, w); err != nil {
		return err
	}
	group, faulting := errgroup.WithContext(ctx)
	over := make(chan struct{})
	group.Go(func() (err error) {
		posted, err = c.load(faulting, w, over)
		return err
	})
	group.Go(func() (err error) {
		defer close(over)
		if err = w.awaitAll(faulting); err == nil {
			outcomes, err = c.inject(faulting, x)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	broken := int64((posted + breakEvery - 1) / breakEvery)
	done := int64(posted+longJobs+1) - broken
	err := rig.Until(ctx, patience, func() error {
		got, err := freeAPI().count(ctx, "q")
		got.Failed = 0
		if got != (machine.Counts{Done: done, Succeeded: done, Broken: broken}) {
			return errors.Join(err, fmt.Errorf("the counts are %+v, want %d done and %d broken", got, done, broken))
		}
		return err
	})
	if err = errors.Join(err, stopAll(append(x.workers, x.server))); err != nil {
		return err
	}
	if w.ran() != posted {
		return fmt.Errorf("%d of %d jobs ran", w.ran(), posted)
	}
	fmt.Printf("%d jobs of %s ran once through 1→4→2→6→1 workers. A payload of %d MB arrived whole and left "+
		"nothing behind.\n", longJobs, c.Long, largeBytes/1_000_000)
	fmt.Printf("%d faults in %s, seed %d, up to %d at once; "+
		"%d acknowledged jobs on %d keys, all done but the %d that were meant to break, each key in order.\n",
		len(outcomes), time.Since(began).Round(time.Second), c.Seed, c.AtOnce, posted, witnessKeys, broken)
	fmt.Printf("%d attempts were repeats that no failure had asked for. %d requests came late, "+
		"after a newer attempt at their job.\n", w.repeats, w.stale)
	x.print(outcomes)
	return nil
}

// post tries until the jobs are acknowledged, which their ids make safe.
func post(ctx context.Context, batch ...httpapi.NewJob) error {
	return rig.Until(ctx, patience, func() error { return freeAPI().call(ctx, http.MethodPost, "q/jobs", batch, nil) })
}

func (t task) job(id, key string) httpapi.NewJob {
	args, _ := json.Marshal(t) // of plain fields
	return httpapi.NewJob{ID: id, Key: key, Args: args}
}

// rebalance starts long jobs on the one worker that stays, and moves their partitions about.
func (c *queueChaosCommand) rebalance(ctx context.Context, x *chaos, w *witness) error {
	batch := []httpapi.NewJob{task{Payload: largePayload()}.job("large", "")}
	for i := range longJobs {
		batch = append(batch, task{Takes: c.Long}.job(fmt.Sprint("long-", i), ""))
	}
	await := func(patience time.Duration, want machine.Counts) error {
		return rig.Until(ctx, patience, func() error {
			got, err := freeAPI().count(ctx, "q")
			if got != want {
				return errors.Join(err, fmt.Errorf("the counts are %+v, want %+v", got, want))
			}
			return err
		})
	}
	running := machine.Counts{Running: longJobs, Done: 1, Succeeded: 1}
	err := errors.Join(post(ctx, batch...), await(patience, running))
	for i := 0; err == nil && i < len(scaleSteps); i++ {
		if _, err = x.scale(ctx, nil); err == nil {
			err = errors.Join(await(patience, running), sleep(ctx, c.Long/8))
		}
	}
	if err == nil {
		err = await(c.Long+patience, machine.Counts{Done: longJobs + 1, Succeeded: longJobs + 1})
	}
	if others := w.others.Load(); err == nil && others != longJobs+1 {
		err = fmt.Errorf("%d jobs were started %d times", longJobs+1, others)
	}
	return errors.Join(err, filepath.WalkDir(x.path("large"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			return fmt.Errorf("%s is left behind", path)
		}
		return err
	}))
}

func (c *queueChaosCommand) load(ctx context.Context, w *witness, over <-chan struct{}) (posted int, err error) {
	for batch := []httpapi.NewJob{}; err == nil; err = errors.Join(err, sleep(ctx, 100*time.Millisecond)) {
		select {
		case <-over:
			if posted >= c.Jobs {
				return posted, nil
			}
		default:
		}
		if posted-w.ran() > jobsAhead {
			continue
		}
		for batch = batch[:0]; len(batch) < jobsPerPost; posted++ {
			batch = append(batch, task{Number: posted}.job(fmt.Sprint(posted), fmt.Sprint("key-", posted%witnessKeys)))
		}
		err = post(ctx, batch...)
	}
	return posted, err
}
