package worker

import (
	"math/bits"
	"sort"

	"example.com/weir/dedup"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

// inbox is what the first stage keeps from chunk to chunk.
type inbox struct {
	arrivals    dedup.Arrivals
	packedKeys  record.Keys
	kept, usual record.Rows
}

// admit settles the fate of a chunk of records from the inbox, and returns those that go on.
func (s *stage) admit(c *record.Chunk) (kept record.Rows, err error) {
	in := &s.inbox
	if s.dedup != nil {
		s.noteArrivals(c)
		s.markRivals(c)
	}
	verdicts := c.Vectors[s.Plan.VerdictSlot()].Tags[:c.Len]
	in.kept, in.usual = in.kept[:0], in.usual[:0]
	for i, judged := 0, -1; i < c.Len; i++ {
		// Most records have no verdict and a new key, and are settled together.
		for judged < i || (judged < c.Len && verdicts[judged] == record.TagNull) {
			judged++
		}
		stop := judged
		if s.dedup != nil {
			if stop, err = s.dedup.AddNew(&in.arrivals, i, judged); err != nil {
				return nil, err
			}
		}
		in.usual, in.kept = append(in.usual, c.All()[i:stop]...), append(in.kept, c.All()[i:stop]...)
		i = stop
		if i == c.Len {
			break
		}
		goesOn, err := s.admitOne(c, i)
		if err != nil {
			return nil, err
		}
		if goesOn {
			in.kept = append(in.kept, uint16(i))
		}
	}
	s.countAccepted(c, in.usual)
	s.adjustTotals(s.Plan.Segments[0], c, in.usual)
	return in.kept, nil
}

// countAccepted counts some records by their files.
func (s *stage) countAccepted(c *record.Chunk, rows record.Rows) {
	for len(rows) > 0 {
		file := c.Files[rows[0]]
		// Files come in order, and mostly there is just one.
		count := sort.Search(len(rows), func(n int) bool { return c.Files[rows[n]] != file })
		s.checkpoint.Report.Settle(int(file), tally.Accepted, int64(count))
		rows = rows[count:]
	}
}

// adjustTotals is dispatch for some rows that a segment has accepted, and that have no routes.
func (s *stage) adjustTotals(from *plan.Segment, c *record.Chunk, rows record.Rows) {
	for _, flow := range from.Totals {
		if adjusted := &s.checkpoint.Report.Totals[flow.Account].Adjusted; flow.Out != flow.In {
			adjusted.TakeAll(&c.Vectors[flow.Out], rows)
			adjusted.GiveBackAll(&c.Vectors[flow.In], rows)
		}
		if flow.Daily {
			s.addAllToDays(from, flow, c, rows)
		}
	}
}

// admitOne settles a record by itself.
func (s *stage) admitOne(c *record.Chunk, i int) (goesOn bool, _ error) {
	c.Load(i, s.row)
	verdict, origin := frame.VerdictOf(&s.row[s.Plan.VerdictSlot()]), c.Origin(i)
	if s.dedup != nil {
		repeats, differs, err := s.takeKey(c, i, verdict)
		if err != nil {
			return false, err
		}
		if repeats {
			return false, s.dropDuplicate(verdict, origin, s.row, differs)
		}
	}
	return verdict.Fate() == tally.Accepted, s.carryOut(verdict, origin, s.row)
}

func (s *stage) carryOut(verdict frame.Verdict, origin record.Origin, row []record.Value) (err error) {
	fate := verdict.Fate()
	switch fate {
	case tally.Rejected:
		if verdict&frame.Claimed == 0 {
			row[s.Plan.KeySlot()] = record.Value{} // it has left its key free
		}
		err = s.reject(s.rejectOfRecord(origin, row, string(row[s.Plan.ReasonSlot()].Text), 0))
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
		if flow.Daily || (flow.Uncounted && fate == tally.Routed) {
			s.addToDay(from, flow, row, 1)
		}
	}
	for ; routes != 0; routes &= routes - 1 {
		route := bits.TrailingZeros64(routes)
		s.checkpoint.Report.Parts.Add(s.Plan.Outputs[route].Label, 1)
		if err := s.write(route, origin, row); err != nil {
			return err
		}
	}
	return nil
}

// write hands a row to an output. That to a table has a segment on the way.
func (s *stage) write(output int, origin record.Origin, row []record.Value) error {
	table := s.Plan.Outputs[output].Table
	if table == 0 {
		return s.writeOut(output, origin, row)
	}
	g := s.segments[table]
	g.counts.Made++
	if s.isRerun() {
		return s.take(g, origin, row, arrival{})
	}
	g.counts.Passed++
	return s.writeOut(output, origin, row)
}

func (s *stage) writeOut(output int, origin record.Origin, row []record.Value) error {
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

// rejectOfRecord returns the reject of a record that has got past dedup, with a claim on any key in its row.
func (s *stage) rejectOfRecord(
	origin record.Origin, row []record.Value, reason string, flags rejectlog.Flags,
) *rejectlog.Entry {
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
	return e
}

func (s *stage) reject(e *rejectlog.Entry) error {
	s.rejects.Add(e)
	return s.forwardEntry(s.rejectsFile, s.Plan.Rejects, e)
}
