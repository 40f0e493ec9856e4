package plan

import (
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
	"example.com/weir/profiles"
)

// Plan is a workflow, ready to run.
type Plan struct {
	*profiles.Workflow
	Fields     []profiles.Field // declared, or else mentioned by a step and read as text
	Dedup      *Dedup           // runs in the first stage
	Segments   []*Segment       // one more than there are aggregates
	Stages     []Stage
	Outputs    []*Output // the workflow's own, and then the routes'
	References []Reference
	// KeySpaces says, by a stage's name, where its aggregate keeps state between batches.
	KeySpaces map[string]aggregate.KeySpace

	Origin   Origin
	Dating   Dating
	Known    steps.Step // the first segment's check for unknown values, if it needs one
	KeepsRaw bool       // every record takes its text along
	Notes    []string   // what the author might not expect
}

// Segment is the steps over rows of one shape.
type Segment struct {
	Columns []Column
	Given   int // how many columns a row starts with; steps fill the rest
	Steps   []steps.Step
	Totals  []Flow          // by control total
	Into    *aggregate.Spec // the aggregate that ends the segment; nil in the last

	named    []frame.Column // the slot that each name stands for, after the steps so far
	deciding []int          // the slots that decide whether or where a row goes

	// The steps as the workflow file has them. Steps also has those that the planner adds.
	stepFacts []signature.Step
	stepLines []string // the same, for people
	dedupAt   int      // how many of them come before dedup
}

// Column is a slot of a segment's rows.
type Column struct {
	Name string // empty for one that only the engine uses
	Type record.Type
	// Sensitive means that it is marked so, or comes from a column that is.
	Sensitive bool

	// If a step computes it:
	from        []int // the slots that it comes from, where -1 is none
	formula     signature.Formula
	description string // the formula, for people
}

// Flow is the slots of a control total, where it enters a segment and where it leaves.
type Flow struct{ In, Out int }

// Dedup is the dedup step, over an input row.
type Dedup struct {
	profiles.Dedup
	Slots    []int // of the key. None means all fields, also those that pass through
	TimeSlot int   // that keys age by, or -1 for their arrival
	After    int   // how many of the segment's Steps come before it
	// Rehashed means that the fingerprint does not travel. Its fields do, and hashing
	// them again costs less than its bytes.
	Rehashed bool

	datedBy int // the slot of DatedBy, or -1
}

// Reference is a lookup's file, and the segment that the lookup is in.
type Reference struct {
	*lookup.Reference
	Segment int
}

// Stage is one pass over a topic.
type Stage struct {
	// Name is that of its last step: "dedup", "forward", or an AggregateName. Unlike
	// its place among the stages, that stays the same when dedup is added or removed.
	Name    string
	Segment int // that its rows belong to
	Route   Route
	Key     []int
	// Carry is the slots that travel. The rest arrive as null.
	Carry     []int
	Aggregate *aggregate.Spec
}

// Route is how a row finds its partition.
type Route uint8

// The routes. Their numbers go into the Digest.
const (
	ByKey         Route = 0 // the hash of the stage's Key
	ByFingerprint Route = 1 // the hash of all the dedup fields
	ByOrigin      Route = 2 // any even spread will do
)

// WithPartitions returns the plan for another number of partitions.
func (p *Plan) WithPartitions(n int) *Plan {
	workflow := *p.Workflow
	workflow.Partition.MaxScaleFactor = n
	plan := *p
	plan.Workflow = &workflow
	return &plan
}

// Relays reports whether the first stage only drops duplicates on the way to an aggregate.
func (p *Plan) Relays() bool { return len(p.Stages) > 1 && p.Stages[0].Aggregate == nil }

// CopiesRecords reports whether a route takes copies of input records.
func (p *Plan) CopiesRecords() bool {
	return slices.ContainsFunc(p.Outputs, func(o *Output) bool { return o.Copy && o.Segment == 0 })
}

// Feeds reports whether records go to another workflow without being aggregated.
// It is then for that workflow to judge the keys that they lack.
func (p *Plan) Feeds() bool {
	return slices.ContainsFunc(p.Outputs, func(o *Output) bool { return o.Topic != nil && o.Segment == 0 })
}

// PassesThrough reports whether some output has the input's columns, whatever they are.
func (p *Plan) PassesThrough() bool { return slices.ContainsFunc(p.Outputs, (*Output).passesThrough) }

// ReadsAllColumns reports whether columns that no step mentions matter.
func (p *Plan) ReadsAllColumns() bool {
	return p.PassesThrough() || (p.Dedup != nil && len(p.Dedup.Slots) == 0)
}

// HasSessions reports whether anything can be open between batches.
func (p *Plan) HasSessions() bool {
	return slices.ContainsFunc(p.Segments, func(s *Segment) bool {
		return s.Into != nil && s.Into.Rules != nil && s.Into.Rules.StaysOpen()
	})
}

// ChecksCounters reports whether the first aggregate has counters, and so needs the text of
// each record to reject it by. That is no part of the Digest: each batch says whether it does.
func (p *Plan) ChecksCounters() bool {
	into := p.Segments[0].Into
	return into != nil && into.Counters() != nil
}

// ReplaysAllowLate reports whether a repaired record makes a further row if it has become
// late. With last, that could bill a counter twice, so it is rejected as late first.
func (p *Plan) ReplaysAllowLate() bool {
	into := p.Segments[0].Into
	return into != nil && !slices.ContainsFunc(into.Values, func(c aggregate.Call) bool { return c.Function == "last" })
}

// ListsDuplicates reports whether anything is kept of a duplicate.
func (p *Plan) ListsDuplicates() bool {
	return p.Dedup != nil && (p.Duplicates.Keep > 0 || p.Duplicates.Forward != nil)
}
