package plan

import (
	"slices"

	"example.com/weir/internal/record"
)

// Dating is the timestamp by which an input record's age is judged, so that one
// whose dedup key may have been forgotten is not taken for new.
type Dating struct {
	Slot int // -1 for none
	Name string
	// Meaning is stored, and changes when the same record could be dated otherwise.
	Meaning string
}

// chooseDating takes the timestamp that a record and its repeat are surest to share.
// A workflow with no dedup has one too, as dedup may be added.
func (p *planner) chooseDating() {
	p.Dating = p.Segments[0].firstDating(p.datingCandidates())
	for _, s := range p.Segments {
		d := s.dedup
		if d == nil {
			continue
		}
		candidates := union(nil, d.TimeSlot, d.datedBy)
		if candidates == nil && !d.Undated {
			candidates = union(slices.Clone(d.Slots), p.Dating.Slot)
		}
		d.Dating = s.firstDating(candidates)
	}
}

// firstDating takes the first of some slots that is a timestamp.
func (s *Segment) firstDating(slots []int) Dating {
	for _, slot := range slots {
		if s.Columns[slot].Type == record.Timestamp {
			return Dating{Slot: slot, Name: s.label(slot)}
		}
	}
	return Dating{Slot: -1}
}

// datingCandidates returns the slots that might date a record, the best first, whatever their types.
func (p *planner) datingCandidates() (slots []int) {
	if d := p.Dedup; d != nil {
		if d.TimeSlot >= 0 || d.datedBy >= 0 || d.Undated { // the workflow file has decided
			return union(nil, d.TimeSlot, d.datedBy)
		}
		slots = union(slots, d.Slots...)
	}
	for _, s := range p.Segments {
		if s.Into != nil && s.ofInput && s.Into.Time < p.Segments[0].Filled {
			slots = union(slots, s.Into.Time)
		}
	}
	reaches := p.reachingOutput()
	for slot := range p.Fields {
		if reaches[slot] {
			slots = union(slots, slot)
		}
	}
	for slot := range p.Fields {
		slots = union(slots, slot)
	}
	// One that is read comes before any that is computed, which a routed record may lack.
	read := only(slots, func(slot int) bool { return slot < len(p.Fields) })
	return union(read, slots...)
}

// ForgetsKeys reports whether dedup keys expire. With no timestamp to tell an old
// record by, they do so only if the workflow asks for it.
func (p *Plan) ForgetsKeys() bool { return p.Dedup.KeepIsSet || p.Dating.Slot >= 0 }
