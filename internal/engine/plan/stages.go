package plan

import (
	"fmt"
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
)

// AggregateName returns the name of the stage whose aggregate ends a segment.
func AggregateName(segment int) string { return fmt.Sprint("aggregate-", segment+1) }

// planStages gives each aggregate a stage. The collector sends to the first stage, which also
// runs dedup. That is a stage of its own unless one key serves it and the first aggregate.
func (p *planner) planStages() {
	first := p.firstStage()
	p.Stages = []Stage{first}
	for i, segment := range p.Segments[:len(p.Segments)-1] {
		spec := segment.Into
		if spec.Rules != nil {
			spec.Rules.Kept = p.aggregateReads(spec)
		}
		if spec == first.Aggregate {
			continue
		}
		key := slices.Clone(spec.By)
		segment.sortByName(key) // as the first stage's is, so that adding dedup moves no session
		p.Stages = append(p.Stages, Stage{
			Name:      AggregateName(i),
			Segment:   i,
			Key:       key,
			Carry:     p.aggregateReads(spec),
			Aggregate: spec,
		})
	}
	if p.Relays() {
		p.packSecondStage()
	}
	p.chooseRehash()
}

// firstStage plans the stage that the collector sends to.
func (p *planner) firstStage() Stage {
	next := p.Segments[0].Into
	stage := Stage{Name: "dedup", Key: p.firstKey()}
	switch {
	case next != nil && (p.Dedup == nil || (len(stage.Key) > 0 && containsAll(next.By, stage.Key))):
		stage.Name = AggregateName(0)
		stage.Aggregate = next
	case p.Dedup == nil:
		stage.Name = "forward"
		if len(stage.Key) == 0 {
			stage.Route = ByOrigin
		}
	case len(stage.Key) == 0 || slices.Equal(stage.Key, p.Dedup.Slots):
		stage.Route = ByFingerprint
		stage.Key = nil
	}
	stage.Carry = p.firstCarry()
	return stage
}

// firstKey returns the slots to partition input records by. Those are partition.id_fields if
// the first stateful step allows, or else what the first aggregate's key shares with dedup's.
func (p *planner) firstKey() []int {
	next := p.Segments[0].Into
	suitsFirstStep := p.suitsDedup
	if p.Dedup == nil && next != nil {
		suitsFirstStep = func(slot int) bool { return slices.Contains(next.By, slot) }
	}
	key := p.preferredKey(suitsFirstStep)
	if key == nil && next != nil {
		key = only(next.By, p.suitsDedup)
	}
	p.Segments[0].sortByName(key)
	return key
}

// suitsDedup reports whether a record and its duplicate always agree in a slot.
func (p *planner) suitsDedup(slot int) bool {
	switch {
	case p.Dedup == nil:
		return true
	case len(p.Dedup.Slots) == 0:
		return slot < len(p.Fields)
	}
	return slices.Contains(p.Dedup.Slots, slot)
}

// preferredKey returns the slots of partition.id_fields, or nil if they could split what belongs together.
func (p *planner) preferredKey(suits func(slot int) bool) (key []int) {
	for _, ref := range p.Partition.IDFields {
		slot := p.Segments[0].slotOf(ref.Name)
		if slot < 0 || !suits(slot) {
			p.Notes = append(p.Notes, "partition.id_fields is not used: "+
				"records that the first step must see together can differ in "+ref.Name)
			return nil
		}
		key = append(key, slot)
	}
	return key
}

// firstCarry returns the slots of an input row that workers need. It sets KeepsRaw if duplicates need their text.
func (p *planner) firstCarry() (carry []int) {
	input := p.Segments[0]
	if input.Into != nil {
		carry = p.aggregateReads(input.Into)
	}
	for _, o := range p.Outputs {
		if o.Segment > 0 {
			continue
		}
		carry = union(carry, o.Totals...)
		carry = union(carry, o.reads()...)
	}
	for _, flow := range input.Totals {
		carry = union(carry, flow.In, flow.Out)
	}
	if slices.ContainsFunc(p.Outputs[1:], func(route *Output) bool { return route.Segment == 0 }) {
		carry = union(carry, p.VerdictSlot())
	}
	if p.Dedup == nil {
		return carry
	}
	if p.Dedup.After < len(input.Steps) { // what a later step decides holds only if the record is no duplicate
		carry = union(carry, p.VerdictSlot(), p.ReasonSlot(), p.RawSlot())
	}
	if p.ListsDuplicates() && (len(p.Dedup.Slots) == 0 || p.Duplicates.Forward != nil) {
		p.KeepsRaw = true
		carry = union(carry, p.RawSlot())
	}
	if p.ListsDuplicates() && !p.KeepsRaw { // a duplicate is then listed by its key
		carry = union(carry, p.Dedup.Slots...)
	}
	return union(carry, p.Dedup.TimeSlot, p.KeySlot())
}

// aggregateReads returns the slots that an aggregate needs. It sets KeepsRaw if that can reject a record.
func (p *planner) aggregateReads(spec *aggregate.Spec) []int {
	slots := union(slices.Clone(spec.By), spec.Time)
	for _, call := range spec.Values {
		slots = union(slots, call.Field)
	}
	if spec.Rules == nil {
		return slots
	}
	slots = union(slots, spec.Rules.Ends, spec.Rules.Joins)
	if canReject(spec) {
		p.KeepsRaw = true
		slots = p.withRejectSlots(slots)
	}
	return slots
}

// canReject reports whether an aggregate with Rules can reject a record as unmatched or late.
func canReject(spec *aggregate.Spec) bool {
	r := spec.Rules
	closesByRecordTime := spec.Time >= 0 && (r.Window != nil || r.Ends >= 0 || r.Idle > 0)
	return r.Joins >= 0 || (closesByRecordTime && !r.EmitLate)
}

// packSecondStage has the slots of the second stage travel through the first as one
// frame.PackedRow, which dedup passes on unopened.
func (p *planner) packSecondStage() {
	first, second := &p.Stages[0], &p.Stages[1]
	// A packed row starts with its key. A key's decimals lose their trailing zeros, so they come again as they are.
	rest := only(second.Carry, func(slot int) bool {
		return !slices.Contains(second.Key, slot) || p.Segments[0].Columns[slot].Type == record.Decimal
	})
	second.Carry = slices.Concat(second.Key, rest)

	dedupReads := []int{p.KeySlot(), p.VerdictSlot(), p.Dedup.TimeSlot}
	unpacked := only(first.Carry, func(slot int) bool {
		return !slices.Contains(second.Carry, slot) || slices.Contains(dedupReads, slot)
	})
	first.Carry = slices.Concat(unpacked, []int{p.PackedRowSlot()})
}

// chooseRehash leaves the dedup fingerprint behind if all the fields that it is made of travel anyway.
func (p *planner) chooseRehash() {
	first := &p.Stages[0]
	if first.Route == ByFingerprint && len(p.Dedup.Slots) > 0 && containsAll(first.Carry, p.Dedup.Slots) {
		p.Dedup.Rehashed = true
		first.Carry = only(first.Carry, func(slot int) bool { return slot != p.KeySlot() })
	}
}
