package plan

import (
	"cmp"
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
	reference := &lookup.Reference{Name: l.File.Name, Path: profiles.Resolve(p.Dir, l.File.Name), Format: l.Format}
	step := steps.Lookup{
		Reference:   reference,
		Index:       len(p.References),
		Text:        -1,
		KeepMissing: l.KeepMissing,
		Causes:      p.causes,
	}
	facts := signature.Lookup{File: l.File.Name, KeepMissing: l.KeepMissing}
	var by []string
	for _, m := range l.Match {
		slot, t, err := p.value("lookup.match", m.Value)
		if err != nil {
			return err
		}
		step.Match = append(step.Match, slot)
		reference.Keys = append(reference.Keys, profiles.Field{Name: m.Name, From: m.Name, Type: t})
		facts.Match = append(facts.Match, signature.Match{Column: m.Name, Slot: slot})
		by = append(by, m.Name+" = "+p.segment.label(slot))
	}
	if prefix := l.Prefix; prefix != nil {
		slot, err := p.prefixedText(prefix.Value)
		if err != nil {
			return err
		}
		step.Text = slot
		reference.Prefix = prefix.Name
		facts.Prefix = &signature.Match{Column: prefix.Name, Slot: slot}
		by = append(by, "the longest "+prefix.Name+" of "+p.segment.label(slot))
	}
	search := l.File.Name + " by " + strings.Join(by, " and ")

	step.First = len(p.segment.Columns)
	for _, f := range l.Fields {
		p.define(f.Name, Column{
			Type:        f.Type,
			Sensitive:   f.Sensitive,
			from:        append(slices.Clone(step.Match), step.Text),
			formula:     signature.LookedUp{Lookup: facts, Column: f.From},
			description: f.From + " in " + search,
		})
		facts.Adds = append(facts.Adds, f.Name)
	}
	p.References = append(p.References, Reference{reference, len(p.Segments) - 1})
	p.run(step.Start)

	ifMissing := "reject"
	if l.KeepMissing {
		ifMissing = "go on"
	}
	added := cmp.Or(strings.Join(facts.Adds, ", "), "a row")
	p.record(facts, "lookup %s in %s, or else %s", added, search, ifMissing)
	return nil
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
