package plan

import (
	"strings"
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// window plans the window of an aggregate or a balance, which may have none.
func (p *planner) window(w *profiles.Window) (*aggregate.Window, error) {
	if w == nil {
		return nil, nil
	}
	window := &aggregate.Window{Length: w.Length, Months: w.Months, Zone: w.Zone, Anchor: w.Anchor}
	ref := w.AnchorField
	if ref.Name == "" {
		return window, nil
	}
	from, t, err := p.field(ref)
	if err != nil {
		return nil, err
	}
	if t != record.Timestamp && t != record.String {
		return nil, ref.At.Errorf("window.anchor: %s is %s, and must be a date such as 2026-01-17", ref.Name, t.A())
	}
	facts := signature.Named{Name: "anchor", Settings: map[string]string{"field": record.Fold(ref.Name)}}
	anchor := p.addColumn(Column{Type: record.Timestamp, from: []int{from}, formula: facts, description: ref.Name})
	step := steps.Anchor{Name: ref.Name, From: from, To: anchor, Zone: w.Zone, Causes: p.causes}
	step.HasZone = p.segment.Columns[from].zone != nil
	p.run(step.Step())
	window.AnchorField = &anchor
	return window, nil
}

// anchorSlot returns the slot in which rows have their window's anchor, or -1.
func anchorSlot(w *aggregate.Window) int {
	if w == nil || w.AnchorField == nil {
		return -1
	}
	return *w.AnchorField
}

func windowFacts(w *aggregate.Window) *signature.Window {
	if w == nil {
		return nil
	}
	return &signature.Window{
		Length: w.Length, Months: w.Months, Zone: w.Zone.String(), Anchor: w.Anchor, AnchorSlot: anchorSlot(w),
	}
}

func (s *Segment) describeWindow(w *aggregate.Window) string {
	switch {
	case w.AnchorField != nil:
		return w.String() + " from " + s.label(*w.AnchorField)
	case !w.Anchor.IsZero():
		return w.String() + " from " + strings.TrimSuffix(w.Anchor.In(w.Zone).Format(time.DateTime), " 00:00:00")
	}
	return w.String()
}
