package worker

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// A preview copies some open groups to a log of its own, and has one partition flush them there.
// So its rows come from the very code that would publish them.

// Preview says what to preview, as of the end of the batch that a catalog has got to.
type Preview struct {
	*plan.Preview
	Homes plan.Homes
	Batch uint64
	End   frame.End
	Clock time.Time
}

// NewPreview returns a preview as of a catalog's head.
func NewPreview(p *plan.Plan, planned *plan.Preview, l *catalog.Catalog, now time.Time) *Preview {
	return &Preview{Preview: planned, Homes: l.Homes(p), Batch: l.Head.Batch + 1, End: l.Head.End(), Clock: now}
}

// Reads reports whether the preview needs any of a partition's state.
func (v *Preview) Reads(partition int) bool {
	return slices.ContainsFunc(v.Needs, func(n plan.Need) bool { return n.Partition < 0 || n.Partition == partition })
}

// Export visits what the preview needs of a partition's state. What put is given is valid only during the call.
// If it is Chained, the checkpoint comes first and last, for Run to check.
func (v *Preview) Export(partition int, state table.Ranger, put func(key, value []byte) error) error {
	putCheckpoint := func() error {
		if !v.Chained {
			return nil
		}
		stored, err := state.Get(nil, checkpointKey)
		return cmp.Or(err, put(checkpointKey, stored))
	}
	err := putCheckpoint()
	for _, need := range v.Needs {
		putWanted := func(key, value []byte, by []record.Value) error {
			if by != nil && !plan.Matches(by, need.Key) {
				return nil
			}
			return put(key, value)
		}
		switch stage := need.Stage; {
		case err != nil || (need.Partition >= 0 && need.Partition != partition):
		case stage.Balance != nil:
			err = stage.Balance.Export(stage.KeySpace(v.Homes), state, need.Leading, putWanted)
		default:
			err = aggregate.Export(*stage.Aggregate, stage.KeySpace(v.Homes), state, need.Leading, putWanted)
		}
	}
	return cmp.Or(err, putCheckpoint())
}

// ErrMidBatch means that a preview has found nothing yet, and must be tried again.
var ErrMidBatch = errs.Newf(errs.ErrUnavailable, "a batch is unfinished, and has rows on their way between two "+
	"aggregates, which a preview would miss; try again once it has finished")

// betweenBatches returns a check that some checkpoints are all from the end of one batch.
func betweenBatches() func(stored []byte) error {
	batches := map[uint64]bool{}
	return func(stored []byte) error {
		var cp checkpoint
		if len(stored) > 0 {
			if err := checkpointFormat.Unmarshal(stored, &cp); err != nil {
				return err
			}
		}
		batches[cp.Batch] = true
		if cp.Busy || len(batches) > 1 {
			return ErrMidBatch
		}
		return nil
	}
}

// Previewer is given what a preview finds. A row is valid only during the call.
type Previewer struct {
	Row    func(output int, row []record.Value) error
	Reject func(branch, reason string, row []byte) error
}

// Run works the preview out in an empty log, into which fill copies what Export has visited in each partition.
func (v *Preview) Run(
	ctx context.Context, scratch txlog.Log, budget *Budget, fill func(put func(key, value []byte) error) error,
	to Previewer,
) error {
	p := v.Plan
	topics := plan.TopicsOf("preview", p.Name)
	if err := scratch.Create(ctx, 1, topics.All(len(p.Stages))...); err != nil {
		return err
	}
	owner, err := scratch.Own(ctx, topics.State(), 0)
	if err != nil {
		return err
	}
	defer owner.Close()
	config := Config{
		Plan: p, Topics: topics, Log: scratch, Budget: budget, CommitInterval: time.Hour, Delivered: func() {},
	}
	t := newTask(config, 0, owner)
	defer t.turn.give()
	if err := v.begin(ctx, t, to); err != nil {
		return err
	}
	check, put := betweenBatches(), copyInto(&t.txn, func() error { return t.commit(ctx) })
	err = fill(func(key, value []byte) error {
		if bytes.Equal(key, checkpointKey) {
			return check(value)
		}
		return put(key, value)
	})
	t.txn.Send(topics.Stage(0), 0, frame.Marker(frame.KindEnd, v.Batch, v.End))
	if err == nil {
		err = t.commit(ctx)
	}
	if err != nil {
		return err
	}
	return t.finishStages(ctx)
}

// begin readies a task for the batch that flushes, with the reference files as they are now.
func (v *Preview) begin(ctx context.Context, t *task, to Previewer) (err error) {
	p := v.Plan
	t.begin = frame.Begin{Clock: v.Clock, Homes: v.Homes, Closing: frame.Closing{Flush: true}}
	t.checkpoint = checkpoint{Batch: v.Batch, Busy: true, Report: t.newReport()}
	t.env = steps.Env{Clock: v.Clock, References: make([]*lookup.Table, len(p.References))}
	for i, r := range p.References {
		t.env.References[i] = &lookup.Table{} // no row comes to a step before an aggregate
		if p.Segments[r.Segment].OfInput() {
			continue
		}
		if t.env.References[i], err = r.Now(ctx); err != nil {
			return errs.Newf(errs.ErrConflict, "%s: %w", r.Step(), err)
		}
	}
	t.openLogs()
	t.openGatherer(t.outputsOf(&t.begin))
	for i := range p.Outputs {
		matches, wanted := v.Wanted[i]
		t.sinks = append(t.sinks, rowSink(func(row []record.Value) error {
			if !wanted || !plan.Matches(row, matches) {
				return nil
			}
			return to.Row(i, row)
		}))
	}
	t.rejectsFile = len(t.sinks)
	t.sinks = append(t.sinks, rowSink(func(e []record.Value) error {
		return to.Reject(string(e[branchSlot].Text), string(e[reasonSlot].Text), e[rawSlot].Text)
	}))
	return nil
}

// rowSink hands each row to a function, and keeps nothing.
type rowSink func(row []record.Value) error

func (s rowSink) Write(row []record.Value) error                { return s(row) }
func (rowSink) PendingBytes() int                               { return 0 }
func (rowSink) Sync() error                                     { return nil }
func (rowSink) Seal() error                                     { return nil }
func (rowSink) Publish(context.Context) ([]tally.Output, error) { return nil, nil }
func (rowSink) Sweep(context.Context) error                     { return nil }
func (rowSink) Close()                                          {}
