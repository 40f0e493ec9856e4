package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/base/suggest"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/expr"
	"example.com/weir/profiles"
)

// planner goes through the steps in order.
type planner struct {
	*Plan
	now        *Segment
	formulas   map[int]*expr.Expression // of the slots that map fills in this segment
	causes     *steps.Causes
	unlisted   []profiles.Field // mentioned, and not among Fields
	totalNames []profiles.Ref   // what each control total is called in this segment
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
	first, err := pass(w, w.Collect.Fields)
	if err != nil {
		return nil, err
	}
	p, err := pass(w, slices.Concat(first.Fields, first.unlisted))
	if err != nil {
		return nil, err
	}
	return p.Plan, nil
}

func pass(w *profiles.Workflow, fields []profiles.Field) (p *planner, err error) {
	p = &planner{
		Plan: &Plan{Workflow: w, Fields: fields, Outputs: make([]*Output, 1)}, totalNames: slices.Clone(w.Audit.Totals),
	}
	p.causes = absences(fields)
	p.Origin = Origin{FileName: -1, LineNumber: -1}
	var columns []Column
	for _, f := range fields {
		columns = append(columns, Column{Name: f.Name, Type: f.Type, Sensitive: f.Sensitive})
	}
	p.beginSegment(columns, ownSlots)
	for _, s := range w.Steps {
		if err := p.step(s); err != nil {
			return nil, err
		}
	}
	if err := p.endSegment(true); err != nil {
		return nil, err
	}
	if p.Outputs[0], err = p.output(w.Forward, profiles.Position{File: w.File}); err != nil {
		return nil, err
	}
	p.fitLast(p.Outputs[0])
	p.markUntyped()
	p.planStages()
	p.findDating()
	p.protectFigures()
	p.protectExtremes()
	return p, p.CheckDestinations()
}

func (p *planner) beginSegment(columns []Column, unnamed int) {
	p.now = &Segment{Columns: columns, Given: len(columns), sources: map[int][]int{}}
	p.formulas = map[int]*expr.Expression{}
	p.now.named = p.now.givenColumns()
	p.now.Columns = append(p.now.Columns, make([]Column, unnamed)...)
	p.now.Given += unnamed
	p.Segments = append(p.Segments, p.now)
}

func (p *planner) inFirstSegment() bool { return len(p.Segments) == 1 }

// endSegment finds the control totals.
func (p *planner) endSegment(last bool) error {
	for _, ref := range p.totalNames {
		out, t, err := p.field(ref)
		if err != nil {
			return err
		}
		in := slices.IndexFunc(p.now.Columns, func(c Column) bool {
			return record.Fold(c.Name) == record.Fold(ref.Name)
		})
		if !isExact(p.now.Columns[in].Type) {
			in = out // it was text until a step made it a number
		}
		if !isExact(t) {
			return ref.At.Errorf("audit.totals: %s is %s, and a control total must be an int or a decimal; "+
				"give its type under collect.fields", ref.Name, t.A())
		}
		p.now.Totals = append(p.now.Totals, Flow{in, out})
	}
	for _, o := range p.Outputs[1:] {
		for i, flow := range p.now.Totals {
			if o.Segment == len(p.Segments)-1 && (o.Totals[i] < 0 || !isExact(p.now.Columns[o.Totals[i]].Type)) {
				o.Totals[i] = flow.In
			}
		}
	}
	// With no key to keep to, any column will do as one.
	if p.inFirstSegment() && ((p.Dedup == nil && last) || (p.Dedup != nil && len(p.Dedup.Slots) == 0)) {
		for _, ref := range p.Partition.IDFields {
			_, _, _ = p.field(ref) // one that is no column is noted later
		}
	}
	return nil
}

func isExact(t record.Type) bool { return t == record.Int || t == record.Decimal }

// totalSlots returns where the control totals are at this step; -1 for one that is yet to be computed.
func (p *planner) totalSlots() (slots []int) {
	for _, ref := range p.totalNames {
		slots = append(slots, p.bound(ref.Name))
	}
	return slots
}

func (p *planner) bound(name string) int {
	if i := indexOf(p.now.named, name); i >= 0 {
		return p.now.named[i].Slot
	}
	return -1
}

// field resolves a name in the current row. Any name is a column of the input,
// but after an aggregate only its own columns exist.
func (p *planner) field(ref profiles.Ref) (int, record.Type, error) {
	if slot := p.bound(ref.Name); slot >= 0 {
		return slot, p.now.Columns[slot].Type, nil
	}
	if !p.inFirstSegment() {
		return 0, 0, ref.At.Errorf("the aggregate before this step has no field %q; the nearest is %q",
			ref.Name, suggest.Nearest(ref.Name, names(p.now.named)))
	}
	if given := p.Collect.Columns; len(given) > 0 &&
		!slices.ContainsFunc(given, func(c string) bool { return record.Fold(c) == record.Fold(ref.Name) }) {
		return 0, 0, ref.At.Errorf("%q is not in collect.columns; the nearest is %q",
			ref.Name, suggest.Nearest(ref.Name, given))
	}
	p.unlisted = append(p.unlisted, profiles.Field{Name: ref.Name, From: ref.Name, Type: record.String})
	return p.define(ref.Name, record.String, ""), record.String, nil
}

func (p *planner) timeField(ref profiles.Ref) (int, error) {
	if ref.Name == "" {
		return -1, nil
	}
	slot, t, err := p.field(ref)
	if err == nil && t != record.Timestamp {
		err = ref.At.Errorf("time_field: %s is %s; declare `%s: timestamp` under collect.fields",
			ref.Name, t.A(), ref.Name)
	}
	return slot, err
}

// sensitive reports whether any of some slots is. It takes -1 for none.
func (p *planner) sensitive(slots ...int) bool {
	return slices.ContainsFunc(slots, func(slot int) bool { return slot >= 0 && p.now.Columns[slot].Sensitive })
}

// hidden adds a slot that no name stands for, whose value comes from some others.
func (p *planner) hidden(t record.Type, formula string, from ...int) int {
	p.now.sources[len(p.now.Columns)] = from
	p.now.Columns = append(p.now.Columns, Column{
		Type: t, Sensitive: p.sensitive(from...), from: from, formula: formula,
	})
	return len(p.now.Columns) - 1
}

// define adds a slot, which the name stands for from here on.
func (p *planner) define(name string, t record.Type, formula string, from ...int) int {
	slot := p.hidden(t, formula, from...)
	p.now.Columns[slot].Name, p.now.named = name, rebind(p.now.named, frame.Column{Name: name, Slot: slot})
	return slot
}

func rebind(columns []frame.Column, c frame.Column) []frame.Column {
	if i := indexOf(columns, c.Name); i >= 0 {
		columns[i] = c
		return columns
	}
	return append(columns, c)
}

func indexOf(columns []frame.Column, name string) int {
	if i := slices.IndexFunc(columns, func(c frame.Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(c frame.Column) bool { return record.Fold(c.Name) == record.Fold(name) })
}

func names(columns []frame.Column) (all []string) {
	for _, c := range columns {
		all = append(all, c.Name)
	}
	return all
}

// options tells the compiler what is known of the current segment's slots.
func (p *planner) options() expr.Options {
	return expr.Options{
		Formula:    func(slot int) *expr.Expression { return p.formulas[slot] },
		Undeclared: func(slot int) bool { return p.inFirstSegment() && p.undeclared(slot) },
	}
}

func (p *planner) compile(label string, ref profiles.Ref) (*expr.Expression, error) {
	e, err := p.options().Compile(ref.Name, p.scope(ref.At))
	switch {
	case errors.As(err, new(*profiles.Error)):
		return nil, err
	case err != nil:
		return nil, ref.At.Errorf("%s: %v", label, err)
	case e.Type() == record.Null:
		return nil, ref.At.Errorf("%s: a null alone has no type; write one such as string(null) or int(null)", label)
	}
	return e, nil
}

func (p *planner) condition(label string, ref profiles.Ref) (*expr.Expression, error) {
	e, err := p.compile(label, ref)
	if err == nil && e.Type() != record.Bool {
		err = ref.At.Errorf(
			"%s: %s is %s, not a condition; compare it with something, or declare it a bool under collect.fields",
			label, e, e.Type().A())
	}
	if err == nil && label != "validate" { // which can only reject
		p.decide(e.Slots())
	}
	return e, err
}

// formula spells out a computed value, down to the fields of the input.
func (p *planner) formula(text string, reads []int) string {
	var parts []string
	for _, slot := range slices.Sorted(slices.Values(reads)) {
		if c := p.now.Columns[slot]; c.formula != "" {
			parts = append(parts, c.Name+" = "+c.formula)
		}
	}
	if len(parts) == 0 {
		return text
	}
	// Each level can repeat those below it.
	if where := strings.Join(parts, ", "); len(where) < 200 {
		return fmt.Sprintf("%s, where %s", text, where)
	}
	return fmt.Sprintf("%s, where #%s", text, digest(parts))
}

func (p *planner) sayf(format string, args ...any) {
	p.now.lines = append(p.now.lines, fmt.Sprintf(format, args...))
}
