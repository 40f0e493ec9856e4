package joblog

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/zeebo/xxh3"
	"go.uber.org/zap"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/jobs/machine"
	jobsink "example.com/weir/internal/jobs/sink"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// To a sink, each log is a workflow, and each partition of it has batches of its own. A batch for files
// takes up to this much. Any other is one stretch.
const filesBytes, filesPieces = 64 << 20, 50_000

// shipment is one try to take a batch through its sink. After an error the courier starts another.
type shipment struct {
	*courier
	batch *batch
	state *forwarding
	sink  sink.Sink
	line  line // being written
}

func (c *courier) forwardBatch(ctx context.Context) error {
	limit, err := c.beginForwarding(ctx)
	if err != nil {
		return err
	}
	s := &shipment{courier: c, batch: c.progress.Batch, state: c.progress.Batch.Forward}
	b := s.sinkBatch(ctx)
	if s.sink, err = sink.Open(ctx, b, Output(c.to), &s.state.Sink); err != nil {
		return err
	}
	defer s.sink.Close()
	for !s.state.Sealed {
		if err := s.writeStretch(ctx, limit); err != nil {
			return err
		}
	}
	if _, err := s.sink.Publish(ctx); err != nil {
		return err
	}
	if c.to.IsTable() {
		if _, err := sink.FinishTable(ctx, b, &c.to.Forward, s.manifest()); err != nil {
			return err
		}
	}
	if err := sink.Release(b.Table, b.Txn, b.Number); err != nil {
		return err
	}
	if err := c.endBatch(ctx); err != nil {
		return err
	}
	_ = s.sink.Sweep(ctx) // the next batch sweeps what is left
	return nil
}

// beginForwarding sees that a batch is under way to the log's present destination. It returns how far that may go.
func (c *courier) beginForwarding(ctx context.Context) (limit position, _ error) {
	p := &c.progress
	config := &c.partition.config
	limit = *c.end.Load()
	destination := fingerprint(c.to)
	old := p.Batch
	if old != nil && old.Forward != nil && old.Forward.Destination == destination {
		return limit, nil
	}
	if old != nil {
		if err := c.dropBatch(ctx); err != nil {
			return limit, err
		}
	}
	// Numbers follow the clock, so that a queue which is restored or made again is ahead of its destination.
	now := config.Now().UTC()
	f := &forwarding{
		ID:         c.newID(),
		Number:     max(p.LastBatch+1, uint64(now.UnixMilli())),
		Clock:      now,
		Partitions: max(config.Partitions, c.origin+1),
	}
	if old != nil && old.Forward != nil && !c.makesFiles() {
		// The new address may lead to the same table or cluster, which then knows the batch.
		f = old.Forward
		limit = old.End
	}
	*f = forwarding{Destination: destination, ID: f.ID, Number: f.Number, Clock: f.Clock, Partitions: f.Partitions}
	p.Batch = &batch{End: p.Delivered, Forward: f}
	p.LastBatch = f.Number
	return limit, nil
}

// fingerprint changes with any setting that a batch under way depends on.
func fingerprint(to *profiles.JobLog) string {
	settings := fmt.Sprint(to.To, "\n", to.Kind, to.Delimiter, to.Spreadsheet, to.Compression, to.Precision)
	for _, field := range append(to.Fields(), to.Columns...) {
		settings += "\n" + field.Name
	}
	if to.Name != nil {
		settings += "\n" + to.Name.Name
	}
	return fmt.Sprintf("%016x", xxh3.HashString(settings))
}

// newID returns what tells the log from all others at its destination.
func (c *courier) newID() string {
	config := &c.partition.config
	name := config.Site() + " " + config.Queue + " " + c.kind
	if c.to.IsTable() { // which marks a batch as whole for all partitions of an id at once
		name += fmt.Sprint(" ", c.origin)
	}
	return fmt.Sprintf("%012x", xxh3.HashString(name)>>16)
}

// Name is what a log's destination knows it as, in place of a workflow's name.
func Name(queue, kind string) string { return queue + "-" + kind }

func (s *shipment) sinkBatch(ctx context.Context) *sink.Batch {
	config := &s.partition.config
	if s.progress.Sequences == nil {
		s.progress.Sequences = map[string]int64{}
	}
	return &sink.Batch{
		Workflow:   Name(config.Queue, s.kind),
		WorkflowID: s.state.ID,
		Dir:        s.to.Dir,
		Number:     s.state.Number,
		Clock:      s.state.Clock,
		Partition:  s.origin,
		Partitions: s.state.Partitions,
		Sequences:  s.progress.Sequences,
		Promised:   map[string]uint64{},
		Disk:       vfs.Default,
		Servers:    &s.servers,
		OpenQueue:  jobsink.Opener(s.feed),
		Logger:     config.Logger.With(zap.String("queue", config.Queue), zap.String("log", s.kind)),
		Resends:    true,
		RelayTable: config.RelayTables + s.kind,
		Log:        config.Log,
		Token:      rand.Int64(), // keeps this try's staged files from those of the same owner's others
		Table:      courierTable{ctx, s.courier},
		Txn:        &s.txn,
		Commit:     s.syncAndCommit,
		// What a crash may undo can as well wait for the commit that ends the batch.
		CommitDeferred: func(context.Context) error { return nil },
	}
}

func (s *shipment) syncAndCommit(ctx context.Context) error {
	if err := s.sink.Sync(); err != nil {
		return err
	}
	return s.commit(ctx)
}

// writeStretch gives the sink the next lines, and seals the batch if they are its last.
func (s *shipment) writeStretch(ctx context.Context, limit position) error {
	lines, end, err := s.readStretch(ctx, s.batch.End, limit)
	if err != nil {
		return err
	}
	row := make([]record.Value, len(profiles.LogFields))
	for text := range bytes.Lines(lines) {
		if s.line, err = decodeLine(text); err != nil {
			return err
		}
		s.line.fill(row, s.to.IsTable())
		if err := s.sink.Write(row); err != nil {
			return err
		}
	}
	s.batch.End = end
	size := end.since(s.progress.Delivered)
	s.state.Sealed = !s.makesFiles() || end == limit || size.Bytes >= filesBytes || size.Pieces >= filesPieces
	if s.state.Sealed {
		if err := s.sink.Seal(); err != nil {
			return err
		}
	}
	if s.to.Jobs != nil {
		return s.sink.Sync() // jobs are added by the commit that ends their batch
	}
	return s.syncAndCommit(ctx)
}

// manifest is what a database's weir_batches says of the batch.
func (s *shipment) manifest() []byte {
	text, _ := json.Marshal(map[string]any{ // of plain values
		"queue":     s.partition.config.Queue,
		"log":       s.kind,
		"partition": s.origin,
		"lines":     s.batch.End.since(s.progress.Delivered).Lines,
	})
	return text
}

func (s *shipment) feed(ctx context.Context, to *profiles.Jobs) (jobsink.Feed, error) {
	feed, err := s.partition.config.Feed(ctx, to.Queue)
	return lineFeed{feed, s}, err
}

// lineFeed says of each job where it is from, and what observers must not see of it.
type lineFeed struct {
	jobsink.Feed
	shipment *shipment
}

func (f lineFeed) Add(ctx context.Context, txn *txlog.Txn, job machine.Job) error {
	s := f.shipment
	config := &s.partition.config
	job.Label = config.Queue + " " + s.kind + " log"
	job.By = "queue:" + config.Queue
	job.Sensitive = s.line.sensitive(config.Sensitive)
	job.Sensitive.Key = s.to.Key != nil && job.Sensitive.Has(s.to.Key.Name)
	return f.Feed.Add(ctx, txn, job)
}
