package workflow

import (
	"context"

	"example.com/weir/internal/admin/inspect"
)

// Filter picks rejects or duplicates. The zero value picks all.
type Filter struct {
	IDs []string `json:"ids,omitempty"`
	// Reason is whole words of the reason, in any letter case.
	Reason string `json:"reason,omitempty"`
	// Group is a reason without its values, as the console groups rejects.
	Group string `json:"group,omitempty"`
	// File is an input file's path or name.
	File   string `json:"file,omitempty"`
	Text   string `json:"text,omitempty"` // whole words of the record, in any letter case
	Batch  uint64 `json:"batch,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Conflicts picks, of the duplicates, those that differ from the record kept.
	Conflicts bool `json:"-"`
}

// Reject is a record, a whole file or an aggregate's row that was not counted.
type Reject struct {
	ID     string // empty for a file, which every batch tries again
	Batch  uint64
	Branch string // that rejected it, and that a replay goes to
	File   string // empty for a row that comes from many records
	Line   int64
	Reason string
	Raw    []byte
	// State is open, corrected, replayed or written_off.
	State      string
	Corrected  []byte
	ReplayedIn uint64 // a batch
	Action     uint64 // the number of the latest, in the audit
}

// String says where and why, on one line.
func (r Reject) String() string { return inspect.Reject(r).String() }

// Settled reports whether the reject has been replayed or written off.
func (r Reject) Settled() bool { return inspect.Reject(r).Settled() }

// Rejects visits rejected records in the order collected, settled ones too, and then rejected files.
//
// To settle a reject, first give it a new text with [Workflow.Correct] if it needs one, and then
// call [Workflow.Replay] or [Workflow.WriteOff]. Make those calls after Rejects has returned.
func (w *Workflow) Rejects(ctx context.Context, o Options, f Filter, visit func(Reject) error) error {
	return w.inner.Rejects(ctx, o.internal(), inspect.Filter(f), func(r inspect.Reject) error {
		return visit(Reject(r))
	})
}

// Correct gives rejects, by id, the text that Replay will read. It changes none
// of them unless every text can be read. The note goes into the audit.
func (w *Workflow) Correct(ctx context.Context, o Options, texts map[string][]byte, note string) error {
	return w.inner.Correct(ctx, o.internal(), texts, note)
}

// Replay takes the rejects that a filter picks through the workflow again, each
// exactly once, and returns how many that was. One that fails again is a new reject.
// One that was late corrects its row, unless a further row adds up to the same.
func (w *Workflow) Replay(ctx context.Context, o Options, f Filter, note string) (int, Summary, error) {
	replayed, summary, err := w.inner.Replay(ctx, o.internal(), inspect.Filter(f), note, false)
	return replayed, Summary(summary), err
}

// ReplayAsFurtherRows is [Workflow.Replay], but a late record makes a further row in any case.
func (w *Workflow) ReplayAsFurtherRows(ctx context.Context, o Options, f Filter, note string) (int, Summary, error) {
	replayed, summary, err := w.inner.Replay(ctx, o.internal(), inspect.Filter(f), note, true)
	return replayed, Summary(summary), err
}

// WriteOff closes the rejects that a filter picks without counting them, and returns how many that was.
func (w *Workflow) WriteOff(ctx context.Context, o Options, f Filter, note string) (int, error) {
	return w.inner.WriteOff(ctx, o.internal(), inspect.Filter(f), note)
}

// Duplicate is a record that dedup dropped.
type Duplicate struct {
	Batch  uint64 `json:"batch"`
	Branch string `json:"branch,omitempty"`
	File   string `json:"file"`
	Line   int64  `json:"line"`
	// Raw is its text if that travelled with it, and otherwise its dedup fields. Among the conflicts it is its text.
	Raw string `json:"raw"`
	// Partial means that Raw has only a conflict's fields, as its file has not been read again.
	Partial bool `json:"partial,omitempty"`
}

// Duplicates visits the dropped records in the order collected.
func (w *Workflow) Duplicates(ctx context.Context, o Options, f Filter, visit func(Duplicate) error) error {
	return w.inner.Duplicates(ctx, o.internal(), inspect.Filter(f), func(d inspect.Duplicate) error {
		return visit(Duplicate(d))
	})
}
