package worker

import (
	"cmp"
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

func (s *stage) openAggregate() (aggregate.Step, error) {
	p := s.Plan
	from, row := s.bare(p.Segments[s.Segment]), s.newRow(s.first.Segment)
	s.restatesLate = s.rejectsLate()
	if err := s.noteReached(); err != nil {
		return nil, err
	}
	var closing func(first, last time.Time)
	if s.script.Tracer != nil {
		closing = func(first, last time.Time) { s.tracing.first, s.tracing.last = first, last }
	}
	return aggregate.Open(p.AggregateIn(s.Stage, &s.begin), s.KeySpace(s.begin.Homes), s.owner, aggregate.Batch{
		Replay:         s.begin.Replay,
		AllowsAllLate:  s.begin.Replay && s.ReplaysAllowLate(),
		RejectsLate:    s.restatesLate,
		Closing:        closing,
		ChecksCounters: p.ChecksCountersIn(s.Stage, &s.begin),
		Number:         s.checkpoint.Batch,
		Clock:          s.begin.Clock,
		Outcome:        &s.progress.Outcome,
		Reject: func(origin record.Origin, row []record.Value, reason error, late bool) error {

			rejected, err := s.turnAway(from, origin, row, reason, late)
			s.claimLate(rejected, origin, row, reason)
			return err
		},
		AllowsLate: func(c *record.Chunk, row int) bool {
			var verdict record.Value
			if from.OfInput() {
				c.Vectors[p.VerdictSlot()].Load(row, &verdict)
			}
			return frame.VerdictOf(&verdict)&frame.AllowLate != 0
		},
		Emit: func(made []record.Value, flaw error) error {
			s.first.counts.Made++
			s.parts = 0
			copy(row, made)
			s.traceMade(made)
			return s.take(s.first, record.Origin{}, row, arrival{flaw: flaw})
		},
	})
}

func (s *stage) openBalance() (aggregate.Step, error) {
	row := s.newRow(s.first.Segment)
	return s.Balance.Open(s.KeySpace(s.begin.Homes), s.owner, aggregate.Pass{
		Kept: s.shape.Rows,
		Row:  row,
		Emit: func(c *record.Chunk) error {
			s.first.counts.Made += int64(c.Len)
			return s.takeAll(s.first, c, c.All())
		},
		EmitFlawed: func(origin record.Origin, flaw error) error {
			s.first.counts.Made++
			s.parts = origin.Part
			return s.take(s.first, origin, row, arrival{flaw: flaw})
		},
	})
}

// turnAway rejects a record that the segment before the aggregate had counted as passed on.
func (s *stage) turnAway(
	from *segment, origin record.Origin, row []record.Value, reason error, late bool,
) (*rejectlog.Entry, error) {
	report := &s.checkpoint.Report
	for _, flow := range from.Totals {
		report.Totals[flow.Account].Rejected.Take(&row[flow.Out])
		if flow.Daily {
			s.addToDay(from.Segment, flow, row, -1)
		}
	}
	report.Parts.Add(tally.TurnedAway(s.first.Name), 1)
	if tracer := s.script.Tracer; tracer != nil {
		tracer.TurnedAway(s.Stage, Trail{Batch: s.checkpoint.Batch, Origin: origin}, row)
	}
	flags := rejectlog.Copied
	if late {
		flags |= rejectlog.Late
	}
	if from.Index > 0 {
		from.counts.Passed--
		e := s.rejectOf(from, origin, row[s.Plan.RawSlot()].Text, reason, flags, 0)
		return e, s.reject(e)
	}
	report.Settle(origin.File, tally.Accepted, -1)
	report.Settle(origin.File, tally.Rejected, 1)
	e := s.rejectOfRecord(origin, row, reason.Error(), flags)
	return e, s.reject(e)
}

// ending returns how the batch ends for the stage's step, and brings the End for later stages up to date.
func (s *stage) ending(end *frame.End) aggregate.Ending {
	if reach := end.Days.Reach(); end.Days != nil && reach.Before(end.RecordTime) {
		end.RecordTime = reach
	}
	end.Days = nil
	var reach frame.Reach
	if s.Aggregate != nil {
		reach = end.ReachOf("")
	}
	if clock := s.Time.Clock; clock != nil && !s.Time.FromRows {
		reach = end.ReachOf(clock.Name)
	}
	ending := aggregate.Ending{
		RecordTime: reach.RecordTime, Outliers: reach.Outliers, Since: cmp.Or(end.Since, s.checkpoint.Batch),
	}
	if s.Aggregate == nil {
		return ending
	}
	end.RecordTime = reach.RecordTime
	closing, rules := s.begin.Closing, s.Aggregate.Rules
	if rules != nil && plan.IsWithin(s.first.Branch, closing.Branch) {
		ending.Flush, ending.Picks = closing.Flush, picker(closing.Keys, s.first.Columns[:len(s.Aggregate.By)])
		ending.OpenedBy = closing.OpenedBy
		if rules.Window != nil {
			ending.Through = closing.ThroughIn(rules.Window.Zone)
		}
	}
	return ending
}

// picker returns a test for the groups whose keys start with the values of one of some keys, or nil if there are none.
func picker(keys [][]string, by []plan.Column) func([]record.Value) bool {
	if keys == nil {
		return nil
	}
	wanted := map[string]bool{}
	for _, key := range keys {
		if values, ok := plan.ParseKey(key, by); ok {
			wanted[string(record.PackKey(values))] = true
		}
	}
	return func(key []record.Value) bool {
		for n := range len(key) {
			if wanted[string(record.PackKey(key[:n+1]))] {
				return true
			}
		}
		return false
	}
}

// noteOutcome enters what the batch has done to the aggregate's open sessions in the report, and in the End.
func (s *stage) noteOutcome(end *frame.End) {
	report, outcome := &s.checkpoint.Report, &s.progress.Outcome
	if s.Aggregate.Rules != nil {
		end.Since = outcome.Since
	}
	s.first.counts.Opened, report.Since = outcome.Opened, earliest(report.Since, outcome.Since)
	for i, amount := range outcome.Amounts {
		opened := &report.Totals[s.Plan.Segments[s.Segment].Totals[i].Account].Opened
		opened.Decimal = opened.Add(amount.Decimal)
	}
	if at := outcome.TimeoutAt; !at.IsZero() && (report.TimeoutAt.IsZero() || at.Before(report.TimeoutAt)) {
		report.TimeoutAt = at
	}
}
