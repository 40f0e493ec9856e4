package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"

	"example.com/weir/internal/testkit/rig"
)

// Small batches are cheap, and vary more.
const smallPerLarge = 3

type keysCommand struct {
	Keys       int       `default:"200000000" help:"How many are remembered."`
	Memory     []string  `default:"1GB" help:"Of the worker; the least first, as batches add keys."`
	Rows       int       `default:"5000000"   help:"In a large batch."`
	Duplicates []float64 `default:"0,0.1,1,20" help:"Their percentages in a large batch. From 10 on they are a resent file."`
	Partitions int       `default:"12"`
	Runs       int       `default:"3"`
}

// keeper is a running worker, and the ids that its workflow has seen.
type keeper struct {
	*deployment
	history *history
	worker  *node
	process procfs.Proc
}

// batchCost is the time from the collector's start to the published output, and the worker's CPU in it.
type batchCost struct{ wall, cpu time.Duration }

// batchCosts is what the batches of one kind of worker took.
type batchCosts struct {
	small     []batchCost
	large     map[float64][]batchCost // by the percentage of duplicates
	peakBytes uint64
}

func (c *keysCommand) Run(ctx context.Context, b *bench) error {
	return b.withCluster(ctx, 1, nil, "", func(kafka *cluster) error {
		return c.withKeeper(ctx, b, kafka, "keys", func(ctx context.Context, many *keeper) error {
			if err := many.remember(ctx, c.Keys); err != nil {
				return err
			}
			times := tableHead("`--memory`", "Rows", "Duplicates", "Wall, no keys", "Wall, many", "Ratio",
				"Ratio of the means", "Worker's CPU, no keys", "Worker's CPU, many")
			memories := tableHead("`--memory`", "Bytes a key", "Start until idle", "Peak memory, no keys", "Peak, many")
			for _, memory := range c.Memory {
				bytes, err := humanize.ParseBytes(memory)
				if err != nil {
					return err
				}
				before := many.history.keys
				startUp, err := many.start(ctx, memory)
				if err != nil {
					return err
				}
				without, with, err := c.compare(ctx, b, many, memory)
				if err := errors.Join(err, many.worker.stop()); err != nil {
					return err
				}
				for _, percent := range c.Duplicates {
					times += costRow(memory, c.Rows, percent, without.large[percent], with.large[percent])
				}
				times += costRow(memory, probeRows, 50, without.small, with.small)
				perKey := fmt.Sprintf("%.1f to %.1f",
					float64(bytes)/float64(before), float64(bytes)/float64(many.history.keys))
				memories += tableRow(memory, perKey, seconds(startUp.Seconds()),
					megabytes(int64(without.peakBytes)), megabytes(int64(with.peakBytes)))
			}
			fmt.Printf("One running worker on Kafka, with no keys and with %s or more; medians of %d large batches "+
				"and %d small; exactly the duplicates were dropped\n\n%s\n%s",
				humanize.Comma(int64(c.Keys)), c.Runs, c.Runs*len(c.Duplicates)*smallPerLarge, times, memories)
			return nil
		})
	})
}

// compare runs the same batches in turn on a new workflow and on the one with many keys.
func (c *keysCommand) compare(
	ctx context.Context, b *bench, many *keeper, memory string,
) (without, with batchCosts, err error) {
	without.large, with.large = map[float64][]batchCost{}, map[float64][]batchCost{}
	for run := 0; run < c.Runs*len(c.Duplicates) && err == nil; run++ {
		percent := c.Duplicates[run%len(c.Duplicates)]
		name := fmt.Sprint("none-", many.history.keys)
		err = c.withKeeper(ctx, b, many.cluster, name, func(ctx context.Context, none *keeper) error {
			if _, err := none.start(ctx, memory); err != nil {
				return err
			}
			return errors.Join(c.measure(ctx, none, percent, &without), none.worker.stop())
		})
		if err == nil {
			err = c.measure(ctx, many, percent, &with)
		}
	}
	return without, with, err
}

func (c *keysCommand) withKeeper(
	ctx context.Context, b *bench, kafka *cluster, name string, use func(context.Context, *keeper) error,
) error {
	return b.withDeployment(ctx, kafka, name, c.Partitions, func(ctx context.Context, s *deployment) error {
		text := fmt.Sprintf("name: %s\npartition: {max_scale_factor: %d}\n%s", name, c.Partitions, keysSteps)
		if err := os.WriteFile(s.path(s.file), []byte(text), 0o666); err != nil {
			return err
		}
		if err := s.collect(ctx); err != nil { // which creates the topics
			return err
		}
		return use(ctx, &keeper{deployment: s, history: &history{trial: &trial{dir: s.dir}}})
	})
}

// measure adds the costs of some small batches and a large one, which has that many duplicates.
func (c *keysCommand) measure(ctx context.Context, k *keeper, percent float64, costs *batchCosts) error {
	// This opens the worker's connections, and gives a new workflow some keys to repeat.
	if _, err := k.batch(ctx, probeRows, 0); err != nil {
		return err
	}
	for range smallPerLarge {
		cost, err := k.batch(ctx, probeRows/2, probeRows/2)
		if err != nil {
			return err
		}
		costs.small = append(costs.small, cost)
	}
	old := int(float64(c.Rows) * percent / 100)
	k.history.resends = percent >= 10
	cost, err := k.batch(ctx, c.Rows-old, old)
	k.history.resends = false
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "a large batch, up to %d keys: %s, and %s of CPU\n", k.history.keys, cost.wall, cost.cpu)
	costs.large[percent] = append(costs.large[percent], cost)
	status, err := k.process.NewStatus()
	costs.peakBytes = max(costs.peakBytes, status.VmHWM)
	return errors.Join(err, k.awaitIdle(ctx))
}

// remember sends the ids up to a count through the workflow. Writing, collecting and processing overlap.
func (k *keeper) remember(ctx context.Context, keys int) error {
	began := time.Now()
	worker := k.node("worker", "worker", "--memory", "4GB").start()
	for h := k.history; h.keys < keys; {
		fresh := min(keysPerLoad, keys-h.keys)
		if err := errors.Join(h.write(fresh, 0), k.collect(ctx)); err != nil {
			return err
		}
		h.keys += fresh
		fmt.Fprintf(os.Stderr, "collected %d keys in %s\n", h.keys, time.Since(began).Round(time.Second))
	}
	if err := errors.Join(k.collect(ctx, "--wait"), worker.stop()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "processed them in %s\n", time.Since(began).Round(time.Second))
	return k.history.check(0, keys)
}

// start starts the worker, and times it until it has loaded its keys.
func (k *keeper) start(ctx context.Context, memory string) (_ time.Duration, err error) {
	began := time.Now()
	if k.worker, _, err = k.startOwner(ctx, "worker", "--memory", memory); err != nil {
		return 0, err
	}
	if k.process, err = procfs.NewProc(k.worker.process.PID()); err != nil {
		return 0, fmt.Errorf("this benchmark needs Linux: %w", err)
	}
	err = k.awaitIdle(ctx)
	return time.Since(began) - idleSpan, err
}

const idleSpan = time.Second

// awaitIdle waits for a span in which the worker does next to nothing.
func (k *keeper) awaitIdle(ctx context.Context) error {
	const loadPatience = 15 * time.Minute // for Pebble's compactions, too
	return rig.Until(ctx, loadPatience, func() error {
		cost, err := k.time(func() error { return sleep(ctx, idleSpan) })
		if cost.cpu > idleSpan/20 {
			return fmt.Errorf("the worker used %s of CPU in %s with nothing to do", cost.cpu, idleSpan)
		}
		return err
	})
}

func (k *keeper) time(run func() error) (batchCost, error) {
	before, beforeErr := k.process.Stat()
	began := time.Now()
	err := run()
	wall := time.Since(began)
	after, afterErr := k.process.Stat()
	cpu := time.Duration((after.CPUTime() - before.CPUTime()) * float64(time.Second))
	return batchCost{wall, cpu.Round(time.Millisecond)}, errors.Join(err, beforeErr, afterErr)
}

// batch runs that many new ids and old ones, and checks that just the new ones count.
func (k *keeper) batch(ctx context.Context, fresh, old int) (batchCost, error) {
	h := k.history
	if err := h.write(fresh, old); err != nil {
		return batchCost{}, err
	}
	cost, err := k.time(func() error { return k.collect(ctx, "--wait") })
	if err != nil {
		return cost, err
	}
	h.keys += fresh
	return cost, h.check(h.keys-fresh, h.keys)
}

func costRow(memory string, rows int, percent float64, without, with []batchCost) string {
	wall := func(c batchCost) float64 { return c.wall.Seconds() }
	cpu := func(c batchCost) float64 { return c.cpu.Seconds() }
	var sumWithout, sumWith float64 // which show the batches that merge files
	for i := range with {
		sumWithout += wall(without[i])
		sumWith += wall(with[i])
	}
	return tableRow(memory, humanize.Comma(int64(rows)), fmt.Sprint(percent, "%"),
		seconds(median(without, wall)), seconds(median(with, wall)),
		fmt.Sprintf("%.2f", median(with, wall)/median(without, wall)), fmt.Sprintf("%.2f", sumWith/sumWithout),
		seconds(median(without, cpu)), seconds(median(with, cpu)))
}
