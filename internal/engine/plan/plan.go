// Package plan turns a workflow's steps into stages.
//
// A stage is the work between two topics. Its key is always a part of the fields
// of each step in it, so the records that a step must see together reach the same
// partition whatever the workflow file prefers.
//
// Aggregates cut the steps into segments. The steps of the first see one record at
// a time and keep no state, so the collector runs them all, even those after dedup.
// It then knows every key and every time, and workers need only what it worked out.
package plan

import (
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
	"example.com/weir/profiles"
)

// Plan is a workflow, ready to run.
//
// A row is a slice of values. An input row holds Fields, then the engine's own
// slots, then what steps compute, then any columns that pass through.
type Plan struct {
	*profiles.Workflow
	Fields     []profiles.Field // declared, or else mentioned by a step and read as text
	Dedup      *Dedup           // runs in the first stage
	Segments   []*Segment       // one more than there are aggregates
	Stages     []Stage
	Outputs    []*Output // the workflow's own, and then the routes'
	References []Reference
	Origin     Origin
	Dating     Dating
	Known      steps.Step // the first segment's last check, if it needs one
	KeepsRaw   bool       // every record takes its text along
	Notes      []string   // what the author might not expect
}

// Segment is the steps over rows of one shape.
type Segment struct {
	Columns []Column
	Given   int // the columns that a row starts with; steps fill the rest
	Steps   []steps.Step
	Totals  []Flow          // by control total
	Into    *aggregate.Spec // nil in the last

	named   []frame.Column // the slot that each name now stands for
	lines   []string       // the steps in words
	dedupAt int            // in lines

	sources  map[int][]int // by slot: those that it is computed from, or -1
	deciding []int         // the slots that decide whether or where a row goes
}

// Flow is the slots of a control total, where it enters a segment and where it leaves.
type Flow struct{ In, Out int }

// Dedup is the dedup step, over an input row.
type Dedup struct {
	profiles.Dedup
	Slots    []int // empty means all fields, also those that pass through
	TimeSlot int   // -1 means by arrival
	After    int   // this many of the segment's steps
	// Rehashed means that the key does not travel, as its fields do and a hash costs less than its bytes.
	Rehashed bool

	datedBy int // the slot of DatedBy, or -1
}

// Reference is a lookup's file.
type Reference struct {
	*lookup.Reference
	Segment int
}

// Stage is one pass over a topic.
type Stage struct {
	Segment int // that its rows belong to
	Route   Route
	Key     []int
	// Carry is the fields that travel. The rest arrive as null.
	Carry     []int
	Aggregate *aggregate.Spec
}

// Route is how a row finds its partition.
type Route uint8

// The routes.
const (
	ByKey         Route = iota // the hash of the stage's Key
	ByFingerprint              // the hash of all the dedup fields
	ByOrigin                   // any even spread will do
)

// Column is a named, typed place in a row.
type Column struct {
	Name string
	Type record.Type
	// Sensitive means that it is marked so, or comes from a column that is.
	Sensitive bool
	from      []int  // the slots that it comes from, if a step computes it
	formula   string // empty unless a step computes it
}

// WithPartitions returns the plan for another number of partitions.
func (p *Plan) WithPartitions(n int) *Plan {
	plan := *p
	workflow := *p.Workflow
	workflow.Partition.MaxScaleFactor, plan.Workflow = n, &workflow
	return &plan
}

const ownSlots = 5

// KeySlot is where an input row holds its dedup key.
func (p *Plan) KeySlot() int { return len(p.Fields) }

// RawSlot is where it holds its text, if that may be needed.
func (p *Plan) RawSlot() int { return len(p.Fields) + 1 }

// VerdictSlot is where it holds its frame.Verdict.
func (p *Plan) VerdictSlot() int { return len(p.Fields) + 2 }

// ReasonSlot is where it holds the reason, if the verdict is a reject.
func (p *Plan) ReasonSlot() int { return len(p.Fields) + 3 }

// PackedRowSlot is where it holds its frame.Parcel, if the plan Relays.
func (p *Plan) PackedRowSlot() int { return len(p.Fields) + 4 }

// Relays reports whether the first stage only drops duplicates on the way to an aggregate.
func (p *Plan) Relays() bool { return len(p.Stages) > 1 && p.Stages[0].Aggregate == nil }

// FirstExtra is where the columns that pass through begin in an input row.
func (p *Plan) FirstExtra() int { return len(p.Segments[0].Columns) }

// CopiesRecords reports whether a route takes copies of input records.
func (p *Plan) CopiesRecords() bool {
	return slices.ContainsFunc(p.Outputs, func(o *Output) bool { return o.Copy && o.Segment == 0 })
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

// HasSensitive reports whether anything must be kept from observers.
func (p *Plan) HasSensitive() bool {
	return slices.ContainsFunc(p.Segments, func(s *Segment) bool {
		return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Sensitive })
	})
}

// ReplaysAllowLate reports whether a repaired record makes a further row if it has
// become late. With last, that could bill a counter twice, so it is rejected as late first.
func (p *Plan) ReplaysAllowLate() bool {
	into := p.Segments[0].Into
	return into != nil && !slices.ContainsFunc(into.Values, func(c aggregate.Call) bool { return c.Function == "last" })
}

// ListsDuplicates reports whether anything is kept of a duplicate.
func (p *Plan) ListsDuplicates() bool {
	return p.Dedup != nil && (p.Duplicates.Keep > 0 || p.Duplicates.Forward != nil)
}

// Carried returns the fields that travel to a stage in a batch.
func (p *Plan) Carried(stage int, batch *frame.Begin) []int {
	carry := slices.Clone(p.Stages[stage].Carry)
	if batch.Vets && p.Stages[stage].Segment == 0 && p.Stages[stage].Aggregate != nil {
		carry = p.withText(carry)
	}
	if stage > 0 {
		return carry
	}
	if batch.Replay {
		carry = union(carry, p.VerdictSlot())
	}
	if batch.Unchecked {
		carry = union(carry, p.VerdictSlot(), p.ReasonSlot())
	}
	if (batch.Unchecked || batch.Texts) && !p.KeepsRaw {
		carry = union(carry, p.RawSlot())
	}
	for i := range batch.Extras {
		carry = append(carry, p.FirstExtra()+i)
	}
	return carry
}

// union adds the slots that are new and not -1.
func union(slots []int, more ...int) []int {
	for _, slot := range more {
		if slot >= 0 && !slices.Contains(slots, slot) {
			slots = append(slots, slot)
		}
	}
	return slots
}
