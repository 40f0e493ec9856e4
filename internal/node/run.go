package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/node/pool"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// Batches say what to collect and what to wait for.
type Batches struct {
	Watch   bool
	Flush   bool
	NoWait  bool
	GiveUp  string
	Done    func(inspect.Summary)
	Workers *Workers
}

// Workers is a pool of workers that grows and shrinks with the backlog.
type Workers struct {
	Min, Max int
	Run      func(ctx context.Context, data string) error
}

// Run finishes any batch left open, collects a new one, processes it and
// publishes its output. When watching, it returns an empty summary once ctx ends.
func (w *Workflow) Run(ctx context.Context, o Options, b Batches) (inspect.Summary, error) {
	o = w.options(o)
	if b.Workers != nil && !backend.OnKafka(o.Options) {
		return inspect.Summary{}, mistake(errors.New("--workers needs --brokers; an embedded run already uses every core"))
	}
	return w.collect(ctx, o, b, roleRun)
}

// Collect is the collecting half of Run, on Kafka.
func (w *Workflow) Collect(ctx context.Context, o Options, b Batches) (inspect.Summary, error) {
	if !backend.OnKafka(o.Options) {
		return inspect.Summary{}, errNeedsBrokers
	}
	return w.collect(ctx, w.options(o), b, roleCollector)
}

var errNeedsBrokers = mistake(errors.New("collectors and workers meet on Kafka, so pass --brokers; " +
	"with no Kafka use `weir run`"))

func (w *Workflow) collect(ctx context.Context, o Options, b Batches, r role) (inspect.Summary, error) {
	if b.Watch && b.Flush {
		return inspect.Summary{}, mistake(errors.New("--flush would close every session with every batch of --watch; " +
			"use `weir flush` when you need one"))
	}
	if err := w.checkBrokers(o); err != nil {
		return inspect.Summary{}, err
	}
	if !b.Watch {
		if err := w.checkNoState(ctx, o); err != nil {
			return inspect.Summary{}, err
		}
	}
	c := &collection{Batches: b}
	n := newNode(r, o, w)
	n.lasting = b.Watch
	use := func(s *runtime) error {
		if _, err := os.Stat(backend.EmbeddedDir(o.Data)); err == nil && s.onKafka() {
			if _, err := s.find(ctx, w); errors.Is(err, backend.ErrNeverRan) {
				o.Logger.Warn("this workflow has no state on Kafka, and the data folder has embedded state; " +
					"`weir rescale WORKFLOW PARTITIONS --from-embedded` carries that over")
			}
		}
		return n.serve(ctx, s, func(ctx context.Context, p *runner) error {
			if r == roleCollector {
				return c.run(ctx, p)
			}
			return alongside(ctx, func(ctx context.Context) error { return p.runWorkers(ctx, b.Workers) },
				func(ctx context.Context) error { return c.run(ctx, p) })
		})
	}
	err := n.listen(ctx, func(ctx context.Context) error { return withRuntime(ctx, o, r, b.Watch, use) })
	if b.Watch && ctx.Err() != nil {
		err = nil
	}
	return c.summary, err
}

func (w *Workflow) checkBrokers(o Options) error {
	if !backend.OnKafka(o.Options) && slices.ContainsFunc(w.plan.Destinations(), (*profiles.Forward).IsOwnKafka) {
		return mistake(sink.ErrNeedsBrokers)
	}
	return nil
}

// alongside runs background for as long as main runs. If background fails, main is stopped.
func alongside(ctx context.Context, background, main func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	failure := make(chan error, 1)
	go func() {
		err := background(ctx)
		if ctx.Err() != nil {
			err = nil
		}
		stop()
		failure <- err
	}()
	err := main(ctx)
	stop()
	if backgroundErr := <-failure; backgroundErr != nil {
		return backgroundErr
	}
	return err
}

// runWorkers processes the workflow until ctx ends.
func (p *runner) runWorkers(ctx context.Context, workers *Workers) error {
	if err := p.awaitHistory(ctx); err != nil {
		return err
	}
	switch {
	case workers != nil:
		return pool.Pool{
			Min: workers.Min, Max: workers.Max, Logger: p.Logger,
			Desired: func() int { return p.sample().DesiredWorkers },
			Work: func(ctx context.Context, number int) error {
				return workers.Run(ctx, filepath.Join(p.host.Dir, fmt.Sprint("pool-", number+1)))
			},
		}.Run(ctx)
	case p.onKafka():
		return p.joinWorkers(ctx)
	}
	return p.eachPartition(ctx, func(ctx context.Context, number int) error { return p.partition(number).Run(ctx) })
}

// runPartitions runs all partitions, in a process that has the log to itself.
func (d *deployment) runPartitions(ctx context.Context) error {
	return d.eachPartition(ctx, func(ctx context.Context, number int) error {
		return worker.Run(ctx, d.processConfig(), number)
	})
}

func (d *deployment) eachPartition(ctx context.Context, run func(ctx context.Context, number int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for partition := range d.partitions() {
		group.Go(func() error { return run(ctx, partition) })
	}
	return group.Wait()
}
