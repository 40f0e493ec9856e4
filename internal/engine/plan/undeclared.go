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
// The check comes before all steps, so that workers need no verdict for it.
func (p *planner) checkExtremes() {
	input := p.Segments[0]
	if input.Into == nil {
		return
	}
	for _, call := range input.Into.Values {
		if (call.Function != "min" && call.Function != "max") || !p.isUndeclared(call.Field) {
			continue
		}
		check := steps.NoAmount(call.Function, input.label(call.Field), call.Field)
		input.Steps = slices.Insert(input.Steps, 0, check)
		if p.Dedup != nil {
			p.Dedup.After++
		}
	}
}

// markUntyped tells the first aggregate which of its texts may be numbers.
func (p *planner) markUntyped() {
	into := p.Segments[0].Into
	if into == nil {
		return
	}
	for i, call := range into.Values {
		into.Values[i].Untyped = p.isUndeclared(call.Field)
	}
}
