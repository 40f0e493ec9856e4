package collector

import (
	"cmp"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
)

// batchPlan is a batch's plan before it is committed.
type batchPlan struct {
	clock      time.Time
	files      []*catalog.File
	columns    *columns
	first      map[source.Content]string // the name that each content came under
	references []frame.Reference
	rows       []frame.Row
	since      uint64 // the earliest batch behind those rows
	keyRelease keyRelease

	flush, replay bool
}

func (c *Collector) newBatchPlan() *batchPlan {
	return &batchPlan{
		clock:   latest(c.Now().UTC(), c.catalog.Head.Clock),
		columns: newColumns(c.Plan),
		first:   map[source.Content]string{},
	}
}

// begin adds the plan to the ledger, and announces the batch to every partition.
func (c *Collector) begin(txn *txlog.Txn, d *batchPlan) {
	p, l := c.Plan, c.catalog
	head := &l.Head
	partitions := p.Partition.MaxScaleFactor
	head.Batch++
	l.Settings.File = fsutil.Absolute(p.File)
	head.Clock, head.Digest, head.Open = d.clock, p.Digest(), &catalog.Progress{Sent: make([]int64, partitions)}
	l.AgeKeys(p)
	if len(d.files) > 0 {
		l.NoteDates(p, nil) // the arrival, even if no record has a date
	}
	l.NoteIdentities(p)
	if topic := p.Collect.Topic; topic != nil {
		for _, feeder := range topic.Feeders {
			if _, heard := head.Feeders[feeder]; !heard {
				head.Hear(feeder, catalog.Dates{}, false)
			}
		}
	}
	b := &catalog.Batch{
		Number:  head.Batch,
		Since:   cmp.Or(d.since, head.Batch),
		Extras:  d.columns.extras,
		Waiting: partitions,
		Begin: frame.Begin{
			WorkflowID:   l.Settings.WorkflowID,
			Digest:       head.Digest,
			Clock:        d.clock,
			ForgetBefore: head.ForgetBefore,
			Flush:        d.flush,
			Replay:       d.replay,
		}}
	c.planDedup(b, d)
	b.Begin.Vets = p.ChecksCounters()
	b.Begin.Sensitive = head.Sensitive
	b.Totals = make([]tally.Total, len(p.Audit.Totals))
	for _, total := range p.Audit.Totals {
		b.TotalNames = append(b.TotalNames, total.Name)
	}
	if p.PassesThrough() {
		b.Begin.Extras, b.Begin.Columns = len(b.Extras), d.columns.output()
	}
	for i, r := range d.references {
		b.Lookups = append(b.Lookups, p.References[i].Name)
		b.Begin.References = append(b.Begin.References, frame.Reference{Hash: r.Hash, Size: r.Size})
	}
	l.Batches = append(l.Batches, b)
	l.SaveBatch(txn, b)

	announced := b.Begin
	announced.Settled = head.Published
	announced.Seed, announced.Rows, announced.References = l.Settings.Seed, d.rows, c.storeReferences(txn, d.references)
	announced.Skipped, announced.Sequences = head.Skipped.Batches, head.Skipped.Sequences
	head.Skipped = catalog.Skipped{}
	for i, f := range d.files {
		announced.Lines += parse.Lines(f.Blocks)
		l.SaveFile(txn, b.Number, i, f)
		if p.Rejects.Forward != nil || p.Duplicates.Forward != nil {
			announced.Files = append(announced.Files, f.Name)
		}
	}
	marker := frame.Marker(frame.KindBegin, b.Number, announced)
	for partition := range partitions {
		txn.Send(c.Topics.Stage(0), partition, marker)
	}
	c.releaseKeys(txn, d.keyRelease)
	c.Logger.Debug("began a batch", zap.Uint64("batch", b.Number), zap.Int("files", len(d.files)))
}

// planDedup settles what a batch's records take along for dedup.
func (c *Collector) planDedup(b *catalog.Batch, d *batchPlan) {
	p, head := c.Plan, &c.catalog.Head
	if p.Dedup == nil || (!p.KeepsRaw && !p.ChecksCounters() && !d.replay) { // as it would if an aggregate could reject a record
		b.Claims = catalog.NoClaims
	}
	if p.Dedup == nil {
		return
	}
	b.Begin.Bases = head.NoteBasis(p)
	b.Begin.Texts = len(b.Begin.Bases) > 0 && !c.canReread(d)
	b.Begin.Dated = p.Dating.Slot >= 0
	b.Begin.Unchecked = b.Begin.Dated && len(head.Unchecked()) > 0
}

func latest(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}
