package process

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"go.uber.org/zap"

	"example.com/weir/internal/account"
	"example.com/weir/internal/chain"
	"example.com/weir/internal/encode"
	"example.com/weir/internal/forward"
	"example.com/weir/internal/journal"
	"example.com/weir/internal/record"
	"example.com/weir/internal/reject"
	"example.com/weir/profiles"
)

// sink is a folder or an inter-workflow topic.
type sink interface {
	Write(row []record.Value) error
	Sync() error
	Seal() error
	Publish() ([]account.Output, error)
	Close() error
}

type outputState struct {
	Files forward.State `json:"files,omitzero"`
	Topic chain.State   `json:"topic,omitzero"`
}

// outputs is everywhere that a batch's rows and records can end up.
type outputs struct {
	sinks   []sink // the plan's outputs, and then the two below
	folders []string
	topics  []*chain.Writer

	rejects, duplicates         journal.Writer
	rejectsFile, duplicatesFile sink // either may be nil
}

func (t *task) findTopics(ctx context.Context) (err error) {
	t.topicPartitions = map[string]int{}
	for _, o := range t.Plan.Outputs {
		if o.Topic != nil && err == nil {
			t.topicPartitions[o.Topic.Topic], err = chain.Create(ctx, t.Log, t.Topics.Between(o.Topic.Topic), o.Topic.Partitions)
		}
	}
	return err
}

func (t *task) openOutputs() (err error) {
	cp := &t.checkpoint
	if cp.Outputs == nil {
		cp.Outputs = make([]outputState, len(t.Plan.Outputs)+2)
	}
	t.outputs = outputs{
		rejects:    journal.Writer{Table: t.Topics.Rejects(), Batch: cp.Batch, Writer: t.partition, Pieces: &cp.Report.Rejects},
		duplicates: journal.Writer{Table: t.Topics.Duplicates(), Batch: cp.Batch, Writer: t.partition, Pieces: &cp.Report.Duplicates},
	}
	for i, o := range t.Plan.Outputs {
		label := ""
		if i > 0 {
			label = fmt.Sprint("route", i)
		}
		if _, err := t.openSink(o.Forward, label, o.Encoder(t.begin.Columns)); err != nil {
			return err
		}
	}
	if to := t.Plan.Rejects.Forward; to != nil {
		t.rejectsFile, err = t.openSink(*to, "rejects", encode.New(to.Kind, to.Delimiter, []string{"id", "file", "line", "reason", "raw"}, []int{0, 1, 2, 3, 4}))
	}
	if to := t.Plan.Duplicates.Forward; to != nil && err == nil {
		t.duplicatesFile, err = t.openSink(*to, "duplicates", encode.New(to.Kind, to.Delimiter, []string{"file", "line", "raw"}, []int{1, 2, 4}))
	}
	return err
}

func (t *task) openSink(to profiles.Forward, label string, encoder *encode.Encoder) (s sink, err error) {
	cp := &t.checkpoint
	state := &cp.Outputs[len(t.sinks)]
	if to.Topic != nil {
		w := &chain.Writer{
			Topic: t.Topics.Between(to.Topic.Topic), TopicPartitions: t.topicPartitions[to.Topic.Topic], Feeder: t.Plan.Name, FeederID: cp.WorkflowID,
			Batch: cp.Batch, Partition: t.partition, Partitions: t.Plan.Partition.MaxScaleFactor, Encoder: encoder, State: &state.Topic, Txn: &t.txn,
		}
		t.sinks, t.topics = append(t.sinks, w), append(t.topics, w)
		return w, nil
	}
	dir, err := filepath.Abs(profiles.Resolve(t.Plan.Dir, to.To))
	s = forward.NewWriter(forward.Config{
		Disk: t.Disk, Dir: dir, Shown: to.To, Workflow: t.Plan.Name, WorkflowID: cp.WorkflowID, Batch: cp.Batch, Partition: t.partition,
		Label: label, Token: t.owner.Token(), Extension: to.Kind, MaxFileBytes: to.MaxFileBytes, Encoder: encoder,
	}, &state.Files)
	t.sinks, t.folders = append(t.sinks, s), append(t.folders, dir)
	return s, err
}

func (o *outputs) pendingBytes() int {
	pending := o.rejects.PendingBytes() + o.duplicates.PendingBytes()
	for _, topic := range o.topics {
		pending += topic.PendingBytes()
	}
	return pending
}

func (o *outputs) eachSink(do func(sink) error) (err error) {
	for i := 0; err == nil && i < len(o.sinks); i++ {
		err = do(o.sinks[i])
	}
	return err
}

func (t *task) syncOutputs() error {
	t.rejects.Flush(&t.txn)
	t.duplicates.Flush(&t.txn)
	return t.eachSink(sink.Sync)
}

func (t *task) publishOutputs() (all []account.Output, err error) {
	err = t.eachSink(func(s sink) error {
		published, err := s.Publish()
		all = append(all, published...)
		return err
	})
	// This shows a collector that it has the workers' volume, and can publish the manifest.
	if to := t.Plan.Audit.Manifests; err == nil && t.partition == 0 && to != "" {
		if err = forward.Prepare(t.Disk, profiles.Resolve(t.Plan.Dir, to), t.checkpoint.WorkflowID); err != nil {
			err = fmt.Errorf("audit.manifests: %w; nothing is lost, so put that right and run again", err)
		}
	}
	return all, err
}

func (t *task) sweep() {
	for _, dir := range t.folders {
		if err := forward.Sweep(t.Disk, dir, t.checkpoint.WorkflowID, t.partition, t.checkpoint.Batch); err != nil {
			t.Logger.Warn("cannot tidy the output folder", zap.Error(err))
		}
	}
}

func (o *outputs) closeOutputs() {
	for _, s := range o.sinks {
		_ = s.Close() // what matters was synced
	}
}

// forwardEntry writes a reject or a duplicate to its file, if the workflow asks for one.
func (t *task) forwardEntry(to sink, as profiles.Listing, e *journal.Entry) error {
	if to == nil {
		return nil
	}
	text := func(s string) record.Value {
		if as.Forward.Kind == "csv" {
			s = reject.AsText(s)
		}
		return record.Value{Type: record.String, Text: []byte(strings.ToValidUTF8(s, "\uFFFD"))}
	}
	row := []record.Value{text(e.ID(t.checkpoint.Batch)), {}, {}, text(e.Reason), text(string(e.Raw))}
	if e.Segment == 0 {
		row[1], row[2] = text(t.begin.Files[e.File]), record.Value{Type: record.Int, N: e.Line}
	}
	return to.Write(row)
}
