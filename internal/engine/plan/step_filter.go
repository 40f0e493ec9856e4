package plan

import (
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// filter plans a step that drops the rows for which a condition is false.
func (p *planner) filter(label string, ref profiles.Ref) error {
	e, err := p.condition(label, ref)
	if err != nil {
		return err
	}
	f := steps.Filter{Label: label, Condition: e, Causes: p.causes}
	// A second form of the condition shows whether it is false only for a key that the record lacks.
	options := p.compilerOptions()
	options.KeepUnknowns = true
	if f.WithUnknowns, err = options.Compile(ref.Name, p.scope(ref.At)); err != nil {
		return err
	}
	f.Names = p.segment.labels(e.Slots())
	p.run(f.Step())
	p.record(signature.Filter{Condition: e.String()}, "%s %s", label, e)
	return nil
}
