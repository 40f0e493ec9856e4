package plan

import (
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// assign plans one assignment of a map step. The value gets a new slot even if its
// name is taken, so an earlier route or control total still sees the old one.
func (p *planner) assign(a profiles.Assignment) error {
	e, err := p.compile(a.Name, a.Value)
	if err != nil {
		return err
	}
	slot := p.define(a.Name, p.computedBy(e))
	p.expressions[slot] = e
	p.run(steps.Assign(a.Name, slot, e, p.causes))
	facts := signature.Map{Name: a.Name, Expression: e.String(), Type: e.Type()}
	p.record(facts, "map %s = %s (%s)", a.Name, e, e.Type())
	return nil
}
