package node

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/admin/logout"
	"example.com/weir/internal/admin/monitor"
	"example.com/weir/internal/admin/rpc"
	"example.com/weir/internal/jobs/service"
)

// node is a process as the rest of a cluster, and its users, see it.
type node struct {
	Options
	role      role
	workflows []*Workflow
	names     []string         // of those
	queues    *service.Service // may be nil
	lasting   bool             // it runs until it is stopped

	server  *httpapi.Server // nil unless it listens
	local   httpapi.Local
	peers   rpc.Directory
	logouts *logout.List
	ready   atomic.Bool
	gossip  atomic.Pointer[gossip.Gossip] // nil when embedded

	mu      sync.Mutex
	running gossip.Node // its name and address, once it is on the log
	parts   map[string]*runner
}

func newNode(r role, o Options, workflows ...*Workflow) *node {
	n := &node{Options: o, role: r, workflows: workflows, logouts: logout.NewList(), parts: map[string]*runner{}}
	for _, w := range workflows {
		n.names = append(n.names, w.Name())
	}
	return n
}

// self is what the node says of itself.
func (n *node) self() gossip.Node {
	n.mu.Lock()
	self := n.running
	n.mu.Unlock()
	self.Role, self.Type, self.AsOf = string(n.role), n.Node.Type, time.Now()
	for _, sample := range n.samples() {
		self.Workflows = append(self.Workflows, sample.Work)
	}
	return self
}

func (n *node) heard() []gossip.Node {
	if gossip := n.gossip.Load(); gossip != nil {
		return gossip.Nodes()
	}
	return []gossip.Node{n.self()}
}

// serve runs the queues and each workflow, until one fails or all have returned.
func (n *node) serve(ctx context.Context, s *runtime, run func(context.Context, *runner) error) error {
	if s.onKafka() {
		if gossip, err := gossip.Start(s.Gossip, s.host.NodeName, n.self); err != nil {
			s.Logger.Warn("going on without gossip, so `weir status` will show less of this node", zap.Error(err))
		} else {
			n.gossip.Store(gossip)
			defer gossip.Stop()
			defer n.gossip.Store(nil)
		}
	} else if n.server != nil {
		withdraw, err := n.local.Announce(n.Data)
		if err != nil {
			return err
		}
		defer withdraw()
	}
	n.mu.Lock()
	n.running = gossip.Node{Name: s.host.NodeName, API: n.advertised(n.gossip.Load())}
	n.mu.Unlock()
	n.ready.Store(true)
	defer n.ready.Store(false)
	return alongside(ctx, func(ctx context.Context) error {
		var following sync.WaitGroup
		if n.server != nil {
			following.Go(func() { n.logouts.Follow(ctx, s.log, s.host.TopicPrefix()+"._logouts", s.Logger) })
		}
		if s.onKafka() && n.server != nil {
			n.joinPeers(ctx, s)
		}
		<-ctx.Done()
		following.Wait()
		return nil
	}, func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		if n.queues != nil {
			group.Go(func() error { return n.queues.With(ctx, s.host, n.queues.Work) })
		}
		for _, w := range n.workflows {
			group.Go(func() error { return n.serveWorkflow(ctx, s, w, run) })
		}
		return group.Wait()
	})
}

// serveWorkflow runs a workflow again on its new topics when a rescale has replaced them.
func (n *node) serveWorkflow(ctx context.Context, s *runtime, w *Workflow, run func(context.Context, *runner) error) error {
	// The file was read before the rescale, so its count says nothing afterwards.
	for deploy := s.deployAsWritten; ; deploy = s.deploy {
		d, err := deploy(ctx, w)
		if err != nil {
			return err
		}
		p := &runner{deployment: d, node: n, errands: make(chan operatorRequest), checked: newGate()}
		p.failures = &failures{logger: s.Logger.With(zap.String("workflow", w.Name())), byTask: map[int]error{}}
		p.served = newAPIWorkflow(p, w)
		n.mu.Lock()
		n.parts[w.Name()] = p
		n.mu.Unlock()
		err = alongside(ctx, p.observe, func(ctx context.Context) error { return run(ctx, p) })
		p.served.close()
		if err == nil || ctx.Err() != nil || !d.superseded(ctx) {
			return err
		}
		s.Logger.Info("moving to the rescaled topics", zap.String("workflow", w.Name()))
	}
}

func (n *node) samples() (samples []monitor.Sample) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(n.parts)) {
		samples = append(samples, n.parts[name].sample())
	}
	return samples
}
