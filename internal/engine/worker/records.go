package worker

import (
	"math/bits"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

// admit settles the fate of records from the inbox. It moves those that go on to
// the front, and counts them.
func (s *stage) admit(rows [][]record.Value) (kept int, err error) {
	p, report := s.Plan, &s.checkpoint.Report
	verdictSlot := p.VerdictSlot()
	atMillis := s.begin.Clock.UnixMilli()
	plain := len(report.Totals) == 0
	if s.dedup != nil {
		for i, row := range rows {
			s.keys[i] = s.keyOf(row, &s.rehashed[i])
		}
		s.dedup.Prefetch(s.keys[:len(rows)])
	}
	for i, row := range rows {
		verdict := frame.VerdictOf(&row[verdictSlot])
		origin := s.origins[i]
		if s.dedup != nil {
			first, repeats, err := s.takeKey(s.keys[i], verdict, row, s.trailers[i], atMillis)
			if err != nil {
				return 0, err
			}
			if repeats && verdict&frame.Claimed == 0 {
				if err := s.dropDuplicate(verdict, origin, row, s.differs(s.trailers[i], first)); err != nil {
					return 0, err
				}
				continue
			}
		}
		if verdict == 0 && plain {
			report.Settle(origin.File, tally.Accepted, 1)
		} else if err := s.carryOut(verdict, origin, row); err != nil {
			return 0, err
		}
		if verdict.Fate() == tally.Accepted {
			if kept < i {
				rows[kept], rows[i], s.origins[kept] = row, rows[kept], origin
			}
			kept++
		}
	}
	return kept, nil
}

func (s *stage) carryOut(verdict frame.Verdict, origin record.Origin, row []record.Value) (err error) {
	if p := s.Plan; p.Relays() {
		if err := frame.PackedRow(row[p.PackedRowSlot()].Text).Unpack(row, s.packedFields); err != nil {
			return err
		}
	}
	fate := verdict.Fate()
	switch fate {
	case tally.Rejected:
		if verdict&frame.Claimed == 0 {
			row[s.Plan.KeySlot()] = record.Value{} // it has left its key free
		}
		err = s.rejectRecord(origin, row, string(row[s.Plan.ReasonSlot()].Text), 0)
	case tally.Routed:
		fate = tally.Accepted
	}
	s.checkpoint.Report.Settle(origin.File, fate, 1)
	if err != nil {
		return err
	}
	return s.dispatch(s.Plan.Segments[0], origin, row, verdict.Fate(), verdict.Routes())
}

// dispatch writes a row to its routes, and enters its fate in the control totals.
func (s *stage) dispatch(
	from *plan.Segment, origin record.Origin, row []record.Value, fate tally.Fate, routes uint64,
) error {
	for i, flow := range from.Totals {
		total := &s.checkpoint.Report.Totals[flow.Account]
		if fate == tally.Routed {
			flow.Out = s.Plan.Outputs[bits.Len64(routes)-1].Totals[i].Out
		} else if fate != tally.Accepted {
			total.Of(fate).Take(&row[flow.In])
			continue
		}
		if flow.Out != flow.In {
			total.Adjusted.Take(&row[flow.Out])
			total.Adjusted.GiveBack(&row[flow.In])
		}
	}
	for ; routes != 0; routes &= routes - 1 {
		if err := s.write(bits.TrailingZeros64(routes), origin, row); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) write(output int, origin record.Origin, row []record.Value) error {
	report := &s.checkpoint.Report
	report.Counts.Written++
	o := s.Plan.Outputs[output]
	if o.Account >= 0 {
		report.Rows[o.Account].Written++
	}
	if !o.Copy {
		for _, flow := range o.Totals {
			report.Totals[flow.Account].Written.Take(&row[flow.Out])
		}
	}
	return s.deliver(output, origin, row)
}

// rejectRecord keeps a record that has got past dedup, with a claim on any key in its row.
func (s *stage) rejectRecord(origin record.Origin, row []record.Value, reason string, flags rejectlog.Flags) error {
	p := s.Plan
	if frame.VerdictOf(&row[p.VerdictSlot()])&frame.Copied != 0 {
		flags |= rejectlog.Copied
	}
	e := &rejectlog.Entry{
		Origin: origin, Reason: reason, Raw: row[p.RawSlot()].Text, Claimed: row[p.KeySlot()].Text, Flags: flags,
	}
	// Other branches have counted a record that is on its way to one, so its key stays.
	if s.begin.Replay && p.ResumeSlot >= 0 && row[p.ResumeSlot].N > 0 {
		e.Place, e.Claimed = p.Segments[row[p.ResumeSlot].N].Name, nil
		e.Flags = flagsOf(frame.VerdictOf(&row[p.VerdictSlot()]))
	}
	return s.reject(e)
}

func (s *stage) reject(e *rejectlog.Entry) error {
	s.rejects.Add(e)
	return s.forwardEntry(s.rejectsFile, s.Plan.Rejects, e)
}
