package plan

import (
	"path"
	"slices"
	"strings"
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
)

// Kind is how a segment gets its rows.
type Kind string

// The kinds. All but the first two are in the names of segments, which are stored.
const (
	Input      Kind = "input"
	Branched   Kind = "branch"
	Aggregated Kind = "aggregate"
	Balanced   Kind = "balance"
	Deduped    Kind = "dedup"
	Split      Kind = "explode" // or by a registered step that emits records
	Table      Kind = "table"   // see tables.go
)

// Segment is a run of steps that see one row at a time.
type Segment struct {
	*Shape
	Index  int
	Parent int // -1 for the first
	Kind   Kind
	// Name is empty for the first, "tokens/" for the start of a branch, and otherwise
	// like "aggregate-1" or "tokens/aggregate-1", which counts those of its kind in its branch.
	Name    string
	Branch  string
	Account int // in Plan.Accounts; -1 for the first. A dedup goes on with the account before it
	RunsIn  int // a stage

	Given, Filled int // its steps fill the slots from the one up to the other
	Steps         []steps.Step
	Totals        []Flow
	DatedBy       int // the slot that gives its rows their days in those, or -1 for the batch's clock
	// If it is Split, Parts is the slot with the packed parts, and PartSlots where each goes.
	Parts     int
	PartSlots []int
	// OfRecords means that its rows are whole input records, so a reject keeps the record's text.
	// Otherwise it keeps the row.
	OfRecords bool

	// Its rows go to an output, to a stage, or else straight on to the Next segments.
	Output, Stage int // -1 for none
	Next          []int
	Into          *aggregate.Spec // that stage's, if it aggregates

	balance *aggregate.Balance // that begins it
	dedup   *Dedup             // likewise

	given       []frame.Column // what names stand for in a row that enters it
	named       []frame.Column // and after the steps so far
	replaced    []int          // arrays that have been exploded
	reads       []int          // the slots that its steps and outputs use
	handsOn     []int          // those that the segments after it use
	deciding    []int          // those that decide whether or where a row goes
	order       []int          // those that rows are sorted by, in one file for the batch
	needsExtras bool           // it, or one after it, uses the columns that no field reads

	// The steps as the workflow file has them. Steps also has those that the planner adds.
	stepFacts []signature.Step
	stepLines []string // the same, for people
	dedupAt   int      // how many of them come before dedup
	heading   string   // the step that begins it, for people, unless that is an aggregate
}

// Shape is the slots of a row. Only an aggregate makes rows of a new shape. The segments
// that share one each write to slots of their own, so a row goes through them in place.
type Shape struct {
	Columns []Column
	ofInput bool
}

// Column is a slot of a Shape.
type Column struct {
	Name string // empty for one that only the engine uses
	Type record.Type
	// Sensitive means that it is marked so, or comes from a column that is.
	Sensitive bool

	zone *time.Location // in which a time was written or a window was cut, if that is known

	// If a step computes it:
	from        []int // the slots that it comes from, where -1 is none
	formula     signature.Formula
	description string // the formula, for people
	asRead      bool   // it is a field of an exploded element
}

// OfInput reports whether its rows have the engine's slots and the input's columns, as no aggregate has made them.
func (s *Shape) OfInput() bool { return s.ofInput }

// Named returns the segment with a name, or nil.
func (p *Plan) Named(name string) *Segment {
	if i := slices.IndexFunc(p.Segments, func(s *Segment) bool { return s.Name == name }); i >= 0 {
		return p.Segments[i]
	}
	return nil
}

// Leads reports whether rows go from one segment to another, or that is the same.
func (p *Plan) Leads(from, to int) bool {
	for to > from {
		to = p.Segments[to].Parent
	}
	return to == from
}

// below returns a segment, and all that follow it, but for those of tables.
func (p *Plan) below(index int) []*Segment {
	end := index + 1
	for end < len(p.Segments) && p.Segments[end].Parent >= index && p.Segments[end].Kind != Table {
		end++
	}
	return p.Segments[index:end]
}

// BranchOf returns the branch in the name of a segment.
func BranchOf(name string) string { return name[:max(0, strings.LastIndexByte(name, '/'))] }

// IsWithin reports whether a branch is another or is within it. All are within the empty one.
func IsWithin(branch, other string) bool {
	return other == "" || strings.HasPrefix(branch+"/", other+"/")
}

// IsBranch reports whether a name is that of the start of a branch.
func IsBranch(name string) bool { return strings.HasSuffix(name, "/") }

// KindOf returns the kind of the segment with a name, which must have a number.
func KindOf(name string) Kind {
	kind, _, _ := strings.Cut(path.Base(name), "-")
	return Kind(kind)
}

// Numbered returns the segments that make rows with an account of their own, but for branches.
// The audit lists their accounts in this order, and users know them by it, from 1.
func (p *Plan) Numbered() (all []*Segment) {
	for _, s := range p.Segments {
		if s.Kind == Aggregated || s.Kind == Balanced || s.Kind == Split || s.Kind == Table {
			all = append(all, s)
		}
	}
	return all
}
