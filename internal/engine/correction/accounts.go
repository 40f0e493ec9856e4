package correction

import (
	"context"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// comparison is a pass's batches, set against those that stood.
type comparison struct {
	diff
	figures *catalog.Difference

	// differs means that a batch has other figures, or was run with another workflow or other reference files.
	differs bool
}

// compare leaves the scratch catalog with each batch as it was published, and as it now stands.
func (p *pass) compare(ctx context.Context, result *Result) (_ *comparison, err error) {
	l, written := p.collector.Catalog(), p.written
	own := l.Batch(p.a.own())
	journal, err := journalOf(written, own)
	if err != nil {
		return nil, err
	}
	files, err := l.Files(own.Number)
	if err != nil {
		return nil, err
	}
	c := &comparison{
		diff:    diff{targets: p.newTargets(journal.Outputs), changed: map[*target]map[uint64]bool{}},
		figures: catalog.NewDifference(own, files),
	}
	stood, err := p.batches(p.first)
	for i := 0; err == nil && i < len(stood); i++ {
		err = p.collector.Change(ctx, func(l *catalog.Catalog, txn *txlog.Txn) error {
			return p.compareBatch(ctx, c, l, txn, stood[i], result)
		})
	}
	if err != nil {
		return nil, err
	}
	rows, err := c.load(written, own, 1)
	if err != nil {
		return nil, err
	}
	c.compare(&version{}, rows)
	c.findColumns()
	result.OpenRejects += own.OpenRejects()
	return c, nil
}

func (p *pass) compareBatch(
	ctx context.Context, c *comparison, l *catalog.Catalog, txn *txlog.Txn, was *catalog.Batch, r *Result,
) error {
	filesWere, err := p.catalog.Files(was.Number)
	if err != nil {
		return err
	}
	files, err := l.Files(was.Number)
	if err != nil {
		return err
	}
	changed, err := l.Restate(txn, was, filesWere)
	if err != nil {
		return err
	}
	now, err := l.LoadBatch(was.Number)
	if err != nil {
		return err
	}
	rowsWere, err := c.load(p.history, was, -1)
	if err != nil {
		return err
	}
	rows, err := c.load(p.written, now, 1)
	if err != nil {
		return err
	}
	c.compare(rowsWere, rows)
	if err := p.keepUnsent(ctx, &c.diff, rowsWere, now, txn); err != nil {
		return err
	}
	r.OpenRejects += now.OpenRejects() - was.OpenRejects()

	sameHash := func(a, b frame.Reference) bool { return a.Hash == b.Hash }
	c.differs = c.differs || changed || now.Workflow != was.Workflow ||
		!slices.EqualFunc(now.Begin.References, was.Begin.References, sameHash)
	if changed || c.hasChanged(was.Number) {
		c.figures.Replace(was, filesWere, now, files)
		r.Supersedes = append(r.Supersedes, catalog.Superseded{Batch: was.Number, Manifest: was.Manifest})
		now.CorrectedBy = append(slices.Clone(now.CorrectedBy), p.a.own())
	}
	l.SaveBatch(txn, now)
	return nil
}

// totalChanges adds up the control totals of all batches in the audit, before and after some differences.
func (p *past) totalChanges(differences []catalog.ControlTotal) (_ []TotalChange, err error) {
	var written catalog.Written
	var through uint64
	if p.Written != nil {
		if written, through, err = p.Written(p.last, p.catalog.Head.Corrected); err != nil {
			return nil, err
		}
	}
	var latest []catalog.ControlTotal
	err = p.catalog.EachBatch(through+1, p.last, false, func(b *catalog.Batch) error {
		written.AddBatch(b)
		if b.Number == p.last {
			latest = b.ControlTotals()
		}
		return nil
	})
	changes := []TotalChange{}
	for _, t := range differences {
		c := TotalChange{Field: t.Field, Branch: t.Branch, OpenAfter: t.Open}
		c.Before = written[plan.Total{Field: t.Field, Branch: t.Branch}]
		c.After.Decimal = t.Written.Add(c.Before.Decimal)
		for _, was := range latest {
			if was.Field == t.Field && was.Branch == t.Branch {
				c.OpenBefore = was.Open
			}
		}
		changes = append(changes, c)
	}
	return changes, err
}

// brought returns the account of the files that the correction collects. Late records that it has placed count.
func (p *pass) brought(ctx context.Context) (counts tally.Counts, err error) {
	isNew := map[collectedAs]bool{}
	for _, r := range p.a.request.replacements {
		for _, f := range r.New {
			isNew[collectedAs{f.Name, f.Hash}] = true
		}
	}
	if len(isNew) == 0 {
		return counts, nil
	}
	l := p.collector.Catalog()
	isBrought := func(f *catalog.File) bool {
		return f != nil && f.Delivery != "" && isNew[collectedAs{f.Name, f.Hash}]
	}
	err = l.EachFile(catalog.Place{Batch: p.first}, p.a.own(), func(_ catalog.Place, f *catalog.File) error {
		if isBrought(f) {
			counts.Add(f.Counts)
		}
		return nil
	})
	if err != nil || counts.Rejected == 0 {
		return counts, err
	}
	err = p.look(ctx, p.Topics.Rejects(), 0, func(rejects table.Ranger) error {
		_, err := l.Rejects(rejects).Walk(catalog.Filter{}, catalog.Walk{From: catalog.Cursor{Batch: p.first}},
			func(r *catalog.Listed) error {
				if isBrought(r.Source) && r.Place == "" && r.Resolution.State == catalog.Replayed {
					counts.Rejected, counts.Accepted = counts.Rejected-1, counts.Accepted+1
				}
				return nil
			})
		return err
	})
	return counts, err
}

type collectedAs struct{ name, hash string }
