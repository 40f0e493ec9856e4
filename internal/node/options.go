package node

import (
	"context"

	"example.com/weir/internal/storage/backend"
)

// These are the same for workflows and for queues.
type (
	// Options say where and how a workflow runs. The zero value runs it embedded.
	Options = backend.Options
	// Kafka selects and reaches a cluster.
	Kafka = backend.Kafka
	// Node is how a worker or a watching collector takes part in a cluster.
	Node = backend.Node
	// Secret is text that is never printed or logged.
	Secret = backend.Secret
)

// Batches say what to collect and what to wait for.
type Batches struct {
	// Watch goes on collecting until the context ends.
	Watch bool
	// Flush closes every session and window at the end of the batch.
	Flush bool
	// NoWait returns once records are collected, with no wait for their output.
	NoWait bool
	// GiveUp names a half-read file whose rest is lost, so that its batch can end.
	GiveUp string
	// Done, when watching, is given the summary of each batch.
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

func (w *Workflow) options(o Options) Options { return backend.WithDefaults(o, w.plan.Dir) }
