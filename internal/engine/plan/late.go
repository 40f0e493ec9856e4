package plan

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
)

// The results of these functions for two parts of a group add up to that for the whole.
var additive = []string{"sum", "count", "delta", "time_weighted"}

// AddsUp reports whether a further row for a late record, added to the row that was published, gives what one row
// of all their records would have. That must hold for each figure that later steps make of them too.
func (p *Plan) AddsUp(stage *Stage) bool {
	isFigure := func(c aggregate.Call) bool {
		return !slices.Contains(additive, c.Function) && c.Function != "close_reason"
	}
	if slices.ContainsFunc(stage.Aggregate.Values, isFigure) {
		return false
	}
	for _, s := range p.below(stage.Begins) {
		if !p.keepsSums(s) {
			return false
		}
	}
	return true
}

// keepsSums reports whether a segment after an aggregate only names its rows, hands them on or sums them.
func (p *Plan) keepsSums(s *Segment) bool {
	made := s
	for made.Kind != Aggregated {
		made = p.Segments[made.Parent]
	}
	firstValue := made.Given - len(p.Segments[made.Parent].Into.Values)
	isValue := func(slot int) bool { return firstValue <= slot && slot < made.Given }

	for _, c := range s.Columns[made.Given:] {
		if isExact(c.Type) || c.Type == record.Float || slices.ContainsFunc(c.from, isValue) {
			return false // even a flat fee would be charged twice
		}
	}
	if slices.ContainsFunc(s.stepFacts, judgesRows) {
		return false
	}
	if s.Into == nil {
		return true
	}
	isSumOfValue := func(c aggregate.Call) bool { return c.Function == "sum" && isValue(c.Field) }
	return !slices.ContainsFunc(s.Into.By, isValue) && !slices.ContainsFunc(s.Into.Values, not(isSumOfValue))
}

func judgesRows(step signature.Step) bool {
	switch step := step.(type) {
	case signature.Map, signature.Lookup:
		return false
	case signature.Route:
		return step.Condition != "true"
	}
	return true
}

func not[T any](is func(T) bool) func(T) bool { return func(v T) bool { return !is(v) } }

// Operands returns the slots that a stage's aggregate reads of a row. Two aggregates with the same meaning
// have them in the same order, whatever else their workflows have.
func (s *Stage) Operands() (slots []int, meaning string) {
	spec := s.Aggregate
	slots = append(slices.Clone(spec.By), spec.Time, spec.Rules.Ends, spec.Rules.Joins, anchorSlot(spec.Rules.Window))
	described := []any{s.Identity.Key, s.Identity.Values}
	for _, call := range spec.Values {
		slots = append(slots, call.Field)
		described = append(described, call.Name)
	}
	for _, slot := range slots {
		described = append(described, slot >= 0)
	}
	meaning = fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprintln(described...)))
	return only(slots, func(slot int) bool { return slot >= 0 }), meaning
}

// StageAt returns the stage with some home, or nil.
func (p *Plan) StageAt(home string, homes Homes) *Stage {
	if i := slices.IndexFunc(p.Stages, func(s Stage) bool { return s.HomeIn(homes) == home }); i >= 0 {
		return &p.Stages[i]
	}
	return nil
}
