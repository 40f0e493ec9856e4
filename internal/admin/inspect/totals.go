package inspect

import (
	"maps"
	"math"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/record/tally"
)

// Totals is what the batches that are still kept come to.
type Totals struct {
	Summary
	Batches       int                     `json:"batches"`
	Unfinished    int                     `json:"unfinished_batches"`
	LastBatch     uint64                  `json:"last_batch"`
	LastBatchAt   time.Time               `json:"last_batch_at,omitzero"`
	OpenRejects   int64                   `json:"open_rejects"`
	KeptConflicts int64                   `json:"kept_conflicts"`
	Aggregates    []catalog.AggregateRows `json:"aggregates"`
	Branches      []catalog.BranchRecords `json:"branches,omitempty"`
	Gaps          []Gap                   `json:"gaps" jsonschema:"the first 100"`
}

// runningTotals adds up batches.
type runningTotals struct {
	sums
	batches                    int
	openRejects, keptConflicts int64
	byAccount                  map[string]tally.Rows
}

func (t *runningTotals) add(b *catalog.Batch) error {
	t.sums.add(b)
	t.batches++
	t.openRejects += b.OpenRejects()
	t.keptConflicts += b.KeptConflicts()
	for i, more := range b.Rows {
		rows := t.byAccount[b.RowName(i)]
		rows.Add(more)
		t.byAccount[b.RowName(i)] = rows
	}
	return nil
}

// publishedTotals is those of the batches that have their manifests. Only an action or their expiry changes them.
type publishedTotals struct {
	runningTotals
	last, actions uint64
	readAt        time.Time
}

// addPublished brings r.published up to date.
func (r *Reader) addPublished() error {
	const expiryLag = 10 * time.Minute
	head, p := &r.Catalog.Head, &r.published
	if p.actions != head.Actions || time.Since(p.readAt) > expiryLag {
		*p = publishedTotals{actions: head.Actions, readAt: time.Now()}
		p.byAccount = map[string]tally.Rows{}
	}
	if p.last >= head.Published {
		return nil
	}
	err := r.Catalog.EachBatch(p.last+1, head.Published, false, p.add)
	p.last = head.Published
	if err != nil {
		*p = publishedTotals{}
	}
	return err
}

// Totals includes the file that is being read.
func (r *Reader) Totals() (Totals, error) {
	l := r.Catalog
	if err := r.addPublished(); err != nil {
		return Totals{}, err
	}
	all := r.published.runningTotals
	all.byAccount = maps.Clone(all.byAccount)
	if err := l.EachBatch(r.published.last+1, math.MaxUint64, false, all.add); err != nil {
		return Totals{}, err
	}
	gaps, err := r.gaps()
	t := Totals{
		Summary:       all.summary(l),
		Batches:       all.batches,
		Unfinished:    len(l.Unfinished()),
		LastBatch:     l.Head.Batch,
		LastBatchAt:   l.Head.Clock,
		OpenRejects:   all.openRejects,
		KeptConflicts: all.keptConflicts,
		Gaps:          gaps[:min(len(gaps), 100)],
	}
	if open := l.Head.Open; open != nil {
		c := open.Counts
		t.Read += c.Read
		t.Filtered += c.Filtered
		t.Rejected += c.Rejected
		t.Pending += c.Pending()
	}
	accounts := r.Plan.Accounts
	rows := make([]tally.Rows, len(accounts))
	for i, name := range accounts {
		rows[i] = all.byAccount[name]
	}
	t.Aggregates, t.Branches = catalog.Balances(func(i int) string { return accounts[i] }, rows, l.OpenIn(r.Plan))
	return t, err
}
