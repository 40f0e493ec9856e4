package plan

import (
	"slices"

	"example.com/weir/internal/record"
)

// These functions give one of their arguments as it is.
var passOnUnchanged = []string{"min", "max", "first", "last"}

// Clock is a field of the input from which the collector works out record time. It goes by all
// the records that the first segment lets through, so no branch bears on another's time.
type Clock struct {
	Name string // empty for that of the first timed aggregate before any branches
	Slot int
}

// RecordTime says where a stage has its record time from. With neither field set,
// it takes that of the stage before, if it needs any.
type RecordTime struct {
	Clock *Clock
	// FromRows means that it is the latest time among the rows that the stage is sent, but no later than any Clock.
	FromRows bool
}

// findClocks works out the record time of each stage that is the first on its way to go by one.
func (p *planner) findClocks() {
	for i := range p.Stages {
		stage := &p.Stages[i]
		s := p.Segments[stage.Segment]
		switch {
		case stage.Balance != nil && stage.Balance.Window != nil && s.ofInput:
			stage.Time.Clock = p.clock(p.inputSlot(s, stage.Balance.Time), true)
		case stage.Aggregate != nil && stage.Aggregate.Time >= 0 && !p.followsTimed(s):
			stage.Time.Clock = p.clock(p.inputSlot(s, stage.Aggregate.Time), s.Branch != "")
			stage.Time.FromRows = stage.Time.Clock == nil || !s.ofInput
		}
	}
}

// followsTimed reports whether an aggregate before a segment has a time_field.
func (p *Plan) followsTimed(s *Segment) bool {
	for s.Parent >= 0 {
		s = p.Segments[s.Parent]
		if s.Into != nil && s.Into.Time >= 0 {
			return true
		}
	}
	return false
}

// clock returns the clock for a slot of the input, or nil for the slot -1.
func (p *planner) clock(slot int, named bool) *Clock {
	if slot < 0 {
		return nil
	}
	c := Clock{Slot: slot}
	if named {
		c.Name = record.Fold(p.Segments[0].Columns[slot].Name)
	}
	if !slices.Contains(p.Clocks, c) {
		p.Clocks = append(p.Clocks, c)
	}
	return &c
}

// inputSlot follows a slot of a segment back through the aggregates that pass it on unchanged.
// It returns -1 unless that leads to a slot which the collector fills.
func (p *Plan) inputSlot(s *Segment, slot int) int {
	for ; s.Parent >= 0; s = p.Segments[s.Parent] {
		if s.Kind != Aggregated {
			continue
		}
		spec := p.Segments[s.Parent].Into // which has no window, as it has no time_field
		switch value := slot - len(spec.By); {
		case value < 0:
			slot = spec.By[slot]
		case value < len(spec.Values) && slices.Contains(passOnUnchanged, spec.Values[value].Function):
			slot = spec.Values[value].Field
		default:
			return -1
		}
	}
	if slot >= s.Filled {
		return -1
	}
	return slot
}
