package worker

import (
	"bytes"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
)

// segment is one of the plan's segments, at work in a stage. The collector has run the steps of the first.
type segment struct {
	*plan.Segment
	steps   *steps.Runner
	outcome steps.Outcome
	counts  *tally.Rows     // nil in the first
	encoder *encode.Encoder // for rejects, unless it is OfRecords
	columns []encode.Column // of its table, once they are needed

	// For a chunk:
	outcomes        []steps.Outcome
	usual, filtered record.Rows

	// Where its rows go, unless that is an output:
	next []*segment
	exit *exit
}

// start readies a segment, and all that follow it in the stage.
func (s *stage) start(planned *plan.Segment) (_ *segment, err error) {
	g := s.bare(planned)
	if planned.Index > 0 {
		g.steps = steps.NewRunner(planned.Steps, &s.env)
	}
	for _, index := range planned.Next {
		next, err := s.start(s.Plan.Segments[index])
		if err != nil {
			return nil, err
		}
		g.next = append(g.next, next)
	}
	if planned.Stage > s.progress.Index {
		g.exit, err = s.openExit(planned.Stage)
	}
	s.segments[planned.Index] = g
	return g, err
}

// bare returns a segment that can only account for rows.
func (s *stage) bare(planned *plan.Segment) *segment {
	g := &segment{Segment: planned}
	if planned.Account >= 0 {
		g.counts = &s.checkpoint.Report.Rows[planned.Account]
	}
	if !planned.OfRecords {
		g.encoder = planned.RowEncoder(s.begin.Columns)
	}
	return g
}

// resumeAt returns the segment that a replayed record is on its way to, or 0 for any other row.
func (s *stage) resumeAt(g *segment, row []record.Value) int {
	if !s.begin.Replay || !g.OfRecords || s.Plan.ResumeSlot < 0 {
		return 0
	}
	return int(row[s.Plan.ResumeSlot].N)
}

// passOn takes a row that a segment has accepted to what comes next.
func (s *stage) passOn(g *segment, origin record.Origin, row []record.Value) error {
	switch {
	case g.Kind == plan.Table:
		return s.writeOut(g.Output, origin, row)
	case g.Output >= 0:
		return s.write(g.Output, origin, row)
	case g.exit != nil:
		s.send(g, origin, row)
		return nil
	case g.next[0].Kind == plan.Split:
		return s.split(g, origin, row)
	}
	for _, flow := range g.Totals { // each branch has an account of its own
		s.checkpoint.Report.Totals[flow.Account].Written.Take(&row[flow.Out])
	}
	resume := s.resumeAt(g, row)
	for _, branch := range g.next {
		if !s.Plan.Leads(branch.Index, resume) && !s.Plan.Leads(resume, branch.Index) {
			continue
		}
		branch.counts.Made++
		if err := s.take(branch, origin, row, arrival{resume: resume}); err != nil {
			return err
		}
	}
	return nil
}

// split takes each of a row's parts through the next segment. A control total is then that of the parts.
func (s *stage) split(g *segment, origin record.Origin, row []record.Value) error {
	next, totals := g.next[0], s.checkpoint.Report.Totals
	for _, flow := range g.Totals {
		totals[flow.Account].Adjusted.GiveBack(&row[flow.Out])
	}
	return steps.EachPart(row[next.Parts].Text, row, next.PartSlots, func() error {
		for _, flow := range next.Totals {
			if !flow.Begins {
				totals[flow.Account].Adjusted.Take(&row[flow.In])
			}
		}
		s.parts++
		origin.Part = s.parts
		next.counts.Made++
		return s.take(next, origin, row, arrival{})
	})
}

// arrival is what is unusual about a row as it enters a segment.
type arrival struct {
	flaw     error // rejects it at once
	resume   int   // see resumeAt
	replayed bool  // as a row, so that it enters the accounts here
}

// take takes a row through a segment's steps, and settles or passes it on.
func (s *stage) take(g *segment, origin record.Origin, row []record.Value, how arrival) error {
	o := &g.outcome
	clear(row[g.Given:g.Filled])
	*o = steps.Outcome{Passing: how.resume > g.Index}
	if how.flaw != nil {
		*o = steps.Outcome{Fate: tally.Rejected, Reason: how.flaw}
	}
	s.traceTaking(g, row, how.replayed)
	steps.Run(g.steps.Funcs(), row, o)
	s.holdBack(g, origin, row, o)
	s.traceTook(g, origin, s.used, *o)
	for _, flow := range g.Totals {
		if flow.Begins || how.replayed {
			s.checkpoint.Report.Totals[flow.Account].Read.Take(&row[flow.In])
		}
	}
	if err := s.settle(g, origin, row, o, how); err != nil || o.Fate != tally.Accepted {
		return err
	}
	return s.passOn(g, origin, row)
}

// settle carries out and counts what a segment's steps have made of a row.
func (s *stage) settle(g *segment, origin record.Origin, row []record.Value, o *steps.Outcome, how arrival) error {
	var flags rejectlog.Flags
	if g.OfInput() && (how.replayed || how.resume >= g.Index) {
		flags = flagsOf(frame.VerdictOf(&row[s.Plan.VerdictSlot()]))
	}
	if flags&rejectlog.Copied != 0 {
		o.Routes &^= s.Plan.Copies()
	}
	if err := s.dispatch(g.Segment, origin, row, o.Fate, o.Routes); err != nil {
		return err
	}
	switch o.Fate {
	case tally.Filtered:
		g.counts.Filtered++
		return nil
	case tally.Rejected:
		if how.flaw != nil {
			flags |= rejectlog.Flawed
		}
		return s.reject(s.rejectOf(g, origin, s.textOf(g, row), o.Reason, flags, how.resume))
	case tally.Routed:
		g.counts.Passed++
		return nil
	}
	g.countPassed(1)
	return nil
}

func (g *segment) countPassed(rows int) {
	if g.exit == nil || g.exit.Dedup == nil { // which has the same account
		g.counts.Passed += int64(rows)
	}
}

// flagsOf returns what a replayed row has had as a reject, and keeps if it is rejected again.
func flagsOf(v frame.Verdict) (flags rejectlog.Flags) {
	if v&frame.Copied != 0 {
		flags |= rejectlog.Copied
	}
	if v&frame.AllowLate != 0 {
		flags |= rejectlog.Late
	}
	return flags
}

// textOf returns what a reject keeps of a segment's row. It is valid until the next call.
func (s *stage) textOf(g *segment, row []record.Value) []byte {
	if g.OfRecords {
		return row[s.Plan.RawSlot()].Text
	}
	s.text = g.encoder.AppendRow(s.text[:0], row)
	return bytes.TrimSpace(s.text)
}

// rejectOf counts and returns a reject of any segment but the first. If it was on its way to a later one, it still is.
func (s *stage) rejectOf(
	g *segment, origin record.Origin, text []byte, reason error, flags rejectlog.Flags, resume int,
) *rejectlog.Entry {
	s.traceRejected(origin, text)
	g.counts.Rejected++
	origin.Part = 0
	e := &rejectlog.Entry{
		Origin: origin, Place: s.Plan.Segments[max(g.Index, resume)].Name,
		Flags: flags, Reason: reason.Error(), Raw: text,
	}
	if !g.OfRecords {
		e.IsRow, e.Origin = true, record.Origin{File: s.partition, Line: s.checkpoint.Report.RejectedRows()}
	}
	if !g.OfRecords && g.OfInput() {
		e.From = &origin
	}
	return e
}

// replayRows takes this partition's share of the batch's replayed rows that go on in this stage.
func (s *stage) replayRows() error {
	for i, r := range s.begin.Rows {
		g := s.segments[r.Segment]
		if s.progress.Replayed || g == nil || i%s.Plan.Partition.MaxScaleFactor != s.partition {
			continue
		}
		row := s.newRow(g.Segment)
		if err := g.ParseRow(r.Raw, s.begin.Columns, row); err != nil {
			return err // the collector has parsed it before
		}
		if g.OfInput() {
			row[s.Plan.VerdictSlot()] = r.Verdict.Value()
		}
		g.counts.Replayed++
		s.parts = r.Origin.Part
		s.traceReplayed(g, r.Raw)
		if err := s.take(g, r.Origin, row, arrival{replayed: true}); err != nil {
			return err
		}
	}
	s.progress.Replayed, s.tracing.made = true, nil
	return nil
}

func (s *stage) newRow(of *plan.Segment) []record.Value {
	return make([]record.Value, len(of.Columns)+s.begin.Extras)
}
