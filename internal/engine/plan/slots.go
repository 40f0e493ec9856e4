package plan

import (
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/frame"
)

// An input row has the engine's own slots after its fields:
//
//	Fields | key, raw, verdict, reason, relay | what steps compute | columns that pass through
//
// The steps are those of all segments up to an aggregate. An aggregate's row has none:
//
//	by fields | window_start, window_end, with a window | values | what steps compute
const engineSlots = 5

// KeySlot is where an input row holds its dedup key.
func (p *Plan) KeySlot() int { return len(p.Fields) }

// RawSlot is where an input row holds its text, if that may be needed.
func (p *Plan) RawSlot() int { return len(p.Fields) + 1 }

// VerdictSlot is where an input row holds its frame.Verdict.
func (p *Plan) VerdictSlot() int { return len(p.Fields) + 2 }

// ReasonSlot is where an input row holds the reason, if its verdict is a reject.
func (p *Plan) ReasonSlot() int { return len(p.Fields) + 3 }

// relaySlot is where a frame of frame.KindRows has the fields for the second stage, if the plan Relays.
func (p *Plan) relaySlot() int { return len(p.Fields) + 4 }

// FirstExtra is where the columns that pass through begin in an input row.
func (p *Plan) FirstExtra() int { return len(p.Segments[0].Columns) }

// ShapeOf returns what travels to a stage in a batch.
func (p *Plan) ShapeOf(stage int, batch *frame.Begin) frame.Shape {
	s := &p.Stages[stage]
	shape := frame.Shape{
		Width: len(p.Segments[s.Segment].Columns) + batch.Extras, Rows: p.carried(stage, batch), Undated: -1,
	}
	shape.Slots = union(nil, shape.Rows...)
	if stage > 0 {
		return shape
	}
	if p.Relays() {
		shape.Relay, shape.Relayed = p.relaySlot(), p.carried(1, batch)
		shape.Slots = union(only(shape.Slots, func(slot int) bool { return slot != shape.Relay }), shape.Relayed...)
	}
	add := func() int {
		shape.Slots = append(shape.Slots, shape.Width)
		shape.Width++
		return shape.Width - 1
	}
	for range batch.Bases {
		shape.Sums = append(shape.Sums, add())
	}
	if batch.Dated {
		shape.Undated = add()
	}
	return shape
}

// carried returns a stage's Carry, and what a batch needs besides.
func (p *Plan) carried(stage int, batch *frame.Begin) []int {
	s := &p.Stages[stage]
	carry := slices.Clone(s.Carry)
	if batch.ChecksCounters && s.Segment == 0 && s.Aggregate != nil {
		carry = p.withRejectSlots(carry)
	}
	if stage == 0 && batch.Replay {
		carry = union(carry, p.VerdictSlot(), p.ResumeSlot)
	}
	if stage == 0 && batch.Unchecked {
		carry = union(carry, p.VerdictSlot(), p.ReasonSlot())
	}
	if stage == 0 && (batch.Unchecked || batch.Texts) && !p.KeepsRaw {
		carry = union(carry, p.RawSlot())
	}
	if batch.Daily && p.needsDaySlot(stage) {
		carry = union(carry, p.daySlot)
	}
	for i := 0; i < batch.Extras && (stage == 0 || (!s.Gathers && p.Segments[s.Begins].needsExtras)); i++ {
		carry = append(carry, p.FirstExtra()+i)
	}
	return carry
}

// ChecksCountersIn reports whether a stage's aggregate can reject the records that its counters cannot follow.
func (p *Plan) ChecksCountersIn(stage *Stage, batch *frame.Begin) bool {
	if stage.Segment == 0 {
		return batch.ChecksCounters
	}
	return p.Segments[stage.Segment].ofInput && stage.Aggregate.Counters() != nil
}

// AggregateIn returns a stage's aggregate as it runs in a batch.
func (p *Plan) AggregateIn(stage *Stage, batch *frame.Begin) aggregate.Spec {
	spec := *stage.Aggregate
	if batch.ChecksCounters && stage.Segment == 0 {
		rules := *spec.Rules
		rules.Kept = p.withRejectSlots(rules.Kept)
		spec.Rules = &rules
	}
	return spec
}

// withRejectSlots returns a copy of some slots, with those that an aggregate needs to reject a record.
func (p *Plan) withRejectSlots(slots []int) []int {
	return union(slices.Clone(slots), p.RawSlot(), p.KeySlot(), p.VerdictSlot())
}

// union appends those of more that are new and not -1.
func union(slots []int, more ...int) []int {
	for _, slot := range more {
		if slot >= 0 && !slices.Contains(slots, slot) {
			slots = append(slots, slot)
		}
	}
	return slots
}

// only returns those of some slots that meet a condition.
func only(slots []int, meets func(slot int) bool) []int {
	return slices.DeleteFunc(slices.Clone(slots), func(slot int) bool { return !meets(slot) })
}

// containsAll reports whether all of some slots are among others.
func containsAll(slots, some []int) bool {
	return !slices.ContainsFunc(some, func(slot int) bool { return !slices.Contains(slots, slot) })
}
