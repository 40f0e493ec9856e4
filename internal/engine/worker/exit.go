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
	carry    []int
	key      []byte

	// rejectable is set for an aggregate that needs the text of some records, which the others then travel without.
	rejectable func(row []record.Value) bool
	keyer      *keyer // for a dedup
}

// openExit opens the next of the stage's exits, which come in the order of their stages.
func (s *stage) openExit(to int) (_ *exit, err error) {
	p := s.Plan
	e := &exit{Stage: &p.Stages[to], progress: &s.progress.exitProgress, carry: p.Carried(to, &s.begin)}
	if n := len(s.exits); n > 0 {
		if len(s.progress.Others) < n {
			s.progress.Others = append(s.progress.Others, &exitProgress{})
		}
		e.progress = s.progress.Others[n-1]
	}
	if e.progress.Sent == nil {
		e.progress.Sent = make([]int64, p.Partition.MaxScaleFactor)
	}
	e.sender = frame.NewSender(s.Topics.Stage(to), s.checkpoint.Batch, e.progress.Sent)
	from := p.Segments[e.Segment]
	switch {
	case e.Dedup != nil:
		e.keyer = newKeyer(e.Dedup, &s.begin, p.FirstExtra())
	case e.Aggregate != nil && from.Index > 0 && from.OfInput() && slices.Contains(e.carry, p.RawSlot()):
		e.rejectable, err = aggregate.Rejectable(*e.Aggregate, e.KeySpace(s.begin.Homes), s.owner)
	}
	s.exits = append(s.exits, e)
	return e, err
}

// send sends a segment's row to the stage after it. It leaves the row as it was, for other branches.
func (s *stage) send(g *segment, origin record.Origin, row []record.Value) {
	p, e := s.Plan, g.exit
	s.checkpoint.Tally.Forwarded++
	if g.Index == 0 && e.Aggregate != nil {
		e.sender.AddPackedRow(origin, row[p.PackedRowSlot()].Text)
		return
	}
	partitions := len(e.progress.Sent)
	if e.keyer != nil {
		own := row[p.KeySlot()]
		row[p.KeySlot()].SetText(e.keyer.of(row))
		e.sender.Add(e.keyer.key.Bucket().Of(partitions), origin, row, e.carry)
		row[p.KeySlot()] = own
		return
	}
	if e.Time.FromRows {
		e.progress.note(row[e.Aggregate.Time].Time(), s.begin.Clock)
	}
	e.key = record.AppendKey(e.key[:0], row, e.Key)
	to := partition.BucketOf(e.key).Of(partitions)
	if e.rejectable == nil {
		e.sender.Add(to, origin, row, e.carry)
		return
	}
	own := row[p.RawSlot()]
	var text record.Value
	if e.rejectable(row) {
		text.SetText(s.textOf(g, row))
	}
	row[p.RawSlot()] = text
	e.sender.Add(to, origin, row, e.carry)
	row[p.RawSlot()] = own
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
