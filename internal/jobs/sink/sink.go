// Package sink is the destination that makes a job of each row of a workflow.
//
// The jobs are messages in the commit that covers their rows, so each is added exactly once.
package sink

import (
	"bytes"
	"context"
	"fmt"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// Feed adds jobs to a queue, in a commit of the engine's.
type Feed interface {
	Add(ctx context.Context, txn *txlog.Txn, job machine.Job) error
	Flush(txn *txlog.Txn)
}

// A job takes about this much besides its arguments.
const jobWeight = 300

// jobSink makes a job of each row.
type jobSink struct {
	*sink.Batch
	sink.Output
	ctx     context.Context // for large messages; Write has none
	feed    Feed
	state   *tally.Output
	line    []byte
	pending int
}

// Opener returns what opens a sink for each output to a queue, on the Feed that feedFor gives for that queue.
func Opener(feedFor func(context.Context, *profiles.Jobs) (Feed, error)) sink.QueueOpener {
	return func(ctx context.Context, b *sink.Batch, o sink.Output, sent *tally.Output) (sink.Sink, error) {
		feed, err := feedFor(ctx, o.Jobs)
		if err != nil {
			return nil, sink.Failure(err)
		}
		return &jobSink{Batch: b, Output: o, ctx: context.WithoutCancel(ctx), feed: feed, state: sent}, nil
	}
}

// Write adds a row's job. The output's slots hold its key, if it has one, and then its time to run at.
func (s *jobSink) Write(row []record.Value) error {
	s.line = s.Encoder.AppendRow(s.line[:0], row)
	to, slots := s.Jobs, s.Slots
	job := machine.Job{
		Handler:   to.Handler,
		Priority:  to.Priority,
		Args:      bytes.Clone(s.line[:len(s.line)-1]), // without the newline
		Label:     fmt.Sprintf("%s batch %d", s.Workflow, s.Number),
		By:        "workflow:" + s.Workflow,
		Sensitive: s.Sensitive,
	}
	if s.Key != nil {
		key := row[slots[0]]
		slots = slots[1:]
		if key.Type == record.Decimal {
			key = key.Trimmed() // equal values must share a lock
		}
		job.Key = string(key.AppendText(nil))
	}
	if to.RunAt != nil && row[slots[0]].Type == record.Timestamp {
		job.RunAt = row[slots[0]].Time().Add(to.Delay)
	} else if to.Delay > 0 {
		job.RunAt = s.Clock.Add(to.Delay)
	}
	s.state.Rows++
	s.state.Bytes += int64(len(job.Args))
	s.pending += len(job.Args) + jobWeight
	if err := s.feed.Add(s.ctx, s.Txn, job); err != nil {
		return sink.Failure(fmt.Errorf("%s: %w; nothing is lost, so put that right and run again", s.To, err))
	}
	return nil
}

func (s *jobSink) PendingBytes() int { return s.pending }

func (s *jobSink) Sync() error {
	s.feed.Flush(s.Txn)
	s.pending = 0
	return nil
}

func (s *jobSink) Publish(context.Context) ([]tally.Output, error) {
	if s.state.Rows == 0 {
		return nil, nil
	}
	return []tally.Output{{Name: s.To, Rows: s.state.Rows, Bytes: s.state.Bytes}}, nil
}

func (*jobSink) Seal() error                 { return nil }
func (*jobSink) Sweep(context.Context) error { return nil }
func (*jobSink) Close()                      {}
