package plan

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
	"example.com/weir/profiles"
)

// lookup plans a step that adds fields from the matching row of a reference file.
func (p *planner) lookup(l *profiles.Lookup) error {
	found, err := p.search("lookup", l)
	if err != nil {
		return err
	}
	facts := found.facts
	found.step.First = len(p.segment.Columns)
	for _, f := range l.Fields {
		p.define(f.Name, Column{
			Type:        f.Type,
			Sensitive:   f.Sensitive,
			zone:        f.Zone,
			from:        found.reads,
			formula:     signature.LookedUp{Lookup: facts, Column: f.From},
			description: f.From + " in " + found.description,
		})
		facts.Adds = append(facts.Adds, f.Name)
	}
	p.run(found.step.AsStep())

	ifMissing := "reject"
	if l.KeepMissing {
		ifMissing = "go on"
	}
	added := cmp.Or(strings.Join(facts.Adds, ", "), "a row")
	p.record(facts, "lookup %s in %s, or else %s", added, found.description, ifMissing)
	return nil
}

// search is how a step finds rows in a reference file.
type search struct {
	step        steps.Lookup
	facts       signature.Lookup
	reads       []int
	description string
}

// search plans that for a step, which the label names.
func (p *planner) search(label string, l *profiles.Lookup) (s search, err error) {
	reference := &lookup.Reference{Name: l.File.Name, Path: profiles.Resolve(p.Dir, l.File.Name), Format: l.Format}
	if l.Remote != nil {
		reference.Label = l.Remote.Label()
		reference.Fetch = func(ctx context.Context) (*os.File, error) { return fetch(ctx, l.Remote) }
	}
	s.step = steps.Lookup{
		Reference: reference, Index: len(p.References), Text: -1, At: -1, KeepMissing: l.KeepMissing, Causes: p.causes,
	}
	s.facts = signature.Lookup{File: l.File.Name, KeepMissing: l.KeepMissing}
	var by []string
	for _, m := range l.Match {
		slot, t, err := p.value(label+".match", m.Value)
		if err != nil {
			return s, err
		}
		s.step.Match = append(s.step.Match, slot)
		reference.Keys = append(reference.Keys, profiles.Field{Name: m.Name, From: m.Name, Type: t})
		s.facts.Match = append(s.facts.Match, signature.Match{Column: m.Name, Slot: slot})
		by = append(by, m.Name+" = "+p.segment.label(slot))
	}
	if prefix := l.Prefix; prefix != nil {
		if s.step.Text, err = p.prefixedText(prefix.Value); err != nil {
			return s, err
		}
		reference.Prefix = prefix.Name
		s.facts.Prefix = &signature.Match{Column: prefix.Name, Slot: s.step.Text}
		by = append(by, "the longest "+prefix.Name+" of "+p.segment.label(s.step.Text))
	}
	if r := l.Range; r != nil {
		if s.step.At, reference.Bounds, err = p.bounds(label+".range", r); err != nil {
			return s, err
		}
		s.facts.Range = &signature.Range{Slot: s.step.At}
		for _, bound := range reference.Bounds {
			s.facts.Range.Bounds = append(s.facts.Range.Bounds, reading(bound))
		}
		by = append(by, strings.TrimSuffix(r.From+" <= "+p.segment.label(s.step.At)+" < "+r.To, " < "))
	}
	s.reads = append(slices.Clone(s.step.Match), s.step.Text, s.step.At)
	s.description = strings.TrimSuffix(l.File.Name+" by "+strings.Join(by, " and "), " by ")
	p.References = append(p.References, Reference{reference, p.segment.Index})
	return s, nil
}

// bounds returns the slot of a range's value, and how the columns of its bounds are read.
// A time that names no zone is in that of the value, so that a price changes at the same midnight.
func (p *planner) bounds(label string, r *profiles.Range) (slot int, bounds []profiles.Field, err error) {
	slot, t, err := p.value(label, r.Value)
	if err != nil {
		return 0, nil, err
	}
	bound := profiles.Field{Type: t}
	switch {
	case t == record.Timestamp:
		bound.Layout, bound.Zone = r.Layout, cmp.Or(r.Zone, p.segment.Columns[slot].zone)
	case !isExact(t) && t != record.Float:
		return 0, nil, r.Value.At.Errorf("%s: %s is %s, and a range is of times or numbers; "+
			"give its type under collect.fields", label, r.Value.Name, t.A())
	case r.Layout != "" || r.Zone != nil:
		return 0, nil, r.Value.At.Errorf("%s: layout and zone are for times, and %s is %s", label, r.Value.Name, t.A())
	case t == record.Int:
		bound.Type = record.Decimal
	}
	for _, column := range []string{r.From, r.To} {
		if column != "" {
			bound.Name, bound.From = column, column
			bounds = append(bounds, bound)
		}
	}
	return slot, bounds, nil
}

// prefixedText returns the slot of the text whose longest prefix a lookup finds.
func (p *planner) prefixedText(ref profiles.Ref) (int, error) {
	slot, t, err := p.value("lookup.prefix", ref)
	if err == nil && t != record.String {
		err = ref.At.Errorf("lookup.prefix: %s is %s, and only text has prefixes; "+
			"leave it undeclared, which also keeps its leading zeros", ref.Name, t.A())
	}
	return slot, err
}
