package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/rescale"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// Rescale moves the workflow's state to another number of partitions. It finishes
// the batches under way first; on Kafka that takes a running worker. If it is
// interrupted, no new batch begins until it is called again.
func (w *Workflow) Rescale(ctx context.Context, o Options, partitions int) error {
	return withRuntime(ctx, w.options(o), roleRescale, false, func(s *runtime) error {
		err := s.rescale(ctx, w, nil, partitions)
		if errors.Is(err, backend.ErrNeverRan) && s.onKafka() {
			err = fmt.Errorf("%w; to bring embedded state here, pass --from-embedded", err)
		}
		return err
	})
}

// MoveToKafka is Rescale from the embedded log in the data folder to the brokers.
// The embedded state stays, but takes no more batches.
func (w *Workflow) MoveToKafka(ctx context.Context, o Options, partitions int) error {
	o = w.options(o)
	if !backend.OnKafka(o.Options) {
		return mistake(errors.New("--from-embedded needs the --brokers to move to"))
	}
	local := o
	local.Kafka.Brokers = nil
	return withRuntime(ctx, local, roleRescale, false, func(from *runtime) error {
		return withRuntime(ctx, o, roleRescale, false, func(into *runtime) error {
			return from.rescale(ctx, w, into, partitions)
		})
	})
}

func (s *runtime) rescale(ctx context.Context, w *Workflow, into *runtime, partitions int) error {
	if partitions < 1 || partitions > profiles.MaxPartitions {
		return mistake(fmt.Errorf("the number of partitions can be from 1 to %d", profiles.MaxPartitions))
	}
	if err := w.plan.WithPartitions(partitions).CheckDestinations(); err != nil {
		return err
	}
	if _, err := s.find(ctx, w); err != nil {
		return err
	}
	from, err := s.deploy(ctx, w)
	if err != nil {
		return err
	}
	config := rescale.Config{
		From: from.collectConfig(), Partitions: partitions, FileScale: w.plan.Partition.MaxScaleFactor,
	}
	if into != nil {
		if err := from.withCollector(ctx, func(c *collector.Collector) error { return c.CheckAllTaken(ctx) }); err != nil {
			return err
		}
		d, err := into.deploy(ctx, w)
		if err != nil {
			return err
		}
		config.Into = new(d.collectConfig())
	}
	config.Drain = func(ctx context.Context, wait func(context.Context) error) error {
		if s.onKafka() {
			return wait(ctx)
		}
		return alongside(ctx, from.runPartitions, wait)
	}
	if err := rescale.Run(ctx, config); err != nil {
		return err
	}
	// What was finished may have been an earlier rescale, to another count.
	now, err := cmp.Or(into, s).find(ctx, w)
	if err != nil || now.partitions() == partitions {
		return err
	}
	return now.rescale(ctx, w, nil, partitions)
}
