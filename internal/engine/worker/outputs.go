package worker

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/chain"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/record/tally"
	"example.com/weir/profiles"
)

// outputs is everywhere that a batch's rows and records can end up.
type outputs struct {
	sinks  []sink.Sink   // the plan's outputs, and then the two below
	origin record.Origin // of the row that is being written

	rejects, duplicates, conflicts rejectlog.Writer
	rejectsFile, duplicatesFile    int // in sinks, or 0 for none
	gatherer                       gatherer
	recorder                       *recorder
	recorded                       [][]int // the slots that history keeps of each output's rows
	awaitsVerdict                  uint64  // a bit for each sink whose rows history gets only once a table has them
}

func (t *task) findTopics(ctx context.Context) (err error) {
	t.topicPartitions = map[string]int{}
	if !t.isRerun() {
		err = t.Plan.CheckDestinations() // with the partitions that there are, and not those in the file
	}
	for _, o := range t.Plan.Outputs {
		if o.Topic != nil && err == nil {
			topic := t.Topics.Between(o.Topic.Topic)
			t.topicPartitions[o.Topic.Topic], err = chain.Create(ctx, t.Log, topic, o.Topic.Partitions)
		}
	}
	return err
}

// openLogs begins the outputs of a batch with the reject logs.
func (t *task) openLogs() {
	cp := &t.checkpoint
	t.outputs = outputs{
		rejects: rejectlog.Writer{
			Table: t.Topics.Rejects(), Batch: cp.Batch, Writer: t.partition, Pieces: &cp.Report.Rejects,
		},
		duplicates: rejectlog.Writer{
			Table: t.Topics.Duplicates(), Batch: cp.Batch, Writer: t.partition, Pieces: &cp.Report.Duplicates,
		},
		conflicts: rejectlog.Writer{
			Table:  t.Topics.Duplicates(),
			Batch:  rejectlog.ConflictsOf(cp.Batch),
			Writer: t.partition,
			Pieces: &cp.Report.Conflicts,
		},
	}
}

func (t *task) openOutputs(ctx context.Context) error {
	cp := &t.checkpoint
	if cp.Outputs == nil {
		cp.Outputs = make([]sink.State, len(t.Plan.Outputs)+2)
	}
	t.openLogs()
	if cp.Sequences == nil {
		cp.Sequences = map[string]int64{}
	}
	if cp.Tally.Promised == nil {
		cp.Tally.Promised = map[string]uint64{}
	}
	batch := t.outputBatch(cp.WorkflowID, cp.Batch, &t.servers)
	batch.Clock, batch.Partition, batch.Partitions = t.begin.Clock, t.partition, t.Plan.Partition.MaxScaleFactor
	batch.Sequences, batch.Promised = cp.Sequences, cp.Tally.Promised
	batch.OpenQueue, batch.Log, batch.Token, batch.Table = t.OpenQueue, t.Log, t.owner.Token(), t.owner
	batch.Txn, batch.Commit = &t.txn, t.commit
	batch.CommitDeferred = func(ctx context.Context) error { return t.commitAs(ctx, true) }
	batch.Durable = func(ctx context.Context) error { return t.owner.Sync(ctx, time.Time{}) }
	all := t.outputsOf(&t.begin)
	t.openRecorder(all)
	t.openGatherer(all)
	for i, to := range all {
		if err := t.openSink(ctx, batch, to); err != nil {
			return err
		}
		switch {
		case i < len(t.Plan.Outputs):
		case to.Label == plan.RejectsLabel:
			t.rejectsFile = i
		default:
			t.duplicatesFile = i
		}
	}
	return nil
}

// outputsOf returns the outputs of a batch.
func (c Config) outputsOf(begin *frame.Begin) []sink.Output {
	all := Outputs(c.Plan, begin)
	for i := 0; begin.Correction != nil && i < len(all); i++ {
		all[i] = signedOutput(all[i], begin.Correction.Signed[i])
	}
	return all
}

// Outputs returns those of a batch that is no correction.
func Outputs(p *plan.Plan, begin *frame.Begin) (all []sink.Output) {
	for _, o := range p.Outputs {
		all = append(all, sink.Output{
			Forward: o.Forward, Label: o.Label, Slots: o.Slots, Encoder: o.Encoder(begin.Columns),
			Sensitive: p.SensitiveIn(o, begin),
		})
	}
	listing := func(to *profiles.Forward, label string, slots ...int) {
		if to == nil {
			return
		}
		if p.Branches() != nil {
			slots = append(slots, branchSlot)
		}
		var columns []encode.Column
		for _, slot := range slots {
			columns = append(columns, entryColumns[slot])
		}
		all = append(all, sink.Output{Forward: *to, Label: label, Encoder: encode.New(*to, columns)})
	}
	listing(p.Rejects.Forward, plan.RejectsLabel, 0, 1, 2, 3, 4)
	listing(p.Duplicates.Forward, plan.DuplicatesLabel, 1, 2, 4)
	return all
}

func (t *task) openSink(ctx context.Context, b *sink.Batch, to sink.Output) error {
	if (t.isRerun() && to.Topic == nil) || (to.Signed && len(to.Encoder.Columns()) == 0) {
		t.sinks = append(t.sinks, rowSink(func([]record.Value) error { return nil }))
		return nil
	}
	if to.Topic != nil {
		to.Chain = chain.Route{
			Topic:           t.Topics.Between(to.Topic.Topic),
			TopicPartitions: t.topicPartitions[to.Topic.Topic],
			Unordered:       !t.Plan.Segments[t.Plan.Outputs[len(t.sinks)].Segment].OfInput(),
			Origin:          &t.origin,
		}
	}
	if to.IsTable() {
		to.Verdicts = t.verdictsFor(len(t.sinks))
		t.awaitsVerdict |= 1 << len(t.sinks)
	}
	if !t.Budget.holdsFile(to.Encoder.MemoryToFinish(0)) {
		return sink.Failure(fmt.Errorf("output to %s: a Parquet file of %d columns does not fit in --memory; "+
			"nothing is lost, so raise that and run again",
			to.To, len(to.Encoder.Columns())))
	}
	s, err := sink.Open(ctx, b, to, &t.checkpoint.Outputs[len(t.sinks)])
	if err == nil {
		t.sinks = append(t.sinks, s)
	}
	return err
}

func (o *outputs) pendingBytes() int {
	pending := o.rejects.PendingBytes() + o.duplicates.PendingBytes() + o.conflicts.PendingBytes() +
		o.recorder.pendingBytes()
	if o.gatherer.sender != nil {
		pending += o.gatherer.sender.PendingBytes()
	}
	for _, s := range o.sinks {
		pending += s.PendingBytes()
	}
	return pending
}

// outputsDue returns the earliest of a time and those at which sinks want a commit. Zero is never.
func (o *outputs) outputsDue(at time.Time) time.Time {
	for _, s := range o.sinks {
		if timed, ok := s.(sink.Timed); ok {
			if due := timed.Due(); at.IsZero() || (!due.IsZero() && due.Before(at)) {
				at = due
			}
		}
	}
	return at
}

func (o *outputs) eachSink(do func(sink.Sink) error) (err error) {
	for i := 0; err == nil && i < len(o.sinks); i++ {
		err = do(o.sinks[i])
	}
	return err
}

func (t *task) syncOutputs() error {
	t.rejects.Flush(&t.txn)
	t.duplicates.Flush(&t.txn)
	t.conflicts.Flush(&t.txn)
	if t.gatherer.sender != nil {
		t.gatherer.sender.Flush(&t.txn)
	}
	return t.eachSink(sink.Sink.Sync)
}

// publishOutputs delivers what the last commit made ready, and returns all that the batch has delivered.
func (t *task) publishOutputs(ctx context.Context) (all []tally.Output, err error) {
	defer timed(&t.turn.spent.Publishing)()
	err = t.eachSink(func(s sink.Sink) error {
		published, err := s.Publish(ctx)
		all = append(all, published...)
		return err
	})
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return all, err
}

// prepareManifests shows a collector that it has the workers' volume, and can publish the manifest.
func (c Config) prepareManifests(workflowID string) error {
	if to := c.Plan.Audit.Manifests; to != "" {
		if err := sink.Prepare(c.Disk, profiles.Resolve(c.Plan.Dir, to), workflowID); err != nil {
			return sink.Failure(
				fmt.Errorf("audit.manifests: %w; nothing is lost, so put that right and run again", err),
			)
		}
	}
	return nil
}

func (t *task) sweep(ctx context.Context) {
	for _, s := range t.sinks {
		if err := s.Sweep(ctx); err != nil && ctx.Err() == nil {
			t.Logger.Warn("cannot tidy the output folder", zap.Error(err))
		}
	}
}

func (o *outputs) closeOutputs() {
	for _, s := range o.sinks {
		s.Close()
	}
}

var entryColumns = []encode.Column{
	{Name: "id", Slot: 0, Type: record.String}, {Name: "file", Slot: 1, Type: record.String},
	{Name: "line", Slot: 2, Type: record.Int},
	{Name: "reason", Slot: reasonSlot, Type: record.String}, {Name: "raw", Slot: rawSlot, Type: record.String},
	{Name: "branch", Slot: branchSlot, Type: record.String},
}

const reasonSlot, rawSlot, branchSlot = 3, 4, 5

// forwardEntry writes a reject or a duplicate to its file, if the workflow asks for one.
func (t *task) forwardEntry(to int, as profiles.Listing, e *rejectlog.Entry) error {
	if to == 0 {
		return nil
	}
	text := func(s string) record.Value {
		if as.Forward.Kind == "csv" {
			s = reject.AsText(s)
		}
		if as.Forward.IsTable() { // which could refuse it, and a reject cannot be rejected
			s = strings.ReplaceAll(s, "\x00", "\uFFFD")
		}
		return record.Value{Type: record.String, Text: []byte(strings.ToValidUTF8(s, "\uFFFD"))}
	}
	row := []record.Value{text(e.ID(t.checkpoint.Batch)), {}, {}, text(e.Reason), text(string(e.Raw)), {}}
	var origin record.Origin
	if input := e.Input(); input != nil {
		origin = *input
		row[1], row[2] = text(t.begin.Files[input.File]), record.Value{Type: record.Int, N: input.Line}
	}
	if branch := e.Branch(); branch != "" {
		row[branchSlot] = text(branch)
	}
	return t.deliver(to, origin, row)
}
