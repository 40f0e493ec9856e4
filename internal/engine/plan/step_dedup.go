package plan

import (
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// dedup plans the dedup step. It only finds the slots: the first stage does the work.
func (p *planner) dedup(settings *profiles.Dedup, at profiles.Position) (err error) {
	if p.Dedup != nil || !p.inFirstSegment() {
		return at.Errorf("dedup must be the first stateful step, and there can be one: " +
			"after that, records no longer arrive in the order that decides which duplicate wins")
	}
	if len(p.Outputs) > 1 {
		return at.Errorf("dedup must come before any route, or duplicates would take that route")
	}
	d := &Dedup{Dedup: *settings}
	if d.Slots, err = p.fields(d.Fields); err != nil {
		return err
	}
	p.segment.sortByName(d.Slots)
	if d.datedBy, err = p.datedBy(d.DatedBy); err != nil {
		return err
	}
	if d.TimeSlot, err = p.timeField(d.TimeField); err != nil {
		return err
	}
	if d.TimeSlot >= 0 {
		p.run(steps.Dated(d.TimeField.Name, d.TimeSlot, "dedup"))
	}
	d.After = len(p.segment.Steps)
	p.segment.dedupAt = len(p.segment.stepFacts)
	p.Dedup = d
	return nil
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
