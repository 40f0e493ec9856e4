package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/queue"
)

type queuesCommand struct {
	Jobs int `default:"300000"`
	Runs int `default:"3" help:"Runs of each system, taken in turn."`
	Warm int `default:"3" help:"Untimed runs on the broker, whose JVM compiles its code as it goes."`
}

// Every system runs this many jobs at once, and where it can, adds them this many at a time.
const jobThreads, jobsPerBatch = 2000, 5000

// jobTimes is how long it took to add all jobs, and then to record them all as done.
type jobTimes struct{ add, work time.Duration }

func (c *queuesCommand) Run(ctx context.Context, b *bench) error {
	peers, err := b.buildQueuePeers(ctx)
	if err != nil {
		return err
	}
	idle, err := b.timeIdleQueue(ctx)
	if err != nil {
		return err
	}
	return b.withCluster(ctx, 1, nil, "", func(kafka *cluster) error {
		onKafka := func(run int) (jobTimes, error) {
			return c.weir(ctx, b, queue.Options{Kafka: queue.Kafka{
				Brokers: []string{kafka.brokers}, TopicPrefix: fmt.Sprint("run-", run),
			}})
		}
		for run := range c.Warm {
			if _, err := onKafka(c.Runs + run); err != nil {
				return fmt.Errorf("warming the broker: %w", err)
			}
		}
		systems := []struct {
			name  string
			run   func(run int) (jobTimes, error)
			times []jobTimes
		}{
			{name: "River", run: func(int) (jobTimes, error) { return peers.river(ctx, c.Jobs) }},
			{name: "Asynq", run: func(int) (jobTimes, error) { return peers.asynq(ctx, c.Jobs) }},
			{name: "Weir, embedded", run: func(int) (jobTimes, error) { return c.weir(ctx, b, queue.Options{}) }},
			{
				name: "Weir, on PostgreSQL",
				run: func(int) (jobTimes, error) {
					return peers.onPostgres(ctx, func(url string) (jobTimes, error) {
						return c.weir(ctx, b, queue.Options{Database: queue.Secret(url)})
					})
				}},
			{name: "Weir, on Kafka", run: onKafka},
		}
		for run := range c.Runs {
			for i := range systems {
				syscall.Sync() // no system pays for the writes of the one before
				times, err := systems[i].run(run)
				if err != nil {
					return fmt.Errorf("%s: %w", systems[i].name, err)
				}
				systems[i].times = append(systems[i].times, times)
			}
		}
		fmt.Printf("%d jobs, %d at once; %d cores; medians of %d\n\n", c.Jobs, jobThreads, runtime.NumCPU(), c.Runs)
		fmt.Print("| System | Added a second | Run a second | Both, a second | Run, to River | Both, to River |\n" +
			"|---|---|---|---|---|---|\n")
		rate := func(i int, span func(jobTimes) time.Duration) float64 {
			return float64(c.Jobs) / median(systems[i].times, span).Seconds()
		}
		work := func(t jobTimes) time.Duration { return t.work }
		both := func(t jobTimes) time.Duration { return t.add + t.work }
		for i, s := range systems {
			fmt.Printf("| %s | %.0f | %.0f | %.0f | %.1f | %.1f |\n",
				s.name, rate(i, func(t jobTimes) time.Duration { return t.add }), rate(i, work), rate(i, both),
				rate(i, work)/rate(0, work), rate(i, both)/rate(0, both))
		}
		fmt.Printf("\nFrom adding a job to its start, in an idle embedded queue: %s\n", spread(idle))
		return nil
	})
}

// withQueue opens an empty queue q. use may call work, which starts its handler.
func (b *bench) withQueue(
	ctx context.Context, o queue.Options, handle func(), use func(client *queue.Client, work func()) error,
) error {
	file := b.path("queues", "queues.yaml")
	err := errors.Join(
		os.RemoveAll(filepath.Dir(file)),
		os.Mkdir(filepath.Dir(file), 0o777),
		os.WriteFile(file, fmt.Appendf(nil, "queues: {q: {handler: h, threads: %d}}\n", jobThreads), 0o666),
	)
	if err != nil {
		return err
	}
	client, err := queue.Open(ctx, o, file)
	if err != nil {
		return err
	}
	err = client.Register(queue.Handler("h", func(context.Context, queue.Job[struct{ N int }]) error {
		handle()
		return nil
	}))
	var working errgroup.Group
	if err == nil {
		err = use(client, func() { working.Go(func() error { return client.Work(ctx) }) })
	}
	return errors.Join(err, client.Close(), working.Wait())
}

func (c *queuesCommand) weir(ctx context.Context, b *bench, o queue.Options) (times jobTimes, err error) {
	var ran atomic.Int64
	err = b.withQueue(ctx, o, func() { ran.Add(1) }, func(client *queue.Client, work func()) error {
		// The topics are made before the clock starts, as River's tables are.
		if _, err := client.Count(ctx, "q"); err != nil {
			return err
		}
		began := time.Now()
		batch := client.Batch()
		for n := 1; n <= c.Jobs; n++ {
			batch.Add(queue.New{Queue: "q", Args: struct{ N int }{n}})
			if n%jobsPerBatch == 0 || n == c.Jobs {
				if err := batch.Commit(ctx); err != nil {
					return err
				}
			}
		}
		times.add = time.Since(began)
		work()
		err := rig.Until(ctx, patience, func() (err error) {
			var counts queue.Counts
			if ran.Load() >= int64(c.Jobs) {
				counts, err = client.Count(ctx, "q")
			}
			if counts.Done != int64(c.Jobs) || ran.Load() != counts.Done {
				return errors.Join(err, fmt.Errorf("%d jobs ran, and the counts are %+v", ran.Load(), counts))
			}
			return err
		})
		times.work = time.Since(began) - times.add
		return err
	})
	return times, err
}

func (b *bench) timeIdleQueue(ctx context.Context) (waits []time.Duration, err error) {
	started := make(chan time.Time, 1)
	err = b.withQueue(ctx, queue.Options{}, func() { started <- time.Now() }, func(
		client *queue.Client, work func(),
	) error {
		work()
		for err := sleep(ctx, time.Second); len(waits) < 500; err = sleep(ctx, 20*time.Millisecond) {
			began := time.Now()
			if err == nil {
				_, err = client.Add(ctx, queue.New{Queue: "q", Args: struct{ N int }{}})
			}
			if err != nil {
				return err
			}
			waits = append(waits, (<-started).Sub(began))
		}
		return nil
	})
	return waits, err
}
