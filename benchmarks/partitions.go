package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/workload"
)

type partitionsCommand struct {
	Counts  []int `default:"12,256" help:"The partition counts to compare."`
	Rows    int   `default:"1000000"`
	Batches int   `default:"7" help:"After the first, which also makes a topic."`
}

// soleOwner is one worker with all partitions, and what it costs.
type soleOwner struct {
	*deployment
	worker  *node
	process procfs.Proc

	startUp     time.Duration
	batches     []time.Duration
	idleBytes   uint64
	idleCores   float64
	connections int // the most that were seen
}

func (c *partitionsCommand) Run(ctx context.Context, b *bench) error {
	return b.withCluster(ctx, 1, nil, "", func(kafka *cluster) error { return c.deploy(ctx, b, kafka, nil) })
}

// deploy adds an owner for each further count, and then compares them all.
func (c *partitionsCommand) deploy(ctx context.Context, b *bench, kafka *cluster, owners []*soleOwner) error {
	if len(owners) == len(c.Counts) {
		return c.compare(ctx, owners)
	}
	name := fmt.Sprint("partitions-", len(owners))
	return b.withDeployment(ctx, kafka, name, c.Counts[len(owners)], func(ctx context.Context, s *deployment) error {
		o := &soleOwner{deployment: s}
		if err := o.start(ctx); err != nil {
			return err
		}
		return c.deploy(ctx, b, kafka, append(owners, o))
	})
}

// compare gives the owners their batches in turn, so that the machine's moods fall on all alike.
func (c *partitionsCommand) compare(ctx context.Context, owners []*soleOwner) error {
	const files = 10
	usage := workload.Usage{Seed: 1, RowsPerFile: c.Rows / files, Subscribers: 200_000, Conflicts: true}
	for batch := range 1 + c.Batches {
		for _, o := range owners {
			err := usage.WriteFiles(o.path("in"), batch*files, (batch+1)*files)
			if err := errors.Join(err, o.timeBatch(ctx)); err != nil {
				return err
			}
		}
	}
	table := tableHead("Partitions", "Start-up", "Idle memory", "Idle CPU", "Most connections", "Peak memory",
		"First batch", "Later, median", "To the first row's")
	later := func(o *soleOwner) float64 { return median(o.batches[1:], time.Duration.Seconds) }
	for _, o := range owners {
		status, err := o.process.NewStatus()
		_, checkErr := o.check("out")
		if err := errors.Join(err, checkErr, o.worker.stop()); err != nil {
			return err
		}
		table += tableRow(fmt.Sprint(o.partitions), seconds(o.startUp.Seconds()), megabytes(int64(o.idleBytes)),
			fmt.Sprintf("%.1f%% of a core", 100*o.idleCores), fmt.Sprint(o.connections), megabytes(int64(status.VmHWM)),
			seconds(o.batches[0].Seconds()), seconds(later(o)), fmt.Sprintf("%.2f", later(o)/later(owners[0])))
	}
	fmt.Printf("One worker, and batches of %d rows; every output equals the reference\n\n%s", c.Rows, table)
	return nil
}

func (o *soleOwner) start(ctx context.Context) (err error) {
	// A collector with nothing to collect creates the topics, and a first worker warms up the broker.
	if err := o.collect(ctx); err != nil {
		return err
	}
	first, _, err := o.startOwner(ctx, "first")
	if err = errors.Join(err, first.stop()); err != nil {
		return err
	}
	if o.worker, o.startUp, err = o.startOwner(ctx, "worker"); err != nil {
		return err
	}
	if o.process, err = procfs.NewProc(o.worker.process.PID()); err != nil {
		return fmt.Errorf("this benchmark needs Linux: %w", err)
	}
	const idle = 10 * time.Second
	before, err := o.process.Stat()
	err = errors.Join(err, sleep(ctx, idle))
	after, statErr := o.process.Stat()
	o.idleCores, o.idleBytes = (after.CPUTime()-before.CPUTime())/idle.Seconds(), uint64(after.ResidentMemory())
	return errors.Join(err, statErr)
}

func (o *soleOwner) timeBatch(ctx context.Context) error {
	syscall.Sync()
	collector := o.deployment.start(ctx, "collector", "collector", "--wait")
	for collector.Running() && sleep(ctx, 100*time.Millisecond) == nil {
		files, _ := o.process.FileDescriptorTargets() // one may close meanwhile
		sockets := slices.DeleteFunc(files, func(file string) bool { return !strings.HasPrefix(file, "socket:") })
		o.connections = max(o.connections, len(sockets))
	}
	o.batches = append(o.batches, collector.Usage().Wall)
	return collector.Succeed()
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
			const claimFenceAndMarker = 3
			if is, _ := now.Lookup(was.Topic, was.Partition); is.Offset < was.Offset+claimFenceAndMarker {
				err = fmt.Errorf("partition %d has no owner", was.Partition)
			}
		})
		return err
	}))
	return worker, time.Since(began), err
}
