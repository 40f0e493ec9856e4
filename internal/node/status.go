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

// Status reads the backlog from the log, the members from the brokers, and what
// they say of themselves by gossip.
func (w *Workflow) Status(ctx context.Context, o Options) (*monitor.Status, error) {
	s := &monitor.Status{Workflow: w.Name(), Nodes: []monitor.NodeStatus{}}
	return s, w.observe(ctx, o, func(d *deployment) error {
		settings, err := d.settings(ctx)
		if err != nil {
			return err
		}
		err = d.view(ctx, d.topics.Backlog(), 0, func(table txlog.View) error {
			b, err := backlog.Read(table, d.partitions())
			if err == nil {
				*s = monitor.NewStatus(w.Name(), b, d.options.BacklogPerWorker)
			}
			return err
		})
		s.Rescaling = settings.Move != nil
		s.Embedded = !d.coordinator.Shared()
		if err != nil || s.Embedded {
			return err
		}
		return d.addNodes(ctx, s)
	})
}

func (d *deployment) addNodes(ctx context.Context, s *monitor.Status) error {
	workers, collectors, err := d.peers(ctx)
	if err != nil {
		return err
	}
	var heard []gossip.Node
	silent := func() gossip.Node { return gossip.Node{} }
	if gossip, err := gossip.Start(d.options.Gossip, backend.NamePrefix()+"status", silent); err != nil {
		d.logger.Warn("going on without gossip", zap.Error(err))
	} else {
		gossip.Meet(reachable(slices.Concat(workers, collectors)), false)
		heard = gossip.Nodes()
		gossip.Stop()
	}
	s.AddNodes(workers, collectors, heard)
	return nil
}
