package process

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/dedup"
	"example.com/weir/internal/frame"
	"example.com/weir/internal/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/reject"
	"example.com/weir/partition"
)

// Steps take rows in groups small enough to stay in the processor's nearest cache.
const rowsAtOnce, valuesAtOnce = 64, 512

// stageProgress is how far a partition is in one stage of a batch.
type stageProgress struct {
	Index    int     `json:"index,omitempty"`
	Ends     int     `json:"ends,omitempty"`
	Expected int64   `json:"expected,omitempty"` // records, by the Ends so far
	Received int64   `json:"received,omitempty"`
	Sent     []int64 `json:"sent,omitempty"` // to the next stage, by partition
}

// stage is one stage of one batch: dedup, an aggregate, or both, and a way out.
type stage struct {
	*task
	*plan.Stage
	progress *stageProgress
	carry    []int
	rows     [][]record.Value
	origins  [rowsAtOnce]record.Origin
	table    *aggregate.Table

	// In all but the last stage:
	next   *plan.Stage
	sender *frame.Sender
	key    []byte
}

func (t *task) runStage(ctx context.Context) (err error) {
	progress, extras := &t.checkpoint.Stage, t.checkpoint.Begin.Extras
	s := &stage{task: t, Stage: &t.Plan.Stages[progress.Index], progress: progress, carry: t.Plan.Carried(progress.Index, extras)}
	width := len(s.Input) + extras
	s.rows = slices.Collect(slices.Chunk(make([]record.Value, width*min(rowsAtOnce, 1+valuesAtOnce/width)), width))
	if s.Aggregate != nil {
		if s.table, err = aggregate.Open(*s.Aggregate, t.owner); err != nil {
			return err
		}
	}
	if next := progress.Index + 1; next < len(t.Plan.Stages) {
		if progress.Sent == nil {
			progress.Sent = make([]int64, t.Plan.Partition.MaxScaleFactor)
		}
		s.next, s.sender = &t.Plan.Stages[next], frame.NewSender(t.Topics.Stage(next), t.checkpoint.Batch, progress.Sent)
	}
	if err := s.consume(ctx); err != nil {
		return err
	}
	if err := s.closeGroups(ctx); err != nil {
		return err
	}
	if s.next != nil {
		s.sender.End(&t.txn, frame.End{})
	} else if err := t.output.Seal(); err != nil {
		return err
	}
	*progress = stageProgress{Index: progress.Index + 1}
	return s.commit(ctx)
}

// consume reads the stage's topic until every sender has ended the batch.
func (s *stage) consume(ctx context.Context) error {
	topic, senders := s.Topics.Stage(s.progress.Index), s.Plan.Partition.MaxScaleFactor
	if s.progress.Index == 0 {
		senders = 1
	}
	var commitAt time.Time // zero while there is nothing to commit
	for s.progress.Ends < senders {
		wait := time.Minute
		if !commitAt.IsZero() {
			wait = time.Until(commitAt)
		}
		data, err := s.owner.Next(ctx, topic, wait)
		if err != nil && !errors.Is(err, ctx.Err()) {
			return err
		}
		if data != nil {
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
		if !commitAt.IsZero() && (stop != nil || s.full() || !time.Now().Before(commitAt)) {
			if err := s.commit(ctx); err != nil {
				return err
			}
			commitAt = time.Time{}
		}
		if stop != nil {
			return stop
		}
	}
	if p := s.progress; p.Received != p.Expected {
		return fmt.Errorf("%s, partition %d: batch %d was sent %d records and has %d; the topic has lost or gained messages",
			topic, s.partition, s.checkpoint.Batch, p.Expected, p.Received)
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
		_ = s.Rate.WaitN(ctx, min(left, s.Rate.Burst())) // fails only when ctx ends
	}
}

func (s *stage) full() bool {
	pending := 0
	if s.sender != nil {
		pending += s.sender.PendingBytes
	}
	if s.dedup != nil {
		pending += s.dedup.PendingBytes()
	}
	return pending >= s.Budget.commitBytes() || (s.table != nil && s.table.SizeBytes() >= s.Budget.tableBytes())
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
	}
	var end frame.End
	err = message.Marker(frame.KindEnd, &end)
	s.progress.Ends++
	s.progress.Expected += end.Records
	return err
}

func (s *stage) handleRecords(records []byte) (err error) {
	for len(records) > 0 {
		n := 0
		for ; n < len(s.rows) && len(records) > 0; n++ {
			if s.origins[n], records, err = frame.ReadRecord(records, s.rows[n], s.carry); err != nil {
				return err
			}
		}
		if s.progress.Received += int64(n); s.progress.Index == 0 {
			if n, err = s.admit(n); err != nil {
				return err
			}
		}
		if s.table != nil {
			s.table.Add(s.rows[:n])
			continue
		}
		for i, row := range s.rows[:n] {
			if err := s.emit(s.origins[i], row); err != nil {
				return err
			}
		}
	}
	return nil
}

// admit moves those of the first n rows that are no duplicates to the front, and counts them.
func (s *stage) admit(n int) (admitted int, err error) {
	if admitted = n; s.dedup != nil {
		admitted, err = s.dropDuplicates(s.rows[:n])
	}
	s.checkpoint.Report.Accepted += int64(admitted)
	s.checkpoint.Report.Duplicates += int64(n - admitted)
	return admitted, err
}

func (s *stage) dropDuplicates(rows [][]record.Value) (kept int, err error) {
	key, timeField, atMillis := s.Plan.KeySlot(), s.Plan.Dedup.TimeField, s.checkpoint.Begin.Clock.UnixMilli()
	for _, row := range rows {
		s.dedup.Prefetch((*dedup.Key)(row[key].Text))
	}
	for i, row := range rows {
		if timeField >= 0 {
			atMillis = row[timeField].Time().UnixMilli()
		}
		fresh, err := s.dedup.Add((*dedup.Key)(row[key].Text), atMillis)
		if err != nil {
			return 0, err
		}
		if fresh {
			rows[kept], rows[i], s.origins[kept] = row, rows[kept], s.origins[i]
			kept++
		}
	}
	return kept, nil
}

func (s *stage) emit(origin record.Origin, row []record.Value) error {
	if s.next == nil {
		s.checkpoint.Report.Written++
		return s.output.Write(row)
	}
	s.checkpoint.Tally.Forwarded++
	s.key = record.AppendKey(s.key[:0], row, s.next.Key)
	s.sender.Add(partition.BucketOf(s.key).Of(len(s.progress.Sent)), origin, row, s.next.Carry)
	return nil
}

func (s *stage) closeGroups(ctx context.Context) error {
	for s.table != nil {
		done, err := s.table.Close(&s.txn, s.Budget.tableBytes(), func(row []record.Value, overflow error) error {
			if overflow != nil {
				s.rejectRow(row, overflow)
				return nil
			}
			return s.emit(record.Origin{}, row)
		})
		if err != nil || done {
			return err
		}
		if err := errors.Join(s.commit(ctx), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// rejectRow keeps a row that cannot be written, with its exact values.
func (s *stage) rejectRow(row []record.Value, reason error) {
	var raw []byte
	for i := range row {
		raw = row[i].AppendText(fmt.Appendf(raw, " %s=", s.columnName(i)))
	}
	report := &s.checkpoint.Report
	report.RejectedRows++
	reject.Add(&s.txn, s.Topics.Rejects(), &reject.Reject{Batch: s.checkpoint.Batch, Reason: reason.Error(), Raw: raw[1:]},
		reject.RowSource(s.partition), report.RejectedRows)
}

func (s *stage) columnName(i int) string {
	if s.next != nil {
		return s.next.Input[i].Name
	}
	return s.Plan.Output[i].Name
}

func (s *stage) commit(ctx context.Context) error {
	if s.table != nil {
		s.table.Flush(&s.txn)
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
	return nil
}
