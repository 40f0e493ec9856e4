// Package monitor says how workflows and queues stand, to people and to Prometheus.
package monitor

import (
	"slices"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/rebalance"
)

// Status is how a workflow stands.
type Status struct {
	Workflow       string        `json:"workflow"`
	Partitions     int           `json:"partitions"`
	Backlog        int64         `json:"backlog" jsonschema:"records waiting in all stages"`
	Unread         int64         `json:"unread" jsonschema:"an estimate of the records found and not yet sent"`
	DesiredWorkers int           `json:"desired_workers"`
	Lag            []int64       `json:"lag" jsonschema:"records waiting in each partition's inbox"`
	Load           []int64       `json:"load" jsonschema:"each partition's lag, and what it has taken of its latest batch"`
	Hot            *HotPartition `json:"hot_partition,omitempty"`
	Rescaling      bool          `json:"rescaling,omitempty"`
	Embedded       bool          `json:"embedded,omitempty"`
	Nodes          []NodeStatus  `json:"nodes"`

	HistoryFrom  uint64 `json:"history_from,omitempty" jsonschema:"the first batch that can be corrected"`
	HistoryBytes int64  `json:"history_bytes"`
}

// HotPartition is one with far more records than the others.
type HotPartition struct {
	Partition int     `json:"partition"`
	Records   int64   `json:"records"`
	Times     float64 `json:"times_average"`
}

// NodeStatus is a worker or a watching collector.
type NodeStatus struct {
	Name       string                `json:"name"`
	Role       string                `json:"role"`
	Active     bool                  `json:"active" jsonschema:"or else it stands by"`
	Partitions []int                 `json:"partitions,omitempty"`
	Lag        int64                 `json:"lag"`
	Heard      bool                  `json:"heard" jsonschema:"whether gossip reached the node; without that the rest is not known"`
	Type       string                `json:"node_type,omitempty"`
	API        string                `json:"api,omitempty"`
	Standby    []int                 `json:"standby,omitempty"`
	Restores   map[int]txlog.Restore `json:"restores,omitempty"`
	Trouble    string                `json:"trouble,omitempty" jsonschema:"why the node cannot go on, while it keeps trying"`
}

// The roles of a NodeStatus.
const (
	Worker    = "worker"
	Collector = "collector"
)

// NewStatus returns one with no nodes.
func NewStatus(workflow string, b backlog.Backlog, backlogPerWorker int64) Status {
	s := Status{
		Workflow:       workflow,
		Partitions:     len(b.Lag),
		Backlog:        b.Records,
		Unread:         b.Unread,
		DesiredWorkers: b.DesiredWorkers(backlogPerWorker),
		Lag:            b.Lag,
		Load:           b.Load,
		Rescaling:      b.Catalog.Moving,
		HistoryFrom:    b.Catalog.HistoryFrom,
		HistoryBytes:   b.Catalog.HistoryBytes,
		Nodes:          []NodeStatus{},
	}
	if partition, times, hot := b.Hot(); hot {
		s.Hot = &HotPartition{partition, b.Load[partition], times}
	}
	return s
}

// AddNodes adds the members of the two groups, with what they say of themselves by gossip.
func (s *Status) AddNodes(workers, collectors []rebalance.Peer, heard []gossip.Node) {
	for _, peer := range collectors {
		s.addNode(Collector, peer, heard)
	}
	for _, peer := range workers {
		s.addNode(Worker, peer, heard)
	}
}

func (s *Status) addNode(role string, peer rebalance.Peer, heard []gossip.Node) {
	n := NodeStatus{Name: peer.Instance, Role: role, Active: len(peer.Owned) > 0}
	var work gossip.Work
	isIt := func(node gossip.Node) bool { return node.Name == n.Name && !node.IsSilent() }
	if i := slices.IndexFunc(heard, isIt); i >= 0 {
		n.Heard = true
		n.Type = heard[i].Type
		n.API = heard[i].API
		if j := slices.IndexFunc(heard[i].Workflows, func(w gossip.Work) bool { return w.Name == s.Workflow }); j >= 0 {
			work = heard[i].Workflows[j]
		}
	} else {
		for _, partition := range peer.Owned {
			work.Owned = append(work.Owned, int(partition))
		}
		work.Collecting = n.Active
	}
	// The brokers show no assignment during a rebalance, so a node's own word comes first.
	if role == Worker {
		n.Active = len(work.Owned) > 0
		n.Partitions = work.Owned
		n.Standby = work.Standby
		n.Restores = work.Restores
		n.Trouble = work.WorkerTrouble
	} else {
		n.Active, n.Trouble = work.Collecting, work.Trouble
	}
	for _, partition := range n.Partitions {
		if partition >= 0 && partition < len(s.Lag) {
			n.Lag += s.Lag[partition]
		}
	}
	s.Nodes = append(s.Nodes, n)
}

// Owners returns each partition's worker: empty for none, and also if two claim it for a moment.
func (s *Status) Owners() []string {
	owners := make([]string, s.Partitions)
	claims := make([]int, s.Partitions)
	for _, n := range s.Nodes {
		for _, partition := range n.Partitions {
			if partition < 0 || partition >= len(owners) {
				continue
			}
			claims[partition]++
			if claims[partition] == 1 {
				owners[partition] = n.Name
			} else {
				owners[partition] = ""
			}
		}
	}
	return owners
}
