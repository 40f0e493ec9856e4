package node

import (
	"context"
	"errors"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// runtime is a process's open log, and what its workflows share.
type runtime struct {
	options     Options
	setup       setup
	logger      *zap.Logger
	backend     *backend.Backend
	log         txlog.Log
	coordinator txlog.Coordinator
	feeders     feeders
	budget      *worker.Budget
	rate        *rate.Limiter // nil for no limit
}

func newRuntime(o Options, as role, b *backend.Backend) *runtime {
	memory := backend.Shares(b.Options)
	rt := &runtime{
		options:     o,
		setup:       newSetup(o, as),
		logger:      o.Logger,
		backend:     b,
		log:         b.Log,
		coordinator: b.Coordinator,
		feeders:     feeders{backend: b, services: map[*profiles.Queues]*service.Service{}},
		budget:      worker.NewBudget(memory.PartitionBytes),
	}
	rt.budget.IndexBytes = memory.IndexBytes
	if o.MaxRate > 0 {
		rt.rate = rate.NewLimiter(rate.Limit(o.MaxRate), max(1, o.MaxRate/20))
	}
	return rt
}

// withRuntime is withLog for a workflow.
func withRuntime(ctx context.Context, o Options, as role, lasting bool, use func(*runtime) error) error {
	if err := backend.CheckForWorkflows(o.Options); err != nil {
		return err
	}
	return withLog(ctx, o, as, lasting, use)
}

// withLog opens the log and calls use, as backend.With does.
func withLog(ctx context.Context, o Options, as role, lasting bool, use func(*runtime) error) error {
	if err := checkLogExists(o, as); err != nil {
		return err
	}
	if err := o.validate(); err != nil {
		return err
	}
	return backend.With(ctx, o.Options, string(as), lasting, func(b *backend.Backend) error {
		rt := newRuntime(o, as, b)
		err := use(rt)
		return errors.Join(err, rt.feeders.close())
	})
}
