package workflow

import (
	"context"
	"time"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/record/tally"
)

// Audit returns the audit of one batch, or with 0, of all. That of a workflow that has not run is empty.
func (w *Workflow) Audit(ctx context.Context, o Options, batch uint64) (*Audit, error) {
	audit, err := w.inner.Audit(ctx, o.internal(), batch)
	return auditOf(audit), err
}

// Audit is the account of the batches that are still kept.
type Audit struct {
	Workflow string      `json:"workflow"`
	Batches  []*Manifest `json:"batches"`
	Actions  []*Action   `json:"actions"`
	Gaps     []Gap       `json:"gaps"`
	// OpenRejects, of those batches, are neither replayed nor written off.
	OpenRejects int64 `json:"open_rejects"`
	// RejectedFiles could not be read, and so are in no batch.
	RejectedFiles []string `json:"rejected_files"`
}

// Manifest is a batch's files, counts and checksums. Its JSON is what is published beside the output.
type Manifest struct {
	Version  int    `json:"version"`
	Workflow string `json:"workflow"`
	Batch    uint64 `json:"batch"`
	Kind     string `json:"kind"` // files, replay, correction, or tick for one with no input
	Flush    bool   `json:"flush"`
	// ClosedThrough is the time that `weir close` was given.
	ClosedThrough string    `json:"closed_through,omitempty"`
	Clock         time.Time `json:"clock"`
	Finished      bool      `json:"finished"`

	RecordTime time.Time `json:"record_time,omitzero"`
	// RecordTimes is that of the branches and balances, by the field that they go by.
	RecordTimes map[string]time.Time `json:"record_times,omitempty"`
	Records
	Written    int64           `json:"written"` // rows of output
	Inputs     []Input         `json:"inputs"`
	Lookups    []Lookup        `json:"lookups"`
	Aggregates []AggregateRows `json:"aggregates"`
	Branches   []BranchRecords `json:"branches,omitempty"`
	Totals     []ControlTotal  `json:"totals"`
	Outputs    []Output        `json:"outputs"`
	// SinceBatch is the earliest batch whose records may be in the outputs.
	SinceBatch uint64 `json:"since_batch"`
	// WorkflowHash is the same for two batches whose workflow files had the same settings, but for connections.
	WorkflowHash string `json:"workflow_hash,omitempty"`

	// Correction is set if the batch is one. Its figures are then differences, and may be below 0.
	Correction *Correction `json:"correction,omitempty"`

	// CorrectedBy is the corrections that have changed its figures since. It has them as they were published.
	CorrectedBy []uint64 `json:"corrected_by,omitempty"`

	// Adopted is the states whose work this one carries on, as their files' names start.
	Adopted []string `json:"adopted,omitempty"`
}

// Records says what became of the records of a file or a batch.
type Records struct {
	Read       int64 `json:"read"`
	Filtered   int64 `json:"filtered"`
	Rejected   int64 `json:"rejected"`
	Duplicates int64 `json:"duplicates"`
	Conflicts  int64 `json:"conflicts"` // among the duplicates
	Accepted   int64 `json:"accepted"`
}

// Input is an input file. Its size and checksum are of its text, after any decompression.
type Input struct {
	Name        string `json:"name"`
	Bytes       int64  `json:"bytes"`
	XXH128      string `json:"xxh128,omitempty"`
	DuplicateOf string `json:"duplicate_of,omitempty"` // the earlier file that had this content
	Offsets     *Span  `json:"offsets,omitempty"`      // if it was read from a topic
	Records
}

// Span is the offsets from From to just before To, in one partition of a source topic.
type Span struct {
	TopicID   string `json:"topic_id"`
	Partition int    `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// Lookup is a reference file, as the whole batch had it.
type Lookup struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// Output is a file that a batch has published, or its rows in a topic.
type Output struct {
	Name   string `json:"name"` // a path as the workflow file would spell it
	Rows   int64  `json:"rows"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256,omitempty"`
}

// BranchRecords says what became of all that a branch got, up to its first aggregate, balance or explode.
type BranchRecords struct {
	Name       string `json:"name"`
	Read       int64  `json:"read"`
	Filtered   int64  `json:"filtered"`
	Rejected   int64  `json:"rejected"`
	Duplicates int64  `json:"duplicates"`
	Accepted   int64  `json:"accepted"`
	Written    int64  `json:"written"` // rows, at its end and by its routes
}

// AggregateRows is the rows of one aggregate, balance or explode in a batch, and its sessions that are open afterwards.
type AggregateRows struct {
	Step   string `json:"step,omitempty"` // balance or explode, if it is no aggregate
	Branch string `json:"branch,omitempty"`
	Rows
	Open int64 `json:"open"`
}

// Rows says what became of an aggregate's rows. Made + Replayed = Filtered + Rejected + Duplicates + Passed.
type Rows struct {
	Made       int64 `json:"made"`
	Replayed   int64 `json:"replayed"`
	Filtered   int64 `json:"filtered"`
	Rejected   int64 `json:"rejected"`
	Passed     int64 `json:"passed"`      // to an output or to the next aggregate
	Opened     int64 `json:"open_change"` // sessions open after, less those before
	Duplicates int64 `json:"duplicates,omitempty"`
	Written    int64 `json:"written,omitempty"` // counted for a branch only
}

// ControlTotal is the sum of one field through a batch, and what open sessions hold of it afterwards.
type ControlTotal struct {
	Field  string `json:"field"`
	Branch string `json:"branch,omitempty"`
	Total
	Open Amount `json:"open"`
}

// Total says where the sum of a field went. Read + Adjusted = the other five.
type Total struct {
	Read       Amount `json:"read"`
	Adjusted   Amount `json:"adjusted"` // by steps that replace the field
	Filtered   Amount `json:"filtered"`
	Rejected   Amount `json:"rejected"`
	Duplicates Amount `json:"duplicates"`
	Opened     Amount `json:"open_change"` // in open sessions after, less before
	Written    Amount `json:"written"`
}

// Amount is an exact sum. In JSON it is a string.
type Amount struct{ udecimal.Decimal }

// Action is an operator's repair, replay or write-off of some rejects, their expiry, an adoption or a correction.
type Action struct {
	Number  uint64    `json:"number"`
	At      time.Time `json:"at"`
	Kind    string    `json:"kind"`
	Rejects int       `json:"rejects"`
	Files   int       `json:"files,omitempty"` // that were adopted, withdrawn, judged or missing
	Names   []string  `json:"names,omitempty"` // the first 10 rejects by id, or the files or gaps
	Of      []uint64  `json:"of_batches"`      // that rejected them, or that it corrects
	By      string    `json:"by,omitempty"`
	Note    string    `json:"note,omitempty"`
	Batch   uint64    `json:"batch,omitempty"` // that replayed them, or that is the correction
}

// Gap is a run of sequence numbers that no file has had.
type Gap struct {
	Series string `json:"series,omitempty"`
	First  int64  `json:"first"`
	Last   int64  `json:"last"`
	Batch  uint64 `json:"batch"` // that showed it
}

func auditOf(a *inspect.Audit) *Audit {
	if a == nil {
		return nil
	}
	return &Audit{
		Workflow:      a.Workflow,
		Batches:       convertAll(a.Batches, manifestOf),
		Actions:       convertAll(a.Actions, func(action *catalog.Action) *Action { return (*Action)(action) }),
		Gaps:          convertAll(a.Gaps, func(g inspect.Gap) Gap { return Gap(g) }),
		OpenRejects:   a.OpenRejects,
		RejectedFiles: a.RejectedFiles,
	}
}

func manifestOf(m *catalog.Manifest) *Manifest {
	return &Manifest{
		Version:       m.Version,
		Workflow:      m.Workflow,
		Batch:         m.Batch,
		Kind:          m.Kind,
		Flush:         m.Flush,
		Clock:         m.Clock,
		Finished:      m.Finished,
		RecordTime:    m.RecordTime,
		RecordTimes:   m.RecordTimes,
		ClosedThrough: m.ClosedThrough,
		Branches:      convertAll(m.Branches, func(b catalog.BranchRecords) BranchRecords { return BranchRecords(b) }),
		Records:       Records(m.Records),
		Written:       m.Written,
		Inputs:        convertAll(m.Inputs, inputOf),
		Lookups:       convertAll(m.Lookups, func(l catalog.Lookup) Lookup { return Lookup(l) }),
		Aggregates:    convertAll(m.Aggregates, aggregateRowsOf),
		Totals:        convertAll(m.Totals, controlTotalOf),
		Outputs:       convertAll(m.Outputs, func(o tally.Output) Output { return Output(o) }),
		SinceBatch:    m.SinceBatch,
		WorkflowHash:  m.WorkflowHash,
		Correction:    correctionOf(m.Correction),
		CorrectedBy:   m.CorrectedBy,
		Adopted:       m.Adopted,
	}
}

func inputOf(in catalog.Input) Input {
	return Input{
		Name:        in.Name,
		Bytes:       in.Bytes,
		XXH128:      in.XXH128,
		DuplicateOf: in.DuplicateOf,
		Offsets:     (*Span)(in.Offsets),
		Records:     Records(in.Records),
	}
}

func aggregateRowsOf(r catalog.AggregateRows) AggregateRows {
	return AggregateRows{
		Step: r.Step, Branch: r.Branch, Open: r.Open,
		Rows: Rows(r.Rows),
	}
}

func controlTotalOf(t catalog.ControlTotal) ControlTotal {
	return ControlTotal{
		Field:  t.Field,
		Branch: t.Branch,
		Total: Total{
			Read:       Amount(t.Read),
			Adjusted:   Amount(t.Adjusted),
			Filtered:   Amount(t.Filtered),
			Rejected:   Amount(t.Rejected),
			Duplicates: Amount(t.Duplicates),
			Opened:     Amount(t.Opened),
			Written:    Amount(t.Written),
		},
		Open: Amount(t.Open),
	}
}
