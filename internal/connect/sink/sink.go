// Package sink publishes one partition's output for one batch, exactly once.
//
// Every kind of destination is a Sink. A sink never decides alone that a row is
// delivered: what it has done is in a State that the caller commits along with its
// own progress, so whoever owns the partition next goes on from there. There are
// three ways of doing so:
//
//   - Commit the rows as messages, in the caller's own transaction. This serves all
//     that is in the workflow's log: other workflows (package chain), queues, and
//     topics on the same cluster (kafka.go).
//   - Commit the rows to the partition's table, and then relay them, in transactions
//     of the destination that also record how far it has got (relay.go, table.go).
//   - Stage a file where no reader sees it, commit the intent to publish it, and then
//     publish it in one step that uses the staged file up (files.go, publish.go). Any
//     owner can carry the intent out, and nobody can do so twice. What is staged is
//     named after its owner's token, so an owner that has been replaced does no harm.
//
// # Adding a destination
//
//  1. Parse its address and settings in package profiles, as a part of Forward.
//  2. Implement Sink, in a file of this package. Give State a field for what the sink
//     must remember, and connect through Servers.
//  3. Add a case to Open.
//  4. Make Forward.IsFiles false for it, give it a field in signature.Destination, and
//     let `weir doctor` check it.
//
// A new place for files implements publisher instead, with a case in openPublisher.
// Drafts, names and limits on size are the same for all of them. It also needs a case in
// Folder, which reads manifests back, in Probe, which is for `weir doctor`, and in folderOf.
package sink

import (
	"context"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/chain"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// ErrOutput marks a failure at a destination, which an operator can put right there.
var ErrOutput = errors.New("the output cannot be delivered")

// Failure makes an error an ErrOutput, in the same words. It leaves nil alone.
func Failure(err error) error { return errs.Mark(err, ErrOutput) }

// Sink takes one partition's rows of one batch to one destination. After an error
// it is good only for Close.
//
// One that turns rows into messages of the engine's own commit adds them to the
// Txn by the time Sync returns, and has only its account to give in Publish.
type Sink interface {
	// Write adds a row, and keeps no part of it.
	Write(row []record.Value) error
	// PendingBytes is the memory that the next commit would free.
	PendingBytes() int
	// Sync comes before each commit. It makes all rows durable, or adds them to the commit.
	Sync() error
	// Seal follows the last row. A commit follows it.
	Seal() error
	// Publish comes after a commit, with no Write between them. It delivers what is
	// ready, and returns all that the batch has delivered so far. It may commit.
	Publish(ctx context.Context) ([]tally.Output, error)
	// Sweep deletes leftovers, once the end of the batch is committed.
	Sweep(ctx context.Context) error
	Close()
}

// Timed is a Sink that may want a commit even though no row comes.
type Timed interface {
	// Due is when, or else zero.
	Due() time.Time
}

// Corrections is the folder, within a destination, for the files of signed rows.
const Corrections = "_corrections"

// WholeBatch is the partition of a file that is about all of them.
const WholeBatch = -1

// Batch is one owner's part in a batch, which all its sinks share.
type Batch struct {
	Workflow     string
	WorkflowID   string
	WorkflowFile string // for messages
	Dir          string // that local paths are relative to
	Number       uint64
	Clock        time.Time
	Partition    int // or WholeBatch
	Partitions   int
	// Sequences has the last {seq} of each name. It is committed, and outlives the batch.
	Sequences map[string]int64
	// Promised has, for each folder, the latest batch that promised a file there. It is committed likewise.
	Promised map[string]uint64
	// Unsettled returns the latest such batch of any partition, or 0 if that is settled. It may be nil.
	Unsettled func(ctx context.Context, folder string) (uint64, error)

	Disk    vfs.FS
	Spares  string // a folder that every later owner has, if there is one
	Servers *Servers
	// OpenQueue opens the sink of an output to a queue. It is handed in, as queues are on a higher layer.
	OpenQueue QueueOpener
	Logger    *zap.Logger
	// Reserve, which may be nil, waits until there is that much memory to make a file in.
	Reserve func(ctx context.Context, bytes int64) (release func(), _ error)

	// Resends means that a file whose hidden folder has gone is staged again, though a reader may have
	// had it. It is for a caller that has no Redo.
	Resends bool
	// RelayTable, if it is set, is a table of Log through which rows for the Log's own cluster are relayed,
	// as they are to another. A topic that refuses them then fails no commit of the caller's.
	RelayTable string

	Log   txlog.Log
	Token int64
	Table table.Reader // the owner's, in which sinks have the keys that start with table.StateOutput
	Txn   *txlog.Txn   // the next commit
	// Commit syncs every sink, and commits Txn with their states. A crash may undo a CommitDeferred.
	Commit, CommitDeferred func(context.Context) error
	// Durable waits until no crash can undo the commits so far. It may be nil, if none was deferred.
	Durable func(context.Context) error

	signedTables []*tableSink // that are open
}

// awaitDurable comes before a sink acts on what was committed.
func (b *Batch) awaitDurable(ctx context.Context) error {
	if b.Durable == nil {
		return nil
	}
	return b.Durable(ctx)
}

// Output is one of a workflow's destinations.
type Output struct {
	profiles.Forward
	Label     string // tells it from the others
	Slots     []int  // of Forward.Fields in a row
	Encoder   *encode.Encoder
	Sensitive record.Sensitive // goes with the rows into jobs and other workflows
	Chain     chain.Route      // for an output to another workflow
	Verdicts  Verdicts         // for an output to a table

	// Signed means that the rows are a correction's. Their files are in a folder of their own, under default names.
	Signed bool
}

// QueueOpener opens a sink that makes a job of each row. Its committed state is the count of what it has sent.
type QueueOpener func(ctx context.Context, b *Batch, o Output, sent *tally.Output) (Sink, error)

// State is what must be committed for a sink to survive a crash. Each kind of sink has a field of its own.
type State struct {
	Jobs  tally.Output `json:"jobs,omitzero"`
	Files filesState   `json:"files,omitzero"`
	Kafka kafkaState   `json:"messages,omitzero"`
	Chain chain.State  `json:"topic,omitzero"`
	Table tableState   `json:"table,omitzero"`
}

// Open returns the sink for an output. It goes on from a committed state, which it keeps up to date.
func Open(ctx context.Context, b *Batch, o Output, state *State) (Sink, error) {
	switch {
	case o.Topic != nil:
		return openChain(b, o, &state.Chain), nil
	case o.Jobs != nil:
		return b.OpenQueue(ctx, b, o, &state.Jobs)
	case o.IsKafka():
		return openKafka(ctx, b, o, &state.Kafka)
	case o.IsTable():
		return openTable(b, o, &state.Table), nil
	default:
		return openFiles(b, o, &state.Files)
	}
}

func openChain(b *Batch, o Output, state *chain.State) Sink {
	return &chain.Writer{
		Route:      o.Chain,
		Feeder:     b.Workflow,
		FeederID:   b.WorkflowID,
		Batch:      b.Number,
		Partition:  b.Partition,
		Partitions: b.Partitions,
		Encoder:    o.Encoder,
		Sensitive:  o.Sensitive.Arguments,
		State:      state,
		Txn:        b.Txn,
	}
}
