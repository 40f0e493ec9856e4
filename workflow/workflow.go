// Package workflow loads a workflow file and runs it, embedded or on Kafka.
//
// A program makes its calls in this order:
//
//  1. [RegisterStep], [RegisterAggregator] and [RegisterFormat], if it has code of its own.
//  2. [Load], once for each file.
//  3. [Workflow.Run], for each batch or to keep watching. On Kafka its two halves can run
//     in separate processes, as [Workflow.Collect] and [Work]. [Serve] loads and runs
//     several files with the console and the API.
//  4. Any of the methods that read results, such as [Workflow.Audit], or that act on
//     them, such as [Workflow.Replay].
//
// Each call opens the state that its [Options] name and closes it before it returns, so there
// is nothing to close. Embedded state takes one call at a time: another one fails meanwhile.
//
// Every function here can be interrupted at any moment, by its context or by a
// crash, and called again. No record is then lost or counted twice.
package workflow

import (
	"context"

	"example.com/weir/internal/engine/lineage"
	"example.com/weir/internal/node"
)

// Workflow is a workflow file, validated and planned. Get one from [Load].
type Workflow struct {
	inner *node.Workflow
}

// Load reads and plans a workflow file. Register your own code before you call it.
func Load(path string) (*Workflow, error) {
	inner, err := node.Load(path)
	if err != nil {
		return nil, err
	}
	return &Workflow{inner}, nil
}

// Name is the workflow's name.
func (w *Workflow) Name() string { return w.inner.Name() }

// Describe shows the plan: its stages, their keys and their topics.
func (w *Workflow) Describe(o Options) string { return w.inner.Describe(o.internal()) }

// CheckReferences reads the reference files of the workflow's lookups, and returns the first fault in them.
func (w *Workflow) CheckReferences() error { return w.inner.CheckReferences() }

// CheckState returns the error with which a run would refuse to start: the file would misread
// the stored state, or that state has moved, or is behind the destination. It changes nothing.
func (w *Workflow) CheckState(ctx context.Context, o Options) error {
	return w.inner.CheckState(ctx, o.internal())
}

// IsMistake reports whether an error is in a workflow file or in the options, so
// that trying again would not help.
func IsMistake(err error) bool { return node.IsMistake(err) }

// ErrBehind marks the refusal to run with a state that lacks batches which the destination
// shows were published. [Workflow.Adopt] and Options.StartAfresh get past it.
var ErrBehind = lineage.ErrBehind
