package worker

import (
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

// addToDay enters a row that leaves a segment's steps in the days of a control total. The sign -1 takes it out.
func (s *stage) addToDay(from *plan.Segment, flow plan.Flow, row []record.Value, sign int) {
	// A replayed record that is on its way to a later segment has been here before.
	resumes := s.begin.Replay && from.OfRecords && s.Plan.ResumeSlot >= 0 && int(row[s.Plan.ResumeSlot].N) > from.Index
	if !s.begin.Daily || resumes {
		return
	}
	second := s.begin.Clock.Unix()
	if from.DatedBy >= 0 && row[from.DatedBy].Type == record.Timestamp {
		second = row[from.DatedBy].Time().Unix()
	}
	var amount tally.Amount
	if sign > 0 {
		amount.Take(&row[flow.Out])
	} else {
		amount.GiveBack(&row[flow.Out])
	}
	s.checkpoint.Report.DaysOf(flow.Account).Add(tally.DayOf(second), amount)
}

// addAllToDays is addToDay for some rows of a chunk that a segment has accepted.
func (s *stage) addAllToDays(from *plan.Segment, flow plan.Flow, c *record.Chunk, rows record.Rows) {
	if !s.begin.Replay {
		from.AddToDays(&s.checkpoint.Report.Account, flow, c, rows, &s.begin)
		return
	}
	for _, i := range rows {
		c.Load(int(i), s.row)
		s.addToDay(from, flow, s.row, 1)
	}
}
