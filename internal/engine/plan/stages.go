package plan

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
)

func (p *planner) planStages() {
	first := p.firstStage()
	if first.Aggregate == nil {
		p.Stages = append(p.Stages, first)
	}
	for i, segment := range p.Segments[:len(p.Segments)-1] {
		spec := segment.Into
		stage := Stage{Segment: i, Key: slices.Clone(spec.By), Carry: p.usedBy(i), Aggregate: spec}
		segment.sortByName(stage.Key) // as the first stage's is, so that adding dedup moves no session
		if i == 0 && first.Aggregate != nil {
			stage = first
		}
		p.Stages = append(p.Stages, stage)
		if spec.Rules != nil {
			spec.Rules.Kept = p.usedBy(i)
			spec.Rules.Space = uint32(xxh3.HashString(fmt.Sprint(i, p.identity(stage).Key)))
		}
	}
	if p.Relays() {
		// A key's decimals lose their trailing zeros, so they come again as they are.
		second := &p.Stages[1]
		second.Carry = slices.Concat(second.Key, slices.DeleteFunc(second.Carry, func(slot int) bool {
			return slices.Contains(second.Key, slot) && p.Segments[0].Columns[slot].Type != record.Decimal
		}))
		inParcel := func(slot int) bool {
			return slices.Contains(second.Carry, slot) && slot != p.KeySlot() && slot != p.VerdictSlot() && slot != p.Dedup.TimeSlot
		}
		p.Stages[0].Carry = append(slices.DeleteFunc(p.Stages[0].Carry, inParcel), p.PackedRowSlot())
	}
	if first := &p.Stages[0]; p.Dedup != nil && first.Route == ByFingerprint && len(p.Dedup.Slots) > 0 &&
		len(union(slices.Clone(first.Carry), p.Dedup.Slots...)) == len(first.Carry) {
		p.Dedup.Rehashed, first.Carry = true, slices.DeleteFunc(first.Carry, func(slot int) bool { return slot == p.KeySlot() })
	}
}

// firstStage plans the stage that the collector sends to. It takes in the first
// aggregate if one key serves that too.
func (p *planner) firstStage() Stage {
	next := p.Segments[0].Into
	suitsNext := func(slot int) bool { return next != nil && slices.Contains(next.By, slot) }
	stage := Stage{Key: p.preferredKey(func(slot int) bool {
		return p.suitsDedup(slot) && (p.Dedup != nil || next == nil || suitsNext(slot))
	})}
	if stage.Key == nil && next != nil {
		stage.Key = slices.DeleteFunc(slices.Clone(next.By), func(slot int) bool { return !p.suitsDedup(slot) })
	}
	p.Segments[0].sortByName(stage.Key)

	switch {
	case next != nil && (p.Dedup == nil || len(stage.Key) > 0 && !slices.ContainsFunc(stage.Key, func(slot int) bool { return !suitsNext(slot) })):
		stage.Aggregate = next
	case len(stage.Key) == 0 && p.Dedup == nil:
		stage.Route = ByOrigin
	case len(stage.Key) == 0 || (p.Dedup != nil && slices.Equal(stage.Key, p.Dedup.Slots)):
		stage.Route, stage.Key = ByFingerprint, nil
	}
	stage.Carry = p.firstCarry()
	return stage
}

func (p *planner) firstCarry() (carry []int) {
	segment := p.Segments[0]
	if segment.Into != nil {
		carry = p.usedBy(0)
	}
	routes := false
	for i, o := range p.Outputs {
		if o.Segment > 0 {
			continue
		}
		routes, carry = routes || i > 0, union(union(carry, o.Totals...), o.Slots...)
		for _, c := range o.columns {
			carry = union(carry, c.Slot)
		}
	}
	for _, flow := range segment.Totals {
		carry = union(carry, flow.In, flow.Out)
	}
	if routes {
		carry = union(carry, p.VerdictSlot())
	}
	if p.Dedup == nil {
		return carry
	}
	if p.Dedup.After < len(segment.Steps) {
		carry = union(carry, p.VerdictSlot(), p.ReasonSlot(), p.RawSlot())
	}
	if p.ListsDuplicates() && (len(p.Dedup.Slots) == 0 || p.Duplicates.Forward != nil) {
		p.KeepsRaw, carry = true, union(carry, p.RawSlot())
	}
	if p.ListsDuplicates() && !p.KeepsRaw {
		carry = union(carry, p.Dedup.Slots...)
	}
	return union(carry, p.Dedup.TimeSlot, p.KeySlot())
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

// preferredKey returns partition.id_fields, or nil if they could split what belongs together.
func (p *planner) preferredKey(suits func(slot int) bool) (key []int) {
	named := p.Segments[0].named
	for _, ref := range p.Partition.IDFields {
		i := indexOf(named, ref.Name)
		if i < 0 || !suits(named[i].Slot) {
			p.Notes = append(p.Notes, "partition.id_fields is not used: records that the first step must see together can differ in "+ref.Name)
			return nil
		}
		key = append(key, named[i].Slot)
	}
	return key
}

// usedBy returns the slots that a segment's aggregate needs.
func (p *planner) usedBy(segment int) []int {
	spec := p.Segments[segment].Into
	used := union(slices.Clone(spec.By), spec.Time)
	for _, call := range spec.Values {
		used = union(used, call.Field)
	}
	if spec.Rules == nil {
		return used
	}
	used = union(used, spec.Rules.Ends, spec.Rules.Joins)
	if canReject(spec) {
		p.KeepsRaw, used = true, union(used, p.RawSlot(), p.KeySlot(), p.VerdictSlot())
	}
	return used
}

func canReject(spec *aggregate.Spec) bool {
	r := spec.Rules
	return r.Joins >= 0 || (!r.EmitLate && spec.Time >= 0 && (r.Window != nil || r.Ends >= 0 || r.Idle > 0))
}
