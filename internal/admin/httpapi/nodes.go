package httpapi

import (
	"cmp"
	"slices"
	"sync"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/gossip"
)

// Node is the process that a server answers for.
type Node interface {
	Name() string
	Ready() bool
	// Workflows returns the names of those in its files, and Workflow one of those, or nil until it has started.
	Workflows() []string
	Workflow(name string) Workflow
	// Heard returns what gossip says of each node, this one included.
	Heard() []gossip.Node
}

// noNode is a command that serves itself.
type noNode struct{}

func (noNode) Name() string             { return "" }
func (noNode) Ready() bool              { return true }
func (noNode) Workflows() []string      { return nil }
func (noNode) Workflow(string) Workflow { return nil }
func (noNode) Heard() []gossip.Node     { return nil }

func (c Config) nodeRoutes() []route {
	document := sync.OnceValues(func() (any, error) { return openAPI(c.routes()) })
	return []route{
		{pattern: "GET /api/v1/me", summary: "Who the caller is, and which node answers", scope: anywhere, out: me{},
			serve: func(r *request) (any, error) { return me{r.Caller, c.Node.Name()}, nil }},
		{
			pattern: "GET /api/v1/nodes",
			summary: "The nodes of the cluster",
			role:    auth.Observer,
			scope:   anywhere,
			out:     nodes{},
			serve:   c.nodes,
		},
		{
			pattern: "GET /api/v1/openapi.json",
			summary: "This document",
			scope:   anywhere,
			out:     map[string]any{},
			serve:   func(*request) (any, error) { return document() },
		},
	}
}

type me struct {
	auth.Caller
	Node string `json:"node"`
}

type nodes struct {
	Nodes []node `json:"nodes"`
}

type node struct {
	gossip.Node
	Queues  []string `json:"queues,omitempty"`
	Missing bool     `json:"missing,omitempty" jsonschema:"gossip has not heard of it for 10 seconds; as_of says since when"`
}

func (c Config) nodes(r *request) (any, error) {
	all := []node{}
	for _, n := range c.Node.Heard() {
		if n.IsSilent() { // whose partitions others have taken over
			n.Workflows = slices.Clone(n.Workflows)
			for i, w := range n.Workflows {
				n.Workflows[i] = gossip.Work{Name: w.Name}
			}
		}
		all = append(all, node{Node: n, Missing: n.IsSilent()})
		if n.Name == c.Node.Name() && c.Queues != nil {
			all[len(all)-1].Queues = c.Queues.InFiles()
		}
	}
	for _, listed := range c.Peers.Others() {
		i := slices.IndexFunc(all, func(n node) bool { return n.Name == listed.Name })
		if i < 0 {
			i = len(all)
			unseen := gossip.Node{Name: listed.Name, Role: listed.Role, AsOf: listed.At}
			all = append(all, node{Node: unseen, Missing: true})
		}
		all[i].API, all[i].Queues = listed.URL, listed.Queues
	}
	slices.SortFunc(all, func(a, b node) int { return cmp.Compare(a.Name, b.Name) })
	if r.isLimited() {
		all = r.ownNodes(all)
	}
	return nodes{all}, nil
}

// ownNodes returns the nodes that have a limited caller's queues or workflows, and only their part in those.
func (r *request) ownNodes(all []node) []node {
	own := []node{}
	for _, n := range all {
		n.Queues = slices.DeleteFunc(slices.Clone(n.Queues), r.hidesQueue)
		n.Workflows = slices.DeleteFunc(slices.Clone(n.Workflows), func(w gossip.Work) bool {
			return r.hidesWorkflow(w.Name)
		})
		if len(n.Queues)+len(n.Workflows) > 0 {
			own = append(own, n)
		}
	}
	return own
}
