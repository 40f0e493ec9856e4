package collect

import (
	"context"
	"encoding/json"
	"path/filepath"

	"go.uber.org/zap"

	"example.com/weir/internal/forward"
	"example.com/weir/internal/ledger"
	"example.com/weir/internal/txlog"
	"example.com/weir/profiles"
)

// publishManifests publishes those of the finished batches, in order and exactly
// once. A collector that cannot see the workers' volume leaves that to a worker.
func (c *Collector) publishManifests(ctx context.Context) error {
	l, folder := c.ledger, c.Plan.Audit.Manifests
	for b := l.Batch(l.Head.Published + 1); b != nil && b.Waiting == 0; b = l.Batch(b.Number + 1) {
		dir, err := filepath.Abs(profiles.Resolve(c.Plan.Dir, folder))
		if err == nil && folder != "" {
			if !forward.IsPrepared(c.Disk, dir, l.Settings.WorkflowID) {
				return nil
			}
			err = c.publishManifest(ctx, b, dir)
		}
		if err != nil {
			return err
		}
		var txn txlog.Txn
		l.Head.Published = b.Number
		l.SaveBatch(&txn, b)
		if err := c.commit(ctx, &txn); err != nil {
			return err
		}
		if err := forward.Sweep(c.Disk, dir, l.Settings.WorkflowID, forward.WholeBatch, b.Number); err != nil {
			c.Logger.Warn("cannot tidy the manifests' folder", zap.Error(err))
		}
	}
	return nil
}

func (c *Collector) publishManifest(ctx context.Context, b *ledger.Batch, dir string) error {
	l := c.ledger
	w := forward.NewWriter(forward.Config{
		Disk: c.Disk, Dir: dir, Shown: c.Plan.Audit.Manifests, Workflow: c.Plan.Name, WorkflowID: l.Settings.WorkflowID,
		Batch: b.Number, Partition: forward.WholeBatch, Token: c.owner.Token(), Extension: "manifest",
	}, &l.Head.Manifest)
	defer func() { _ = w.Close() }() // what matters was synced
	if l.Head.Manifest.Sealed == nil {
		m, err := l.Manifest(c.Plan.Name, b)
		if err != nil {
			return err
		}
		text, _ := json.MarshalIndent(m, "", "  ") // JSON can hold all of it
		w.WriteText(append(text, '\n'))
		if err := w.Seal(); err != nil {
			return err
		}
		if err := c.commit(ctx, &txlog.Txn{}); err != nil {
			return err
		}
	}
	published, err := w.Publish()
	if err == nil {
		b.Manifest = published[0].Name
	}
	return err
}
