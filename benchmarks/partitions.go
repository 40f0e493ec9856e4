package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/workload"
)

type partitionsCommand struct {
	Counts []int `default:"12,256" help:"The partition counts to compare."`
	Rows   int   `default:"1000000"`
}

// cost is what one worker needs to own all partitions.
type cost struct {
	startUp, batch       time.Duration
	idleBytes, peakBytes uint64
	idleCores            float64
	connections          int
}

func (c *partitionsCommand) Run(ctx context.Context, b *bench) error {
	return b.withCluster(ctx, 1, nil, "", func(kafka *cluster) error {
		costs := make([]cost, len(c.Counts))
		for i, partitions := range c.Counts {
			measure := func(ctx context.Context, s *deployment) error { return c.measure(ctx, s, &costs[i]) }
			if err := b.withDeployment(ctx, kafka, fmt.Sprint("partitions-", i), partitions, measure); err != nil {
				return err
			}
		}
		fmt.Printf("One worker, and a batch of %d rows; every output equals the reference\n\n", c.Rows)
		fmt.Print("| Partitions | Start-up | Idle memory | Idle CPU | Connections | Batch | Peak memory |\n" +
			"|---|---|---|---|---|---|---|\n")
		for i, cost := range costs {
			fmt.Printf("| %d | %.2f s | %d MB | %.1f%% of a core | %d | %.1f s | %d MB |\n",
				c.Counts[i], cost.startUp.Seconds(),
				cost.idleBytes/1e6, 100*cost.idleCores, cost.connections, cost.batch.Seconds(), cost.peakBytes/1e6)
		}
		return nil
	})
}

func (c *partitionsCommand) measure(ctx context.Context, s *deployment, cost *cost) error {
	// A collector with nothing to collect creates the topics, and a first worker warms up the broker.
	if err := s.collect(ctx); err != nil {
		return err
	}
	first, _, err := s.startOwner(ctx, "first")
	if err = errors.Join(err, first.stop()); err != nil {
		return err
	}
	worker, took, err := s.startOwner(ctx, "worker")
	if err != nil {
		return err
	}
	cost.startUp = took
	process, err := procfs.NewProc(worker.process.PID())
	if err != nil {
		return fmt.Errorf("this benchmark needs Linux: %w", err)
	}
	const files = 10
	usage := workload.Usage{Seed: 1, RowsPerFile: c.Rows / files, Subscribers: 200_000, Conflicts: true}
	if err := errors.Join(usage.WriteFiles(s.path("in"), 0, files), cost.measureIdle(ctx, process)); err != nil {
		return err
	}
	began := time.Now()
	err = s.collect(ctx, "--wait")
	cost.batch = time.Since(began)
	status, statusErr := process.NewStatus()
	cost.peakBytes = status.VmHWM
	if err = errors.Join(err, statusErr, worker.stop()); err == nil {
		_, err = s.check("out")
	}
	return err
}

// startOwner starts a worker, and times it until it has committed to every partition of the state.
func (s *deployment) startOwner(ctx context.Context, name string, flags ...string) (*node, time.Duration, error) {
	var before kadm.ListedOffsets
	err := rig.Until(ctx, patience, func() (err error) {
		before, err = s.admin.ListEndOffsets(ctx, s.topics.State())
		return errors.Join(err, before.Error())
	})
	began := time.Now()
	worker := s.node("worker", name, flags...).start()
	err = errors.Join(err, rig.Until(ctx, patience, func() error {
		now, err := s.admin.ListCommittedOffsets(ctx, s.topics.State())
		before.Each(func(was kadm.ListedOffset) {
			if is, _ := now.Lookup(was.Topic, was.Partition); is.Offset <= was.Offset {
				err = fmt.Errorf("partition %d has no owner", was.Partition)
			}
		})
		return err
	}))
	return worker, time.Since(began), err
}

func (c *cost) measureIdle(ctx context.Context, process procfs.Proc) error {
	const idle = 10 * time.Second
	before, err := process.Stat()
	err = errors.Join(err, sleep(ctx, idle))
	after, statErr := process.Stat()
	files, filesErr := process.FileDescriptorTargets()
	c.idleCores, c.idleBytes = (after.CPUTime()-before.CPUTime())/idle.Seconds(), uint64(after.ResidentMemory())
	for _, file := range files {
		if strings.HasPrefix(file, "socket:") {
			c.connections++
		}
	}
	return errors.Join(err, statErr, filesErr)
}
