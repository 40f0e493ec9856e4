package workflow

import (
	"context"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/correction"
)

// BackOut says which files to withdraw.
type BackOut struct {
	Files []string // their paths or names
	Batch uint64   // that collected them, where several files have had a name

	Note   string // why, for the audit
	DryRun bool   // work out the difference, and change nothing
}

// Rerun says from when the workflow and its reference files are to apply. The zero value is from the start.
type Rerun struct {
	SinceBatch uint64
	Since      time.Time // the batches that began then or later

	Note   string
	DryRun bool
}

// BackOut makes the results what they would be had some files never come, and waits until the signed rows are
// published. A second call changes nothing.
func (w *Workflow) BackOut(ctx context.Context, o Options, b BackOut) (*Difference, error) {
	if len(b.Files) == 0 {
		return nil, errs.Newf(errs.ErrMistake, "BackOut needs a file")
	}
	return w.amend(ctx, o, correction.Request{BackOut: b.Files, Batch: b.Batch, Note: b.Note, DryRun: b.DryRun})
}

// Rerun makes the results what the workflow and its reference files, as they are now, would have given.
// Otherwise it is like [Workflow.BackOut].
func (w *Workflow) Rerun(ctx context.Context, o Options, r Rerun) (*Difference, error) {
	return w.amend(ctx, o, correction.Request{
		Rerun: true, Since: r.SinceBatch, SinceTime: r.Since, Note: r.Note, DryRun: r.DryRun,
	})
}

func (w *Workflow) amend(ctx context.Context, o Options, r correction.Request) (*Difference, error) {
	result, err := w.inner.Amend(ctx, o.internal(), r)
	if err != nil {
		return nil, err
	}
	return differenceOf(result), nil
}

// Difference is what a correction changes.
type Difference struct {
	// Batch is the correction's own, or 0 if none was made.
	Batch uint64 `json:"batch,omitempty"`

	// Changed is false if everything was already as the correction would make it.
	Changed bool `json:"changed"`
	DryRun  bool `json:"dry_run"`
	Correction

	// Unheld is the files that were held for one which is backed out, so that a later batch may count them.
	Unheld []string `json:"unheld,omitempty"`

	Batches int           `json:"batches"` // that were run again
	Totals  []TotalChange `json:"totals"`

	// Samples has the first signed rows of each of the Outputs.
	Samples []Sample `json:"samples,omitempty"`
}

// Correction is what the audit says of one.
type Correction struct {
	Causes []string `json:"causes"`       // back_out, rerun, replace, restate (late records) or conflicts
	By     string   `json:"by,omitempty"` // empty if the workflow made it by itself
	Note   string   `json:"note,omitempty"`

	// Since is the first batch that was run again.
	Since uint64 `json:"since"`

	// Withdrawn is the files that no longer count, and Promoted those that had given way to them.
	Withdrawn []string `json:"withdrawn,omitempty"`
	Promoted  []string `json:"promoted,omitempty"`

	Supersedes []Superseded `json:"supersedes"`
	Outputs    []SignedRows `json:"outputs"`

	// OpenRejects is by how many those go up.
	OpenRejects int64 `json:"open_rejects_change"`
}

// Superseded is a batch whose figures a correction changes.
type Superseded struct {
	Batch    uint64 `json:"batch"`
	Manifest string `json:"manifest,omitempty"`
}

// SignedRows counts those of one output.
type SignedRows struct {
	To        string `json:"to"`
	TakenBack int64  `json:"taken_back"`
	Added     int64  `json:"added"`

	// NotSent says why the destination did not get them, if it did not.
	NotSent string `json:"not_sent,omitempty"`
}

// TotalChange is a control total over all batches in the audit: what was written, and what open groups hold.
type TotalChange struct {
	Field      string `json:"field"`
	Branch     string `json:"branch,omitempty"`
	Before     Amount `json:"before"`
	After      Amount `json:"after"`
	OpenBefore Amount `json:"open_before"`
	OpenAfter  Amount `json:"open_after"`
}

// Sample is some signed rows of one output.
type Sample struct {
	To      string     `json:"to"`
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

func differenceOf(r *correction.Result) *Difference {
	return &Difference{
		Batch: r.Batch, Changed: r.Changed, DryRun: r.DryRun,
		Correction: *correctionOf(&r.Correction), Unheld: r.Unheld, Batches: r.Batches,
		Totals: convertAll(r.Totals, func(t correction.TotalChange) TotalChange {
			return TotalChange{
				t.Field, t.Branch, Amount(t.Before), Amount(t.After), Amount(t.OpenBefore), Amount(t.OpenAfter),
			}
		}),
		Samples: convertAll(r.Samples, func(s correction.Sample) Sample { return Sample(s) }),
	}
}

func correctionOf(c *catalog.Correction) *Correction {
	if c == nil {
		return nil
	}
	return &Correction{
		Causes: c.Causes, By: c.By, Note: c.Note, Since: c.Since, Withdrawn: c.Withdrawn, Promoted: c.Promoted,
		Supersedes:  convertAll(c.Supersedes, func(s catalog.Superseded) Superseded { return Superseded(s) }),
		Outputs:     convertAll(c.Outputs, func(s catalog.SignedRows) SignedRows { return SignedRows(s) }),
		OpenRejects: c.OpenRejects,
	}
}
