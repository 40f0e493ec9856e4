package plan

import (
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
	"example.com/weir/profiles"
)

// Plan is a workflow, ready to run.
type Plan struct {
	*profiles.Workflow
	Fields     []profiles.Field // declared, or else mentioned by a step and read as text
	Dedup      *Dedup           // of whole input records, which runs in the first stage
	Segments   []*Segment       // a tree, with each before those that follow it; the first is the input's
	Stages     []Stage          // likewise
	Outputs    []*Output        // the first forward, and then the routes and any further forwards
	References []Reference
	Accounts   []string // the name of each account of rows: that of the segment that begins it
	Totals     []Total  // the accounts of control totals
	daySlot    int      // that dates an input record in those, or -1
	Clocks     []Clock  // the input's fields that record time goes by

	Origin   Origin
	Dating   Dating
	Known    []steps.Step // the first segment's check for unknown values, if it needs one
	KeepsRaw bool         // every record takes its text along
	// ResumeSlot is where a replayed record has the index of the segment that rejected it, or -1 if none can.
	ResumeSlot int
	Notes      []string // what the author might not expect

	// BranchDigests tells, by a branch's name, which records it takes and what it does to them.
	BranchDigests map[string]string
}

// Dedup is a dedup step.
type Dedup struct {
	profiles.Dedup
	Slots    []int // of the key. None means all fields, also those that pass through
	TimeSlot int   // that keys age by, or -1 for their arrival

	// Of the one in the first stage:
	After int // how many of the segment's Steps come before it
	// Rehashed means that the fingerprint does not travel. Its fields do, and hashing
	// them again costs less than its bytes.
	Rehashed bool

	// Of one in a stage of its own:
	Dating   Dating
	AsRead   []Compared // all the fields that no step computes
	Compared []Compared // those in which a duplicate is compared with the record that was kept
	// ComparesExtras means that it is compared in the columns that pass through, too.
	ComparesExtras bool

	datedBy int // the slot of DatedBy, or -1
}

// Reference is a lookup's file, and the segment that the lookup is in.
type Reference struct {
	*lookup.Reference
	Segment int
}

// Stage is one pass over a topic. The first takes the collector's records, and drops their duplicates.
// Any other runs one step that must see rows together, or gathers the rows of outputs.
type Stage struct {
	// Name is that of the segment that it begins, or else "dedup", "forward" or "gather".
	// Unlike its place among the stages, that stays the same when other steps are added or removed.
	Name    string
	Segment int // that its rows come from
	Begins  int // the segment that they go on in
	Route   Route
	Key     []int
	// Carry is the slots that travel. The rest arrive as null.
	Carry []int

	// At most one of these is set.
	Aggregate *aggregate.Spec
	Balance   *aggregate.Balance
	Dedup     *Dedup
	Gathers   bool

	Time     RecordTime
	Identity Identity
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
func (p *Plan) Relays() bool { return p.Segments[0].Into != nil && p.Stages[0].Aggregate == nil }

// CombinesInput reports whether the collector can fold records for the first stage. Dedup must see each one.
func (p *Plan) CombinesInput() bool {
	first := p.Stages[0].Aggregate
	return p.Dedup == nil && first != nil && first.Combines()
}

// CopiesRecords reports whether a route takes copies of input records.
func (p *Plan) CopiesRecords() bool {
	return slices.ContainsFunc(p.Outputs, func(o *Output) bool { return o.Copy && o.Segment == 0 })
}

// Copies has a bit for each of the Outputs that takes copies.
func (p *Plan) Copies() (routes uint64) {
	for i, o := range p.Outputs {
		if o.Copy {
			routes |= 1 << i
		}
	}
	return routes
}

// Feeds reports whether records go to another workflow without being aggregated.
// It is then for that workflow to judge the keys that they lack.
func (p *Plan) Feeds() bool {
	return slices.ContainsFunc(p.Outputs, func(o *Output) bool { return o.Topic != nil && o.segment.ofInput })
}

// PassesThrough reports whether some output has the input's columns, whatever they are.
func (p *Plan) PassesThrough() bool { return slices.ContainsFunc(p.Outputs, (*Output).PassesThrough) }

// ReadsAllColumns reports whether columns that no step mentions matter.
func (p *Plan) ReadsAllColumns() bool {
	return p.SendsExtras() || (p.Dedup != nil && len(p.Dedup.Slots) == 0)
}

// SendsExtras reports whether workers need those columns.
func (p *Plan) SendsExtras() bool { return p.Segments[0].needsExtras }

// HasSessions reports whether anything can be open between batches.
func (p *Plan) HasSessions() bool {
	return slices.ContainsFunc(p.Segments, func(s *Segment) bool {
		return s.Into != nil && s.Into.Rules != nil && s.Into.Rules.StaysOpen()
	})
}

// ChecksCounters reports whether an aggregate of the first segment has counters, and so needs the text of
// each record to reject it by. That is no part of the Digest: each batch says whether it does.
func (p *Plan) ChecksCounters() bool {
	into := p.Segments[0].Into
	return into != nil && into.Counters() != nil
}

// ReplaysAllowLate reports whether a repaired record makes a further row in the stage's aggregate if it has
// become late. Where that could bill a counter or a percentile twice, it is rejected as late first.
func (s *Stage) ReplaysAllowLate() bool { return !s.Aggregate.Uses("last", "percentile") }

// Windows returns the rules of the aggregates that have windows, in a branch or with no name, in all.
func (p *Plan) Windows(branch string) (all []*aggregate.Rules) {
	for _, s := range p.Segments {
		if s.Into != nil && s.Into.Rules != nil && s.Into.Rules.Window != nil && IsWithin(s.Branch, branch) {
			all = append(all, s.Into.Rules)
		}
	}
	return all
}

// Branches returns the names of all branches. That of one within another is a path.
func (p *Plan) Branches() (names []string) {
	for _, s := range p.Segments {
		if s.Kind == Branched {
			names = append(names, s.Branch)
		}
	}
	return names
}

// ListsDuplicates reports whether anything is kept of a duplicate.
func (p *Plan) ListsDuplicates() bool {
	return p.Dedups() > 0 && (p.Duplicates.Keep > 0 || p.Duplicates.Forward != nil)
}

// Dedups returns how many dedup steps there are.
func (p *Plan) Dedups() (n int) {
	for _, s := range p.Segments {
		if s.Kind == Deduped || (s.Kind == Input && p.Dedup != nil) {
			n++
		}
	}
	return n
}
