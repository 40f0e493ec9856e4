package plan

import (
	"fmt"
	"slices"

	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/expr"
	"example.com/weir/profiles"
)

// planner builds a Plan by going through the steps in order.
type planner struct {
	*Plan
	causes     *steps.Causes
	undeclared []profiles.Field // mentioned by a step, and not among Fields

	// Of the segment that is being planned:
	segment     *Segment
	expressions map[int]*expr.Expression // of the slots that map fills
	totalNames  []profiles.Ref           // what each control total is called
}

// Load reads a workflow file and plans it. Its errors are *profiles.Error.
func Load(path string) (*Plan, error) {
	w, err := profiles.Load(path)
	if err != nil {
		return nil, err
	}
	return planOf(w)
}

func planOf(w *profiles.Workflow) (*Plan, error) {
	// A mention makes a column of the input a field. Fields come first in a row, so
	// one pass finds them all, and a second lays out the rows.
	first, err := planWith(w, w.Collect.Fields)
	if err != nil {
		return nil, err
	}
	second, err := planWith(w, slices.Concat(first.Fields, first.undeclared))
	if err != nil {
		return nil, err
	}
	return second.Plan, nil
}

// planWith plans a workflow whose input rows have the given fields.
func planWith(w *profiles.Workflow, fields []profiles.Field) (p *planner, err error) {
	p = &planner{
		Plan: &Plan{
			Workflow: w,
			Fields:   fields,
			Outputs:  make([]*Output, 1), // the workflow's own is planned last
			Origin:   Origin{FileName: -1, LineNumber: -1},
		},
		causes:     absences(fields),
		totalNames: slices.Clone(w.Audit.Totals),
	}
	var columns []Column
	for _, f := range fields {
		columns = append(columns, Column{Name: f.Name, Type: f.Type, Sensitive: f.Sensitive})
	}
	p.beginSegment(columns, engineSlots)
	if err := forEach(w.Steps, p.step); err != nil {
		return nil, err
	}
	if err := p.endSegment(true); err != nil {
		return nil, err
	}
	if p.Outputs[0], err = p.output(w.Forward, profiles.Position{File: w.File}); err != nil {
		return nil, err
	}
	p.checkFit(p.Outputs[0])
	p.markUntyped()
	p.planStages()
	p.findKeySpaces()
	p.findDating()
	p.checkUnknowns()
	p.checkExtremes()
	return p, p.CheckDestinations()
}

// step plans one step of the workflow file. Each kind has a file step_NAME.go.
func (p *planner) step(s profiles.Step) error {
	switch {
	case s.Filter != nil:
		return p.filter(*s.Filter)
	case s.Map != nil:
		return forEach(s.Map, p.assign)
	case s.Validate != nil:
		return forEach(s.Validate, p.validate)
	case s.Lookup != nil:
		return p.lookup(s.Lookup)
	case s.Route != nil:
		return forEach(s.Route, func(r profiles.Route) error { return p.route(r, s.At) })
	case s.Dedup != nil:
		return p.dedup(s.Dedup, s.At)
	case s.Aggregate != nil:
		return p.aggregate(s.Aggregate)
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

// decide notes slots that decide whether or where a row goes, so that duplicates are compared
// in them. Before dedup they do not count, as a record and its duplicate have both got past them.
func (p *planner) decide(slots []int) {
	if p.Dedup != nil {
		p.segment.deciding = union(p.segment.deciding, slots...)
	}
}

// beginSegment begins a segment whose rows start with some columns, and then some slots with no name.
func (p *planner) beginSegment(columns []Column, unnamed int) {
	s := &Segment{Columns: columns, Given: len(columns)}
	s.named = s.givenColumns()
	s.Columns = append(s.Columns, make([]Column, unnamed)...)
	s.Given += unnamed
	p.Segments = append(p.Segments, s)
	p.segment = s
	p.expressions = map[int]*expr.Expression{}
}

func (p *planner) inFirstSegment() bool { return len(p.Segments) == 1 }

func (p *planner) endSegment(last bool) error {
	if err := p.findTotals(); err != nil {
		return err
	}
	// With no key to keep to, any column will do as one. A mention makes it a field.
	anyKeyWillDo := (p.Dedup == nil && last) || (p.Dedup != nil && len(p.Dedup.Slots) == 0)
	if p.inFirstSegment() && anyKeyWillDo {
		for _, ref := range p.Partition.IDFields {
			_, _, _ = p.field(ref) // one that is no column is noted later
		}
	}
	return nil
}

// findTotals finds where each control total enters and leaves the segment, which has all its steps.
func (p *planner) findTotals() error {
	s := p.segment
	for _, ref := range p.totalNames {
		out, t, err := p.field(ref)
		if err != nil {
			return err
		}
		if !isExact(t) {
			return ref.At.Errorf("audit.totals: %s is %s, and a control total must be an int or a decimal; "+
				"give its type under collect.fields", ref.Name, t.A())
		}
		in := slices.IndexFunc(s.Columns, func(c Column) bool { return sameName(c.Name, ref.Name) })
		if !isExact(s.Columns[in].Type) {
			in = out // it was text until a step made it a number
		}
		s.Totals = append(s.Totals, Flow{in, out})
	}
	// A route that comes before a total is a number counts it as it enters.
	for _, o := range p.Outputs[1:] {
		if o.segment != s {
			continue
		}
		for i, slot := range o.Totals {
			if slot < 0 || !isExact(s.Columns[slot].Type) {
				o.Totals[i] = s.Totals[i].In
			}
		}
	}
	return nil
}

func isExact(t record.Type) bool { return t == record.Int || t == record.Decimal }

// totalSlots returns where the control totals are at this step; -1 for one that is yet to be computed.
func (p *planner) totalSlots() (slots []int) {
	for _, ref := range p.totalNames {
		slots = append(slots, p.segment.slotOf(ref.Name))
	}
	return slots
}
