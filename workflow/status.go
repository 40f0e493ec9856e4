package workflow

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/backlog"
	"example.com/weir/internal/cluster"
	"example.com/weir/internal/host"
	"example.com/weir/internal/txlog/kafka"
	"example.com/weir/rebalance"
)

// Status is how a workflow stands.
type Status struct {
	Workflow       string        `json:"workflow"`
	Partitions     int           `json:"partitions"`
	Backlog        int64         `json:"backlog"` // records waiting in all stages
	DesiredWorkers int           `json:"desired_workers"`
	Lag            []int64       `json:"lag"` // records waiting in each partition's inbox
	Hot            *HotPartition `json:"hot_partition,omitempty"`
	Rescaling      bool          `json:"rescaling,omitempty"`
	Embedded       bool          `json:"embedded,omitempty"`
	Nodes          []NodeStatus  `json:"nodes"`
}

// HotPartition is one with far more records than the others.
type HotPartition struct {
	Partition int     `json:"partition"`
	Records   int64   `json:"records"`
	Times     float64 `json:"times_average"`
}

// NodeStatus is a worker or a watching collector.
type NodeStatus struct {
	Name       string `json:"name"`
	Role       string `json:"role"`
	Active     bool   `json:"active"` // or else it stands by
	Partitions []int  `json:"partitions,omitempty"`
	Lag        int64  `json:"lag"`
	// Heard says whether gossip reached the node. Without it, the rest is not known.
	Heard    bool            `json:"heard"`
	Type     string          `json:"node_type,omitempty"`
	API      string          `json:"api,omitempty"`
	Standby  []int           `json:"standby,omitempty"`
	Restores map[int]Restore `json:"restores,omitempty"`
}

// Restore is how far a node has come with a partition's state.
type Restore = kafka.Restore

// Status reads the backlog from the log, the members from the brokers, and what
// they say of themselves by gossip.
func (w *Workflow) Status(ctx context.Context, o Options) (*Status, error) {
	s := &Status{Workflow: w.Name(), Nodes: []NodeStatus{}}
	return s, w.observe(ctx, o, func(d *deployment) error {
		view, err := d.log.View(ctx, d.topics.Backlog(), 0)
		if err != nil {
			return err
		}
		defer view.Close()
		b, err := backlog.Read(view, d.partitions())
		if err != nil {
			return err
		}
		settings, err := d.settings(ctx)
		if err != nil {
			return err
		}
		s.Partitions, s.Backlog, s.Lag, s.DesiredWorkers = d.partitions(), b.Records, b.Lag, b.DesiredWorkers(d.Node.BacklogPerWorker)
		s.Rescaling, s.Embedded = settings.Move != nil, !d.onKafka()
		if partition, times, hot := b.Hot(); hot {
			s.Hot = &HotPartition{partition, b.Load[partition], times}
		}
		if s.Embedded {
			return nil
		}
		return d.addNodes(ctx, s)
	})
}

func (d *deployment) addNodes(ctx context.Context, s *Status) error {
	workers, collectors, err := d.peers(ctx)
	if err != nil {
		return err
	}
	var heard []cluster.Node
	if gossip, err := cluster.Start(host.Gossip(d.Options), host.NamePrefix()+"status", func() cluster.Node { return cluster.Node{} }); err != nil {
		d.Logger.Warn("going on without gossip", zap.Error(err))
	} else {
		gossip.Meet(reachable(slices.Concat(workers, collectors)), false)
		heard = gossip.Nodes()
		gossip.Stop()
	}
	for _, peer := range collectors {
		s.addNode(roleCollector, peer, heard)
	}
	for _, peer := range workers {
		s.addNode(roleWorker, peer, heard)
	}
	return nil
}

func (s *Status) addNode(r role, peer rebalance.Peer, heard []cluster.Node) {
	n := NodeStatus{Name: peer.Instance, Role: string(r), Active: len(peer.Owned) > 0}
	var work cluster.Work
	if i := slices.IndexFunc(heard, func(node cluster.Node) bool { return node.Name == n.Name }); i >= 0 {
		n.Heard, n.Type, n.API = true, heard[i].Type, heard[i].API
		if j := slices.IndexFunc(heard[i].Workflows, func(w cluster.Work) bool { return w.Name == s.Workflow }); j >= 0 {
			work = heard[i].Workflows[j]
		}
	} else {
		for _, partition := range peer.Owned {
			work.Owned = append(work.Owned, int(partition))
		}
		work.Collecting = n.Active
	}
	// The brokers show no assignment during a rebalance, so a node's own word comes first.
	if n.Active = work.Collecting; r == roleWorker {
		n.Active, n.Partitions, n.Standby, n.Restores = len(work.Owned) > 0, work.Owned, work.Standby, work.Restores
	}
	for _, partition := range n.Partitions {
		if partition >= 0 && partition < len(s.Lag) {
			n.Lag += s.Lag[partition]
		}
	}
	s.Nodes = append(s.Nodes, n)
}
