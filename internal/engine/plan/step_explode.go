package plan

import (
	"fmt"
	"slices"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// explode plans a step that makes a record of each element of an array.
func (p *planner) explode(e *profiles.Explode) error {
	array, t, err := p.field(e.Field)
	if err != nil {
		return err
	}
	if t != record.String {
		return e.Field.At.Errorf("explode: %s is %s, and an array is read as text; "+
			"leave it undeclared, and give the types of its elements under explode.fields", e.Field.Name, t.A())
	}
	fields := e.Fields
	if fields == nil {
		fields = []profiles.Field{{Name: e.Field.Name, From: parse.Itself, Type: record.String}}
	}
	format := p.Collect.Format
	format.Repeats = e.Repeats
	step := steps.Explode{
		Name: e.Field.Name, Array: array, Format: &format, Fields: fields, KeepEmpty: e.KeepEmpty, Causes: p.causes,
	}
	facts := signature.Named{Name: "explode", Reads: []int{array}, Settings: map[string]string{
		"field": record.Fold(e.Field.Name), "keep_empty": fmt.Sprint(e.KeepEmpty),
	}}
	var columns []Column
	for _, f := range fields {
		step.Absences = append(step.Absences, p.causes.Add(fmt.Sprintf(
			"an element of %s has no %s; check its spelling, "+
				"or if elements may lack it give the field %s optional: true under explode.fields",
			e.Field.Name, f.From, f.Name)))
		columns = append(columns, Column{
			Name: f.Name, Type: f.Type, Sensitive: f.Sensitive, zone: f.Zone, asRead: true,
			description: f.From + " in " + e.Field.Name,
			formula: signature.Named{Name: "element", Reads: []int{array}, Settings: map[string]string{
				"of": record.Fold(e.Field.Name), "reading": reading(f),
			}},
		})
		if f.Sensitive { // as it is in there
			p.segment.Columns[array].Sensitive = true
		}
	}
	p.decide([]int{array})
	step.Parts = p.addColumn(Column{Type: record.String, from: []int{array}})
	p.run(step.Step())
	p.split(step.Parts, columns, array)
	p.recordHeading(facts, "%s into %s", e.Field.Name, p.segment.list(p.segment.PartSlots, "nothing"))
	return nil
}

// split ends the segment, and begins one with a row for each of the parts that a step has packed in a slot.
// The parts have some further columns, and unless that is -1, take the place of an array.
func (p *planner) split(parts int, columns []Column, array int) {
	p.endSegment(Split)
	p.continueShape(Split, p.segment.Branch)
	s := p.segment
	s.Parts, s.reads = parts, []int{parts}
	s.replaced = union(s.replaced, array)
	s.named = slices.DeleteFunc(s.named, func(c frame.Column) bool { return c.Slot == array })
	for _, c := range columns {
		c.from = s.Columns[parts].from
		s.PartSlots = append(s.PartSlots, p.define(c.Name, c))
	}
	for i, t := range p.totals {
		if slot := s.slotOf(t.name); slot >= 0 && isExact(s.Columns[slot].Type) {
			p.totals[i].slot = slot
		}
	}
	p.endGiven()
}
