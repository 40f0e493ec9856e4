package workflow

import (
	"context"
	"io"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/node"
)

// Batches say what to collect and what to wait for. The zero value collects one batch and waits for its output.
type Batches struct {
	// Watch goes on collecting until the context ends.
	Watch bool
	// Flush closes every session and window at the end of the batch.
	Flush bool
	// NoWait returns once records are collected, with no wait for their output.
	NoWait bool
	// GiveUp names a half-read file whose rest is lost, so that its batch can end.
	GiveUp string
	// Done, when watching, is given the summary of each batch once its output is published.
	Done func(Summary)
	// Workers, on Kafka, are run beside the collector in place of one in this process.
	Workers *Workers
}

// Workers is a pool of workers that grows and shrinks with the backlog.
type Workers struct {
	Min, Max int
	// Run runs one worker, with that data folder, until ctx ends.
	Run func(ctx context.Context, data string) error
}

func (b Batches) internal() node.Batches {
	inner := node.Batches{
		Watch:   b.Watch,
		Flush:   b.Flush,
		NoWait:  b.NoWait,
		GiveUp:  b.GiveUp,
		Workers: (*node.Workers)(b.Workers),
	}
	if b.Done != nil {
		inner.Done = func(s inspect.Summary) { b.Done(Summary(s)) }
	}
	return inner
}

// Run finishes any batch left open, collects a new one, processes it and
// publishes its output. When watching, it returns an empty summary once ctx ends.
//
// Rejects are no error: ask [Summary.NeedsAttention].
func (w *Workflow) Run(ctx context.Context, o Options, b Batches) (Summary, error) {
	summary, err := w.inner.Run(ctx, o.internal(), b.internal())
	return Summary(summary), err
}

// Collect is the collecting half of Run, on Kafka. Its batches are finished by a call
// of [Work], which can be in another process and can start before or after it.
func (w *Workflow) Collect(ctx context.Context, o Options, b Batches) (Summary, error) {
	summary, err := w.inner.Collect(ctx, o.internal(), b.internal())
	return Summary(summary), err
}

// Work is the processing half of Run, on Kafka, for any number of workflows. It
// takes its share of their partitions until ctx ends, and then hands them over.
func Work(ctx context.Context, o Options, workflows ...*Workflow) error {
	inner := convertAll(workflows, func(w *Workflow) *node.Workflow { return w.inner })
	return node.Work(ctx, o.internal(), inner...)
}

// WorkOn is like Work, for workflow files and queue files.
func WorkOn(ctx context.Context, o Options, files ...string) error {
	return node.WorkOn(ctx, o.internal(), files...)
}

// DefaultListen is where Serve listens unless told otherwise.
const DefaultListen = node.DefaultListen

// Serve watches and processes workflows, runs queues, and serves the console and the API, in one
// process, until ctx ends. Each file is a workflow or a queue file.
func Serve(ctx context.Context, o Options, files ...string) error {
	return node.Serve(ctx, o.internal(), files...)
}

// DryRun shows what a file would produce in a workflow that has never run, with
// everything flushed at the end. With no file it reads collect.from. It calls output
// for each place that would get rows, and then rejected for each reject. All that
// it stores is in a temporary folder, which is gone when it returns.
func (w *Workflow) DryRun(
	ctx context.Context, o Options, file string,
	output func(place string, text io.Reader) error, rejected func(Reject) error,
) (Summary, error) {
	summary, err := w.inner.DryRun(ctx, o.internal(), file, output, func(r inspect.Reject) error {
		return rejected(Reject(r))
	})
	return Summary(summary), err
}

// Summary is the account of one or more batches.
// Read = Filtered + Rejected + Duplicates + Accepted + Pending.
type Summary struct {
	Files          int64 `json:"files"`
	DuplicateFiles int64 `json:"duplicate_files"`
	RejectedFiles  int64 `json:"rejected_files"`
	Read           int64 `json:"read"`
	Filtered       int64 `json:"filtered"`
	Rejected       int64 `json:"rejected"`
	Duplicates     int64 `json:"duplicates"`
	// Conflicts are the duplicates that differ from the record kept.
	Conflicts int64 `json:"conflicts"`
	Accepted  int64 `json:"accepted"`
	// Written counts the rows of output.
	Written      int64 `json:"written"`
	OpenSessions int64 `json:"open_sessions"`
	// RejectedRows and DuplicateRows were accepted as records, and then dropped
	// in a branch or after a step that makes rows.
	RejectedRows  int64 `json:"rejected_rows,omitempty"`
	DuplicateRows int64 `json:"duplicate_rows,omitempty"`
	// Pending records are collected, and wait for workers.
	Pending int64 `json:"pending,omitempty"`

	// Corrections have taken rows back and added rows. Some of those were NotSent, as to a queue.
	Corrections int64 `json:"corrections,omitempty"`
	TakenBack   int64 `json:"rows_taken_back,omitempty"`
	Added       int64 `json:"rows_added,omitempty"`
	NotSent     int64 `json:"signed_rows_not_sent,omitempty"`

	OutputFiles int `json:"-"`
}

// HasRejects reports whether any record, row or file was rejected.
func (s Summary) HasRejects() bool { return inspect.Summary(s).HasRejects() }

// NeedsAttention reports whether anything was rejected, a duplicate differs from the record kept,
// or a destination has not been sent its signed rows.
func (s Summary) NeedsAttention() bool { return inspect.Summary(s).NeedsAttention() }

// String shows the summary as a small table.
func (s Summary) String() string { return inspect.Summary(s).String() }
