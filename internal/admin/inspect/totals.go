package inspect

import (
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
	GapCount      int                     `json:"gap_count"`
	UnreadFiles   []string                `json:"unread_files,omitempty" jsonschema:"the first 10 that are rejected"`
	Parts         tally.Parts             `json:"parts,omitempty" jsonschema:"where records were stopped, and what each route has written"`
}

// runningTotals adds up batches. The zero value has none.
type runningTotals struct {
	sums
	batches                    int
	openRejects, keptConflicts int64
	byAccount                  map[string]tally.Rows
	parts                      tally.Parts
	daily                      daily
	written                    catalog.Written
}

func (t *runningTotals) add(b *catalog.Batch) error {
	t.sums.add(b)
	t.batches++
	t.openRejects += b.OpenRejects()
	t.keptConflicts += b.KeptConflicts()
	for i, more := range b.Rows {
		t.addRows(b.RowName(i), more)
	}
	t.parts.Merge(b.Parts)
	t.daily.add(b)
	t.written.AddBatch(b)
	return nil
}

func (t *runningTotals) addRows(account string, more tally.Rows) {
	if t.byAccount == nil {
		t.byAccount = map[string]tally.Rows{}
	}
	rows := t.byAccount[account]
	rows.Add(more)
	t.byAccount[account] = rows
}

// merge adds all of another but its days.
func (t *runningTotals) merge(other *runningTotals) {
	t.sums.merge(&other.sums)
	t.batches += other.batches
	t.openRejects += other.openRejects
	t.keptConflicts += other.keptConflicts
	for account, rows := range other.byAccount {
		t.addRows(account, rows)
	}
	t.parts.Merge(other.parts)
	t.written.Merge(other.written)
}

// Written adds up the batches before some number, and returns the latest that it has added. It adds
// none unless corrected is the latest correction, as another may have changed them.
func (r *Reader) Written(before, corrected uint64) (sum catalog.Written, through uint64, _ error) {
	if corrected != r.Catalog.Head.Corrected {
		return nil, 0, nil
	}
	blocks, err := r.publishedBlocks()
	for _, b := range blocks {
		if b.last < before {
			sum.Merge(b.written)
			through = b.last
		}
	}
	return sum, through, err
}

// Totals includes the file that is being read.
func (r *Reader) Totals() (Totals, error) {
	l := r.Catalog
	all, err := r.allTotals(false)
	if err != nil {
		return Totals{}, err
	}
	unread := l.Unread()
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
		GapCount:      len(gaps),
		UnreadFiles:   unread[:min(len(unread), 10)],
		Parts:         all.parts,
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
