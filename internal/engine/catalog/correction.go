package catalog

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"

	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
)

// A correction runs some batches again, and they then stand in the catalog as they came out: their accounts, their
// files, their rejects and their history. The audit goes on showing each as it was published, and shows the
// correction as a batch with the difference. So the audit's batches still add up to the truth.

// The causes of a correction.
const (
	BackOut   = "back_out"
	Rerun     = "rerun"
	Replace   = "replace"
	Restate   = "restate" // late records
	Conflicts = "conflicts"
)

// Corrections is the kind of action that a correction is.
const Corrections = "correction"

// Correction is what the audit says of one.
type Correction struct {
	Causes []string `json:"causes" jsonschema:"back_out, rerun, replace, restate (late records) or conflicts"`
	By     string   `json:"by,omitempty" jsonschema:"empty if the workflow made it by itself"`
	Note   string   `json:"note,omitempty"`

	// Since is the first batch that was run again.
	Since uint64 `json:"since"`

	// Withdrawn is the files that no longer count, and Promoted those that had given way to them.
	Withdrawn []string `json:"withdrawn,omitempty"`
	Promoted  []string `json:"promoted,omitempty"`

	Supersedes []Superseded `json:"supersedes" jsonschema:"the batches whose figures it changes"`
	Outputs    []SignedRows `json:"outputs"`

	OpenRejects int64 `json:"open_rejects_change"`
}

// Restated counts late records, by where they were rejected.
type Restated struct {
	Records int64 `json:"records,omitempty"`
	Rows    int64 `json:"rows,omitempty"` // in a branch, or after explode
}

// Superseded is a batch whose figures a correction changes.
type Superseded struct {
	Batch    uint64 `json:"batch"`
	Manifest string `json:"manifest,omitempty"`
}

// SignedRows counts those of one output.
type SignedRows struct {
	To        string `json:"to"`
	TakenBack int64  `json:"taken_back" jsonschema:"rows with the sign -1"`
	Added     int64  `json:"added" jsonschema:"rows with the sign 1"`

	// NotSent says why the destination did not get them, if it did not.
	NotSent string `json:"not_sent,omitempty"`
}

// AsPublished returns the batch as the audit shows it. That must not be changed.
func (b *Batch) AsPublished() *Batch {
	if b.Original == nil {
		return b
	}
	shown := *b
	o := b.Original
	shown.Account, shown.Accounts, shown.After, shown.Since = o.Account, o.Accounts, o.After, o.Since
	shown.Begin.Clock, shown.Begin.References, shown.Lookups = o.Begin.Clock, o.Begin.References, o.Lookups
	shown.RecordTime, shown.RecordTimes, shown.Workflow = o.RecordTime, o.RecordTimes, o.Workflow
	return &shown
}

func publishedFileKey(batch uint64, index int) []byte {
	return binary.BigEndian.AppendUint32(numbered(table.CatalogPublishedFile, batch), uint32(index))
}

// PublishedFiles returns up to limit files of a batch as the audit shows them, from an index on.
func (l *Catalog) PublishedFiles(b *Batch, index, limit int) ([]*File, error) {
	if b.Original == nil {
		return l.FilesFrom(b.Number, index, limit)
	}
	return loadRange[File](l.table, publishedFileKey(b.Number, index), publishedFileKey(b.Number+1, 0), false, limit)
}

// Restate follows the running again of a batch, which stood as was, with its files.
// It keeps what was published, and reports whether the batch's figures have changed.
func (l *Catalog) Restate(w table.Writer, was *Batch, files []*File) (changed bool, _ error) {
	b, err := l.LoadBatch(was.Number)
	if err != nil {
		return false, err
	}
	now, err := l.Files(b.Number)
	if err != nil {
		return false, err
	}
	b.Outputs, b.Manifest, b.Original, b.Timing = was.Outputs, was.Manifest, was.Original, was.Timing
	b.Correction, b.Begin.Correction, b.CorrectedBy = was.Correction, was.Begin.Correction, was.CorrectedBy
	indexOutputs(w, b.Number, b.Outputs)

	before, after := was.manifestWith("", files), b.manifestWith("", now)
	if b.Original == nil && !sameJSON(before, after) {
		l.KeepOriginal(w, b, was, files)
	}
	l.SaveBatch(w, b)
	for _, m := range []*Manifest{before, after} {
		m.WorkflowHash, m.Lookups, m.SinceBatch = "", nil, 0
	}
	return !sameJSON(before, after), nil
}

func sameJSON(a, b any) bool {
	x, _ := json.Marshal(a) // it is a manifest
	y, _ := json.Marshal(b)
	return slices.Equal(x, y)
}

// KeepOriginal has the audit show a batch with the figures of another, and with some files.
func (l *Catalog) KeepOriginal(w table.Writer, b, shown *Batch, files []*File) {
	b.Original = &Batch{
		Account: shown.Account, Accounts: shown.Accounts, After: shown.After, Since: shown.Since,
		Lookups: shown.Lookups, RecordTime: shown.RecordTime, RecordTimes: shown.RecordTimes, Workflow: shown.Workflow,
	}
	b.Original.Days, b.Original.Parts = nil, nil
	b.Original.Begin.Clock, b.Original.Begin.References = shown.Begin.Clock, shown.Begin.References
	for i, f := range files {
		brief := File{Name: f.Name, Content: f.Content, DuplicateOf: f.DuplicateOf, Span: f.Span, Counts: f.Counts}
		w.Put(publishedFileKey(b.Number, i), format.Marshal(brief))
	}
}

// Batches returns the committed batches from a number on. They must not be changed.
func (l *Catalog) Batches(first uint64) (batches []*Batch, err error) {
	err = l.EachBatch(first, math.MaxUint64, false, func(b *Batch) error {
		batches = append(batches, b)
		return nil
	})
	return batches, err
}

// NoteOutputs enters some that a batch has, besides those which partitions report.
func (b *Batch) NoteOutputs(w table.Writer, outputs []tally.Output) {
	indexOutputs(w, b.Number, outputs)
	b.Outputs = append(b.Outputs, outputs...)
}
