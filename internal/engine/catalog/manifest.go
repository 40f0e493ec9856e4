package catalog

import (
	"math"
	"time"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
)

// Manifest is a batch's audit, as it is published and as `weir audit` shows it.
type Manifest struct {
	Version  int    `json:"version"`
	Workflow string `json:"workflow"`
	Batch    uint64 `json:"batch"`
	Kind     string `json:"kind"` // files, replay, correction, or tick for one with no input
	Flush    bool   `json:"flush"`
	// ClosedThrough is the time that `weir close` was given. With no zone, each window has read it in its own.
	ClosedThrough string    `json:"closed_through,omitempty"`
	Clock         time.Time `json:"clock"`
	Finished      bool      `json:"finished"`

	RecordTime time.Time `json:"record_time,omitzero"`
	// RecordTimes is that of the branches and balances, by the field that they go by.
	RecordTimes map[string]time.Time `json:"record_times,omitempty"`
	Records
	Written    int64           `json:"written"`
	Inputs     []Input         `json:"inputs"`
	Lookups    []Lookup        `json:"lookups"`
	Aggregates []AggregateRows `json:"aggregates"`
	Branches   []BranchRecords `json:"branches,omitempty"`
	Totals     []ControlTotal  `json:"totals"`
	Outputs    []tally.Output  `json:"outputs"`
	// SinceBatch is the earliest batch whose records may be in the outputs.
	SinceBatch uint64 `json:"since_batch"`
	// WorkflowHash is the same for two batches whose workflow files had the same settings, but for connections.
	WorkflowHash string `json:"workflow_hash,omitempty"`

	// Correction is set if the batch is one. Its figures are then differences, and may be below 0.
	Correction *Correction `json:"correction,omitempty"`

	// CorrectedBy is the corrections that have changed its figures since. Only the audit has it.
	CorrectedBy []uint64 `json:"corrected_by,omitempty"`

	// Adopted is the states whose work this one carries on, as their files' names start.
	Adopted []string `json:"adopted,omitempty"`
}

// Records is the balance of a file or a batch.
type Records struct {
	Read       int64 `json:"read"`
	Filtered   int64 `json:"filtered"`
	Rejected   int64 `json:"rejected"`
	Duplicates int64 `json:"duplicates"`
	Conflicts  int64 `json:"conflicts"` // among the duplicates, here and in any branch
	Accepted   int64 `json:"accepted"`
}

func recordsOf(c tally.Counts) Records {
	return Records{c.Read, c.Filtered, c.Rejected, c.Duplicates, c.Conflicts, c.Accepted}
}

// Input is an input file. Its size and checksum are of its text.
type Input struct {
	Name        string       `json:"name"`
	Bytes       int64        `json:"bytes"`
	XXH128      string       `json:"xxh128,omitempty"`
	DuplicateOf string       `json:"duplicate_of,omitempty"`
	Offsets     *source.Span `json:"offsets,omitempty"`
	Records
}

// Input returns the file as a manifest lists it.
func (f *File) Input() Input {
	return Input{f.Name, f.Size, f.Hash, f.DuplicateOf, f.Span, recordsOf(f.Counts)}
}

// Lookup is a reference file, as the whole batch had it.
type Lookup struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// BranchRecords is the balance of what a branch has got, up to its first aggregate, balance or explode.
type BranchRecords struct {
	Name       string `json:"name"`
	Read       int64  `json:"read"`
	Filtered   int64  `json:"filtered"`
	Rejected   int64  `json:"rejected"`
	Duplicates int64  `json:"duplicates"`
	Accepted   int64  `json:"accepted"`
	Written    int64  `json:"written" jsonschema:"rows, at its end and by its routes"`
}

// AggregateRows is the balance of the rows of an aggregate, a balance or an explode.
type AggregateRows struct {
	Step   string `json:"step,omitempty" jsonschema:"balance or explode, if it is no aggregate"`
	Branch string `json:"branch,omitempty"`
	tally.Rows
	Open int64 `json:"open"`
}

// ControlTotal is the balance of a control total.
type ControlTotal struct {
	Field  string `json:"field"`
	Branch string `json:"branch,omitempty"`
	tally.Total
	Open tally.Amount `json:"open"`
}

// Manifest returns a batch's manifest.
func (l *Catalog) Manifest(workflow string, b *Batch) (*Manifest, error) {
	files, err := l.PublishedFiles(b, 0, math.MaxInt)
	m := b.ManifestWith(workflow, files)
	m.Adopted = l.Settings.Lineage.Adopted
	return m, err
}

// ManifestWith returns the manifest with some of the batch's files, and at least one if it has any.
func (b *Batch) ManifestWith(workflow string, files []*File) *Manifest {
	return b.AsPublished().manifestWith(workflow, files)
}

func (b *Batch) manifestWith(workflow string, files []*File) *Manifest {
	m := &Manifest{
		Version:       1,
		Workflow:      workflow,
		Batch:         b.Number,
		Kind:          "files",
		Flush:         b.Begin.Flush,
		Clock:         b.Begin.Clock,
		Finished:      b.Waiting == 0,
		RecordTime:    b.RecordTime,
		RecordTimes:   b.RecordTimes,
		ClosedThrough: b.Begin.DescribeThrough(),
		Records:       recordsOf(b.Counts),
		Written:       b.Counts.Written,
		SinceBatch:    b.Since,
		WorkflowHash:  b.Workflow,
		Correction:    b.Correction,
		CorrectedBy:   b.CorrectedBy,
		Inputs:        []Input{},
		Lookups:       []Lookup{},
		Totals:        b.ControlTotals(),
		Outputs:       append([]tally.Output{}, b.Outputs...),
	}
	switch {
	case b.Correction != nil:
		m.Kind = "correction"
	case b.Begin.Replay:
		m.Kind = "replay"
	case len(files) == 0:
		m.Kind = "tick"
	}
	for _, f := range files {
		m.Inputs = append(m.Inputs, f.Input())
	}
	for i, name := range b.Lookups {
		m.Lookups = append(m.Lookups, Lookup{name, b.Begin.References[i].Hash})
	}
	m.Aggregates, m.Branches = Balances(b.RowName, b.Rows, b.After.Sessions)
	return m
}

// ControlTotals returns those of a finished batch.
func (b *Batch) ControlTotals() []ControlTotal {
	totals := []ControlTotal{}
	for i, open := range b.After.Amounts {
		totals = append(totals, ControlTotal{b.TotalNames[i], b.Total(i).Branch, b.Totals[i], open})
	}
	return totals
}

// Balances sorts some accounts of rows, for which it is known what is open, into those of steps and of branches.
func Balances(
	name func(int) string, rows []tally.Rows, open []int64,
) (steps []AggregateRows, branches []BranchRecords) {
	steps = []AggregateRows{}
	for i := range open {
		r, branch := rows[i], plan.BranchOf(name(i))
		if plan.IsBranch(name(i)) {
			branches = append(branches, BranchRecords{
				branch, r.Made + r.Replayed, r.Filtered, r.Rejected, r.Duplicates, r.Passed, r.Written,
			})
			continue
		}
		step := AggregateRows{Branch: branch, Rows: r, Open: open[i]}
		if kind := plan.KindOf(name(i)); kind != plan.Aggregated {
			step.Step = string(kind)
		}
		steps = append(steps, step)
	}
	return steps, branches
}
