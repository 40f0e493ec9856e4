package node

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/admin/monitor"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog"
)

// What Status gives.
type (
	// Status is how a workflow stands.
	Status = monitor.Status
	// HotPartition is one with far more records than the others.
	HotPartition = monitor.HotPartition
	// NodeStatus is a worker or a watching collector.
	NodeStatus = monitor.NodeStatus
	// Restore is how far a node has come with a partition's state.
	Restore = txlog.Restore
)

// Status reads the backlog from the log, the members from the brokers, and what
// they say of themselves by gossip.
func (w *Workflow) Status(ctx context.Context, o Options) (*Status, error) {
	s := &Status{Workflow: w.Name(), Nodes: []NodeStatus{}}
	return s, w.observe(ctx, o, func(d *deployment) error {
		settings, err := d.settings(ctx)
		if err != nil {
			return err
		}
		err = d.view(ctx, d.topics.Backlog(), 0, func(table txlog.View) error {
			b, err := backlog.Read(table, d.partitions())
			if err == nil {
				*s = monitor.NewStatus(w.Name(), b, d.Node.BacklogPerWorker)
			}
			return err
		})
		s.Rescaling, s.Embedded = settings.Move != nil, !d.onKafka()
		if err != nil || s.Embedded {
			return err
		}
		return d.addNodes(ctx, s)
	})
}

func (d *deployment) addNodes(ctx context.Context, s *Status) error {
	workers, collectors, err := d.peers(ctx)
	if err != nil {
		return err
	}
	var heard []gossip.Node
	if gossip, err := gossip.Start(backend.Gossip(d.Options), backend.NamePrefix()+"status", func() gossip.Node { return gossip.Node{} }); err != nil {
		d.Logger.Warn("going on without gossip", zap.Error(err))
	} else {
		gossip.Meet(reachable(slices.Concat(workers, collectors)), false)
		heard = gossip.Nodes()
		gossip.Stop()
	}
	s.AddNodes(workers, collectors, heard)
	return nil
}
