package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
	"example.com/weir/profiles"
)

func (p *planner) step(s profiles.Step) error {
	switch {
	case s.Filter != nil:
		return p.filter(*s.Filter)
	case s.Map != nil:
		return forEach(s.Map, p.assign)
	case s.Validate != nil:
		return forEach(s.Validate, p.validate)
	case s.Lookup != nil:
		return p.lookup(s.Lookup)
	case s.Route != nil:
		return forEach(s.Route, func(r profiles.Route) error { return p.route(r, s.At) })
	case s.Dedup != nil:
		return p.dedup(s.Dedup, s.At)
	case s.Aggregate != nil:
		return p.aggregate(s.Aggregate)
	}
	return p.registered(s.Registered, s.At)
}

func forEach[T any](items []T, do func(T) error) (err error) {
	for i := 0; err == nil && i < len(items); i++ {
		err = do(items[i])
	}
	return err
}

func (p *planner) add(s steps.Step) { p.now.Steps = append(p.now.Steps, s) }

func (p *planner) filter(ref profiles.Ref) error {
	e, err := p.condition("filter", ref)
	if err != nil {
		return err
	}
	f := steps.Filter{Condition: e, Causes: p.causes}
	doubting := p.options()
	doubting.KeepUnknowns = true
	if f.WithUnknowns, err = doubting.Compile(ref.Name, p.scope(ref.At)); err != nil {
		return err
	}
	for _, slot := range e.Slots() {
		f.Names = append(f.Names, p.now.label(slot))
	}
	p.add(f.Start)
	p.sayf("filter %s", e)
	return nil
}

func (p *planner) validate(c profiles.Check) error {
	e, err := p.condition("validate", c.Condition)
	if err == nil {
		p.add(steps.Validate(e, c.Reason, p.causes))
		p.sayf("validate %s", e)
	}
	return err
}

func (p *planner) assign(a profiles.Assignment) error {
	e, err := p.compile(a.Name, a.Value)
	if err == nil {
		p.add(steps.Assign(a.Name, p.define(a.Name, e.Type(), p.formula(e.String(), e.Slots()), e.Slots()...), e, p.causes))
		p.formulas[p.bound(a.Name)] = e
		p.sayf("map %s = %s (%s)", a.Name, e, e.Type())
	}
	return err
}

// value returns a slot with an expression's value, which is the field's own if it is just that.
func (p *planner) value(label string, ref profiles.Ref) (int, record.Type, error) {
	if slices.Contains(names(p.now.named), ref.Name) { // even a name that is no identifier
		return p.field(ref)
	}
	e, err := p.compile(label, ref)
	if err != nil {
		return 0, 0, err
	}
	slot, isField := e.Field()
	if !isField {
		slot = p.hidden(e.Type(), p.formula(e.String(), e.Slots()), e.Slots()...)
		p.add(steps.Assign(label, slot, e, p.causes))
	}
	return slot, e.Type(), nil
}

func (p *planner) route(r profiles.Route, at profiles.Position) error {
	e, err := p.condition("route", *cmp.Or(r.When, &profiles.Ref{Name: "true"}))
	if err != nil {
		return err
	}
	o, err := p.output(r.Forward, at)
	if err != nil {
		return err
	}
	o.Copy = r.Copy
	p.add(fitRoute(steps.Route(e, len(p.Outputs), r.Copy, p.causes), o, len(p.Outputs)))
	p.Outputs = append(p.Outputs, o)
	rows := strings.Replace("rows where "+e.String(), "rows where true", "every row", 1)
	p.sayf("route %s%s to %s, as %s", map[bool]string{true: "a copy of "}[r.Copy], rows, o.Place(), o.Extension())
	return nil
}

func (p *planner) lookup(l *profiles.Lookup) error {
	reference := &lookup.Reference{Name: l.File.Name, Path: profiles.Resolve(p.Dir, l.File.Name), Format: l.Format}
	s := steps.Lookup{
		Reference: reference, Index: len(p.References), Text: -1, KeepMissing: l.KeepMissing, Causes: p.causes,
	}
	var by, added []string
	for _, m := range l.Match {
		slot, t, err := p.value("lookup.match", m.Value)
		if err != nil {
			return err
		}
		s.Match = append(s.Match, slot)
		reference.Keys = append(reference.Keys, profiles.Field{Name: m.Name, From: m.Name, Type: t})
		by = append(by, m.Name+" = "+p.now.label(slot))
	}
	if l.Prefix != nil {
		slot, t, err := p.value("lookup.prefix", l.Prefix.Value)
		if err != nil {
			return err
		}
		if t != record.String {
			return l.Prefix.Value.At.Errorf("lookup.prefix: %s is %s, and only text has prefixes; "+
				"leave it undeclared, which also keeps its leading zeros", l.Prefix.Value.Name, t.A())
		}
		s.Text, reference.Prefix = slot, l.Prefix.Name
		by = append(by, "the longest "+l.Prefix.Name+" of "+p.now.label(slot))
	}
	where := l.File.Name + " by " + strings.Join(by, " and ")
	s.First = len(p.now.Columns)
	for _, f := range l.Fields {
		if slot := p.define(f.Name, f.Type, f.From+" in "+where, append(slices.Clone(s.Match), s.Text)...); f.Sensitive {
			p.now.Columns[slot].Sensitive = true
		}
		added = append(added, f.Name)
	}
	p.References = append(p.References, Reference{reference, len(p.Segments) - 1})
	p.add(s.Start)
	p.sayf("lookup %s in %s, or else %s",
		cmp.Or(strings.Join(added, ", "), "a row"), where, map[bool]string{true: "go on", false: "reject"}[l.KeepMissing])
	return nil
}

func (p *planner) registered(r *profiles.Registered, at profiles.Position) error {
	var s *registry.Step
	if err := registry.Guard(func() (err error) {
		s, err = registry.Steps.Get(r.Name)(r.Settings)
		return err
	}); err != nil {
		return at.Errorf("%s: %v", r.Name, err)
	}
	var reads []int
	for _, f := range s.Reads {
		slot, t, err := p.field(profiles.Ref{Name: f.Name, At: at})
		if err != nil {
			return err
		}
		if t != f.Type {
			return at.Errorf("%s reads %s as %s, and it is %s; give its type under collect.fields",
				r.Name, f.Name, f.Type.A(), t.A())
		}
		reads = append(reads, slot)
	}
	text := strings.TrimSuffix(r.Name+" "+strings.TrimPrefix(fmt.Sprint(r.Settings), "map"), " []")
	p.decide(reads) // it may filter
	p.add(steps.Registered(r.Name, s, reads, len(p.now.Columns)))
	for _, f := range s.Writes {
		p.define(f.Name, f.Type, p.formula(text, reads), reads...)
	}
	p.sayf("%s", text)
	return nil
}

func (p *planner) dedup(d *profiles.Dedup, at profiles.Position) (err error) {
	if p.Dedup != nil || !p.inFirstSegment() {
		return at.Errorf("dedup must be the first stateful step, and there can be one: " +
			"after that, records no longer arrive in the order that decides which duplicate wins")
	}
	if len(p.Outputs) > 1 {
		return at.Errorf("dedup must come before any route, or duplicates would take that route")
	}
	p.Dedup = &Dedup{Dedup: *d}
	for _, ref := range d.Fields {
		slot, _, err := p.field(ref)
		if err != nil {
			return err
		}
		p.Dedup.Slots = append(p.Dedup.Slots, slot)
	}
	p.now.sortByName(p.Dedup.Slots)
	if p.Dedup.datedBy, err = p.datedBy(d.DatedBy); err != nil {
		return err
	}
	p.Dedup.TimeSlot, err = p.timeField(d.TimeField)
	if p.Dedup.TimeSlot >= 0 {
		p.add(steps.Dated(d.TimeField.Name, p.Dedup.TimeSlot, "dedup"))
	}
	p.Dedup.After, p.now.dedupAt = len(p.now.Steps), len(p.now.lines)
	return err
}

// sortByName keeps a key the same when its fields are listed in another order.
func (s *Segment) sortByName(slots []int) {
	slices.SortFunc(slots, func(a, b int) int {
		return strings.Compare(record.Fold(s.Columns[a].Name), record.Fold(s.Columns[b].Name))
	})
}
