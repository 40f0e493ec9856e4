package workflow

import (
	"context"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/cluster"
	"example.com/weir/internal/host"
	"example.com/weir/internal/monitor"
)

// node is a process as the rest of a cluster sees it.
type node struct {
	name   string
	gossip *cluster.Gossip // nil when embedded

	mu    sync.Mutex
	parts map[string]*part
}

// serve runs each workflow until one fails or all have returned. One whose
// topics are replaced by a rescale is run again on the new ones.
func (s *site) serve(ctx context.Context, r role, workflows []*Workflow, run func(context.Context, *part) error) (err error) {
	n, api := &node{name: s.host.Name, parts: map[string]*part{}}, ""
	if s.Node.Listen != "" {
		var tokens []string
		for _, token := range s.Node.Tokens {
			tokens = append(tokens, string(token))
		}
		server, err := monitor.Listen(s.Node.Listen, tokens, n.samples)
		if err != nil {
			return err
		}
		defer server.Close()
		api = server.URL
		s.Logger.Info("serving metrics", zap.String("url", api+"/metrics"))
	}
	if s.onKafka() {
		n.gossip, err = cluster.Start(host.Gossip(s.Options), n.name, func() cluster.Node {
			self := cluster.Node{Role: string(r), Type: s.Node.Type, API: api}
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
	group, ctx := errgroup.WithContext(ctx)
	for _, w := range workflows {
		group.Go(func() error {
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
		})
	}
	return group.Wait()
}

func (n *node) samples() (samples []monitor.Sample) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(n.parts)) {
		samples = append(samples, n.parts[name].sample())
	}
	return samples
}
