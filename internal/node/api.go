package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/admin/monitor"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// apiWorkflow is a runner as its node's server sees it. No request touches the log once it is closed.
type apiWorkflow struct {
	runner   *runner
	workflow *Workflow
	since    time.Time
	history  monitor.History
	inbox    *upload.Inbox
	reader   chan *inspect.Reader // taken while in use
	operator chan struct{}        // held to take the catalog
	searcher chan struct{}        // held to search history, which takes much memory
	redoing  sync.Mutex
	views    keptViews // for searches

	correcting atomic.Pointer[gossip.Correcting]

	life  context.Context
	end   context.CancelFunc
	inUse sync.RWMutex
}

func newAPIWorkflow(r *runner, w *Workflow) *apiWorkflow {
	a := &apiWorkflow{
		runner:   r,
		workflow: w,
		since:    time.Now(),
		reader:   make(chan *inspect.Reader, 1),
		operator: make(chan struct{}, 1),
		searcher: make(chan struct{}, 1),
		views:    keptViews{Log: r.log, idle: map[viewSlot]*keptView{}},
	}
	a.life, a.end = context.WithCancel(context.Background())
	a.inbox = &upload.Inbox{
		Log:      r.log,
		Posts:    r.topics.Posted(),
		Receipts: r.topics.Receipts(),
		Shared:   r.coordinator.Shared(),
		Remember: r.plan.Collect.Remember,
		Now:      r.options.Now,
	}
	a.reader <- inspect.NewReader(r.log, r.plan, r.topics)
	return a
}

func (a *apiWorkflow) close() {
	a.end()
	a.inUse.Lock()
	defer a.inUse.Unlock()
	(<-a.reader).Close()
	a.views.closeIdle(0)
	a.inbox.Close()
}

// while calls do, unless the workflow is closed. Closing it stops do, and waits for it.
func (a *apiWorkflow) while(ctx context.Context, do func(context.Context) error) error {
	a.inUse.RLock()
	defer a.inUse.RUnlock()
	if a.life.Err() != nil {
		return httpapi.ErrStopped
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(a.life, stop)()
	if err := do(ctx); err == nil || a.life.Err() == nil {
		return err
	}
	return httpapi.ErrStopped
}

func (a *apiWorkflow) Plan() *plan.Plan                          { return a.runner.plan }
func (a *apiWorkflow) Points(span time.Duration) []monitor.Point { return a.history.Points(span) }

func (a *apiWorkflow) Now() time.Time { return a.runner.options.Now() }

func (a *apiWorkflow) Standing() monitor.Standing {
	r := a.runner
	// A node that has just started is about to know.
	for a.history.Last() == nil && time.Since(a.since) < time.Second {
		time.Sleep(10 * time.Millisecond)
	}
	standing := a.history.Standing(r.plan.Name, time.Now(), r.options.CommitInterval)
	standing.Plan = r.plan.Diagram(r.topics)
	for _, n := range r.node.heard() {
		for _, work := range n.Workflows {
			if work.Name == r.plan.Name && work.Correcting != nil && !n.IsSilent() {
				standing.Correcting = work.Correcting
			}
		}
	}
	return standing
}

// watch looks at the workflow again and again, until ctx ends.
func (a *apiWorkflow) watch(ctx context.Context) {
	// The first looks come sooner, as the workflow's topics may be just about to appear.
	backoff := retry.Backoff{Shortest: monitor.Interval / 20, Longest: monitor.Interval}
	for retry.Sleep(ctx, backoff.Next()) == nil {
		a.views.closeIdle(5 * time.Minute)
		if err := a.look(ctx); err != nil {
			a.history.Fail(err)
		} else {
			backoff.Shortest = monitor.Interval
		}
	}
}

// lookAgain follows an operator's change, so that the standing that they ask for next has it.
func (a *apiWorkflow) lookAgain(ctx context.Context) {
	ctx, stop := context.WithTimeout(ctx, monitor.Interval)
	defer stop()
	_ = a.Inspect(ctx, func(_ context.Context, reader *inspect.Reader) error { // or else the next look does
		totals, err := reader.Totals()
		if err == nil {
			a.history.SetTotals(totals)
		}
		return err
	})
}

// look adds how the workflow stands now to its history.
func (a *apiWorkflow) look(ctx context.Context) error {
	r := a.runner
	b := r.backlog.Load()
	if b == nil {
		return errors.New("the backlog is not known")
	}
	o := monitor.Observation{
		At:      time.Now(),
		Backlog: *b,
		Status:  monitor.NewStatus(r.plan.Name, *b, r.options.BacklogPerWorker),
	}
	o.Status.Embedded = !r.coordinator.Shared()
	workers, collectors, err := r.peers(ctx)
	if err != nil {
		return err
	}
	o.Status.AddNodes(workers, collectors, r.node.heard())
	if last := a.history.Last(); last != nil && len(a.reader) == 0 { // a long request must not pass for an outage
		o.Totals = last.Totals
		a.history.Add(o)
		return nil
	}
	return a.Inspect(ctx, func(_ context.Context, reader *inspect.Reader) (err error) {
		if o.Totals, err = reader.Totals(); err != nil {
			return err
		}
		a.history.Add(o)
		return nil
	})
}

func (a *apiWorkflow) Inspect(ctx context.Context, look func(context.Context, *inspect.Reader) error) error {
	return a.while(ctx, func(ctx context.Context) error { return a.withReader(ctx, look) })
}

// withReader is Inspect for one who is within while already, as calls of that must not nest.
func (a *apiWorkflow) withReader(ctx context.Context, look func(context.Context, *inspect.Reader) error) error {
	select {
	case r := <-a.reader:
		defer func() { a.reader <- r }()
		if err := r.Refresh(ctx); err != nil {
			return err
		}
		return look(ctx, r)
	case <-ctx.Done():
		return fmt.Errorf("the log has not answered: %w", ctx.Err())
	}
}

func (a *apiWorkflow) State(ctx context.Context, partition int, look func(table.Ranger) error) error {
	r := a.runner
	return a.while(ctx, func(ctx context.Context) error {
		work := r.sample().Work
		if _, restoring := work.Restores[partition]; slices.Contains(work.Owned, partition) && !restoring {
			return r.coordinator.Peek(r.topics.State(), partition, look)
		}
		return r.view(ctx, r.topics.State(), partition, func(table txlog.View) error { return look(table) })
	})
}

func (a *apiWorkflow) Post(
	ctx context.Context, key, extension string, content []byte,
) (receipt upload.Receipt, err error) {
	err = a.while(ctx, func(ctx context.Context) error {
		post, err := collector.NewPost(ctx, a.runner.deployment.collectorConfig(), key, extension, content)
		if err == nil {
			receipt, err = a.inbox.Add(ctx, post)
		}
		return err
	})
	return receipt, err
}

func (a *apiWorkflow) Close(ctx context.Context, what collector.Closing) (inspect.Summary, error) {
	return a.issue(ctx, closing(what))
}

func (a *apiWorkflow) Replay(ctx context.Context, request *collector.Request) (inspect.Summary, error) {
	return a.issue(ctx, replaying(request))
}

func (a *apiWorkflow) issue(ctx context.Context, c *collection) (inspect.Summary, error) {
	here := func(ctx context.Context, active *collector.Collector) error {
		return c.runWith(ctx, a.runner.deployment, active)
	}
	err := a.operate(ctx, here, func(ctx context.Context, o Options) error {
		_, err := a.workflow.issue(ctx, o, c)
		return err
	})
	return c.summary, err
}

func (a *apiWorkflow) WithCatalog(ctx context.Context, use func(context.Context, *collector.Collector) error) error {
	return a.operate(ctx, use, func(ctx context.Context, o Options) error {
		return a.workflow.withCatalog(ctx, o, use)
	})
}

// operate hands work to this node's watching collector, by calling here. On a shared log,
// a node that has none calls apart, which takes the catalog for a while as a command does.
func (a *apiWorkflow) operate(
	ctx context.Context,
	here func(context.Context, *collector.Collector) error,
	apart func(context.Context, Options) error,
) error {
	r := a.runner
	defer a.lookAgain(ctx)
	return a.while(ctx, func(ctx context.Context) error {
		select {
		case a.operator <- struct{}{}:
			defer func() { <-a.operator }()
		case <-ctx.Done():
			return ctx.Err()
		}
		request := operatorRequest{ctx: ctx, do: here, done: make(chan error, 1)}
		for r.collecting.Load() || !r.coordinator.Shared() {
			select {
			case r.requests <- request:
				if err := <-request.done; !errors.Is(err, txlog.ErrLost) { // the same work does nothing twice
					return err
				}
			case <-time.After(watchInterval):
			case <-ctx.Done():
				return fmt.Errorf("the collector is busy with a batch: %w", ctx.Err())
			}
		}
		o := r.options
		o.Data = filepath.Join(r.backend.Dir, "for-"+r.plan.Name)
		o.Progress = nil
		o.Server.Listen = ""
		o.Gossip.Bind, o.Gossip.Advertise = "", ""
		return apart(ctx, o)
	})
}
