package catalog

import (
	"time"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/record/tally"
)

// Manifest is a batch's audit, as it is published and as `weir audit` shows it.
type Manifest struct {
	Version  int       `json:"version"`
	Workflow string    `json:"workflow"`
	Batch    uint64    `json:"batch"`
	Kind     string    `json:"kind"` // files, replay, or tick for one with no input
	Flush    bool      `json:"flush"`
	Clock    time.Time `json:"clock"`
	Finished bool      `json:"finished"`

	RecordTime time.Time `json:"record_time,omitzero"`
	Records
	Written    int64           `json:"written"`
	Inputs     []Input         `json:"inputs"`
	Lookups    []Lookup        `json:"lookups"`
	Aggregates []AggregateRows `json:"aggregates"`
	Totals     []ControlTotal  `json:"totals"`
	Outputs    []tally.Output  `json:"outputs"`
	// SinceBatch is the earliest batch whose records may be in the outputs.
	SinceBatch uint64 `json:"since_batch"`
	// Adopted is the states whose work this one carries on, as their files' names start.
	Adopted []string `json:"adopted,omitempty"`
}

// Records is the balance of a file or a batch.
type Records struct {
	Read       int64 `json:"read"`
	Filtered   int64 `json:"filtered"`
	Rejected   int64 `json:"rejected"`
	Duplicates int64 `json:"duplicates"`
	Conflicts  int64 `json:"conflicts"` // among the duplicates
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

// Lookup is a reference file, as the whole batch had it.
type Lookup struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// AggregateRows is the balance of an aggregate's rows.
type AggregateRows struct {
	tally.Rows
	Open int64 `json:"open"`
}

// ControlTotal is the balance of a control total.
type ControlTotal struct {
	Field string `json:"field"`
	tally.Total
	Open tally.Amount `json:"open"`
}

// Manifest returns a batch's manifest.
func (l *Catalog) Manifest(workflow string, b *Batch) (*Manifest, error) {
	files, err := l.Files(b.Number)
	m := b.ManifestWith(workflow, files)
	m.Adopted = l.Settings.Lineage.Adopted
	return m, err
}

// ManifestWith returns the manifest with some of the batch's files, and at least one if it has any.
func (b *Batch) ManifestWith(workflow string, files []*File) *Manifest {
	m := &Manifest{
		Version:    1,
		Workflow:   workflow,
		Batch:      b.Number,
		Kind:       "files",
		Flush:      b.Begin.Flush,
		Clock:      b.Begin.Clock,
		Finished:   b.Waiting == 0,
		RecordTime: b.RecordTime,
		Records:    recordsOf(b.Counts),
		Written:    b.Counts.Written,
		SinceBatch: b.Since,
		Inputs:     []Input{},
		Lookups:    []Lookup{},
		Aggregates: []AggregateRows{},
		Totals:     []ControlTotal{},
		Outputs:    append([]tally.Output{}, b.Outputs...),
	}
	if b.Begin.Replay {
		m.Kind = "replay"
	} else if len(files) == 0 {
		m.Kind = "tick"
	}
	for _, f := range files {
		m.Inputs = append(m.Inputs, Input{f.Name, f.Size, f.Hash, f.DuplicateOf, f.Span, recordsOf(f.Counts)})
	}
	for i, name := range b.Lookups {
		m.Lookups = append(m.Lookups, Lookup{name, b.Begin.References[i].Hash})
	}
	for i, open := range b.After.Sessions {
		m.Aggregates = append(m.Aggregates, AggregateRows{b.Rows[i], open})
	}
	for i, open := range b.After.Amounts {
		m.Totals = append(m.Totals, ControlTotal{b.TotalNames[i], b.Totals[i], open})
	}
	return m
}
