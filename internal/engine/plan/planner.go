package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/expr"
	"example.com/weir/profiles"
)

// planner builds a Plan by going through the steps in order, and through each branch in turn.
type planner struct {
	*Plan
	causes     *steps.Causes
	undeclared []profiles.Field // mentioned by a step, and not among Fields
	usesOrigin Origin           // has a slot for each function that the first pass met
	endedTotal map[int]bool     // accounts in Totals that an aggregate does not carry on
	line
}

// line is what the planner knows at one place in the tree. Each branch starts from a copy.
type line struct {
	segment     *Segment
	expressions map[int]*expr.Expression // of the slots that map fills
	totals      []controlTotal
	counts      map[Kind]int // of the branch's segments
	deduped     bool
	reordered   bool // by an aggregate or a balance
	routed      bool
}

// Load reads a workflow file and plans it. Its errors are *profiles.Error.
func Load(path string) (*Plan, error) {
	w, err := profiles.Load(path)
	if err != nil {
		return nil, err
	}
	return planOf(w)
}

// LoadStored plans a workflow from history, in the place of another and with its partitions.
func LoadStored(stored profiles.Stored, like *Plan) (*Plan, error) {
	w, err := profiles.LoadStored(stored, like.File)
	if err != nil {
		return nil, err
	}
	p, err := planOf(w)
	if err != nil {
		return nil, err
	}
	return p.WithPartitions(like.Partition.MaxScaleFactor), nil
}

func planOf(w *profiles.Workflow) (*Plan, error) {
	// A mention makes a column of the input a field. Fields come first in a row, so
	// one pass finds them all, and a second lays out the rows.
	first, err := planWith(w, w.Collect.Fields, noOrigin)
	if err != nil {
		return nil, err
	}
	p, err := planWith(w, slices.Concat(first.Fields, first.undeclared), first.Origin)
	if err == nil {
		err = p.keepTotals()
	}
	if err != nil {
		return nil, err
	}
	p.markUntyped()
	p.chooseDating()
	p.chooseDays()
	p.checkUnknowns()
	p.checkExtremes()
	p.planStages()
	p.findClocks()
	p.findMeanings()
	p.addTables()
	return p.Plan, cmp.Or(p.checkLabels(), p.CheckDestinations())
}

// planWith plans the steps of a workflow whose input rows have the given fields.
func planWith(w *profiles.Workflow, fields []profiles.Field, usesOrigin Origin) (*planner, error) {
	p := &planner{
		Plan: &Plan{
			Workflow:   w,
			Fields:     fields,
			Outputs:    make([]*Output, 1), // a forward is planned after its routes
			Origin:     noOrigin,
			ResumeSlot: -1,
		},
		causes:     absences(fields),
		usesOrigin: usesOrigin,
		endedTotal: map[int]bool{},
	}
	p.counts = map[Kind]int{}
	for _, ref := range w.Audit.Totals {
		p.totals = append(p.totals, controlTotal{name: ref.Name, account: notBegun})
	}
	shape := &Shape{ofInput: true}
	for _, f := range fields {
		shape.Columns = append(shape.Columns, Column{Name: f.Name, Type: f.Type, Sensitive: f.Sensitive, zone: f.Zone})
	}
	p.beginShape(Input, shape)
	shape.Columns = append(shape.Columns, make([]Column, engineSlots)...)
	p.endGiven()
	return p, p.steps(w.Steps, w.Forward, profiles.Position{File: w.File})
}

// steps plans those of the workflow or of a branch, and then its forward.
func (p *planner) steps(all []profiles.Step, to profiles.Forward, at profiles.Position) error {
	if err := forEach(all, p.step); err != nil || profiles.EndInBranches(all) {
		return err
	}
	return p.forward(to, at)
}

// step plans one step of the workflow file. Each kind has a file step_NAME.go.
func (p *planner) step(s profiles.Step) error {
	switch {
	case s.Filter != nil:
		return p.filter("filter", *s.Filter)
	case s.Map != nil:
		return forEach(s.Map, p.assign)
	case s.Validate != nil:
		return forEach(s.Validate, p.validate)
	case s.Lookup != nil:
		return p.lookup(s.Lookup)
	case s.Tiers != nil:
		return p.tiers(s.Tiers)
	case s.Route != nil:
		return forEach(s.Route, func(r profiles.Route) error { return p.route(r, s.At) })
	case s.Explode != nil:
		return p.explode(s.Explode)
	case s.Dedup != nil:
		return p.dedup(s.Dedup, s.At)
	case s.Aggregate != nil:
		return p.aggregate(s.Aggregate)
	case s.Balance != nil:
		return p.balance(s.Balance)
	case s.Branches != nil:
		return p.branches(s.Branches)
	}
	return p.registered(s.Registered, s.At)
}

func forEach[T any](items []T, do func(T) error) error {
	for _, item := range items {
		if err := do(item); err != nil {
			return err
		}
	}
	return nil
}

// run adds work that is done on each row of the segment.
func (p *planner) run(s steps.Step) { p.segment.Steps = append(p.segment.Steps, s) }

// record notes a step twice: as facts, which go into the Digest, and as a line that only people read.
func (p *planner) record(facts signature.Step, format string, args ...any) {
	p.segment.stepFacts = append(p.segment.stepFacts, facts)
	p.segment.stepLines = append(p.segment.stepLines, fmt.Sprintf(format, args...))
}

// recordHeading is like record, for the step that has just begun the segment.
func (p *planner) recordHeading(facts signature.Step, format string, args ...any) {
	p.segment.stepFacts = append(p.segment.stepFacts, facts)
	p.segment.heading = fmt.Sprintf(format, args...)
}

// decide notes slots that decide whether or where a row goes, so that duplicates are compared
// in them. Before dedup they do not count, as a record and its duplicate have both got past them.
func (p *planner) decide(slots []int) {
	if p.deduped {
		p.segment.deciding = union(p.segment.deciding, slots...)
	}
}

// newSegment adds a segment after the current one, and makes it current.
func (p *planner) newSegment(kind Kind, branch string, shape *Shape) *Segment {
	s := &Segment{Shape: shape, Index: len(p.Segments), Parent: -1, Kind: kind, Branch: branch}
	s.Account, s.Output, s.Stage, s.OfRecords = -1, -1, -1, true
	if parent := p.segment; parent != nil {
		p.counts[kind]++
		s.Parent, s.Account = parent.Index, parent.Account
		s.OfRecords = parent.OfRecords && (kind == Branched || kind == Deduped)
		s.Name = strings.TrimPrefix(fmt.Sprintf("%s/%s-%d", branch, kind, p.counts[kind]), "/")
		if kind == Branched {
			s.Name = branch + "/"
		}
		if kind != Deduped {
			s.Account, p.Accounts = len(p.Accounts), append(p.Accounts, s.Name)
		}
		parent.Next = append(parent.Next, s.Index)
	}
	p.Segments = append(p.Segments, s)
	p.segment = s
	return s
}

// beginShape begins a segment whose rows start with just the columns of a new shape.
func (p *planner) beginShape(kind Kind, shape *Shape) {
	branch := ""
	if p.segment != nil {
		branch = p.segment.Branch
	}
	s := p.newSegment(kind, branch, shape)
	for slot, c := range shape.Columns {
		s.named = append(s.named, frame.Column{Name: c.Name, Slot: slot})
	}
	p.expressions = map[int]*expr.Expression{}
}

// continueShape begins a segment whose rows are those of the current one, which must have ended.
func (p *planner) continueShape(kind Kind, branch string) {
	parent := p.segment
	s := p.newSegment(kind, branch, parent.Shape)
	s.named = slices.Clone(parent.named)
	s.replaced = slices.Clone(parent.replaced)
	s.order = parent.order
}

// endGiven follows the columns that the step which begins the segment adds, and comes before its other steps.
func (p *planner) endGiven() {
	s := p.segment
	s.Given = len(s.Columns)
	s.given = slices.Clone(s.named)
	if s.OfRecords {
		return
	}
	// A reject keeps what is given, and nothing else is there when it is replayed.
	for _, slot := range []int{p.Origin.FileName, p.Origin.LineNumber} {
		if s.ofInput && slot >= 0 {
			s.given = append(s.given, frame.Column{Name: s.Columns[slot].Name, Slot: slot})
		}
	}
	given := slotsOf(s.given)
	s.reads = union(s.reads, given...)
	kept := maps.Clone(p.expressions)
	maps.DeleteFunc(kept, func(slot int, _ *expr.Expression) bool { return !containsAll(given, p.behind(slot)) })
	p.expressions = kept
}

func (p *planner) inFirstSegment() bool { return p.segment.Index == 0 }

// endSegment follows the segment's last step. The kind is that of what comes next, or empty for a forward.
func (p *planner) endSegment(next Kind) {
	p.findTotals()
	// With no key to keep to, any column will do as one. A mention makes it a field.
	anyKeyWillDo := (p.Dedup == nil && next != Aggregated) || (p.Dedup != nil && len(p.Dedup.Slots) == 0)
	if p.inFirstSegment() && anyKeyWillDo {
		for _, ref := range p.Partition.IDFields {
			_, _, _ = p.field(ref) // one that is no column is noted later
		}
	}
	if p.inFirstSegment() && next != "" && next != Aggregated {
		p.ResumeSlot = p.addColumn(Column{Type: record.Int})
		p.addOriginSlots()
	}
	p.segment.Filled = len(p.segment.Columns)
}
