package plan

import (
	"slices"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// Dating is the timestamp by which an input record's age is judged, so that one
// whose dedup key may have been forgotten is not taken for new.
type Dating struct {
	Slot int // -1 for none
	Name string
	// Meaning changes when the same record could be dated otherwise.
	Meaning string
}

// datedBy returns the slot of the field that dedup.dated_by names, or -1.
func (p *planner) datedBy(ref profiles.Ref) (int, error) {
	if ref.Name == "" {
		return -1, nil
	}
	slot, t, err := p.field(ref)
	if err == nil && t != record.Timestamp {
		err = ref.At.Errorf("dated_by: %s is %s; declare `%s: timestamp` under collect.fields, or write none",
			ref.Name, t.A(), ref.Name)
	}
	return slot, err
}

// findDating takes the timestamp that a record and its repeat are surest to share.
// A workflow with no dedup has one too, as dedup may be added.
func (p *planner) findDating() {
	input := p.Segments[0]
	reaches := p.reaching()
	var ofAggregate, key, reaching, read []int
	if input.Into != nil {
		ofAggregate = union(nil, input.Into.Time)
	}
	for slot := range p.Fields {
		read = append(read, slot)
		if reaches[slot] {
			reaching = append(reaching, slot)
		}
	}
	if p.Dedup != nil {
		key = p.Dedup.Slots
	}
	candidates := slices.Concat(key, ofAggregate, reaching, read)
	// One that is read comes before any that is computed, which a routed record may lack.
	isComputed := func(slot int) bool { return slot >= len(p.Fields) }
	candidates = slices.Concat(slices.DeleteFunc(slices.Clone(candidates), isComputed), candidates)
	if d := p.Dedup; d != nil && (d.TimeSlot >= 0 || d.datedBy >= 0 || d.Undated) {
		candidates = union(nil, d.TimeSlot, d.datedBy)
	}
	i := slices.IndexFunc(candidates, func(slot int) bool { return input.Columns[slot].Type == record.Timestamp })
	if i < 0 {
		p.Dating = Dating{Slot: -1}
		return
	}
	slot := candidates[i]
	p.Dating = Dating{Slot: slot, Name: input.label(slot), Meaning: input.typed([]int{slot})}
	if slot < len(p.Fields) {
		p.Dating.Meaning = reading(p.Fields[slot])
	}
}

// ForgetsKeys reports whether dedup keys expire. With no timestamp to tell an old
// record by, they do so only if the workflow asks for it.
func (p *Plan) ForgetsKeys() bool { return p.Dedup.KeepIsSet || p.Dating.Slot >= 0 }
