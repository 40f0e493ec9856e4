// Package workflow loads a workflow file and runs it, embedded or on Kafka.
//
// Every function here can be interrupted at any moment, by its context or by a
// crash, and called again. No record is then lost or counted twice.
package workflow

import (
	"context"

	"example.com/weir/internal/node"
)

// These are documented in internal/node.
type (
	Workflow     = node.Workflow
	Options      = node.Options
	Kafka        = node.Kafka
	Node         = node.Node
	Secret       = node.Secret
	Batches      = node.Batches
	Workers      = node.Workers
	Adoption     = node.Adoption
	Summary      = node.Summary
	Audit        = node.Audit
	Manifest     = node.Manifest
	Action       = node.Action
	Gap          = node.Gap
	Trace        = node.Trace
	TracedInput  = node.TracedInput
	TracedOutput = node.TracedOutput
	Filter       = node.Filter
	Reject       = node.Reject
	Duplicate    = node.Duplicate
	Session      = node.Session
	Cell         = node.Cell
	Status       = node.Status
	HotPartition = node.HotPartition
	NodeStatus   = node.NodeStatus
	Restore      = node.Restore
)

// DefaultListen is where Serve listens unless told otherwise.
const DefaultListen = node.DefaultListen

// ErrBehind marks the refusal to run with a state that lacks batches which the destination shows were published.
var ErrBehind = node.ErrBehind

// Load reads and plans a workflow file.
func Load(path string) (*Workflow, error) { return node.Load(path) }

// IsMistake reports whether an error is in a workflow file or in the options.
func IsMistake(err error) bool { return node.IsMistake(err) }

// Serve runs workflows, queues, the console and the API, until ctx ends.
func Serve(ctx context.Context, o Options, files ...string) error {
	return node.Serve(ctx, o, files...)
}

// Work is the processing half of Run, on Kafka.
func Work(ctx context.Context, o Options, workflows ...*Workflow) error {
	return node.Work(ctx, o, workflows...)
}

// WorkOn is like Work, for workflow files and queue files.
func WorkOn(ctx context.Context, o Options, files ...string) error {
	return node.WorkOn(ctx, o, files...)
}
