package plan

import (
	"slices"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

// A control total is also added up by day, for its chart. A record counts there once, with its amount
// as it leaves the steps: for its first aggregate, an output, or the branches.

// chooseDays marks where each account's records do so, and which timestamp dates them.
func (p *planner) chooseDays() {
	isTime := func(c Column) bool { return c.Type == record.Timestamp }
	p.daySlot = p.Dating.Slot
	if p.daySlot < 0 {
		p.daySlot = slices.IndexFunc(p.Segments[0].Columns[:len(p.Fields)], isTime)
	}
	for _, s := range p.Segments {
		s.DatedBy = p.daySlot
		switch into := s.Into; {
		case into != nil && into.Time >= 0:
			s.DatedBy = into.Time
		case into != nil && into.Rules != nil && canReject(into): // which has kept no date of what it turns away
			s.DatedBy = -1
		case !s.ofInput:
			s.DatedBy = slices.IndexFunc(s.Columns[:s.Given], isTime)
		}
		isBranch := func(next int) bool { return p.Segments[next].Kind == Branched }
		isLast := s.Into != nil || s.Output >= 0 || slices.ContainsFunc(s.Next, isBranch)
		for i := range s.Totals {
			flow := &s.Totals[i]
			flow.Uncounted = s.Kind != Table && !p.isCountedBefore(s, flow)
			flow.Daily = flow.Uncounted && isLast
		}
	}
}

// isCountedBefore reports whether an earlier segment has entered a flow's rows in the days.
func (p *planner) isCountedBefore(s *Segment, flow *Flow) bool {
	if flow.Begins {
		return false
	}
	return slices.ContainsFunc(p.Segments[s.Parent].Totals, func(before Flow) bool {
		return before.Account == flow.Account && (before.Daily || !before.Uncounted)
	})
}

// needsDaySlot reports whether the input's date must travel to a stage, for the days of a control total.
func (p *Plan) needsDaySlot(stage int) bool {
	s := &p.Stages[stage]
	if p.daySlot < 0 || s.Gathers || !p.Segments[s.Segment].ofInput {
		return false
	}
	return slices.ContainsFunc(p.Segments, func(later *Segment) bool {
		return later.ofInput && later.DatedBy == p.daySlot && later.RunsIn >= stage &&
			slices.ContainsFunc(later.Totals, func(flow Flow) bool { return flow.Uncounted })
	})
}

// DatedBy names the timestamp by which a control total is split into days. With none, that is the batch's clock.
func (p *Plan) DatedBy(account int) string {
	for _, s := range p.Segments {
		isIt := func(flow Flow) bool { return flow.Account == account && flow.Daily }
		if s.DatedBy >= 0 && slices.ContainsFunc(s.Totals, isIt) {
			return s.Columns[s.DatedBy].Name
		}
	}
	return ""
}

// AddToDays enters some rows that the segment has accepted in the days of a flow that is Daily.
func (s *Segment) AddToDays(a *tally.Account, flow Flow, c *record.Chunk, rows record.Rows, batch *frame.Begin) {
	if !batch.Daily {
		return
	}
	var dates *record.Vector
	if s.DatedBy >= 0 {
		dates = &c.Vectors[s.DatedBy]
	}
	a.DaysOf(flow.Account).TakeAll(&c.Vectors[flow.Out], dates, rows, tally.DayOf(batch.Clock.Unix()))
}
