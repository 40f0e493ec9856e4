package plan

import (
	"fmt"
	"slices"

	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// dedup plans a dedup step. It only finds the slots: the first stage does the work, or
// in a branch or after explode, a stage of its own.
func (p *planner) dedup(settings *profiles.Dedup, at profiles.Position) (err error) {
	if p.reordered || (p.inFirstSegment() && p.Dedup != nil) || p.segment.Kind == Deduped {
		return at.Errorf("dedup must be the first stateful step, of the workflow or of a branch, or follow explode: " +
			"after that, records no longer arrive in the order that decides which duplicate wins")
	}
	if p.routed {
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
	p.deduped = true
	if !p.inFirstSegment() {
		p.laterDedup(d)
		return nil
	}
	d.After = len(p.segment.Steps)
	p.segment.dedupAt = len(p.segment.stepFacts)
	p.Dedup = d
	return nil
}

// laterDedup ends the segment, and begins the one over the rows that a dedup in a stage of its own keeps.
func (p *planner) laterDedup(d *Dedup) {
	before := p.segment
	for slot, c := range before.Columns {
		switch {
		case slices.Contains(before.replaced, slot):
		case slot < len(p.Fields):
			d.AsRead = append(d.AsRead, Compared{record.Fold(c.Name), slot})
		case c.asRead && slices.Contains(slotsOf(before.given), slot):
			d.AsRead = append(d.AsRead, Compared{"element " + record.Fold(c.Name), slot})
		}
	}
	if len(d.Slots) > 0 {
		p.run(steps.Keyed(before.list(d.Slots, ""), d.Slots))
	} else {
		before.needsExtras = true
	}
	p.endSegment(Deduped)
	p.continueShape(Deduped, before.Branch)
	p.segment.dedup = d
	p.endGiven()
	facts := signature.Named{Name: "dedup", Reads: d.Slots, Settings: map[string]string{
		"keep": fmt.Sprint(int64(d.Keep)), "first": fmt.Sprint(d.AcceptConflicts),
	}}
	p.recordHeading(facts, "%s", before.describeDedup(d))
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
