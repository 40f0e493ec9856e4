package collector

import (
	"cmp"
	"context"

	"go.uber.org/zap"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/storage/txlog"
)

// begin adds a plan to the catalog as the open batch, and announces that to every partition.
func (c *Collector) begin(ctx context.Context, txn *txlog.Txn, next *batchPlan) error {
	if c.finder == nil {
		if err := c.prepareTables(ctx, next); err != nil {
			return err
		}
	}
	before := c.catalog.Standing()
	c.advanceHead(next)
	b := c.newBatch(next)
	if b.Begin.History {
		c.addJournal(txn, b, next, before)
	}
	c.catalog.AddBatch(txn, b, next.files)
	announced := c.announcement(b, next)
	announced.References = c.saveReferences(txn, next.references)
	c.catalog.Head.Skipped = catalog.Skipped{} // the partitions are told once
	marker := frame.Marker(frame.KindBegin, b.Number, announced)
	for partition := range c.Plan.Partition.MaxScaleFactor {
		txn.Send(c.Topics.Stage(0), partition, marker)
	}
	c.releaseKeys(txn, next.keyRelease)
	c.Logger.Debug("began a batch", zap.Uint64("batch", b.Number), zap.Int("files", len(next.files)))
	return nil
}

// advanceHead moves the catalog on to a new batch, which is open and has sent nothing.
func (c *Collector) advanceHead(next *batchPlan) {
	p := c.Plan
	head := &c.catalog.Head
	head.NoteClosing(p, next.clock, next.closing)
	head.Batch++
	head.Clock = next.clock
	head.Digest = p.Digest()
	head.Open = &catalog.Progress{Sent: make([]int64, p.Partition.MaxScaleFactor)}
	c.catalog.Settings.File = fsutil.Absolute(p.File)
	c.catalog.AgeKeys(p)
	if len(next.files) > 0 {
		c.catalog.NoteDates(p, nil) // the arrival, even if no record has a date
	}
	c.catalog.NoteIdentities(p)
	c.expectFeeders()
}

// newBatch returns the catalog's entry for the batch that the head has moved on to.
func (c *Collector) newBatch(next *batchPlan) *catalog.Batch {
	p := c.Plan
	head := &c.catalog.Head
	b := &catalog.Batch{
		Number:   head.Batch,
		Since:    cmp.Or(next.since, head.Batch),
		Extras:   next.columns.extras,
		Waiting:  p.Partition.MaxScaleFactor,
		Workflow: p.Stored.Hash,
		History:  next.kept,
		Begin: frame.Begin{
			WorkflowID:     c.catalog.Settings.WorkflowID,
			Digest:         head.Digest,
			Clock:          next.clock,
			ForgetBefore:   head.ForgetBefore,
			Sensitive:      head.Sensitive,
			Homes:          c.catalog.Homes(p),
			Closing:        next.closing,
			Replay:         next.replay,
			Restates:       next.restates,
			History:        head.NoteHistory(p) && !next.forgets,
			ChecksCounters: p.ChecksCounters(),
			Daily:          len(p.Totals) > 0,
		},
	}
	if c.Timed && c.finder == nil {
		b.Timing = &catalog.Timing{Checking: next.checking}
	}
	if p.CombinesInput() && p.Stages[0].Aggregate.Rules != nil {
		b.Begin.ClosedAtMost = head.Closed
	}
	c.planDedup(b, next)
	b.NameAccounts(p)
	if p.SendsExtras() {
		b.Begin.Extras = len(b.Extras)
		b.Begin.Columns = next.columns.output()
	}
	for i, r := range next.references {
		b.Lookups = append(b.Lookups, p.References[i].Name)
		b.Begin.References = append(b.Begin.References, frame.Reference{Hash: r.Hash, Size: r.Size})
	}
	return b
}

// planDedup settles what a batch's records take along for dedup.
func (c *Collector) planDedup(b *catalog.Batch, next *batchPlan) {
	p := c.Plan
	if p.Dedup == nil {
		b.Claims = catalog.NoClaims
		return
	}
	// Only a record that is rejected after it has taken its key has a claim on that.
	if mayClaim := p.KeepsRaw || p.ChecksCounters() || next.replay; !mayClaim {
		b.Claims = catalog.NoClaims
	}
	head := &c.catalog.Head
	b.Begin.Bases = head.NoteBasis(p)
	b.Begin.Texts = len(b.Begin.Bases) > 0 && !c.canReread(next)
	b.Begin.Dated = p.Dating.Slot >= 0
	b.Begin.Unchecked = b.Begin.Dated && len(head.Unchecked()) > 0
}

// announcement returns a batch's Begin with what the partitions need and the catalog does not keep.
func (c *Collector) announcement(b *catalog.Batch, next *batchPlan) frame.Begin {
	head := &c.catalog.Head
	begin := b.Begin
	begin.Settled = head.Published
	begin.Seed = c.catalog.Settings.Seed
	begin.Rows = next.rows
	begin.Skipped = head.Skipped.Batches
	begin.Sequences = head.Skipped.Sequences
	writesNames := c.Plan.Rejects.Forward != nil || c.Plan.Duplicates.Forward != nil
	for _, f := range next.files {
		begin.Lines += parse.Lines(f.Blocks)
		if writesNames {
			begin.Files = append(begin.Files, f.Name)
		}
	}
	return begin
}
