// Package worker runs one partition of a workflow.
//
// A partition takes one batch at a time through all its stages, in order. Steps
// work in memory. A commit holds their changes, the frames for later stages, the
// state of the output files, the checkpoint and the input position, so that all of
// it happened or none. After any error everything in memory is dropped.
//
// No frame of a later batch can come before a batch's last End. A partition sends
// nothing of batch n+1 until it has finished n, so by then it has had every other
// partition's End for n, and the log's ordering puts all of those first.
package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"example.com/weir/dedup"
	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// Config is what all partitions of a workflow share.
type Config struct {
	Plan   *plan.Plan
	Topics plan.Topics
	Log    txlog.Log
	Disk   vfs.FS // for output
	// Node is the process's name. With none, batches are not timed.
	Node string
	// Spares is where an embedded process copies what it writes to a local folder.
	Spares string
	// Scratch makes a file for the index of dedup keys that outgrow their memory.
	Scratch func() (dedup.File, error)
	// Lasting means that the process runs until it is stopped, so it pays to load dedup keys while idle.
	Lasting   bool
	Logger    *zap.Logger
	Budget    *Budget
	OpenQueue sink.QueueOpener
	// CommitInterval is the most work that a crash can undo.
	CommitInterval time.Duration
	// SmallCommits means that a deferred commit costs next to nothing.
	SmallCommits bool
	// Rate, which may be nil, limits the records taken from the inbox.
	Rate *rate.Limiter
	// Delivered, which may be nil, is called when a partition has got on and owes its destinations nothing.
	Delivered func()

	// Scripts is set on a scratch log, where batches are run again from history. It returns that of each.
	Scripts func(batch uint64) *Script
}

var (
	checkpointKey    = []byte(table.StateCheckpoint)
	beginKey         = []byte(table.StateBegin) // there while a batch is under way
	checkpointFormat = codec.Format{Name: "a partition's checkpoint", Version: 4, Oldest: 2}
)

func referenceKey(index int) []byte { return fmt.Append(nil, table.StateReference, index) }

// checkpoint is where a partition stands.
type checkpoint struct {
	WorkflowID string `json:"workflow_id"`
	Batch      uint64 `json:"batch"` // under way, or else the last finished
	Busy       bool   `json:"busy,omitempty"`
	Expiring   bool   `json:"expiring,omitempty"` // the dedup keys that are too old for the batch

	Stage    stageProgress `json:"stage,omitzero"`
	Report   frame.Report  `json:"report,omitzero"`
	Outputs  []sink.State  `json:"outputs,omitempty"`
	Gathered []int64       `json:"gathered,omitempty"` // rows sent to the stage that gathers, by partition
	Tally    backlog.Tally `json:"tally,omitzero"`
	// Sequences numbers the output files, from batch to batch.
	Sequences map[string]int64 `json:"sequences,omitempty"`
}

// StartAfter has an empty partition of a scratch log go on after a batch.
func StartAfter(w table.Writer, workflowID string, batch uint64) {
	w.Put(checkpointKey, checkpointFormat.Marshal(checkpoint{WorkflowID: workflowID, Batch: batch}))
}

// task is a partition in the hands of one owner.
type task struct {
	Config
	partition  int
	owner      txlog.Owner
	checkpoint checkpoint
	dedup      *dedup.Set
	laterKeys  map[*plan.Stage]laterKeys
	txn        txlog.Txn
	servers    sink.Servers
	turn       turn
	// syncAt is when the work so far must be durable. It is zero while there is none.
	syncAt time.Time

	topicPartitions map[string]int // of inter-workflow topics

	// For the batch under way:
	begin   frame.Begin
	env     steps.Env
	script  *Script
	used    []lookup.Row // by the steps, for the script's Tracer
	tracing tracing
	outputs
}

// Run owns a partition and processes it until ctx ends or something fails. When
// ctx ends it commits what it has done, and returns the context's error.
func Run(ctx context.Context, config Config, partition int) error {
	p := NewPartition(config, partition)
	defer p.Close()
	return p.Run(ctx)
}

// Partition is one that can be warmed before it runs.
type Partition struct {
	Config
	Number int
	keys   dedup.Loader
}

// NewPartition returns a partition that has a share of the memory for dedup keys until it is closed.
func NewPartition(config Config, number int) *Partition {
	config.Budget.held.Add(1)
	return &Partition{Config: config, Number: number}
}

// Close drops what Warm has loaded.
func (p *Partition) Close() {
	p.keys.Close()
	p.Budget.held.Add(-1)
}

// Warm loads from a copy of the state what Run would otherwise keep the partition waiting for.
func (p *Partition) Warm(ctx context.Context, copied table.Reader) error {
	if p.Plan.Dedup == nil {
		return nil
	}
	return p.keys.Load(ctx, copied, p.keyConfig(p.Plan.Dedup.Keep))
}

// Run is like the function Run.
func (p *Partition) Run(ctx context.Context) error {
	config, partition := p.Config, p.Number
	if config.Delivered == nil {
		config.Delivered = func() {}
	}
	owner, err := config.Log.Own(ctx, config.Topics.State(), partition)
	if err != nil {
		return err
	}
	defer owner.Close()
	defer config.Budget.join()()

	t := newTask(config, partition, owner)
	defer t.turn.give()
	defer t.servers.Close()
	defer t.closeKeys()
	err = t.load(ctx, &p.keys)
	for err == nil {
		err = t.runBatch(ctx)
	}
	return txlog.Confirm(ctx, owner, err)
}

func newTask(config Config, partition int, owner txlog.Owner) *task {
	return &task{
		Config: config, partition: partition, owner: owner, turn: turn{cores: config.Budget.cores},
		laterKeys: map[*plan.Stage]laterKeys{}, script: &noScript,
	}
}

func (t *task) load(ctx context.Context, keys *dedup.Loader) (err error) {
	if _, err = table.Load(t.owner, checkpointKey, checkpointFormat, &t.checkpoint); err != nil {
		return err
	}
	_, err = table.Load(t.owner, beginKey, checkpointFormat, &t.begin)
	if err == nil && t.Plan.Dedup != nil && !t.isRerun() {
		t.dedup, err = keys.Open(ctx, t.owner, t.keyConfig(t.Plan.Dedup.Keep))
	}
	if err != nil {
		return err
	}
	return t.findTopics(ctx)
}

func (t *task) runBatch(ctx context.Context) error {
	cp := &t.checkpoint
	if !cp.Busy {
		if err := t.awaitBegin(ctx); err != nil {
			return err
		}
	}
	if t.begin.Digest != t.Plan.Digest() {
		return profiles.Position{File: t.Plan.File}.Errorf(
			"batch %d was begun with other fields, steps or output format; "+
				"finish it with the file as it was, and then make the change, for collectors and workers alike",
			cp.Batch)
	}
	t.loadScript()
	defer t.closeOutputs()
	if err := t.openOutputs(ctx); err != nil {
		return err
	}
	run := t.runStages
	if t.begin.Correction != nil {
		run = t.applyCorrection
	}
	if err := run(ctx); err != nil {
		return err
	}
	return t.publish(ctx)
}

func (t *task) runStages(ctx context.Context) error {
	if err := t.loadReferences(ctx); err != nil {
		return err
	}
	if err := t.readyKeys(ctx); err != nil {
		return err
	}
	return t.finishStages(ctx)
}

func (t *task) finishStages(ctx context.Context) error {
	for stage := &t.checkpoint.Stage; stage.AwaitsTables || stage.Index < len(t.Plan.Stages); {
		next := t.runStage
		if stage.AwaitsTables {
			next = t.awaitTables
		}
		if err := next(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) awaitBegin(ctx context.Context) (err error) {
	var data []byte
	for wait := idleAfter; data == nil; {
		if data, err = t.owner.Next(ctx, t.Topics.Stage(0), wait); err != nil {
			return err
		}
		if data == nil {
			t.Delivered() // another owner may have finished what failed here
			if wait, err = t.tendKeys(ctx); err != nil {
				return err
			}
		}
	}
	message, err := frame.Parse(data)
	if err != nil {
		return err
	}
	cp, begin := &t.checkpoint, frame.Begin{}
	if message.Kind != frame.KindBegin {
		return t.outOfStep(message)
	}
	if err := message.Marker(frame.KindBegin, &begin); err != nil {
		return err
	}
	if message.Batch != cp.Batch+begin.Skipped+1 || (cp.Batch > 0 && cp.WorkflowID != begin.WorkflowID) {
		return t.outOfStep(message)
	}
	for name, last := range begin.Sequences {
		if cp.Sequences == nil {
			cp.Sequences = map[string]int64{}
		}
		cp.Sequences[name] = max(cp.Sequences[name], last)
	}
	t.begin, *cp = begin, checkpoint{
		WorkflowID: begin.WorkflowID, Batch: message.Batch, Busy: true, Tally: cp.Tally, Sequences: cp.Sequences,
	}
	cp.Tally.InBatch = 0
	cp.Expiring = !begin.ForgetBefore.IsZero()
	cp.Report = t.newReport()
	t.startTiming()
	begin.References = slices.Clone(begin.References)
	for i, r := range begin.References {
		begin.References[i].Text = nil
		if r.Text != nil {
			t.txn.Put(referenceKey(i), append([]byte{checkpointFormat.Version}, r.Text...))
		}
	}
	t.txn.Put(beginKey, checkpointFormat.Marshal(begin))
	return sink.Release(t.owner, &t.txn, begin.Settled)
}

func (t *task) newReport() frame.Report {
	return frame.Report{Partition: t.partition, Account: tally.Account{
		Rows: make([]tally.Rows, len(t.Plan.Accounts)), Totals: make([]tally.Total, len(t.Plan.Totals)),
	}}
}

func (t *task) outOfStep(m frame.Message) error {
	return fmt.Errorf("partition %d is at batch %d and got a message of batch %d that does not follow; "+
		"some of the workflow's "+
		"topics were deleted or restored without the others. Restore them all, or delete them all to start afresh",
		t.partition, t.checkpoint.Batch, m.Batch)
}

// publish ends the batch. The last stage has committed what there is to publish.
func (t *task) publish(ctx context.Context) (err error) {
	cp := &t.checkpoint
	if cp.Report.Outputs, err = t.publishOutputs(ctx); err == nil && t.partition == 0 && !t.isRerun() {
		err = t.prepareManifests(cp.WorkflowID)
	}
	if err != nil {
		return err
	}
	if t.isRerun() {
		cp.Report.Outputs = nil // which have stayed on the scratch log
	}
	t.endTiming()
	t.txn.Send(t.Topics.Reports(), 0, frame.Marker(frame.KindReport, cp.Batch, cp.Report))
	t.txn.Delete(beginKey)
	t.Logger.Debug(
		"finished a batch",
		zap.Uint64("batch", cp.Batch),
		zap.Int("partition", t.partition),
		zap.Int64("written", cp.Report.Counts.Written),
	)
	cp.Tally.Finished = cp.Batch
	*cp = checkpoint{WorkflowID: cp.WorkflowID, Batch: cp.Batch, Tally: cp.Tally, Sequences: cp.Sequences}
	if err := t.commit(ctx); err != nil {
		return err
	}
	t.Delivered()
	t.sweep(ctx)
	return nil
}

// commit makes a durable commit.
func (t *task) commit(ctx context.Context) error { return t.commitAs(ctx, false) }

// sync makes the commits so far durable. Until the deadline, it lets other partitions consume what it has sent.
func (t *task) sync(ctx context.Context, deadline time.Time) error {
	t.turn.give()
	defer timed(&t.turn.spent.Committing)()
	t.syncAt = time.Time{}
	return t.owner.Sync(ctx, deadline, t.Topics.Stages(len(t.Plan.Stages))...)
}

func (t *task) commitAs(ctx context.Context, deferred bool) error {
	if err := t.syncOutputs(); err != nil {
		return err
	}
	stages := t.Topics.Stages(len(t.Plan.Stages))
	// A job may be run as soon as it is sent.
	leaves := func(m txlog.Message) bool { return !slices.Contains(stages, m.Stream) }
	t.txn.Deferred = deferred && !slices.ContainsFunc(t.txn.Messages, leaves)
	if t.dedup != nil {
		if err := t.dedup.Fit(t.keyLimits()); err != nil {
			return err
		}
		t.dedup.Flush(&t.txn)
	}
	if err := t.recorder.flush(&t.txn, t.owner); err != nil {
		return err
	}
	t.txn.Put(checkpointKey, checkpointFormat.Marshal(t.checkpoint))
	t.checkpoint.Tally.Save(&t.txn, t.Topics.Backlog(), t.partition)
	t.turn.give()
	defer timed(&t.turn.spent.Committing)()
	err := t.owner.Commit(ctx, &t.txn)
	if len(t.txn.Exports) > 0 {
		err = sink.Failure(err) // the output topic may have refused its rows
	}
	t.txn = txlog.Txn{}
	return err
}
