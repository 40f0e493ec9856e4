package worker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/dedup"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/recordtime"
)

// Steps take rows in groups small enough to stay in the processor's nearest cache.
const rowsAtOnce, valuesAtOnce = 64, 512

// stageProgress is how far a partition is in one stage of a batch.
type stageProgress struct {
	Index    int   `json:"index,omitempty"`
	Ends     int   `json:"ends,omitempty"`
	Received int64 `json:"received,omitempty"`
	// End is what the Ends so far come to. With all of them, every partition has the same times.
	End frame.End `json:"end,omitzero"`

	Replayed bool              `json:"replayed,omitempty"` // the batch's replayed rows
	Outcome  aggregate.Outcome `json:"outcome,omitzero"`
	Sent     []int64           `json:"sent,omitempty"`  // to the next stage, by partition
	Latest   time.Time         `json:"latest,omitzero"` // time among those
	Days     recordtime.Days   `json:"days,omitempty"`  // and all their times
}

// stage is one stage of one batch: dedup, an aggregate, or both, and a way out.
type stage struct {
	*task
	*plan.Stage
	progress     *stageProgress
	carry        []int
	packedFields []int // the fields for the second stage, if the plan Relays
	rows         [][]record.Value
	origins      [rowsAtOnce]record.Origin
	keys         [rowsAtOnce]*dedup.Key
	trailers     [rowsAtOnce]frame.Trailer
	trailerBytes int
	rehashed     [rowsAtOnce]dedup.Key
	text         []byte
	messages     [][]byte
	committed    bool

	// With an aggregate:
	aggregate aggregate.Step
	made      madeRows

	// In all but the last stage:
	next   *plan.Stage
	sender *frame.Sender
	key    []byte
}

func (t *task) runStage(ctx context.Context) (err error) {
	progress := &t.checkpoint.Stage
	s := &stage{
		task:     t,
		Stage:    &t.Plan.Stages[progress.Index],
		progress: progress,
		carry:    t.Plan.Carried(progress.Index, &t.begin),
	}
	width := len(t.Plan.Segments[s.Segment].Columns) + t.begin.Extras
	if progress.Index == 0 {
		s.trailerBytes = t.begin.TrailerBytes()
	}
	s.rows = slices.Collect(slices.Chunk(make([]record.Value, width*min(rowsAtOnce, 1+valuesAtOnce/width)), width))
	if next := progress.Index + 1; next < len(t.Plan.Stages) {
		if progress.Sent == nil {
			progress.Sent = make([]int64, t.Plan.Partition.MaxScaleFactor)
		}
		s.next = &t.Plan.Stages[next]
		s.sender = frame.NewSender(t.Topics.Stage(next), t.checkpoint.Batch, progress.Sent)
	}
	if t.Plan.Relays() {
		s.packedFields = t.Plan.Carried(1, &t.begin)
	}
	if s.Aggregate != nil {
		if err := s.openAggregate(); err != nil {
			return err
		}
	}
	if progress.Index == 0 && t.dedup != nil {
		t.dedup.LimitBytes = t.Budget.keyBytes()
		t.dedup.Expect(int(t.begin.Lines/int64(t.Plan.Partition.MaxScaleFactor)*33/32 - progress.Received))
	}
	if err := s.consume(ctx); err != nil {
		return err
	}
	end := progress.End
	if s.Aggregate != nil {
		if end, err = s.closeAggregate(ctx); err != nil {
			return err
		}
	}
	if s.next != nil {
		s.sender.End(&t.txn, end)
	} else if err := t.eachSink(sink.Sink.Seal); err != nil {
		return err
	}
	*progress = stageProgress{Index: progress.Index + 1}
	return s.commit(ctx)
}

// consume reads the stage's topic until every sender has ended the batch.
func (s *stage) consume(ctx context.Context) error {
	topic := s.Topics.Stage(s.progress.Index)
	senders := s.Plan.Partition.MaxScaleFactor
	if s.progress.Index == 0 {
		senders = 1
	}
	var commitAt time.Time // zero while there is nothing to commit
	for s.progress.Ends < senders {
		wait := time.Minute
		if due := s.outputsDue(commitAt); !due.IsZero() {
			wait = time.Until(due)
		}
		messages, err := s.receive(ctx, topic, wait)
		if err != nil {
			return err
		}
		for _, data := range messages {
			s.turn.take()
			before := s.progress.Received
			if err := s.handle(data); err != nil {
				return err
			}
			s.account(ctx, s.progress.Received-before)
			if commitAt.IsZero() {
				commitAt = time.Now().Add(s.CommitInterval)
			}
		}
		stop := ctx.Err()
		if due := s.outputsDue(commitAt); !due.IsZero() && (stop != nil || s.full() || !time.Now().Before(due)) {
			if err := s.commit(ctx); err != nil {
				return err
			}
			commitAt = time.Time{}
		}
		if stop != nil {
			return stop
		}
	}
	if p := s.progress; p.Received != p.End.Records {
		return fmt.Errorf(
			"%s, partition %d: batch %d was sent %d records and has %d; the topic has lost or gained messages",
			topic, s.partition, s.checkpoint.Batch, p.End.Records, p.Received)
	}
	return nil
}

// account tallies the records just taken, and keeps to the rate limit.
func (s *stage) account(ctx context.Context, records int64) {
	tally := &s.checkpoint.Tally
	tally.InBatch += records
	if s.progress.Index > 0 {
		tally.Later += records
		return
	}
	tally.Inbox += records
	for left := int(records); s.Rate != nil && left > 0 && ctx.Err() == nil; left -= s.Rate.Burst() {
		s.turn.give()
		_ = s.Rate.WaitN(ctx, min(left, s.Rate.Burst())) // fails only when ctx ends
	}
}

// Partitions fill at one rate, and would all wait for the disk together.
// So their first commits come in this many sizes.
const stagger = 6

func (s *stage) full() bool {
	pending := s.pendingBytes()
	if s.sender != nil {
		pending += s.sender.PendingBytes
	}
	if s.dedup != nil {
		pending += s.dedup.PendingBytes()
	}
	most := s.Budget.commitBytes()
	if !s.committed {
		most = most * (s.partition%stagger + 1) / stagger
	}
	return pending >= most || (s.aggregate != nil && s.aggregate.Full(s.tableBytes()))
}

func (s *stage) handle(data []byte) error {
	message, err := frame.Parse(data)
	switch {
	case err != nil:
		return err
	case message.Batch != s.checkpoint.Batch || message.Kind == frame.KindBegin:
		return s.outOfStep(message)
	case message.Kind == frame.KindRecords:
		return s.handleRecords(message.Body)
	case message.Kind == frame.KindFree:
		return s.freeKeys(message)
	case message.Kind == frame.KindRejects:
		var entries []*rejectlog.Entry
		for err = message.Marker(frame.KindRejects, &entries); err == nil && len(entries) > 0; entries = entries[1:] {
			err = s.forwardEntry(s.rejectsFile, s.Plan.Rejects, entries[0])
		}
		return err
	}
	var end frame.End
	err = message.Marker(frame.KindEnd, &end)
	all := &s.progress.End
	s.progress.Ends++
	all.Records, all.Since = all.Records+end.Records, earliest(all.Since, end.Since)
	all.Outliers = end.Outliers // every sender has it from the collector
	all.Days.Merge(end.Days)
	if end.RecordTime.After(all.RecordTime) {
		all.RecordTime = end.RecordTime
	}
	return err
}

// earliest takes 0 for no batch.
func earliest(a, b uint64) uint64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func (s *stage) handleRecords(records []byte) (err error) {
	for len(records) > 0 && err == nil {
		n := 0
		for ; n < len(s.rows) && len(records) > 0; n++ {
			if s.origins[n], records, err = frame.ReadRecord(records, s.rows[n], s.carry); err != nil {
				return err
			}
			if s.trailers[n], records, err = frame.CutTrailer(records, s.trailerBytes); err != nil {
				return err
			}
		}
		s.progress.Received += int64(n)
		if s.progress.Index == 0 {
			if n, err = s.admit(s.rows[:n]); err != nil {
				return err
			}
		}
		if s.aggregate != nil {
			err = s.aggregate.Add(s.rows[:n], s.origins[:n])
			continue
		}
		for i := 0; err == nil && i < n; i++ {
			err = s.passOn(s.origins[i], s.rows[i])
		}
	}
	return err
}

func (s *stage) commit(ctx context.Context) error {
	s.committed = true
	if s.aggregate != nil {
		s.aggregate.Flush(&s.txn)
	}
	if s.sender != nil {
		s.sender.Flush(&s.txn)
	}
	if err := s.task.commit(ctx); err != nil {
		return err
	}
	if s.sender != nil {
		s.sender.Recycle()
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the commit is made, and the next owner publishes
	}
	if _, err := s.publishOutputs(ctx); err != nil {
		return err
	}
	s.Delivered()
	return nil
}
