package rescale

import (
	"context"
	"errors"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// copyHistory deals the streams out again. What earlier batches have to undo is in terms of the
// old partitions' state, so it adds a snapshot of that to the last of them.
func (c Config) copyHistory(ctx context.Context, l *catalog.Catalog, owner txlog.Owner, next plan.Topics) error {
	to := history.Table{Name: next.History(), Partitions: c.Partitions}
	old := c.From.Plan.Partition.MaxScaleFactor
	var txn txlog.Txn
	size := 0
	commit := func() error {
		err := owner.Commit(ctx, &txn)
		txn, size = txlog.Txn{}, 0
		return errors.Join(err, ctx.Err())
	}
	for partition := range old {
		err := c.view(ctx, c.From.Topics.History(), partition, func(from table.Reader) error {
			return from.Scan(nil, func(key, value []byte) error {
				size += len(value)
				if err := to.Copy(&txn, key, value); err != nil || size < c.From.CommitBytes {
					return err
				}
				return commit()
			})
		})
		if err != nil {
			return err
		}
	}

	last := l.Batch(l.Head.Batch)
	if last == nil || !l.Head.HasHistory(last.Number) || last.RescaledFrom > 0 {
		return commit()
	}
	for partition := range old {
		err := c.view(ctx, c.From.Topics.State(), partition, func(state table.Reader) error {
			return to.AddSnapshot(&txn, history.Stream{Batch: last.Number, Writer: partition}, &last.History, state,
				c.From.CommitBytes, commit)
		})
		if err != nil {
			return err
		}
	}
	last.RescaledFrom = old
	l.SaveBatch(&txn, last)
	return commit()
}

func (c Config) view(ctx context.Context, name string, partition int, look func(table.Reader) error) error {
	view, err := c.From.Log.View(ctx, name, partition)
	if err != nil {
		return err
	}
	defer view.Close()
	return look(view)
}
