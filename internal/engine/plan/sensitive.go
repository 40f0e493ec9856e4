package plan

import (
	"slices"
	"strings"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record"
)

// HasSensitive reports whether anything must be kept from observers.
func (p *Plan) HasSensitive() bool {
	return slices.ContainsFunc(p.Segments, func(s *Segment) bool {
		return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Sensitive })
	})
}

// anySensitive reports whether any of some slots is sensitive. It takes -1 for none.
func anySensitive(columns []Column, slots ...int) bool {
	return slices.ContainsFunc(slots, func(slot int) bool { return slot >= 0 && columns[slot].Sensitive })
}

// WithSensitive returns the plan as if the input columns that feeders have marked
// sensitive were marked in its own file. It shares all else with p.
func (p *Plan) WithSensitive(marked []string) *Plan {
	if len(marked) == 0 {
		return p
	}
	plan := *p
	plan.Segments = nil
	for _, original := range p.Segments {
		s := *original
		plan.Segments = append(plan.Segments, &s)
		if s.Kind != Input && s.Kind != Aggregated {
			s.Shape = plan.Segments[s.Parent].Shape
			continue
		}
		s.Shape = &Shape{Columns: slices.Clone(s.Columns), ofInput: s.ofInput}
		for slot := range s.Columns {
			c := &s.Columns[slot]
			switch {
			case c.Sensitive:
			case s.ofInput && slot < len(p.Fields):
				c.Sensitive = readsFrom(p.Fields[slot].From, marked...)
			case !s.ofInput && slot < s.Given:
				before := plan.Segments[s.Parent]
				c.Sensitive = anySensitive(before.Columns, before.sourceOf(slot, s.Given))
			default:
				c.Sensitive = anySensitive(s.Columns, c.from...)
			}
		}
	}
	// A record's text has even the columns that no field reads.
	plan.Segments[0].Columns[p.RawSlot()].Sensitive = true
	return &plan
}

// sourceOf returns the slot behind a column of the segment's aggregate, or -1.
// Its rows, of the given width, have the keys, then any window's bounds, and then the values.
func (s *Segment) sourceOf(column, width int) int {
	if column < len(s.Into.By) {
		return s.Into.By[column]
	}
	if value := column - (width - len(s.Into.Values)); value >= 0 {
		return s.Into.Values[value].Field
	}
	return anchorSlot(s.Into.Rules.Window)
}

// readsFrom reports whether a field's source is one of some columns, or a path into one.
func readsFrom(from string, columns ...string) bool {
	return slices.ContainsFunc(columns, func(column string) bool {
		rest, found := strings.CutPrefix(record.Fold(from), record.Fold(column))
		return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

// SensitiveIn returns what observers must not see of an output's rows, wherever those go in a batch.
func (p *Plan) SensitiveIn(o *Output, batch *frame.Begin) (sensitive record.Sensitive) {
	columns := p.WithSensitive(batch.Sensitive).Segments[o.Segment].Columns
	isSensitive := func(c frame.Column) bool {
		if c.Slot >= len(columns) { // it passes through
			return p.holdsSensitive(c.Name, batch.Sensitive)
		}
		return columns[c.Slot].Sensitive
	}
	for _, c := range o.columnsWith(batch.Columns) {
		if isSensitive(c) {
			sensitive.Arguments = append(sensitive.Arguments, c.Name)
		}
	}
	sensitive.Key = o.Jobs != nil && o.Key != nil && columns[o.Slots[0]].Sensitive
	return sensitive
}

// holdsSensitive reports whether a feeder has marked an input column, or a sensitive field is read out of it.
func (p *Plan) holdsSensitive(column string, marked []string) bool {
	for _, f := range p.Fields {
		inAny := strings.HasPrefix(f.From, "*") || f.From == "." // as a path in XML can say
		if f.Sensitive && (inAny || readsFrom(f.From, column)) {
			return true
		}
	}
	return readsFrom(column, marked...)
}
