// Package gossip is the view that nodes have of each other, by gossip.
//
// It is for people and monitors. It never decides who owns a partition, so losing
// it changes no result.
package gossip

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/storage/txlog"
)

var gossipFormat = codec.Format{Name: "gossip", Version: 1}

// Node is what one process says of itself.
type Node struct {
	Name      string    `json:"name"`
	Role      string    `json:"role"`
	Type      string    `json:"node_type,omitempty"`
	API       string    `json:"api,omitempty"`
	Workflows []Work    `json:"workflows,omitempty"`
	AsOf      time.Time `json:"as_of"`
	Stopped   bool      `json:"stopped,omitempty" jsonschema:"it has said goodbye"`
}

// IsSilent reports whether a node that has not stopped has not been heard of for 10 seconds.
func (n Node) IsSilent() bool { return !n.Stopped && time.Since(n.AsOf) > 10*time.Second }

// Work is a node's part in one workflow.
type Work struct {
	Name       string                `json:"name"`
	Collecting bool                  `json:"collecting,omitempty"`
	Trouble    string                `json:"trouble,omitempty"` // with collecting
	Owned      []int                 `json:"partitions,omitempty"`
	Standby    []int                 `json:"standby,omitempty"`
	Lag        int64                 `json:"lag"`
	Restores   map[int]txlog.Restore `json:"restores,omitempty"`
	// WorkerTrouble is why a partition cannot go on.
	WorkerTrouble string      `json:"worker_trouble,omitempty"`
	Correcting    *Correcting `json:"correcting,omitempty"`
}

// Correcting is how far a correction has been worked out.
type Correcting struct {
	By    string  `json:"by"`
	Share float64 `json:"share" jsonschema:"of the input that has been run again, from 0 to 1"`
}

// Config says where to gossip.
type Config struct {
	Bind      string      // host:port; empty is a free port on loopback
	Advertise string      // host:port that others reach this node at, if not Bind
	Key       secret.Text // base64 of 16, 24 or 32 bytes
}

// Validate refuses a Config that would gossip in the clear beyond this machine.
func (c Config) Validate() error {
	_, err := c.memberlist()
	return err
}

func (c Config) memberlist() (*memberlist.Config, error) {
	config := memberlist.DefaultLANConfig()
	config.Label, config.LogOutput = "weir", io.Discard
	// Nodes' states travel with the full exchange, as they outgrow a node's 512 bytes of metadata.
	config.PushPullInterval = time.Second
	config.TCPTimeout = 2 * time.Second
	config.DeadNodeReclaimTime = time.Nanosecond
	bind, err := net.ResolveTCPAddr("tcp", cmp.Or(c.Bind, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("--gossip: %w", err)
	}
	config.BindAddr = "0.0.0.0"
	config.BindPort = bind.Port
	config.AdvertisePort = bind.Port
	if bind.IP != nil {
		config.BindAddr = bind.IP.String()
	}
	local := bind.IP.IsLoopback()
	if c.Advertise != "" {
		advertise, err := net.ResolveTCPAddr("tcp", c.Advertise)
		if err != nil {
			return nil, fmt.Errorf("--gossip-advertise: %w", err)
		}
		if advertise.IP == nil || advertise.IP.IsUnspecified() || advertise.Port == 0 {
			return nil, errors.New("--gossip-advertise needs the host and the port that other nodes can reach")
		}
		config.AdvertiseAddr, config.AdvertisePort = advertise.IP.String(), advertise.Port
		local = local && advertise.IP.IsLoopback()
	}
	const howTo = "set WEIR_GOSSIP_KEY on every node to one output of `openssl rand -base64 32`"
	if c.Key == "" && !local {
		return nil, errors.New("gossip beyond loopback must be encrypted; " + howTo)
	}
	config.SecretKey, err = base64.StdEncoding.DecodeString(string(c.Key))
	if c.Key != "" && (err != nil || memberlist.ValidateKey(config.SecretKey) != nil) {
		return nil, errors.New("the gossip key is not 16, 24 or 32 bytes in base64; " + howTo)
	}
	return config, nil
}

// Gossip is one node's part in the gossip.
type Gossip struct {
	list    *memberlist.Memberlist
	address string
	self    func() Node
	stopped atomic.Bool

	mu    sync.Mutex
	heard map[string]Node
	// members is their addresses, by name. memberlist's own list changes while it is read.
	members map[string]string
}

// Start begins to gossip what self returns. Names must be unique.
func Start(c Config, name string, self func() Node) (*Gossip, error) {
	config, err := c.memberlist()
	if err != nil {
		return nil, err
	}
	g := &Gossip{heard: map[string]Node{}, members: map[string]string{}}
	g.self = func() Node {
		node := self()
		node.Name, node.AsOf, node.Stopped = name, time.Now(), g.stopped.Load()
		if node.Stopped {
			node.Workflows = nil
		}
		return node
	}
	// A restarted node is a new member, so that nobody has to agree first that the old one is dead.
	config.Name = fmt.Sprintf("%s/%x", name, time.Now().UnixNano())
	config.Delegate = delegate{g}
	config.Events = delegate{g}
	if g.list, err = memberlist.Create(config); err != nil {
		return nil, fmt.Errorf("--gossip: %w", err)
	}
	g.address = g.list.LocalNode().Address()
	return g, nil
}

// Address is where others can reach this node.
func (g *Gossip) Address() string { return g.address }

// Meet exchanges state with each address, or only with those that are new.
func (g *Gossip) Meet(addresses []string, onlyNew bool) {
	var meetings sync.WaitGroup
	g.mu.Lock()
	members := slices.Collect(maps.Values(g.members))
	g.mu.Unlock()
	for _, address := range addresses {
		if !onlyNew || !slices.Contains(members, address) {
			// one that does not answer stays out of the view
			meetings.Go(func() { _, _ = g.list.Join([]string{address}) })
		}
	}
	meetings.Wait()
}

// forgetAfter is how long a node stays in the view with no news of it.
const forgetAfter = 30 * time.Second

// Nodes returns the latest word from each node, this one included, by name.
func (g *Gossip) Nodes() []Node {
	self := g.self()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.heard[self.Name] = self
	var nodes []Node
	for name, node := range g.heard {
		if time.Since(node.AsOf) > forgetAfter {
			delete(g.heard, name)
		} else if node.Role != "" {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// Stop says goodbye, without waiting long for anyone to hear.
func (g *Gossip) Stop() {
	g.stopped.Store(true)
	g.mu.Lock()
	members := slices.Collect(maps.Values(g.members))
	g.mu.Unlock()
	told := make(chan struct{})
	go func() {
		g.Meet(slices.DeleteFunc(members, func(address string) bool { return address == g.address }), false)
		close(told)
	}()
	select {
	case <-told:
	case <-time.After(300 * time.Millisecond):
	}
	_ = g.list.Leave(100 * time.Millisecond)
	_ = g.list.Shutdown()
}

// agedNode is a node's state and its age, since nodes' clocks need not agree.
type agedNode struct {
	Node
	Age time.Duration `json:"age"`
}

type delegate struct{ *Gossip }

func (d delegate) LocalState(bool) []byte {
	var nodes []agedNode
	for _, node := range d.Nodes() {
		nodes = append(nodes, agedNode{node, time.Since(node.AsOf)})
	}
	return gossipFormat.Marshal(nodes)
}

func (d delegate) MergeRemoteState(data []byte, _ bool) {
	var nodes []agedNode
	if gossipFormat.Unmarshal(data, &nodes) != nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range nodes {
		// Each hop adds a little, so that a rumour going round cannot stay young.
		r.AsOf = time.Now().Add(-r.Age - 50*time.Millisecond)
		if r.AsOf.After(d.heard[r.Name].AsOf) {
			d.heard[r.Name] = r.Node
		}
	}
}

func (d delegate) NotifyJoin(n *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.members[n.Name] = n.Address()
}

func (d delegate) NotifyLeave(n *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.members, n.Name)
}

func (delegate) NotifyUpdate(*memberlist.Node)   {}
func (delegate) NodeMeta(int) []byte             { return nil }
func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
