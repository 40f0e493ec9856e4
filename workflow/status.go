package workflow

import (
	"context"

	"example.com/weir/internal/admin/monitor"
)

// Status returns the workflow's backlog, and on Kafka its workers and watching collectors.
// It fails if the workflow has not run.
func (w *Workflow) Status(ctx context.Context, o Options) (*Status, error) {
	status, err := w.inner.Status(ctx, o.internal())
	return statusOf(status), err
}

// Status is a workflow's backlog, and the nodes that work on it.
type Status struct {
	Workflow   string `json:"workflow"`
	Partitions int    `json:"partitions"`
	// Backlog is the records that wait in all stages.
	Backlog int64 `json:"backlog"`
	// Unread is an estimate of the records that the collector has found, and not yet sent to a stage.
	Unread int64 `json:"unread"`
	// DesiredWorkers is how many those two call for.
	DesiredWorkers int `json:"desired_workers"`
	// Lag is the records that wait in each partition's inbox.
	Lag []int64 `json:"lag"`
	// Load is each partition's lag, and what it has taken of its latest batch.
	Load      []int64       `json:"load"`
	Hot       *HotPartition `json:"hot_partition,omitempty"`
	Rescaling bool          `json:"rescaling,omitempty"`
	Embedded  bool          `json:"embedded,omitempty"`
	Nodes     []NodeStatus  `json:"nodes"`

	// HistoryFrom is the first batch that can be corrected, or 0.
	HistoryFrom  uint64 `json:"history_from,omitempty"`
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
	Name       string `json:"name"`
	Role       string `json:"role"`   // worker or collector
	Active     bool   `json:"active"` // or else it stands by
	Partitions []int  `json:"partitions,omitempty"`
	Lag        int64  `json:"lag"`
	// Heard means that gossip reached the node. Without that the fields below are not known.
	Heard    bool            `json:"heard"`
	Type     string          `json:"node_type,omitempty"`
	API      string          `json:"api,omitempty"`
	Standby  []int           `json:"standby,omitempty"`
	Restores map[int]Restore `json:"restores,omitempty"` // by partition
	// Trouble is why the node cannot go on, while it keeps trying.
	Trouble string `json:"trouble,omitempty"`
}

// Restore is how far a node has come in loading a partition's state.
type Restore struct {
	Percent     int `json:"percent"`
	SecondsLeft int `json:"seconds_left"`
}

func statusOf(s *monitor.Status) *Status {
	return &Status{
		Workflow:       s.Workflow,
		Partitions:     s.Partitions,
		Backlog:        s.Backlog,
		Unread:         s.Unread,
		DesiredWorkers: s.DesiredWorkers,
		Lag:            s.Lag,
		Load:           s.Load,
		Hot:            (*HotPartition)(s.Hot),
		Rescaling:      s.Rescaling,
		Embedded:       s.Embedded,
		Nodes:          convertAll(s.Nodes, nodeStatusOf),
		HistoryFrom:    s.HistoryFrom,
		HistoryBytes:   s.HistoryBytes,
	}
}

func nodeStatusOf(n monitor.NodeStatus) NodeStatus {
	status := NodeStatus{
		Name:       n.Name,
		Role:       n.Role,
		Active:     n.Active,
		Partitions: n.Partitions,
		Lag:        n.Lag,
		Heard:      n.Heard,
		Type:       n.Type,
		API:        n.API,
		Standby:    n.Standby,
		Trouble:    n.Trouble,
	}
	if n.Restores != nil {
		status.Restores = map[int]Restore{}
	}
	for partition, restore := range n.Restores {
		status.Restores[partition] = Restore(restore)
	}
	return status
}
