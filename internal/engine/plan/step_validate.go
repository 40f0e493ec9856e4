package plan

import (
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// validate plans one check of a validate step, which rejects the rows that fail it.
func (p *planner) validate(c profiles.Check) error {
	e, err := p.condition("validate", c.Condition)
	if err != nil {
		return err
	}
	p.run(steps.Validate(e, c.Reason, p.causes))
	p.record(signature.Validate{Condition: e.String()}, "validate %s", e)
	return nil
}
