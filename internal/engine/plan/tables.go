package plan

import (
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/engine/frame"
)

// A table may refuse a row long after it was written, and after other outputs have had it. So an output to a table
// has a segment of its own, with no steps. That keeps the account of the table, and is where such a row is
// rejected, and goes on when it is replayed. Rows reach it through the output, so it is no segment's Next.

// addTables adds those segments, after all others.
func (p *planner) addTables() {
	counts := map[string]int{} // by branch
	for index, o := range p.Outputs {
		if !o.IsTable() {
			continue
		}
		from, number := o.segment, 1 // that of the forward stays the same when routes are added
		if o.IsRoute() {
			counts[from.Branch]++
			number += counts[from.Branch]
		}
		s := &Segment{
			Shape: from.Shape, Index: len(p.Segments), Parent: from.Index, Kind: Table, Branch: from.Branch,
			Name:    strings.TrimPrefix(fmt.Sprintf("%s/%s-%d", from.Branch, Table, number), "/"),
			Account: len(p.Accounts), RunsIn: from.RunsIn, Output: index, Stage: -1,
			given: slices.Clone(o.columns), needsExtras: o.PassesThrough(),
		}
		for i := 0; !o.Copy && i < len(o.Totals); i++ {
			flow := Flow{In: o.Totals[i].Out, Out: o.Totals[i].Out, Account: o.Totals[i].Account}
			s.Totals = append(s.Totals, flow)
			s.keep(flow.In)
		}
		o.Table, p.Segments, p.Accounts = s.Index, append(p.Segments, s), append(p.Accounts, s.Name)
	}
}

// keep has a reject keep a slot that the output leaves out.
func (s *Segment) keep(slot int) {
	if slices.Contains(slotsOf(s.given), slot) {
		return
	}
	name := s.Columns[slot].Name
	for indexOf(s.given, name) >= 0 {
		name += " total"
	}
	s.given = append(s.given, frame.Column{Name: name, Slot: slot})
}

// HasTables reports whether any rows go to a table.
func (p *Plan) HasTables() bool { return p.Segments[len(p.Segments)-1].Kind == Table }
