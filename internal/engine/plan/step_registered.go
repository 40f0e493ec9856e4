package plan

import (
	"fmt"
	"strings"

	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// registered plans a step that the user's program has registered.
func (p *planner) registered(r *profiles.Registered, at profiles.Position) error {
	var step *registry.Step
	err := registry.Guard(func() (err error) {
		step, err = registry.Steps.Get(r.Name)(r.Settings)
		return err
	})
	if err != nil {
		return at.Errorf("%s: %v", r.Name, err)
	}
	var reads []int
	for _, f := range step.Reads {
		slot, t, err := p.field(profiles.Ref{Name: f.Name, At: at})
		if err != nil {
			return err
		}
		if t != f.Type {
			return at.Errorf("%s reads %s as %s, and it is %s; give its type under collect.fields",
				r.Name, f.Name, f.Type.A(), t.A())
		}
		reads = append(reads, slot)
	}
	p.decide(reads) // it may filter

	facts := signature.Named{Name: r.Name, Settings: r.Settings, Reads: reads}
	line := r.Name
	if len(r.Settings) > 0 {
		line += " " + strings.TrimPrefix(fmt.Sprint(r.Settings), "map")
	}
	description := p.segment.describeFormula(line, reads)
	var columns []Column
	for _, f := range step.Writes {
		column := Column{Name: f.Name, Type: f.Type, from: reads, formula: facts, description: description}
		columns = append(columns, column)
	}
	if step.Emit != nil {
		parts := p.addColumn(Column{Type: record.String, from: reads})
		p.run(steps.Emitting(r.Name, step, reads, parts))
		p.split(parts, columns, -1)
		p.recordHeading(facts, "by %s", line)
		return nil
	}
	p.run(steps.Registered(r.Name, step, reads, len(p.segment.Columns)))
	for _, c := range columns {
		p.define(c.Name, c)
	}
	p.record(facts, "%s", line)
	return nil
}
