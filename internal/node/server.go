package node

import (
	"context"
	"net"
	"net/url"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/admin/monitor"
	"example.com/weir/internal/admin/rpc"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
	"example.com/weir/rebalance"
)

// listen serves the API while use runs, so also while the log is out of reach.
func (n *node) listen(ctx context.Context, use func(context.Context) error) error {
	n.makeOutputInData()
	if n.Server.Listen == "" {
		if n.Server.Access != "" {
			_, _ = profiles.LoadAccess(n.Server.Access) // only so that its secrets are kept from commands
		}
		if _, err := os.Stat(n.spoolDir()); err == nil { // it may hold jobs from when this node listened
			return n.spooling(ctx, use)
		}
		return use(ctx)
	}
	guard, err := n.guard()
	if err != nil {
		return err
	}
	listening := func(ctx context.Context) error {
		local := httpapi.LocalToken()
		guard.Tokens = append(guard.Tokens, local)
		n.server, err = httpapi.Listen(n.Server.Listen, n.Server.ListenCert, n.Server.ListenKey, httpapi.Config{
			Guard: guard, Logouts: n.logouts, Node: apiNode{n}, Peers: &n.peers,
			Queues: n.queues, Metrics: monitor.Handler(n.samples, n.queues), Logger: n.Logger,
		})
		if err != nil {
			return err
		}
		defer n.server.Close()
		n.local = httpapi.Local{URL: n.server.URL, Token: string(local.Secret), Pin: n.server.Pin}
		n.Logger.Info("listening", zap.String("url", n.server.URL))
		if n.Server.Listening != nil {
			n.Server.Listening(n.server.URL)
		}
		return use(ctx)
	}
	return n.spooling(ctx, listening)
}

func (n *node) spoolDir() string { return filepath.Join(n.Data, string(n.role)+"-spool") }

func (n *node) spooling(ctx context.Context, use func(context.Context) error) error {
	if n.queues == nil || !backend.OnKafka(n.Options.Options) {
		return use(ctx)
	}
	backend.Protect(n.Options.Options, n.spoolDir())
	return n.queues.Spooling(ctx, n.spoolDir(), use)
}

func (n *node) guard() (*auth.Guard, error) {
	g := &auth.Guard{}
	if n.Server.Access != "" {
		access, err := profiles.LoadAccess(n.Server.Access)
		if err != nil {
			return nil, err
		}
		g = auth.NewGuard(access)
	}
	// Of two that are given the same secret, the one that can do less counts.
	for _, token := range []struct {
		role   auth.Role
		secret secret.Text
	}{{auth.Enqueuer, n.Server.EnqueueToken}, {auth.Observer, n.Server.ObserverToken}, {auth.Admin, n.Server.AdminToken}} {
		g.Tokens = append(g.Tokens, auth.Token{
			Caller: auth.Caller{Name: string(token.role), Role: token.role}, Secret: token.secret,
		})
	}
	return g, nil
}

// advertised is the server's URL as other nodes should call it.
func (n *node) advertised(gossip *gossip.Gossip) string {
	u, err := url.Parse(n.local.URL)
	if err != nil || n.server == nil || !n.server.Everywhere || gossip == nil {
		return n.local.URL
	}
	host, _, _ := net.SplitHostPort(gossip.Address()) // memberlist has joined them
	u.Host = net.JoinHostPort(host, u.Port())
	return u.String()
}

// joinPeers lists this node's API on the brokers. That also brings together in gossip the nodes that share no workflow.
func (n *node) joinPeers(ctx context.Context, s *runtime) {
	gossip := n.gossip.Load()
	self := rpc.Node{
		Name: s.host.NodeName, Role: string(n.role), URL: n.advertised(gossip), Pin: n.local.Pin, Workflows: n.names,
	}
	if gossip != nil {
		self.Gossip = gossip.Address()
	}
	if n.queues != nil {
		self.Queues = n.queues.InFiles()
	}
	n.peers.Join(ctx, s.log, s.Kafka.TopicPrefix+"._nodes", self, s.Logger, func() {
		var others []rebalance.Peer
		for _, other := range n.peers.Others() {
			others = append(others, rebalance.Peer{Instance: other.Name, Address: other.Gossip})
		}
		if gossip != nil {
			gossip.Meet(reachable(others), true)
		}
	})
}

// apiNode is a node as its server sees it.
type apiNode struct{ *node }

func (n apiNode) Name() string        { return n.self().Name }
func (n apiNode) Ready() bool         { return n.ready.Load() }
func (n apiNode) Workflows() []string { return n.names }

func (n apiNode) Heard() []gossip.Node { return n.heard() }

func (n apiNode) Workflow(name string) httpapi.Workflow {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.parts[name]; p != nil {
		return p.served
	}
	return nil
}
