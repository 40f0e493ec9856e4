package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/node/pool"
	"example.com/weir/internal/storage/backend"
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
	if b.Workers != nil {
		if err := needBrokers(o, adviceForPool); err != nil {
			return inspect.Summary{}, err
		}
	}
	return w.collect(ctx, o, b, roleRun)
}

// Collect is the collecting half of Run, on Kafka.
func (w *Workflow) Collect(ctx context.Context, o Options, b Batches) (inspect.Summary, error) {
	if err := needBrokers(o, adviceForWorkflows); err != nil {
		return inspect.Summary{}, err
	}
	return w.collect(ctx, w.options(o), b, roleCollector)
}

func (w *Workflow) collect(ctx context.Context, o Options, b Batches, as role) (inspect.Summary, error) {
	if b.Watch && b.Flush {
		return inspect.Summary{}, mistake(errors.New(
			"--flush would close every session with every batch of --watch; use `weir flush` when you need one"))
	}
	if err := cmp.Or(backend.CheckForWorkflows(o.Options), w.checkDestinations(o)); err != nil {
		return inspect.Summary{}, err
	}
	if !b.Watch {
		if err := w.checkNoState(ctx, o); err != nil {
			return inspect.Summary{}, err
		}
	}
	c := &collection{Batches: b}
	n := newNode(as, o, w)
	n.lasting = b.Watch
	use := func(rt *runtime) error {
		rt.warnOfEmbeddedState(ctx, w)
		return n.serve(ctx, rt, func(ctx context.Context, r *runner) error {
			switch {
			case as != roleCollector:
				return r.collectAndProcess(ctx, c)
			case b.Watch:
				return r.whileReading(ctx, false, func(ctx context.Context) error { return c.run(ctx, r) })
			}
			return c.run(ctx, r)
		})
	}
	err := n.listen(ctx, func(ctx context.Context) error { return withRuntime(ctx, o, as, b.Watch, use) })
	if b.Watch && ctx.Err() != nil {
		err = nil
	}
	return c.summary, err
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

// collectAndProcess runs a collection, and processes the workflow for as long as that takes.
func (r *runner) collectAndProcess(ctx context.Context, c *collection) error {
	c.processes = true
	process := r.joinWorkers
	if c.Workers != nil {
		process = r.workerPool(c.Workers).Run
	}
	return alongside(ctx, process, func(ctx context.Context) error { return c.run(ctx, r) })
}

// workerPool returns a pool whose workers each have a folder in this node's.
func (r *runner) workerPool(workers *Workers) pool.Pool {
	return pool.Pool{
		Min:     workers.Min,
		Max:     workers.Max,
		Logger:  r.logger,
		Desired: func() int { return r.sample().DesiredWorkers },
		Work: func(ctx context.Context, number int) error {
			return workers.Run(ctx, filepath.Join(r.backend.Dir, fmt.Sprint("pool-", number+1)))
		},
	}
}
