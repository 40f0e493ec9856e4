package plan

import (
	"slices"

	"example.com/weir/internal/steps"
)

// isUndeclared reports a slot of the first segment that is text only because it was given no type.
func (p *Plan) isUndeclared(slot int) bool {
	return slot >= len(p.Collect.Fields) && slot < len(p.Fields)
}

// checkExtremes keeps min and max from ordering numbers as text, which puts 9 above 10.
// In the first segment the check comes before all steps, so that workers need no verdict for it.
func (p *planner) checkExtremes() {
	for _, s := range p.Segments {
		for i := 0; s.Into != nil && i < len(s.Into.Values); i++ {
			call := s.Into.Values[i]
			if (call.Function != "min" && call.Function != "max") || !call.Untyped {
				continue
			}
			check := steps.NoAmount(call.Function, s.label(call.Field), call.Field)
			if s.Index > 0 {
				s.Steps = append(s.Steps, check)
				continue
			}
			s.Steps = slices.Insert(s.Steps, 0, check)
			if p.Dedup != nil {
				p.Dedup.After++
			}
		}
	}
}

// markUntyped tells each aggregate of input records which of its texts may be numbers.
func (p *planner) markUntyped() {
	for _, s := range p.Segments {
		for i := 0; s.Into != nil && s.ofInput && i < len(s.Into.Values); i++ {
			s.Into.Values[i].Untyped = p.isUndeclared(s.Into.Values[i].Field)
		}
	}
}
