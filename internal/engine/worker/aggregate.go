package worker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
)

// madeRows is what an aggregate's rows go through.
type madeRows struct {
	*plan.Segment
	steps   []steps.Func
	row     []record.Value
	outcome steps.Outcome
	encoder *encode.Encoder
	counts  *tally.Rows
	// setsTime means that no aggregate so far has record time, so the next takes it from these rows.
	setsTime bool
}

func (s *stage) openAggregate() (err error) {
	segment := s.Plan.Segments[s.Segment+1]
	s.made = madeRows{
		Segment: segment,
		steps:   steps.Start(segment.Steps, &s.env),
		row:     make([]record.Value, len(segment.Columns)),
		encoder: segment.RowEncoder(),
		counts:  &s.checkpoint.Report.Rows[s.Segment],
		setsTime: segment.Into != nil && segment.Into.Time >= 0 &&
			!slices.ContainsFunc(s.Plan.Segments[:s.Segment+1], func(earlier *plan.Segment) bool {
				return earlier.Into.Time >= 0
			}),
	}
	spec, space := s.Plan.AggregateIn(s.Stage, &s.begin), s.Plan.KeySpaces[s.Name]
	s.aggregate, err = aggregate.Open(spec, space, s.owner, aggregate.Batch{
		Replay:         s.begin.Replay,
		AllowsAllLate:  s.begin.Replay && s.Plan.ReplaysAllowLate(),
		ChecksCounters: s.begin.ChecksCounters && s.Segment == 0,
		Number:         s.checkpoint.Batch,
		Clock:          s.begin.Clock,
		Outcome:        &s.progress.Outcome,
		Reject:         s.turnAway,
		AllowsLate: func(row []record.Value) bool {
			return s.Segment == 0 && frame.VerdictOf(&row[s.Plan.VerdictSlot()])&frame.AllowLate != 0
		},
		Emit: func(row []record.Value, flaw error) error {
			s.made.counts.Made++
			copy(s.made.row, row)
			return s.takeRow(flaw)
		},
	})
	return err
}

// turnAway rejects a record that the first stage had counted as accepted.
func (s *stage) turnAway(origin record.Origin, row []record.Value, reason error, late bool) error {
	report := &s.checkpoint.Report
	report.Settle(origin.File, tally.Accepted, -1)
	report.Settle(origin.File, tally.Rejected, 1)
	for i, flow := range s.Plan.Segments[0].Totals {
		report.Totals[i].Rejected.Take(&row[flow.Out])
	}
	flags := rejectlog.Copied
	if late {
		flags |= rejectlog.Late
	}
	return s.rejectRecord(origin, row, reason.Error(), flags)
}

// closeAggregate ends the batch for the aggregate, and returns the End for the next stage.
func (s *stage) closeAggregate(ctx context.Context) (frame.End, error) {
	end := s.progress.End
	report := &s.checkpoint.Report
	outcome := &s.progress.Outcome
	if err := s.replayRows(); err != nil {
		return end, err
	}
	if reach := end.Days.Reach(); end.Days != nil && reach.Before(end.RecordTime) {
		end.RecordTime = reach
	}
	end.Days = nil
	ending := aggregate.Ending{
		RecordTime: end.RecordTime,
		Outliers:   end.Outliers,
		Flush:      s.begin.Flush,
		Since:      cmp.Or(end.Since, s.checkpoint.Batch),
	}
	for {
		s.turn.take()
		done, err := s.aggregate.Close(&s.txn, s.tableBytes(), ending)
		if err != nil {
			return end, err
		}
		if done {
			break
		}
		if len(s.txn.Writes) > 0 { // or else the next round has nothing new to read
			err = s.commit(ctx)
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return end, err
		}
	}
	if s.Aggregate.Rules != nil {
		end.Since = outcome.Since
	}
	if s.made.setsTime {
		end.RecordTime = s.rowsTime(end.RecordTime)
		end.Days = s.progress.Days
	}
	s.made.counts.Opened, report.Since = outcome.Opened, earliest(report.Since, outcome.Since)
	for i, amount := range outcome.Amounts {
		report.Totals[i].Opened.Decimal = report.Totals[i].Opened.Add(amount.Decimal)
	}
	if at := outcome.TimeoutAt; !at.IsZero() && (report.TimeoutAt.IsZero() || at.Before(report.TimeoutAt)) {
		report.TimeoutAt = at
	}
	return end, nil
}

// rowsTime returns the latest time among the rows that were passed on. An outlier can be
// one row of a few, so that goes no further than the records' own time, if it is known.
func (s *stage) rowsTime(records time.Time) time.Time {
	if s.Plan.TimeSlot() >= 0 && !records.IsZero() && records.Before(s.progress.Latest) {
		return records
	}
	return s.progress.Latest
}

// replayRows takes this partition's share of the batch's replayed rows.
func (s *stage) replayRows() error {
	for i, r := range s.begin.Rows {
		if s.progress.Replayed || r.Segment != s.Segment+1 || i%s.Plan.Partition.MaxScaleFactor != s.partition {
			continue
		}
		if err := s.made.ParseRow(r.Raw, s.made.row); err != nil {
			return err // the collector has parsed it before
		}
		s.made.counts.Replayed++
		for j, flow := range s.made.Totals {
			s.checkpoint.Report.Totals[j].Read.Take(&s.made.row[flow.In])
		}
		if err := s.takeRow(nil); err != nil {
			return err
		}
	}
	s.progress.Replayed = true
	return nil
}

// takeRow takes made.row through the steps after the aggregate.
func (s *stage) takeRow(flaw error) error {
	m, outcome := &s.made, &s.made.outcome
	clear(m.row[m.Given:])
	*outcome = steps.Outcome{}
	if flaw != nil {
		*outcome = steps.Outcome{Fate: tally.Rejected, Reason: flaw}
	}
	steps.Run(m.steps, m.row, outcome)
	if err := s.dispatch(s.Segment+1, record.Origin{}, m.row, outcome.Fate, outcome.Routes); err != nil {
		return err
	}
	switch outcome.Fate {
	case tally.Filtered:
		m.counts.Filtered++
		return nil
	case tally.Rejected:
		m.counts.Rejected++
		var flags rejectlog.Flags
		if flaw != nil {
			flags = rejectlog.Flawed
		}
		return s.reject(&rejectlog.Entry{
			Origin:  record.Origin{File: s.partition, Line: s.checkpoint.Report.RejectedRows()},
			Segment: s.Segment + 1,
			Flags:   flags,
			Reason:  outcome.Reason.Error(),
			Raw:     bytes.TrimSpace(m.encoder.AppendRow(nil, m.row)),
		})
	case tally.Routed:
		m.counts.Passed++
		return nil
	}
	m.counts.Passed++
	if m.setsTime {
		t := m.row[m.Into.Time].Time()
		s.progress.Days.Add(t)
		if t.After(s.begin.Clock) {
			s.progress.Latest = s.begin.Clock
		} else if t.After(s.progress.Latest) {
			s.progress.Latest = t
		}
	}
	return s.passOn(record.Origin{}, m.row)
}
