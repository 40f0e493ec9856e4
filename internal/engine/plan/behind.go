package plan

import (
	"slices"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// Behind follows some values of a segment's rows back to the end of an earlier segment. It returns those that a row
// must have there to bear on them in any way, even by its balance or as a duplicate.
func (p *Plan) Behind(earlier, s *Segment, matches []Match) (needed []Match) {
	for _, m := range matches {
		m.Slot = p.slotBehind(earlier, s, m.Slot)
		if m.Slot >= 0 && m.Slot < earlier.Filled {
			needed = append(needed, m)
		}
	}
	return needed
}

func (p *Plan) slotBehind(earlier, s *Segment, slot int) int {
	for ; s != earlier; s = p.Segments[s.Parent] {
		before := p.Segments[s.Parent]
		switch {
		case s.Kind == Aggregated && (slot >= len(before.Into.By) || p.Stages[s.RunsIn].Time.FromRows):
			return -1
		case s.Kind == Aggregated:
			slot = before.Into.By[slot]
		case s.Kind == Balanced && !slices.Contains(s.balance.By, slot):
			return -1
		case s.Kind == Deduped && !slices.Contains(s.dedup.Slots, slot):
			return -1
		}
	}
	return slot
}

// ColumnNamed returns the slot that a name stands for in the output's rows, or -1, and its column.
func (o *Output) ColumnNamed(name string) (slot int, _ Column) {
	return o.segment.columnIn(o.named, name)
}

// ColumnNamed is like that of Output, for the rows at the end of the segment.
func (s *Segment) ColumnNamed(name string) (slot int, _ Column) { return s.columnIn(s.named, name) }

// FieldNamed is like ColumnNamed for the first segment, but goes by the input where a step has reused a name.
func (p *Plan) FieldNamed(name string) (slot int, _ Column) {
	for slot, f := range p.Fields {
		if sameName(f.Name, name) || sameName(f.From, name) {
			return slot, p.Segments[0].Columns[slot]
		}
	}
	return p.Segments[0].ColumnNamed(name)
}

// WithColumns returns a plan that also has some columns of the input as fields, where it has no field of their names.
func (p *Plan) WithColumns(columns []string) (*Plan, error) {
	w := *p.Workflow
	w.Collect.Fields = slices.Clone(w.Collect.Fields)
	for _, name := range columns {
		if slot, _ := p.FieldNamed(name); slot < 0 {
			field := profiles.Field{Name: name, From: name, Type: record.String, Optional: true}
			w.Collect.Fields = append(w.Collect.Fields, field)
		}
	}
	if len(w.Collect.Fields) == len(p.Collect.Fields) {
		return p, nil
	}
	return planOf(&w)
}

// IsSensitive reports whether observers must not see a column of some name, wherever that is in the workflow.
// It is known only for those that the plan has, or lets pass through.
func (p *Plan) IsSensitive(name string, marked []string) (sensitive, known bool) {
	sensitive, known = p.holdsSensitive(name, marked), p.PassesThrough()
	for _, s := range p.WithSensitive(marked).Segments {
		for _, c := range s.Columns {
			if sameName(c.Name, name) {
				sensitive, known = sensitive || c.Sensitive, true
			}
		}
	}
	return sensitive, known
}

// KeyOf returns a test for the columns of an output that a correction leaves alone in a row: the key and the
// window of its last aggregate, or with none, the fields that dedup goes by. With neither, it returns nil.
func (p *Plan) KeyOf(o *Output) func(name string) bool {
	s := o.segment
	for s.Parent >= 0 && s.Kind != Aggregated {
		s = p.Segments[s.Parent]
	}
	var slots []int
	switch {
	case s.Kind == Aggregated:
		spec := p.Segments[s.Parent].Into
		for slot := range spec.By {
			slots = append(slots, slot)
		}
		if spec.Rules != nil && spec.Rules.Window != nil {
			slots = append(slots, len(spec.By))
		}
	case p.Dedup != nil && len(p.Dedup.Slots) > 0:
		slots = p.Dedup.Slots
	default:
		return nil
	}
	return func(name string) bool {
		slot, _ := o.ColumnNamed(name)
		return slices.Contains(slots, slot)
	}
}
