package inspect

import (
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/table"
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

// AuditPage is a part of an Audit.
type AuditPage struct {
	Audit
	Next string `json:"next,omitempty"`
}

// Add adds the next page.
func (a *Audit) Add(page *AuditPage) {
	a.Batches = append(a.Batches, page.Batches...)
	a.Actions = append(a.Actions, page.Actions...)
	a.Gaps = append(a.Gaps, page.Gaps...)
	a.OpenRejects += page.OpenRejects
	a.RejectedFiles = append(a.RejectedFiles, page.RejectedFiles...)
}

// Gap is a run of sequence numbers that no file has had.
type Gap struct {
	Series string `json:"series,omitempty"`
	First  int64  `json:"first"`
	Last   int64  `json:"last"`
	Batch  uint64 `json:"batch"` // that showed it
}

// String words the gap's numbers.
func (g Gap) String() string { return catalog.DescribeGap(g.Series, g.First, g.Last) }

// EmptyAudit is that of a workflow that has not run.
func EmptyAudit(workflow string) *Audit {
	return &Audit{workflow, []*catalog.Manifest{}, []*catalog.Action{}, []Gap{}, 0, []string{}}
}

// auditCursor is the batch that an audit goes on with or, after all of those, the action.
type auditCursor struct {
	InActions bool
	Number    uint64
}

// A page of the audit ends early with the batch that takes it past this many files.
const filesPerPage = 10_000

// Audit returns a page of the audit of one batch, or with 0, of all. The batches come first,
// oldest first, and then the actions. The last page has the gaps and the rejected files.
func (r *Reader) Audit(batch uint64, from string, limit int) (*AuditPage, error) {
	var at auditCursor
	if err := decodeCursor(from, &at); err != nil {
		return nil, err
	}
	a := &AuditPage{Audit: *EmptyAudit(r.Plan.Name)}
	if !at.InActions {
		if err := r.addManifests(a, batch, at.Number, limit); err != nil || a.Next != "" {
			return a, err
		}
		at.Number = 0
	}
	if err := r.addActions(a, batch, at.Number, limit-len(a.Batches)); err != nil || a.Next != "" {
		return a, err
	}
	gaps, err := r.gaps()
	a.Gaps = slices.DeleteFunc(gaps, func(g Gap) bool { return batch != 0 && g.Batch != batch })
	a.RejectedFiles = append(a.RejectedFiles, r.Catalog.Unread()...)
	return a, err
}

func (r *Reader) addManifests(a *AuditPage, batch, first uint64, limit int) error {
	last := uint64(math.MaxUint64)
	if batch != 0 {
		first, last = batch, batch
	}
	files := 0
	err := r.Catalog.EachBatch(first, last, false, func(b *catalog.Batch) error {
		if len(a.Batches) == limit || (files >= filesPerPage && limit != Whole) {
			a.Next = encodeCursor(auditCursor{Number: b.Number})
			return table.ErrStop
		}
		m, err := r.Catalog.Manifest(a.Workflow, b)
		a.Batches = append(a.Batches, m)
		a.OpenRejects += b.OpenRejects()
		files += len(m.Inputs) + len(m.Outputs)
		return err
	})
	if err == nil && batch != 0 && len(a.Batches) == 0 {
		return r.noBatch(batch)
	}
	return err
}

// addActions reads up to limit, of which it adds those that concern the batch.
func (r *Reader) addActions(a *AuditPage, batch, first uint64, limit int) error {
	return r.Catalog.EachAction(first, func(action *catalog.Action) error {
		if limit == 0 {
			a.Next = encodeCursor(auditCursor{InActions: true, Number: action.Number})
			return table.ErrStop
		}
		limit--
		if batch == 0 || action.Batch == batch || slices.Contains(action.Of, batch) {
			a.Actions = append(a.Actions, action)
		}
		return nil
	})
}

func (r *Reader) noBatch(number uint64) error {
	return notFound("there is no batch %d in the audit; the latest is %d", number, r.Catalog.Head.Batch)
}

func (r *Reader) gaps() ([]Gap, error) {
	gaps := []Gap{}
	series, err := r.Catalog.SeriesWithGaps()
	for _, s := range series {
		for _, g := range s.Gaps {
			gaps = append(gaps, Gap{s.Name, s.Shown(g.First), s.Shown(g.Last), g.Batch})
		}
	}
	return gaps, err
}

// Batch is a batch in brief.
type Batch struct {
	Batch    uint64    `json:"batch"`
	Kind     string    `json:"kind"`
	Flush    bool      `json:"flush"`
	Clock    time.Time `json:"clock"`
	Finished bool      `json:"finished"`
	Summary
	OpenRejects   int64          `json:"open_rejects"`
	ClosedThrough string         `json:"closed_through,omitempty"`
	FirstInput    *catalog.Input `json:"first_input,omitempty"`
	CorrectedBy   []uint64       `json:"corrected_by,omitempty"`
}

// Batches is a page of batches, the latest first.
type Batches struct {
	Batches []Batch `json:"batches"`
	Next    uint64  `json:"next,omitempty"`
}

// Batches returns up to limit, from a number back. 0 is the latest.
func (r *Reader) Batches(from uint64, limit int) (Batches, error) {
	page := Batches{Batches: []Batch{}}
	err := r.Catalog.EachBatch(0, cmp.Or(from, math.MaxUint64), true, func(b *catalog.Batch) error {
		if len(page.Batches) == limit {
			page.Next = b.Number
			return table.ErrStop
		}
		files, err := r.Catalog.PublishedFiles(b, 0, 1)
		if err != nil {
			return err
		}
		var all sums
		shown := b.AsPublished()
		all.add(shown)
		s := all.summary(r.Catalog)
		s.RejectedFiles, s.OpenSessions = 0, shown.After.Count()
		m := b.ManifestWith("", files)
		brief := Batch{
			b.Number, m.Kind, m.Flush, m.Clock, m.Finished, s, b.OpenRejects(), m.ClosedThrough, nil, b.CorrectedBy,
		}
		if len(m.Inputs) > 0 {
			brief.FirstInput = &m.Inputs[0]
		}
		page.Batches = append(page.Batches, brief)
		return nil
	})
	return page, err
}

// BatchPage is a batch's manifest, with a page of its inputs.
type BatchPage struct {
	catalog.Manifest
	Next int `json:"next,omitempty"`
}

// Batch returns a batch with up to limit inputs, from an index on.
func (r *Reader) Batch(number uint64, from, limit int) (page BatchPage, err error) {
	b, err := r.Catalog.LoadBatch(number)
	if b == nil {
		return page, cmp.Or(err, r.noBatch(number))
	}
	files, err := r.Catalog.PublishedFiles(b, from, limit+1)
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
