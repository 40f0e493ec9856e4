package worker

import (
	"slices"
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/recordtime"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/partition"
)

// exitProgress is what a partition has sent to one later stage.
type exitProgress struct {
	Sent []int64 `json:"sent,omitempty"` // by partition
	// If that stage's record time is FromRows:
	Latest time.Time       `json:"latest,omitzero"`
	Days   recordtime.Days `json:"days,omitempty"`
}

// exit is the way from a stage to a later one.
type exit struct {
	*plan.Stage
	progress *exitProgress
	sender   *frame.Sender
	key      []byte

	// sendsText is set for an aggregate that needs the text of some records. With rejectable, which
	// is given their times, the others travel without.
	sendsText  bool
	rejectable func(time.Time) bool
	rows       [2]record.Rows
	noText     record.Vector
	keyer      *keyer // for a dedup
}

// openExit opens the next of the stage's exits, which come in the order of their stages.
func (s *stage) openExit(to int) (_ *exit, err error) {
	p := s.Plan
	e := &exit{Stage: &p.Stages[to], progress: &s.progress.exitProgress}
	slots := p.ShapeOf(to, &s.begin).Slots
	if n := len(s.exits); n > 0 {
		if len(s.progress.Others) < n {
			s.progress.Others = append(s.progress.Others, &exitProgress{})
		}
		e.progress = s.progress.Others[n-1]
	}
	if e.progress.Sent == nil {
		e.progress.Sent = make([]int64, p.Partition.MaxScaleFactor)
	}
	e.sender = frame.NewSender(s.Topics.Stage(to), s.checkpoint.Batch, e.progress.Sent, slots)
	if err := s.openCombiner(e); err != nil {
		return nil, err
	}
	from := p.Segments[e.Segment]
	switch {
	case e.Dedup != nil:
		e.keyer = newKeyer(e.Dedup, &s.begin, p.FirstExtra())
	case e.Aggregate != nil && from.Index > 0 && from.OfInput() && slices.Contains(slots, p.RawSlot()):
		e.sendsText = true
		if !s.holdsBefore(e) {
			e.rejectable, err = aggregate.Rejectable(*e.Aggregate, e.KeySpace(s.begin.Homes), s.owner)
		}
	}
	s.exits = append(s.exits, e)
	return e, err
}

// holdsBefore reports whether any row may be turned away from the aggregate after an exit, to stay a reject.
func (s *stage) holdsBefore(e *exit) bool {
	return s.script.Holds[Spot{Segment: e.Segment, ByAggregate: true}] != nil
}

// send sends a segment's row to the stage after it. It leaves the row as it was, for other branches.
func (s *stage) send(g *segment, origin record.Origin, row []record.Value) {
	p, e := s.Plan, g.exit
	s.checkpoint.Tally.Forwarded++
	s.traceEntering(e.Stage, origin, row)
	if e.keyer != nil {
		own := row[p.KeySlot()]
		row[p.KeySlot()].SetText(e.keyer.of(row))
		e.sender.Add(e.keyer.key.Bucket(), origin, row)
		row[p.KeySlot()] = own
		return
	}
	if e.Time.FromRows {
		e.progress.note(row[e.Aggregate.Time].Time(), s.begin.Clock)
	}
	e.key = record.AppendKey(e.key[:0], row, e.Key)
	if !e.sendsText {
		e.sender.Add(partition.BucketOf(e.key), origin, row)
		return
	}
	own := row[p.RawSlot()]
	var text record.Value
	if e.rejectable == nil || e.rejectable(row[e.Aggregate.Time].Time()) {
		text.SetText(s.textOf(g, row))
	}
	row[p.RawSlot()] = text
	e.sender.Add(partition.BucketOf(e.key), origin, row)
	row[p.RawSlot()] = own
}

// sendAll is send for some rows of a chunk. It returns those that it leaves to send.
func (s *stage) sendAll(g *segment, c *record.Chunk, rows record.Rows) (rest record.Rows) {
	e := g.exit
	switch {
	case e.keyer != nil || e.Time.FromRows || (e.sendsText && e.rejectable == nil && !g.OfRecords):
		return rows
	case e.rejectable != nil:
		usual, times := e.rows[0][:0], &c.Vectors[e.Aggregate.Time]
		rest = e.rows[1][:0]
		for _, i := range rows {
			if e.rejectable(times.Time(int(i))) {
				rest = append(rest, i)
			} else {
				usual = append(usual, i)
			}
		}
		e.rows, rows = [2]record.Rows{usual, rest}, usual
		raw := &c.Vectors[s.Plan.RawSlot()]
		e.noText.Fit(c.Cap())
		defer func(own record.Vector) { *raw = own }(*raw)
		*raw = e.noText
	}
	s.checkpoint.Tally.Forwarded += int64(len(rows))
	e.sender.AddChunk(c, rows, e.Key)
	return rest
}

func (p *exitProgress) note(t, clock time.Time) {
	p.Days.Add(t)
	if t.After(clock) {
		p.Latest = clock
	} else if t.After(p.Latest) {
		p.Latest = t
	}
}

// end tells the later stage that this partition has sent all. Where record time is the latest among the rows,
// an outlier can be one row of a few. So that goes no further than the records' own time, if it is known.
func (e *exit) end(txn *txlog.Txn, end frame.End) {
	if e.Time.FromRows {
		var records time.Time
		if clock := e.Time.Clock; clock != nil {
			records = end.ReachOf(clock.Name).RecordTime
		}
		end.RecordTime, end.Days = e.progress.Latest, e.progress.Days
		if !records.IsZero() && records.Before(end.RecordTime) {
			end.RecordTime = records
		}
	}
	e.sender.End(txn, end)
}
