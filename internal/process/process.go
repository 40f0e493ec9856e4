// Package process runs one partition of a workflow.
//
// A partition takes one batch at a time through all its stages, in order. Steps
// work in memory. A commit holds their changes, the frames for the next stage, the
// state of the output files, the checkpoint and the input position, so that all of
// it happened or none. After any error everything in memory is dropped.
//
// No frame of a later batch can come before a batch's last End. A partition sends
// nothing of batch n+1 until it has finished n, so by then it has had every other
// partition's End for n, and the log's ordering puts all of those first.
package process

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"example.com/weir/dedup"
	"example.com/weir/internal/backlog"
	"example.com/weir/internal/format"
	"example.com/weir/internal/forward"
	"example.com/weir/internal/frame"
	"example.com/weir/internal/plan"
	"example.com/weir/internal/state"
	"example.com/weir/internal/stored"
	"example.com/weir/internal/txlog"
	"example.com/weir/profiles"
)

// Config is what all partitions of a workflow share.
type Config struct {
	Plan   *plan.Plan
	Topics plan.Topics
	Log    txlog.Log
	Disk   vfs.FS // for output
	Logger *zap.Logger
	Budget *Budget
	// CommitInterval is the most work that a crash can undo.
	CommitInterval time.Duration
	// Rate, which may be nil, limits the records taken from the inbox.
	Rate *rate.Limiter
}

var (
	checkpointKey    = []byte("checkpoint")
	checkpointFormat = stored.Format{Name: "a partition's checkpoint", Version: 1}
)

// checkpoint is where a partition stands.
type checkpoint struct {
	WorkflowID string       `json:"workflow_id"`
	Batch      uint64       `json:"batch"`           // under way, or else the last finished
	Begin      *frame.Begin `json:"begin,omitempty"` // set while it is under way

	Stage  stageProgress `json:"stage,omitzero"`
	Report frame.Report  `json:"report,omitzero"`
	Output forward.State `json:"output,omitzero"`
	Tally  backlog.Tally `json:"tally,omitzero"`
}

// task is a partition in the hands of one owner.
type task struct {
	Config
	partition int
	owner     txlog.Owner
	outputDir string

	checkpoint checkpoint
	dedup      *dedup.Set
	output     *forward.Writer
	txn        txlog.Txn
}

// Run owns a partition and processes it until ctx ends or something fails. When
// ctx ends it commits what it has done, and returns the context's error.
func Run(ctx context.Context, config Config, partition int) error {
	outputDir, err := filepath.Abs(profiles.Resolve(config.Plan.Dir, config.Plan.Forward.To))
	if err != nil {
		return err
	}
	owner, err := config.Log.Own(ctx, config.Topics.State(), partition)
	if err != nil {
		return err
	}
	defer owner.Close()
	defer config.Budget.join()()
	t := &task{Config: config, partition: partition, owner: owner, outputDir: outputDir}
	for err = t.load(); err == nil; {
		err = t.runBatch(ctx)
	}
	return txlog.Confirm(ctx, owner, err)
}

func (t *task) load() (err error) {
	if _, err = state.Load(t.owner, checkpointKey, checkpointFormat, &t.checkpoint); err == nil && t.Plan.Dedup != nil {
		t.dedup, err = dedup.Open(t.owner, t.Plan.Dedup.Keep)
	}
	return err
}

func (t *task) runBatch(ctx context.Context) error {
	cp := &t.checkpoint
	if cp.Begin == nil {
		if err := t.awaitBegin(ctx); err != nil {
			return err
		}
	}
	if cp.Begin.Digest != t.Plan.Digest() {
		return profiles.Position{File: t.Plan.File}.Errorf("batch %d was collected with other fields, steps or output format "+
			"than this file has; give the workers the file that the collector used", cp.Batch)
	}
	t.output = t.newWriter()
	defer func() { _ = t.output.Close() }() // what matters was synced
	for cp.Stage.Index < len(t.Plan.Stages) {
		if err := t.runStage(ctx); err != nil {
			return err
		}
	}
	return t.publish(ctx)
}

func (t *task) awaitBegin(ctx context.Context) (err error) {
	var data []byte
	for data == nil {
		if data, err = t.owner.Next(ctx, t.Topics.Stage(0), time.Minute); err != nil {
			return err
		}
	}
	message, err := frame.Parse(data)
	if err != nil {
		return err
	}
	cp, begin := &t.checkpoint, &frame.Begin{}
	if message.Kind != frame.KindBegin || message.Batch != cp.Batch+1 {
		return t.outOfStep(message)
	}
	if err := message.Marker(frame.KindBegin, begin); err != nil {
		return err
	}
	if cp.Batch > 0 && cp.WorkflowID != begin.WorkflowID {
		return t.outOfStep(message)
	}
	*cp = checkpoint{WorkflowID: begin.WorkflowID, Batch: message.Batch, Begin: begin, Report: frame.Report{Partition: t.partition}, Tally: cp.Tally}
	cp.Tally.InBatch = 0
	if t.dedup != nil && !begin.ForgetBefore.IsZero() {
		t.dedup.Expire(begin.ForgetBefore.UnixMilli())
	}
	return nil
}

func (t *task) outOfStep(m frame.Message) error {
	return fmt.Errorf("partition %d is at batch %d and got a message of batch %d that does not follow; some of the workflow's "+
		"topics were deleted or restored without the others. Restore them all, or delete them all to start afresh",
		t.partition, t.checkpoint.Batch, m.Batch)
}

func (t *task) newWriter() *forward.Writer {
	var names []string
	var slots []int
	for _, column := range t.checkpoint.Begin.Columns {
		names, slots = append(names, column.Name), append(slots, column.Slot)
	}
	for slot, column := range t.Plan.Output {
		names, slots = append(names, column.Name), append(slots, slot)
	}
	to := t.Plan.Forward
	return forward.NewWriter(forward.Config{
		Disk: t.Disk, Dir: t.outputDir, Workflow: t.Plan.Name, WorkflowID: t.checkpoint.WorkflowID,
		Batch: t.checkpoint.Batch, Partition: t.partition, Token: t.owner.Token(),
		Extension: to.Kind, MaxFileBytes: to.MaxFileBytes, Encoder: format.NewEncoder(to.Kind, to.Delimiter, names, slots),
	}, &t.checkpoint.Output)
}

// publish ends the batch. The last stage has committed what there is to publish.
func (t *task) publish(ctx context.Context) (err error) {
	cp := &t.checkpoint
	if cp.Report.Files, err = t.output.Publish(); err != nil {
		return err
	}
	t.txn.Send(t.Topics.Reports(), 0, frame.Marker(frame.KindReport, cp.Batch, cp.Report))
	t.Logger.Debug("finished a batch", zap.Uint64("batch", cp.Batch), zap.Int("partition", t.partition), zap.Int64("written", cp.Report.Written))
	*cp = checkpoint{WorkflowID: cp.WorkflowID, Batch: cp.Batch, Tally: cp.Tally}
	if err := t.commit(ctx); err != nil {
		return err
	}
	if err := forward.Sweep(t.Disk, t.outputDir, cp.WorkflowID, t.partition, cp.Batch); err != nil {
		t.Logger.Warn("cannot tidy the output folder", zap.Error(err))
	}
	return nil
}

func (t *task) commit(ctx context.Context) error {
	if err := t.output.Sync(); err != nil {
		return err
	}
	if t.dedup != nil {
		t.dedup.Flush(&t.txn)
	}
	t.txn.Put(checkpointKey, checkpointFormat.Marshal(t.checkpoint))
	t.checkpoint.Tally.Save(&t.txn, t.Topics.Backlog(), t.partition)
	err := t.owner.Commit(ctx, &t.txn)
	t.txn = txlog.Txn{}
	return err
}
