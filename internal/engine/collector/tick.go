package collector

import (
	"context"
	"reflect"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/txlog"
)

// isDue reports whether open sessions call for a batch even with no input.
func (c *Collector) isDue(next *batchPlan) bool {
	head := &c.catalog.Head
	last := c.catalog.Batch(head.Batch)
	isNew := last == nil || !reflect.DeepEqual(last.Begin.Closing, next.closing)
	if !next.closing.Through.IsZero() { // even with nothing open, it makes later records late
		return isNew || last.Begin.Digest != c.Plan.Digest()
	}
	if len(c.catalog.Unfinished()) > 0 {
		// What is open is not known until the partitions report, so only a flush cannot wait.
		return next.closing.Flush && c.Plan.HasSessions() && isNew
	}
	if open := (catalog.Held{Sessions: c.catalog.OpenIn(c.Plan)}); open.Count() <= 0 {
		return false
	}
	edited := head.Digest != c.Plan.Digest()
	timedOut := !head.TimeoutAt.IsZero() && !next.clock.Before(head.TimeoutAt)
	recordTimeMoves := head.TimesAt(next.clock, c.Plan.Collect.Topic).Passes(head.Times)
	return next.closing.Flush || edited || timedOut || recordTimeMoves
}

// Tick runs a batch with no input, if a flush, a close or a timeout needs one. For a timeout it does
// not touch the sources, so it leaves a batch that is being collected to its collector.
func (c *Collector) Tick(ctx context.Context) error {
	if c.Closing.IsSet() {
		if err := c.finishOpenBatch(ctx); err != nil {
			return err
		}
	}
	head := &c.catalog.Head
	next := c.newBatchPlan()
	next.closing = c.Closing
	if head.Open != nil || c.catalog.Settings.Move != nil || !c.isDue(next) {
		return nil
	}
	takeReferences := c.reuseReferences
	if c.Closing.IsSet() || head.Digest != c.Plan.Digest() {
		takeReferences = c.readReferences
	}
	if err := takeReferences(next); err != nil {
		return err
	}
	if err := c.CheckLineage(ctx, false, ""); err != nil {
		return err
	}
	return c.runEmptyBatch(ctx, next)
}

// reuseReferences gives a batch the reference files of the last, since a worker that ticks need not have them.
func (c *Collector) reuseReferences(next *batchPlan) error {
	for i := range c.Plan.References {
		reference, err := c.catalog.Reference(i)
		if err != nil {
			return err
		}
		next.references = append(next.references, reference)
	}
	stored, err := c.catalog.LookupFiles()
	if err != nil {
		return err
	}
	return c.keepInUse(stored, next.references)
}

// runEmptyBatch begins and ends a batch that has no input.
func (c *Collector) runEmptyBatch(ctx context.Context, next *batchPlan) error {
	var txn txlog.Txn
	if err := c.begin(ctx, &txn, next); err != nil {
		return err
	}
	if err := c.commit(ctx, &txn); err != nil {
		return err
	}
	return c.finishOpenBatch(ctx)
}
