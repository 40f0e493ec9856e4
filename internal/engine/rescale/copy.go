package rescale

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/partition"
	"example.com/weir/profiles"
)

// copyTo is step 2.
func (c Config) copyTo(ctx context.Context, log txlog.Log, next plan.Topics) error {
	if err := log.Create(ctx, c.Partitions, next.All(len(c.From.Plan.Stages))...); err != nil {
		return err
	}
	l, err := c.copyCatalog(ctx, log, next)
	if err != nil {
		return err
	}
	if err := c.copyRows(ctx, log, next); err != nil {
		return err
	}
	sequences, err := c.lastSequences(ctx)
	if err != nil {
		return err
	}
	var old txlog.View // neighbouring new partitions share an old partition
	oldNumber := -1
	oldCount := c.From.Plan.Partition.MaxScaleFactor
	defer func() {
		if old != nil {
			old.Close()
		}
	}()
	copyInto := func(target *worker.Repartitioner, from int) (err error) {
		if from != oldNumber {
			if old != nil {
				old.Close()
			}
			if old, err = c.From.Log.View(ctx, c.From.Topics.State(), from); err != nil {
				return err
			}
			oldNumber = from
		}
		return target.CopyFrom(ctx, old)
	}
	for p := range c.Partitions {
		owner, err := log.Own(ctx, next.State(), p)
		if err != nil {
			return err
		}
		target := worker.NewRepartitioner(c.From.Plan, l, owner, p, c.Partitions, sequences)
		first, last := partition.Range(p, c.Partitions)
		for from := first.Of(oldCount); err == nil && from <= last.Of(oldCount); from++ {
			err = copyInto(target, from)
		}
		owner.Close()
		if err != nil {
			return fmt.Errorf("copying to partition %d: %w", p, err)
		}
		c.From.Logger.Info("copied", zap.Int("partitions", p+1), zap.Int("of", c.Partitions))
	}
	return nil
}

// lastSequences returns the highest {seq} of any old partition. All new ones go on
// from there, so that no name comes twice.
func (c Config) lastSequences(ctx context.Context) (map[string]int64, error) {
	sequences, from := map[string]int64{}, c.From.Plan
	if !slices.ContainsFunc(from.Destinations(), func(to *profiles.Forward) bool { return to.Name != nil }) {
		return nil, nil
	}
	for p := range from.Partition.MaxScaleFactor {
		old, err := c.From.Log.View(ctx, c.From.Topics.State(), p)
		if err != nil {
			return nil, err
		}
		err = worker.RaiseSequences(sequences, old)
		old.Close()
		if err != nil {
			return nil, err
		}
	}
	return sequences, nil
}

// copyCatalog copies the catalog, the reject logs and history.
func (c Config) copyCatalog(ctx context.Context, log txlog.Log, next plan.Topics) (*catalog.Catalog, error) {
	owner, err := log.Own(ctx, next.Catalog(), 0)
	if err != nil {
		return nil, err
	}
	defer owner.Close()
	for _, t := range []struct{ from, into string }{
		{c.From.Topics.Catalog(), ""}, {c.From.Topics.Rejects(), next.Rejects()},
		{c.From.Topics.Duplicates(), next.Duplicates()},
	} {
		err := c.view(ctx, t.from, 0, func(from table.Reader) error { return c.copyTable(ctx, from, owner, t.into) })
		if err != nil {
			return nil, err
		}
	}
	l, err := catalog.Load(owner)
	if err != nil {
		return nil, err
	}
	if move := l.Settings.Move; move == nil || move.Generation != next.Generation || len(l.Unfinished()) > 0 {
		return nil, errors.New("the ledger has changed since this rescale began; run `weir rescale` again")
	}
	if err := c.copyHistory(ctx, l, owner, next); err != nil {
		return nil, err
	}
	l.Settings.Move = nil
	l.Settings.FileScale = c.FileScale
	l.Head.Sent = make([]int64, c.Partitions)
	l.Head.Spared = nil
	l.Head.References = nil
	l.NoteRescale(c.From.Plan)
	var txn txlog.Txn
	l.Save(&txn)
	l.Status().Save(&txn, next.Backlog())
	return l, owner.Commit(ctx, &txn)
}

// copyRows copies what has been collected from a database, if anything has.
func (c Config) copyRows(ctx context.Context, log txlog.Log, next plan.Topics) error {
	name := c.From.Topics.Rows()
	existing, err := c.From.Log.Topics(ctx, name)
	if err != nil || existing[name] == 0 {
		return err
	}
	if err := log.Create(ctx, 1, txlog.Topic{Name: next.Rows(), Table: true, Single: true}); err != nil {
		return err
	}
	owner, err := log.Own(ctx, next.Rows(), 0)
	if err != nil {
		return err
	}
	defer owner.Close()
	return c.view(ctx, name, 0, func(from table.Reader) error { return c.copyTable(ctx, from, owner, "") })
}

// copyTable copies to the owner's table, or to the one named.
func (c Config) copyTable(ctx context.Context, from table.Reader, owner txlog.Owner, table string) error {
	var txn txlog.Txn
	size := 0
	err := from.Scan(nil, func(key, value []byte) error {
		txn.Writes = append(txn.Writes, txlog.Write{Table: table, Key: slices.Clone(key), Value: slices.Clone(value)})
		size += len(key) + len(value)
		if size < c.From.CommitBytes {
			return nil
		}
		err := owner.Commit(ctx, &txn)
		txn, size = txlog.Txn{}, 0
		return errors.Join(err, ctx.Err())
	})
	if err != nil {
		return err
	}
	return owner.Commit(ctx, &txn)
}
