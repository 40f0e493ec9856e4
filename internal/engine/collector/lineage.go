package collector

import (
	"cmp"
	"context"
	"errors"

	"go.uber.org/zap"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/lineage"
	"example.com/weir/internal/storage/txlog"
)

// CheckLineage refuses a state that is behind what has been published. It comes before any batch.
// With afresh, it has the state pass over that instead, in the name of an operator.
func (c *Collector) CheckLineage(ctx context.Context, afresh bool, by string) error {
	// During a move no batch can begin, and the state that it goes to may be ahead.
	if c.lineageChecked || c.catalog.Settings.Move != nil {
		return nil
	}
	err := c.withUnknown(ctx, func(u *lineage.Unknown, txn *txlog.Txn) error {
		if !afresh {
			return u.Refusal()
		}
		if u.Refusal() != nil {
			c.Logger.Warn("starting afresh, so input that has been billed is counted again",
				zap.String("workflow", c.Plan.Name))
		}
		if err := u.StartAfresh(ctx, c.catalog, txn, catalog.Action{At: c.Now().UTC(), By: by}); err != nil {
			return err
		}
		return c.commit(ctx, txn)
	})
	c.lineageChecked = err == nil
	return err
}

// Adopt takes the input of the batches that the state does not know of as collected.
func (c *Collector) Adopt(ctx context.Context, by, note string) (adoption lineage.Adoption, err error) {
	if move := c.catalog.Settings.Move; move != nil {
		return adoption, Moving(move)
	}
	err = c.withUnknown(ctx, func(u *lineage.Unknown, txn *txlog.Txn) (err error) {
		adoption, err = u.Adopt(ctx, c.catalog, txn, catalog.Action{At: c.Now().UTC(), By: by, Note: note})
		if err != nil || adoption.Batches == 0 {
			return err
		}
		return c.commit(ctx, txn)
	})
	return adoption, err
}

// restoreRecordTime issues a batch with no input after an adoption. Partitions learn record
// time from the end of a batch, and must have it before a record comes that is late by it.
func (c *Collector) restoreRecordTime(ctx context.Context) error {
	if head := &c.catalog.Head; head.Skipped.Batches == 0 || !head.Times.Passes(catalog.Times{}) {
		return nil
	}
	d := c.newBatchPlan()
	if err := c.readReferences(d); err != nil {
		return err
	}
	return c.runEmptyBatch(ctx, d)
}

func (c *Collector) withUnknown(ctx context.Context, use func(*lineage.Unknown, *txlog.Txn) error) error {
	state := lineage.State{Settings: c.catalog.Settings, Head: c.catalog.Head, Known: c.catalog.Known}
	u, err := lineage.Compare(ctx, c.Plan, c.Disk, state)
	if err == nil {
		defer u.Close()
		err = use(u, &txlog.Txn{})
	}
	err = cmp.Or(c.catalog.Err(), err)
	if errors.Is(err, lineage.ErrUnsafe) {
		return refused(err)
	}
	if err != nil {
		// A collector that has been replaced sees its successor's manifests.
		return c.confirm(ctx, err)
	}
	return nil
}
