package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
)

// stageProgress is how far a partition is in one stage of a batch.
type stageProgress struct {
	Index    int   `json:"index,omitempty"`
	Ends     int   `json:"ends,omitempty"`
	Received int64 `json:"received,omitempty"`
	// End is what the Ends so far come to. With all of them, every partition has the same times.
	End frame.End `json:"end,omitzero"`

	// AwaitsTables means that the stage before has yet to end its outputs.
	AwaitsTables bool `json:"awaits_tables,omitempty"`

	Replayed bool              `json:"replayed,omitempty"` // the batch's replayed rows
	Outcome  aggregate.Outcome `json:"outcome,omitzero"`

	exitProgress                 // of its first exit
	Others       []*exitProgress `json:"others,omitempty"`
}

// stage is one stage of one batch: dedup, a step that sees rows together, or both; and the segments after that.
type stage struct {
	*task
	*plan.Stage
	progress  *stageProgress
	shape     frame.Shape
	reader    *frame.Reader
	row       []record.Value // for one that is taken out of a chunk
	inbox     inbox
	text      []byte
	messages  [][]byte
	ends      map[string]frame.End // by their text, which many senders share in a small batch
	committed bool

	step         aggregate.Step // nil if rows go straight on
	restatesLate bool
	first        *segment // that the stage begins
	segments     map[int]*segment
	exits        []*exit
	parts        uint32 // that have been made of the row in hand
}

func (t *task) runStage(ctx context.Context) error {
	s, err := t.openStage(ctx)
	if err != nil {
		return err
	}
	if err := s.consume(ctx); err != nil {
		return err
	}
	if err := s.replayRows(); err != nil {
		return err
	}
	if err := s.addLate(); err != nil {
		return err
	}
	end := s.progress.End
	if s.step != nil {
		if err := s.closeStep(ctx, s.ending(&end)); err != nil {
			return err
		}
	}
	if s.Aggregate != nil {
		s.noteOutcome(&end)
	}
	for _, e := range s.exits {
		e.end(&t.txn, end)
	}
	defer s.noteTime(s.progress.Index)
	next := s.progress.Index + 1
	wroteLast := !s.Gathers && (next == len(t.Plan.Stages) || t.Plan.Stages[next].Gathers)
	*s.progress = stageProgress{Index: next, AwaitsTables: wroteLast && t.Plan.HasTables() && !t.isRerun()}
	if s.progress.AwaitsTables {
		err = t.sealTables()
	} else {
		err = t.endOutputs(next)
	}
	if err != nil {
		return err
	}
	return s.commit(ctx)
}

// endOutputs ends those that get no rows from the next stage on.
func (t *task) endOutputs(next int) error {
	if next == len(t.Plan.Stages) {
		return t.eachSink(sink.Sink.Seal)
	}
	if t.Plan.Stages[next].Gathers {
		t.gatherer.sender.End(&t.txn, frame.End{})
	}
	return nil
}

// openStage readies the stage that the partition is in.
func (t *task) openStage(ctx context.Context) (s *stage, err error) {
	progress := &t.checkpoint.Stage
	s = &stage{
		task:     t,
		Stage:    &t.Plan.Stages[progress.Index],
		progress: progress,
		shape:    t.Plan.ShapeOf(progress.Index, &t.begin),
		segments: map[int]*segment{},
		ends:     map[string]frame.End{},
	}
	t.tracing = tracing{}
	s.reader, s.row = frame.NewReader(s.shape), s.newRow(t.Plan.Segments[s.Segment])
	if progress.Index == 0 && t.dedup != nil {
		if err := t.dedup.Fit(t.keyLimits()); err != nil {
			return nil, err
		}
		t.dedup.Expect(int(t.begin.Lines/int64(t.Plan.Partition.MaxScaleFactor)*33/32 - progress.Received))
	}
	if s.Gathers {
		s.step, err = s.openGathering()
		return s, err
	}
	if s.first, err = s.start(t.Plan.Segments[s.Begins]); err != nil {
		return nil, err
	}
	for _, o := range t.Plan.Outputs {
		if o.Table > 0 && t.Plan.Segments[o.Table].RunsIn == progress.Index {
			_, _ = s.start(t.Plan.Segments[o.Table]) // which has no exit to fail at
		}
	}
	switch {
	case s.Aggregate != nil:
		s.step, err = s.openAggregate()
	case s.Balance != nil:
		s.step, err = s.openBalance()
	case s.Dedup != nil:
		s.step, err = s.openLaterDedup(ctx)
	}
	return s, err
}

// closeStep ends the batch for the stage's step, a round at a time.
func (s *stage) closeStep(ctx context.Context, ending aggregate.Ending) error {
	for {
		s.turn.take()
		s.noteWork()
		done, err := s.step.Close(&s.txn, s.tableBytes(), ending)
		if done || err != nil {
			return err
		}
		if len(s.txn.Writes) > 0 { // or else the next round has nothing new to read
			err = s.commit(ctx)
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
}

// consume reads the stage's topic until every sender has ended the batch.
func (s *stage) consume(ctx context.Context) error {
	topic := s.Topics.Stage(s.progress.Index)
	senders := s.Plan.Partition.MaxScaleFactor
	if s.progress.Index == 0 {
		senders = 1
	}
	for s.progress.Ends < senders {
		wait := time.Minute
		if due := s.outputsDue(s.syncAt); !due.IsZero() {
			wait = time.Until(due)
		}
		messages, err := s.receive(ctx, topic, wait)
		if err != nil {
			return err
		}
		for _, data := range messages {
			s.turn.take()
			before := s.progress.Received
			if err := frame.Each(data, s.handle); err != nil {
				return err
			}
			s.account(ctx, s.progress.Received-before)
			s.noteWork()
		}
		stop := ctx.Err()
		if due := s.outputsDue(s.syncAt); !due.IsZero() && (stop != nil || s.full() || !time.Now().Before(due)) {
			if err := s.commit(ctx); err != nil {
				return err
			}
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

const smallCommitBytes = 3 << 19

// Partitions fill at one rate, and would all wait for the disk together.
// So their first commits come in this many sizes.
const stagger = 6

func (s *stage) full() bool {
	pending := s.pendingBytes()
	for _, e := range s.exits {
		pending += e.sender.PendingBytes()
	}
	if s.dedup != nil {
		pending += s.dedup.PendingBytes()
	}
	most := s.Budget.commitBytes()
	if s.step == nil && s.SmallCommits { // as what it has read stays in memory until then
		most = min(most, smallCommitBytes)
	}
	if !s.committed && s.SmallCommits { // on Kafka, commits that come together share a transaction
		most = most * (s.partition%stagger + 1) / stagger
	}
	return pending >= most || (s.step != nil && s.step.Full(s.tableBytes()))
}

func (s *stage) handle(message frame.Message) (err error) {
	switch {
	case message.Batch != s.checkpoint.Batch || message.Kind == frame.KindBegin:
		return s.outOfStep(message)
	case message.HasRecords():
		return s.reader.Each(message, s.handleChunk)
	case message.Kind == frame.KindGroups:
		return s.handleGroups(message)
	case message.Kind == frame.KindFree:
		return s.freeKeys(message)
	case message.Kind == frame.KindRejects:
		var entries []*rejectlog.Entry
		for err = message.Marker(frame.KindRejects, &entries); err == nil && len(entries) > 0; entries = entries[1:] {
			err = s.forwardEntry(s.rejectsFile, s.Plan.Rejects, entries[0])
		}
		return err
	}
	end, err := s.parseEnd(message)
	all := &s.progress.End
	s.progress.Ends++
	all.Records, all.Since = all.Records+end.Records, earliest(all.Since, end.Since)
	all.Outliers, all.Clocks = end.Outliers, end.Clocks // every sender has them from the collector
	all.Days.Merge(end.Days)
	if end.RecordTime.After(all.RecordTime) {
		all.RecordTime = end.RecordTime
	}
	return err
}

// parseEnd reads an end marker. Each partition of the stage before sends one, and most are alike.
func (s *stage) parseEnd(message frame.Message) (frame.End, error) {
	const mostKept = 64
	end, known := s.ends[string(message.Body)]
	if known && message.Kind == frame.KindEnd {
		return end, nil
	}
	err := message.Marker(frame.KindEnd, &end)
	if err == nil && len(s.ends) < mostKept {
		s.ends[string(message.Body)] = end
	}
	return end, err
}

// earliest takes 0 for no batch.
func earliest(a, b uint64) uint64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func (s *stage) handleChunk(c *record.Chunk) (err error) {
	s.progress.Received += int64(c.Len)
	rows := c.All()
	if s.progress.Index == 0 {
		if rows, err = s.admit(c); err != nil {
			return err
		}
	}
	if s.step == nil {
		return s.passOnAll(s.first, c, rows)
	}
	s.traceAdmitted(c, rows)
	if rows, err = s.withoutHeld(c, rows); err != nil {
		return err
	}
	return s.step.Add(c, rows)
}

// noteWork starts the commit interval, unless that is running.
func (s *stage) noteWork() {
	if s.syncAt.IsZero() {
		s.syncAt = time.Now().Add(s.CommitInterval)
	}
}

// commit makes a deferred commit, and syncs that if it is time to.
func (s *stage) commit(ctx context.Context) error {
	s.committed = true
	if s.step != nil {
		s.step.Flush(&s.txn)
	}
	for _, e := range s.exits {
		e.sender.Flush(&s.txn)
	}
	if err := s.commitAs(ctx, true); err != nil {
		return err
	}
	s.noteWork()
	if ended := s.progress.Index == len(s.Plan.Stages); ended || ctx.Err() != nil || !time.Now().Before(s.syncAt) {
		if err := s.sync(ctx, s.syncAt); err != nil {
			return err
		}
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
