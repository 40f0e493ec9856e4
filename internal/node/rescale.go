package node

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/rescale"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/profiles"
)

// Rescale moves the workflow's state to another number of partitions. It finishes
// the batches under way first; on Kafka that takes a running worker. If it is
// interrupted, no new batch begins until it is called again.
func (w *Workflow) Rescale(ctx context.Context, o Options, partitions int) error {
	return withRuntime(ctx, w.options(o), roleRescale, false, func(rt *runtime) error {
		return suggestMove(o, rt.rescale(ctx, w, nil, partitions))
	})
}

// MoveToKafka is Rescale from the embedded log in the data folder to the brokers.
// The embedded state stays, but takes no more batches.
func (w *Workflow) MoveToKafka(ctx context.Context, o Options, partitions int) error {
	o = w.options(o)
	if err := needBrokers(o, adviceForMove); err != nil {
		return err
	}
	return withRuntime(ctx, o.embedded(), roleRescale, false, func(from *runtime) error {
		return withRuntime(ctx, o, roleRescale, false, func(into *runtime) error {
			return from.rescale(ctx, w, into, partitions)
		})
	})
}

// rescale moves the state within this log, or into another if that is not nil.
func (rt *runtime) rescale(ctx context.Context, w *Workflow, into *runtime, partitions int) error {
	if partitions < 1 || partitions > profiles.MaxPartitions {
		return mistake(fmt.Errorf("the number of partitions can be from 1 to %d", profiles.MaxPartitions))
	}
	if err := w.plan.WithPartitions(partitions).CheckDestinations(); err != nil {
		return err
	}
	if _, err := rt.find(ctx, w); err != nil {
		return err
	}
	from, err := rt.deploy(ctx, w)
	if err != nil {
		return err
	}
	config := rescale.Config{
		From: from.collectorConfig(), Partitions: partitions, FileScale: w.plan.Partition.MaxScaleFactor,
	}
	if into != nil {
		err := from.withCollector(ctx, func(c *collector.Collector) error { return c.CheckAllTaken(ctx) })
		if err != nil {
			return err
		}
		d, err := into.deploy(ctx, w)
		if err != nil {
			return err
		}
		config.Into = new(d.collectorConfig())
	}
	config.Drain = func(ctx context.Context, wait func(context.Context) error) error {
		if rt.coordinator.Shared() {
			return wait(ctx) // for the workers
		}
		return alongside(ctx, from.runPartitions, wait)
	}
	if err := rescale.Run(ctx, config); err != nil {
		return err
	}
	// What was finished may have been an earlier rescale, to another count.
	now, err := cmp.Or(into, rt).find(ctx, w)
	if err != nil || now.partitions() == partitions {
		return err
	}
	return now.rescale(ctx, w, nil, partitions)
}

// runPartitions runs all partitions, in a process that has the log to itself.
func (d *deployment) runPartitions(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for partition := range d.partitions() {
		group.Go(func() error { return worker.Run(ctx, d.workerConfig(), partition) })
	}
	return group.Wait()
}
