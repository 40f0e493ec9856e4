package collector

import (
	"context"

	"example.com/weir/internal/storage/txlog"
)

// isDue reports whether open sessions call for a batch even with no input.
func (c *Collector) isDue(next *batchPlan) bool {
	head := &c.catalog.Head
	if unfinished := c.catalog.Unfinished(); len(unfinished) > 0 {
		// What is open is not known until the partitions report, so only a flush cannot wait.
		return next.flush && c.Plan.HasSessions() && !unfinished[len(unfinished)-1].Begin.Flush
	}
	if head.Held.Count() <= 0 {
		return false
	}
	edited := head.Digest != c.Plan.Digest()
	timedOut := !head.TimeoutAt.IsZero() && !next.clock.Before(head.TimeoutAt)
	recordTimeMoves := head.TimesAt(next.clock, c.Plan.Collect.Topic).Record.After(head.Times.Record)
	return next.flush || edited || timedOut || recordTimeMoves
}

// Tick runs a batch with no input, if a flush or a timeout needs one. For a timeout it does
// not touch the sources, so it leaves a batch that is being collected to its collector.
func (c *Collector) Tick(ctx context.Context) error {
	if c.Flush {
		if err := c.finishOpenBatch(ctx); err != nil {
			return err
		}
	}
	head := &c.catalog.Head
	next := c.newBatchPlan()
	next.flush = c.Flush
	if head.Open != nil || c.catalog.Settings.Move != nil || !c.isDue(next) {
		return nil
	}
	takeReferences := c.reuseReferences
	if c.Flush || head.Digest != c.Plan.Digest() {
		takeReferences = c.readReferences
	}
	if err := takeReferences(next); err != nil {
		return err
	}
	if err := c.CheckHistory(ctx, false, ""); err != nil {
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
	return nil
}

// runEmptyBatch begins and ends a batch that has no input.
func (c *Collector) runEmptyBatch(ctx context.Context, next *batchPlan) error {
	var txn txlog.Txn
	c.begin(&txn, next)
	if err := c.commit(ctx, &txn); err != nil {
		return err
	}
	return c.finishOpenBatch(ctx)
}
