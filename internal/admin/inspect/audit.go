package inspect

import (
	"maps"
	"math"
	"slices"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/record/tally"
)

// Audit is the account of the batches that are still kept.
type Audit struct {
	Workflow string              `json:"workflow"`
	Batches  []*catalog.Manifest `json:"batches"`
	Actions  []*catalog.Action   `json:"actions"`
	Gaps     []Gap               `json:"gaps"`
	// OpenRejects, of those batches, are neither replayed nor written off.
	OpenRejects int64 `json:"open_rejects"`
	// RejectedFiles could not be read, and so are in no batch.
	RejectedFiles []string `json:"rejected_files"`
}

// Gap is a run of sequence numbers that no file has had.
type Gap struct {
	Series string `json:"series,omitempty"`
	First  int64  `json:"first"`
	Last   int64  `json:"last"`
	Batch  uint64 `json:"batch"` // that showed it
}

// EmptyAudit is that of a workflow that has not run.
func EmptyAudit(workflow string) *Audit {
	return &Audit{workflow, []*catalog.Manifest{}, []*catalog.Action{}, []Gap{}, 0, []string{}}
}

// Audit returns the audit of one batch, or with 0, of all.
func (r *Reader) Audit(batch uint64) (*Audit, error) {
	a := EmptyAudit(r.Plan.Name)
	l := r.Catalog
	picks := func(number uint64) bool { return batch == 0 || number == batch }
	if batch != 0 && l.Batch(batch) == nil {
		return nil, r.noBatch(batch)
	}
	for _, b := range l.Batches {
		if picks(b.Number) {
			a.OpenRejects += b.OpenRejects()
			m, err := l.Manifest(a.Workflow, b)
			a.Batches = append(a.Batches, m)
			if err != nil {
				return nil, err
			}
		}
	}
	a.Gaps = slices.DeleteFunc(r.gaps(), func(g Gap) bool { return !picks(g.Batch) })
	a.RejectedFiles = append(a.RejectedFiles, slices.Sorted(maps.Keys(l.Rejected))...)
	return a, l.EachAction(func(action *catalog.Action) error {
		if picks(action.Batch) || slices.Contains(action.Of, batch) {
			a.Actions = append(a.Actions, action)
		}
		return nil
	})
}

func (r *Reader) noBatch(number uint64) error {
	return notFound("there is no batch %d in the audit; the latest is %d", number, r.Catalog.Head.Batch)
}

func (r *Reader) gaps() []Gap {
	gaps := []Gap{}
	for _, name := range slices.Sorted(maps.Keys(r.Catalog.Series)) {
		s := r.Catalog.Series[name]
		for _, g := range s.Gaps {
			gaps = append(gaps, Gap{name, s.Shown(g.First), s.Shown(g.Last), g.Batch})
		}
	}
	return gaps
}

// Batch is a batch in brief.
type Batch struct {
	Batch    uint64    `json:"batch"`
	Kind     string    `json:"kind"`
	Flush    bool      `json:"flush"`
	Clock    time.Time `json:"clock"`
	Finished bool      `json:"finished"`
	Summary
	OpenRejects int64 `json:"open_rejects"`
}

// Batches is a page of batches, the latest first.
type Batches struct {
	Batches []Batch `json:"batches"`
	Next    uint64  `json:"next,omitempty"`
}

// Batches returns up to limit, from a number back. 0 is the latest.
func (r *Reader) Batches(from uint64, limit int) (Batches, error) {
	page := Batches{Batches: []Batch{}}
	for _, b := range slices.Backward(r.Catalog.Batches) {
		if from != 0 && b.Number > from {
			continue
		}
		if len(page.Batches) == limit {
			page.Next = b.Number
			break
		}
		files, err := r.Catalog.FilesFrom(b.Number, 0, 1)
		if err != nil {
			return page, err
		}
		s := Summarise(r.Catalog, []*catalog.Batch{b})
		s.RejectedFiles, s.OpenSessions = 0, b.After.Count()
		page.Batches = append(page.Batches, Batch{
			b.Number, b.ManifestWith("", files).Kind, b.Begin.Flush, b.Begin.Clock, b.Waiting == 0, s, b.OpenRejects(),
		})
	}
	return page, nil
}

// BatchPage is a batch's manifest, with a page of its inputs.
type BatchPage struct {
	catalog.Manifest
	Next int `json:"next,omitempty"`
}

// Batch returns a batch with up to limit inputs, from an index on.
func (r *Reader) Batch(number uint64, from, limit int) (page BatchPage, err error) {
	b := r.Catalog.Batch(number)
	if b == nil {
		return page, r.noBatch(number)
	}
	files, err := r.Catalog.FilesFrom(number, from, limit+1)
	if len(files) > limit {
		files, page.Next = files[:limit], from+limit
	} else if len(files) == 0 && from > 0 && err == nil {
		err = notFound("batch %d has no more than %d inputs", number, from)
	}
	page.Manifest = *b.ManifestWith(r.Plan.Name, files)
	return page, err
}

// Actions is a page of what was done about rejects, the latest first.
type Actions struct {
	Actions []*catalog.Action `json:"actions"`
	Next    uint64            `json:"next,omitempty"`
}

// Actions returns up to limit, from a number back. 0 is the latest.
func (r *Reader) Actions(from uint64, limit int) (Actions, error) {
	if from == 0 {
		from = math.MaxInt64
	}
	actions, err := r.Catalog.ActionsBefore(from+1, limit+1)
	page := Actions{Actions: append([]*catalog.Action{}, actions...)}
	if len(actions) > limit {
		page.Actions, page.Next = actions[:limit], actions[limit].Number
	}
	return page, err
}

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

// Totals includes the file that is being read.
func (r *Reader) Totals() Totals {
	l := r.Catalog
	gaps := r.gaps()
	t := Totals{
		Summary:     Summarise(l, l.Batches),
		Batches:     len(l.Batches),
		Unfinished:  len(l.Unfinished()),
		LastBatch:   l.Head.Batch,
		LastBatchAt: l.Head.Clock,
		Gaps:        gaps[:min(len(gaps), 100)],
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
	for _, b := range l.Batches {
		t.OpenRejects += b.OpenRejects()
		t.KeptConflicts += b.KeptConflicts()
		for i := range b.Rows {
			if now := slices.Index(accounts, b.RowName(i)); now >= 0 {
				rows[now].Add(b.Rows[i])
			}
		}
	}
	t.Aggregates, t.Branches = catalog.Balances(func(i int) string { return accounts[i] }, rows, l.OpenIn(r.Plan))
	return t
}
