package plan

import (
	"fmt"
	"strings"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
	"example.com/weir/profiles"
)

// tiers plans a step that prices a quantity.
func (p *planner) tiers(t *profiles.Tiers) (err error) {
	step := steps.Tiers{From: -1, Volume: t.Volume}
	if step.Quantity, _, err = p.exactValue("tiers.quantity", t.Quantity); err != nil {
		return err
	}
	line := "graduated tiers of " + t.Quantity.Name
	if t.Volume {
		line = "volume tiers of " + t.Quantity.Name
	}
	facts := signature.Named{Name: "tiers", Settings: map[string]string{
		"quantity": t.Quantity.Name, "volume": fmt.Sprint(t.Volume),
	}}
	if t.Start != nil {
		if step.From, _, err = p.exactValue("tiers.start", *t.Start); err != nil {
			if t.Start.Name == "before" {
				return t.Start.At.Errorf("tiers.start: no step gives the number before; " +
					"add a balance step ahead of this one")
			}
			return err
		}
		facts.Settings["start"] = t.Start.Name
		line += " on top of " + t.Start.Name
	}
	facts.Reads = union([]int{step.Quantity}, step.From)
	if t.Lookup != nil {
		found, err := p.search("tiers", t.Lookup)
		if err != nil {
			return err
		}
		found.step.Tiers = true
		step.Lookup = &found.step
		facts.Reads = union(facts.Reads, found.reads...)
		facts.Settings["file"] = found.facts.File
		p.segment.stepFacts = append(p.segment.stepFacts, found.facts)
		line += " in " + found.description
	} else {
		if step.Slots, err = p.listedTiers(t.Prices); err != nil {
			return err
		}
		facts.Reads = union(facts.Reads, step.Slots...)
		facts.Settings["prices"] = p.segment.tierFacts(step.Slots)
	}
	step.Amount = p.define(t.As, Column{Type: record.Decimal, from: facts.Reads, formula: facts, description: line})
	if t.Start == nil {
		p.markPriced()
	}
	p.run(step.Step())
	p.record(facts, "tiers %s = %s", t.As, line)
	return nil
}

// listedTiers returns the slots of the parts of some tiers. It checks those that are plain numbers.
func (p *planner) listedTiers(tiers []profiles.Tier) (slots []int, err error) {
	var before []record.Value
	for _, tier := range tiers {
		known := make([]record.Value, steps.TierParts)
		for i, part := range []profiles.Ref{tier.UpTo, tier.Price, tier.Flat} {
			slot := -1
			if part.Name != "" {
				if slot, _, err = p.exactValue("tiers.prices", part); err != nil {
					return nil, err
				}
				known[i].Type = record.Int // it is there, whatever its value
			}
			slots = append(slots, slot)
		}
		parser := record.Parser{Type: record.Decimal}
		if parser.Parse([]byte(tier.UpTo.Name), &known[0]) != nil { // then only each record can tell
			continue
		}
		if err := lookup.CheckTier(before, known); err != nil {
			return nil, tier.At.Errorf("tiers: %v", err)
		}
		before = known
	}
	return slots, nil
}

// tierFacts says which parts the tiers have. The formulas of those are facts of their own.
func (s *Segment) tierFacts(slots []int) string {
	var parts []string
	for _, slot := range slots {
		switch {
		case slot < 0:
			parts = append(parts, "")
		case s.Columns[slot].Name != "":
			parts = append(parts, record.Fold(s.Columns[slot].Name))
		default:
			parts = append(parts, "*")
		}
	}
	return strings.Join(parts, ",")
}

// markPriced tells the aggregate whose windows come here that tiers take each row for a whole quantity.
// That must then wait for the rows of those before it. A session, which has a row of its own, is priced alone.
func (p *planner) markPriced() {
	var priced *aggregate.Rules
	for s := p.segment; s.Parent >= 0; s = p.Segments[s.Parent] {
		into := p.Segments[s.Parent].Into
		if into == nil || into.Rules == nil || !into.Rules.StaysOpen() {
			continue
		}
		switch r := into.Rules; {
		case priced != nil:
			priced.Grace = max(priced.Grace, r.Grace+r.Idle)
		case r.Window == nil || r.Ends >= 0 || r.Idle > 0:
			return
		default:
			priced, r.Priced = r, true
		}
	}
}
