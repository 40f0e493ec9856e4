package plan

import (
	"fmt"
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// AggregateName returns the name of an aggregate that is in no branch, by its number from 1.
func AggregateName(number int) string { return fmt.Sprint(Aggregated, "-", number) }

// planStages gives each step that must see rows together a stage. The collector sends to the first stage,
// which also runs dedup. That is a stage of its own unless one key serves it and the first aggregate.
func (p *planner) planStages() {
	p.findReads()
	first := p.firstStage()
	p.Stages = []Stage{first}
	for _, s := range p.Segments[1:] {
		before := p.Segments[s.Parent]
		s.RunsIn = before.RunsIn
		if s.Kind == Branched || s.Kind == Split {
			continue
		}
		before.Next = nil
		stage := p.stageBefore(s)
		if stage.Aggregate != nil && stage.Aggregate == first.Aggregate {
			before.Stage = 0
			continue
		}
		before.Stage, s.RunsIn = len(p.Stages), len(p.Stages)
		p.Stages = append(p.Stages, stage)
	}
	if p.Relays() {
		p.packSecondStage()
	}
	p.chooseRehash()
	if slices.ContainsFunc(p.Destinations(), func(to *profiles.Forward) bool { return to.PerBatch }) {
		p.Stages = append(p.Stages, gatherStage())
	}
}

// gatherStage takes the rows of the outputs that have `files: batch` from all other stages, in partition 0.
// Each has two slots: its sort key, and its packed values.
func gatherStage() Stage {
	return Stage{Name: "gather", Carry: []int{0, 1}, Gathers: true}
}

// stageBefore plans the stage that begins a segment.
func (p *planner) stageBefore(s *Segment) Stage {
	before := p.Segments[s.Parent]
	stage := Stage{Name: s.Name, Segment: before.Index, Begins: s.Index}
	switch s.Kind {
	case Aggregated:
		stage.Aggregate, stage.Key, stage.Carry = before.Into, slices.Clone(before.Into.By), p.aggregateReads(before)
		if rules := before.Into.Rules; rules != nil {
			rules.Kept = slices.Clone(stage.Carry)
		}
	case Balanced:
		b := s.balance
		stage.Balance, stage.Key = b, slices.Clone(b.By)
		stage.Carry = s.entering(b.Before)
	default:
		stage.Dedup, stage.Route = s.dedup, ByFingerprint
		stage.Carry = union(s.entering(s.Given), s.dedup.Dating.Slot)
		stage.Carry = union(stage.Carry, p.KeySlot(), p.VerdictSlot(), p.ResumeSlot)
		if s.OfRecords {
			stage.Carry = union(stage.Carry, p.RawSlot())
		}
	}
	before.sortByName(stage.Key) // as the first stage's is, so that adding dedup moves no session
	return stage
}

// findReads gives each segment the reads of those that follow it with the same rows.
// It sets KeepsRaw if any of them can reject a record.
func (p *planner) findReads() {
	for _, s := range slices.Backward(p.Segments[1:]) {
		before := p.Segments[s.Parent]
		if s.Into != nil {
			isOwn := func(slot int) bool { return !s.ofInput || (slot != p.RawSlot() && slot != p.VerdictSlot()) }
			s.reads = union(s.reads, only(p.aggregateReads(s), isOwn)...)
		}
		if s.Kind == Deduped {
			p.findCompared(s)
		}
		if s.Shape == before.Shape {
			before.reads = union(before.reads, s.entering(before.Filled)...)
			before.needsExtras = before.needsExtras || s.needsExtras
			before.handsOn = union(before.handsOn, s.entering(before.Filled)...)
		}
		p.KeepsRaw = p.KeepsRaw || (s.OfRecords && (len(s.Steps) > 0 || s.Kind == Deduped))
	}
}

// entering returns the slots below some end that the segment reads, in order.
func (s *Segment) entering(end int) []int {
	return slices.Sorted(slices.Values(only(s.reads, func(slot int) bool { return slot < end })))
}

// firstStage plans the stage that the collector sends to.
func (p *planner) firstStage() Stage {
	next := p.Segments[0].Into
	stage := Stage{Name: "dedup", Key: p.firstKey()}
	switch {
	case next != nil && (p.Dedup == nil || (len(stage.Key) > 0 && containsAll(next.By, stage.Key))):
		stage.Name, stage.Aggregate, stage.Begins = AggregateName(1), next, 1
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
		carry = p.aggregateReads(input)
	}
	carry = union(carry, input.handsOn...)
	if p.KeepsRaw {
		carry = union(carry, p.RawSlot())
	}
	for _, o := range p.Outputs {
		if o.Segment > 0 {
			continue
		}
		for _, flow := range o.Totals {
			carry = union(carry, flow.Out)
		}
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

// aggregateReads returns the slots that a segment's aggregate needs. It sets KeepsRaw if that can reject a record.
func (p *planner) aggregateReads(s *Segment) []int {
	spec := s.Into
	slots := union(slices.Clone(spec.By), spec.Time)
	for _, call := range spec.Values {
		slots = union(slots, call.Field)
	}
	if spec.Rules == nil {
		return slots
	}
	slots = union(slots, spec.Rules.Ends, spec.Rules.Joins, anchorSlot(spec.Rules.Window))
	switch {
	case s.Index == 0 && canReject(spec):
		p.KeepsRaw = true
		slots = p.withRejectSlots(slots)
	case s.Index > 0 && s.ofInput && (canReject(spec) || spec.Counters() != nil):
		p.KeepsRaw = p.KeepsRaw || s.OfRecords
		slots = union(slots, p.RawSlot(), p.VerdictSlot())
	}
	return slots
}

// canReject reports whether an aggregate with Rules can reject a record as unmatched or late.
func canReject(spec *aggregate.Spec) bool {
	r := spec.Rules
	closesByRecordTime := spec.Time >= 0 && (r.Window != nil || r.Ends >= 0 || r.Idle > 0)
	return r.Joins >= 0 || (closesByRecordTime && !r.EmitLate)
}

// packSecondStage has the relay slot stand for those of the second stage in the first one's Carry.
// The Digest depends on that, and so does a frame of frame.KindRows.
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
	first.Carry = slices.Concat(unpacked, []int{p.relaySlot()})
}

// chooseRehash leaves the dedup fingerprint behind if all the fields that it is made of travel anyway.
func (p *planner) chooseRehash() {
	first := &p.Stages[0]
	if first.Route == ByFingerprint && len(p.Dedup.Slots) > 0 && containsAll(first.Carry, p.Dedup.Slots) {
		p.Dedup.Rehashed = true
		first.Carry = only(first.Carry, func(slot int) bool { return slot != p.KeySlot() })
	}
}
