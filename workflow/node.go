package workflow

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/cluster"
	"example.com/weir/internal/host"
	"example.com/weir/internal/monitor"
	"example.com/weir/internal/queues"
	"example.com/weir/internal/server"
)

// node is a process as the rest of a cluster, and its users, see it.
type node struct {
	Options
	role   role
	queues *queues.Service // may be nil
	local  server.Local    // empty unless it listens
	ready  atomic.Bool

	name   string
	gossip *cluster.Gossip // nil when embedded

	mu    sync.Mutex
	parts map[string]*part
}

func newNode(r role, o Options) *node { return &node{Options: o, role: r, parts: map[string]*part{}} }

// listen serves the API while use runs, so also while the log is out of reach.
func (n *node) listen(ctx context.Context, use func(context.Context) error) error {
	if n.Node.Listen == "" {
		return use(ctx)
	}
	listening := func(ctx context.Context) error {
		local := server.LocalToken()
		s, err := server.Listen(n.Node.Listen, server.Config{
			Queues: n.queues, Metrics: monitor.Handler(n.samples, n.queues), Ready: n.ready.Load, Logger: n.Logger,
			Tokens: []server.Token{
				{Name: "admin", Role: server.Admin, Secret: n.Node.AdminToken}, {Name: "observer", Role: server.Observer, Secret: n.Node.ObserverToken}, local,
			},
		})
		if err != nil {
			return err
		}
		defer s.Close()
		n.local = server.Local{URL: s.URL, Token: string(local.Secret)}
		n.Logger.Info("listening", zap.String("url", s.URL))
		return use(ctx)
	}
	if n.queues == nil {
		return listening(ctx)
	}
	return n.queues.Spooling(ctx, filepath.Join(n.Data, string(n.role)+"-spool"), listening)
}

// serve runs the queues and each workflow, until one fails or all have returned.
func (n *node) serve(ctx context.Context, s *site, workflows []*Workflow, run func(context.Context, *part) error) (err error) {
	if n.name, n.gossip = s.host.Name, nil; s.onKafka() {
		n.gossip, err = cluster.Start(host.Gossip(s.Options), n.name, func() cluster.Node {
			self := cluster.Node{Role: string(n.role), Type: s.Node.Type, API: n.local.URL}
			for _, sample := range n.samples() {
				self.Workflows = append(self.Workflows, sample.Work)
			}
			return self
		})
		if err != nil {
			s.Logger.Warn("going on without gossip, so `weir status` will show less of this node", zap.Error(err))
		} else {
			defer n.gossip.Stop()
		}
	}
	if !s.onKafka() && n.role == roleServer {
		withdraw, err := n.local.Announce(n.Data)
		if err != nil {
			return err
		}
		defer withdraw()
	}
	n.ready.Store(true)
	defer n.ready.Store(false)
	group, ctx := errgroup.WithContext(ctx)
	if n.queues != nil {
		group.Go(func() error { return n.queues.With(ctx, s.host, n.queues.Work) })
	}
	for _, w := range workflows {
		group.Go(func() error { return n.serveWorkflow(ctx, s, w, run) })
	}
	return group.Wait()
}

// serveWorkflow runs a workflow again on its new topics when a rescale has replaced them.
func (n *node) serveWorkflow(ctx context.Context, s *site, w *Workflow, run func(context.Context, *part) error) error {
	// The file was read before the rescale, so its count says nothing afterwards.
	for deploy := s.deployAsWritten; ; deploy = s.deploy {
		d, err := deploy(ctx, w)
		if err != nil {
			return err
		}
		p := &part{deployment: d, node: n}
		n.mu.Lock()
		n.parts[w.Name()] = p
		n.mu.Unlock()
		err = alongside(ctx, p.observe, func(ctx context.Context) error { return run(ctx, p) })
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
