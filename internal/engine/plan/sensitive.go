package plan

import (
	"slices"
	"strings"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record"
)

// WithSensitive returns the plan as if the input columns that feeders have marked
// sensitive were marked in its own file. It shares all else with p.
func (p *Plan) WithSensitive(marked []string) *Plan {
	if len(marked) == 0 {
		return p
	}
	heir := *p
	heir.Segments = nil
	for i, original := range p.Segments {
		s := *original
		s.Columns = slices.Clone(s.Columns)
		for slot := range s.Columns {
			c := &s.Columns[slot]
			from, sources := c.from, s.Columns
			if i > 0 && slot < s.Given {
				from = p.Segments[i-1].sourcesOf(slot, s.Given)
				sources = heir.Segments[i-1].Columns
			}
			isMarked := i == 0 && slot < len(p.Fields) && reads(p.Fields[slot].From, marked...)
			isDerived := slices.ContainsFunc(from, func(source int) bool {
				return source >= 0 && sources[source].Sensitive
			})
			c.Sensitive = c.Sensitive || isMarked || isDerived
		}
		heir.Segments = append(heir.Segments, &s)
	}
	heir.Segments[0].Columns[p.RawSlot()].Sensitive = true // a record's text has even the columns that no field reads
	return &heir
}

// sourcesOf returns the slots behind a column of the segment's aggregate.
// Its rows have the keys, then any window's bounds, and then the values.
func (s *Segment) sourcesOf(column, width int) []int {
	if column < len(s.Into.By) {
		return []int{s.Into.By[column]}
	}
	if value := column - (width - len(s.Into.Values)); value >= 0 {
		return []int{s.Into.Values[value].Field}
	}
	return nil
}

// reads reports whether a field's source is one of some columns, or a path into one.
func reads(from string, columns ...string) bool {
	return slices.ContainsFunc(columns, func(column string) bool {
		rest, found := strings.CutPrefix(record.Fold(from), record.Fold(column))
		return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

// SensitiveIn returns what observers must not see of an output's rows, wherever those go in a batch.
func (p *Plan) SensitiveIn(o *Output, batch *frame.Begin) (marks record.Sensitive) {
	columns := p.WithSensitive(batch.Sensitive).Segments[o.Segment].Columns
	for _, c := range o.columnsWith(batch.Columns) {
		passesThrough := c.Slot >= len(columns)
		if (passesThrough && p.holdsSensitive(c.Name, batch.Sensitive)) || (!passesThrough && columns[c.Slot].Sensitive) {
			marks.Arguments = append(marks.Arguments, c.Name)
		}
	}
	marks.Key = o.Jobs != nil && o.Key != nil && columns[o.Slots[0]].Sensitive
	return marks
}

// holdsSensitive reports whether a feeder has marked an input column, or a sensitive field is read out of it.
func (p *Plan) holdsSensitive(column string, marked []string) bool {
	for _, f := range p.Fields {
		if f.Sensitive && reads(f.From, column) {
			return true
		}
	}
	return reads(column, marked...)
}
