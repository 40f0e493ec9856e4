package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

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

// apiWorkflow is a part as its node's server sees it. No request touches the log once it is closed.
type apiWorkflow struct {
	part     *runner
	workflow *Workflow
	since    time.Time
	history  monitor.History
	inbox    *upload.Inbox
	reader   chan *inspect.Reader // taken while in use
	operator chan struct{}        // held to take the ledger
	redoing  sync.Mutex

	life  context.Context
	end   context.CancelFunc
	inUse sync.RWMutex
}

func newAPIWorkflow(p *runner, w *Workflow) *apiWorkflow {
	s := &apiWorkflow{
		part:     p,
		workflow: w,
		since:    time.Now(),
		reader:   make(chan *inspect.Reader, 1),
		operator: make(chan struct{}, 1),
	}
	s.life, s.end = context.WithCancel(context.Background())
	s.inbox = &upload.Inbox{
		Log: p.log, Posts: p.topics.Posted(), Receipts: p.topics.Receipts(),
		Shared: p.onKafka(), Remember: p.plan.Collect.Remember, Now: p.Now,
	}
	s.reader <- inspect.NewReader(p.log, p.plan, p.topics)
	return s
}

func (s *apiWorkflow) close() {
	s.end()
	s.inUse.Lock()
	defer s.inUse.Unlock()
	(<-s.reader).Close()
	s.inbox.Close()
}

func (s *apiWorkflow) while(ctx context.Context, do func(context.Context) error) error {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.life.Err() != nil {
		return httpapi.ErrStopped
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(s.life, stop)()
	if err := do(ctx); err == nil || s.life.Err() == nil {
		return err
	}
	return httpapi.ErrStopped
}

func (s *apiWorkflow) Plan() *plan.Plan                          { return s.part.plan }
func (s *apiWorkflow) Points(span time.Duration) []monitor.Point { return s.history.Points(span) }

func (s *apiWorkflow) Standing() monitor.Standing {
	p := s.part
	for s.history.Last() == nil && time.Since(s.since) < time.Second { // a node that has just started is about to know
		time.Sleep(10 * time.Millisecond)
	}
	standing := s.history.Standing(p.plan.Name, time.Now(), p.CommitInterval)
	standing.Plan = p.plan.Diagram(p.topics)
	return standing
}

// watch looks at the workflow again and again, until ctx ends.
func (s *apiWorkflow) watch(ctx context.Context) {
	// The first looks come sooner, as the workflow's topics may be just about to appear.
	backoff := retry.Backoff{Shortest: monitor.Interval / 20, Longest: monitor.Interval}
	for retry.Sleep(ctx, backoff.Next()) == nil {
		if err := s.look(ctx); err != nil {
			s.history.Fail(err)
		} else {
			backoff.Shortest = monitor.Interval
		}
	}
}

func (s *apiWorkflow) look(ctx context.Context) error {
	p, o := s.part, monitor.Observation{}
	b := p.backlog.Load()
	if b == nil {
		return errors.New("the backlog is not known")
	}
	o.At, o.Backlog, o.Status = time.Now(), *b, monitor.NewStatus(p.plan.Name, *b, p.BacklogPerWorker)
	o.Status.Embedded = !p.onKafka()
	if o.Status.Embedded {
		o.Status.AddEmbedded(p.node.self())
	} else if workers, collectors, err := p.peers(ctx); err != nil {
		return err
	} else {
		o.Status.AddNodes(workers, collectors, p.node.heard())
	}
	if last := s.history.Last(); last != nil && len(s.reader) == 0 { // a long request must not pass for an outage
		o.Totals = last.Totals
		s.history.Add(o)
		return nil
	}
	return s.Inspect(ctx, func(_ context.Context, r *inspect.Reader) error {
		o.Totals = r.Totals()
		s.history.Add(o)
		return nil
	})
}

func (s *apiWorkflow) Inspect(ctx context.Context, look func(context.Context, *inspect.Reader) error) error {
	return s.while(ctx, func(ctx context.Context) error {
		select {
		case r := <-s.reader:
			defer func() { s.reader <- r }()
			if err := r.Refresh(ctx); err != nil {
				return err
			}
			return look(ctx, r)
		case <-ctx.Done():
			return fmt.Errorf("the log has not answered: %w", ctx.Err())
		}
	})
}

func (s *apiWorkflow) State(ctx context.Context, partition int, look func(table.Ranger) error) error {
	p := s.part
	return s.while(ctx, func(ctx context.Context) error {
		work := p.sample().Work
		if _, restoring := work.Restores[partition]; slices.Contains(work.Owned, partition) && !restoring {
			return p.kafka.Peek(p.topics.State(), partition, look)
		}
		return p.view(ctx, p.topics.State(), partition, func(table txlog.View) error { return look(table) })
	})
}

func (s *apiWorkflow) Post(ctx context.Context, key, extension string, content []byte) (receipt upload.Receipt, err error) {
	err = s.while(ctx, func(ctx context.Context) error {
		post, err := collector.NewPost(ctx, s.part.deployment.collectConfig(), key, extension, content)
		if err == nil {
			receipt, err = s.inbox.Add(ctx, post)
		}
		return err
	})
	return receipt, err
}

func (s *apiWorkflow) Flush(ctx context.Context) (inspect.Summary, error) {
	return s.issue(ctx, flushing())
}

func (s *apiWorkflow) Replay(ctx context.Context, r *collector.Request) (inspect.Summary, error) {
	return s.issue(ctx, replaying(r))
}

func (s *apiWorkflow) Correct(ctx context.Context, r *collector.Request, texts map[string][]byte) error {
	return s.withLedger(ctx, func(ctx context.Context, c *collector.Collector) error {
		return c.Correct(ctx, r, texts)
	})
}

func (s *apiWorkflow) WriteOff(ctx context.Context, r *collector.Request) error {
	return s.withLedger(ctx, func(ctx context.Context, c *collector.Collector) error { return c.WriteOff(ctx, r) })
}

func (s *apiWorkflow) issue(ctx context.Context, c *collection) (inspect.Summary, error) {
	err := s.operate(ctx, c.runWith, func(ctx context.Context, o Options) error {
		_, err := s.workflow.issue(ctx, o, c)
		return err
	})
	return c.summary, err
}

func (s *apiWorkflow) withLedger(ctx context.Context, use func(context.Context, *collector.Collector) error) error {
	return s.operate(ctx, use, func(ctx context.Context, o Options) error { return s.workflow.withLedger(ctx, o, use) })
}

// operate hands work to this node's watching collector. On Kafka a node that has
// none takes the ledger for a while, as a command does.
func (s *apiWorkflow) operate(
	ctx context.Context, here func(context.Context, *collector.Collector) error, apart func(context.Context, Options) error,
) error {
	p := s.part
	return s.while(ctx, func(ctx context.Context) error {
		select {
		case s.operator <- struct{}{}:
			defer func() { <-s.operator }()
		case <-ctx.Done():
			return ctx.Err()
		}
		for e := (operatorRequest{ctx, here, make(chan error, 1)}); !p.onKafka() || p.collecting.Load(); {
			select {
			case p.errands <- e:
				if err := <-e.done; !errors.Is(err, txlog.ErrLost) { // the same work does nothing twice
					return err
				}
			case <-time.After(watchInterval):
			case <-ctx.Done():
				return fmt.Errorf("the collector is busy with a batch: %w", ctx.Err())
			}
		}
		o := p.Options
		o.Data = filepath.Join(p.host.Dir, "for-"+p.plan.Name)
		o.Progress = nil
		o.Server.Listen, o.Gossip.Bind, o.Gossip.Advertise = "", "", ""
		return apart(ctx, o)
	})
}
