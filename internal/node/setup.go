package node

// This file has all that a node does differently for being embedded, on Kafka or on PostgreSQL.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/lineage"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// role is what a process is there for. On a shared log each has its own part of the
// data folder, so that a collector and a worker can run side by side.
type role string

const (
	roleRun       role = "run"
	roleServer    role = "server"
	roleCollector role = "collector"
	roleWorker    role = "worker"
	roleRescale   role = "rescale"
	roleOperator  role = "operator" // flushes, and acts on rejects
	roleAdopter   role = "adopter"
	roleObserver  role = "" // has no cache
)

// setup is what the choice of back end decides for a runtime.
type setup struct {
	// seesOutput means that the process runs partitions, or could, so it has their volume.
	seesOutput bool
	// spares is the folder for second copies of drafts. With none, drafts go through the log.
	spares string
	// needsManifests gives every workflow manifests, as nothing else would show that a data folder was lost.
	needsManifests bool
	// defersCommits means that the log keeps deferred commits in memory.
	defersCommits bool
}

func newSetup(o Options, as role) setup {
	if o.isShared() {
		return setup{seesOutput: as == roleRun || as == roleServer || as == roleWorker}
	}
	return setup{seesOutput: true, spares: filepath.Join(o.Data, "spares"), needsManifests: true, defersCommits: true}
}

func (o Options) onKafka() bool  { return backend.OnKafka(o.Options) }
func (o Options) isShared() bool { return backend.IsShared(o.Options) }

// lacksLog reports whether the log would be in the data folder, and is not there yet.
func (o Options) lacksLog() bool {
	_, err := os.Stat(backend.EmbeddedDir(o.Data))
	return errors.Is(err, fs.ErrNotExist) && !o.isShared()
}

// checkLogExists keeps a role that only works on existing state from making an embedded log.
func checkLogExists(o Options, as role) error {
	makesLog := as == roleRun || as == roleServer || as == roleAdopter
	if makesLog || !o.lacksLog() {
		return nil
	}
	return fmt.Errorf("%w: there is no %s", backend.ErrNeverRan, backend.EmbeddedDir(o.Data))
}

// checkNoState refuses before a data folder is made, as one would stand in the way of a restore.
func (w *Workflow) checkNoState(ctx context.Context, o Options) error {
	if !o.lacksLog() || o.StartAfresh {
		return nil
	}
	return lineage.Check(ctx, w.plan, vfs.Default, lineage.State{})
}

// What to say to someone who asks for a cluster's work, and names no brokers.
const (
	adviceForPool      = "--workers needs --brokers; an embedded run already uses every core"
	adviceForWorkflows = "collectors and workers meet on Kafka, so pass --brokers; with no Kafka use `weir run`"
	adviceForQueues    = "workers meet on a shared log, so pass --database or --brokers; with neither use `weir serve`"
	adviceForMove      = "--from-embedded needs the --brokers to move to"
)

// needBrokers returns the advice as a mistake, unless there are brokers.
func needBrokers(o Options, advice string) error {
	if o.onKafka() {
		return nil
	}
	return cmp.Or(backend.CheckForWorkflows(o.Options), mistake(errors.New(advice)))
}

// checkBackEndOfWorker refuses a worker that has nowhere to meet others.
func (n *node) checkBackEndOfWorker() error {
	switch {
	case n.queues == nil:
		return needBrokers(n.options, adviceForWorkflows)
	case !n.options.isShared():
		return mistake(errors.New(adviceForQueues))
	}
	return nil
}

// checkDestinations refuses a destination on the log's own brokers, if it has none.
func (w *Workflow) checkDestinations(o Options) error {
	if slices.ContainsFunc(w.plan.Destinations(), (*profiles.Forward).IsOwnKafka) && !o.onKafka() {
		return mistake(sink.ErrNeedsBrokers)
	}
	return nil
}

// embedded returns the options for the log in the data folder.
func (o Options) embedded() Options {
	o.Kafka.Brokers = nil
	return o
}

// warnOfEmbeddedState speaks up if a workflow is about to start afresh on Kafka, beside what may be its state.
func (rt *runtime) warnOfEmbeddedState(ctx context.Context, w *Workflow) {
	if _, err := os.Stat(backend.EmbeddedDir(rt.options.Data)); err != nil || !rt.options.onKafka() {
		return
	}
	if _, err := rt.find(ctx, w); errors.Is(err, backend.ErrNeverRan) {
		rt.logger.Warn("this workflow has no state on Kafka, and the data folder has embedded state; " +
			"`weir rescale WORKFLOW PARTITIONS --from-embedded` carries that over")
	}
}

// suggestMove adds to a rescale's error that the missing state may be embedded.
func suggestMove(o Options, err error) error {
	if errors.Is(err, backend.ErrNeverRan) && o.onKafka() {
		return fmt.Errorf("%w; to bring embedded state here, pass --from-embedded", err)
	}
	return err
}

func (n *node) spoolDir() string { return filepath.Join(n.options.Data, string(n.role)+"-spool") }

// withSpool keeps posted jobs on disk while the log is out of reach. An embedded one never is.
func (n *node) withSpool(ctx context.Context, use func(context.Context) error) error {
	if n.queues == nil || !n.options.isShared() {
		return use(ctx)
	}
	backend.Protect(n.options.Options, n.spoolDir())
	return n.queues.Spooling(ctx, n.spoolDir(), use)
}

// announce lets others find the node, until withdraw is called. On a shared log those are other
// nodes, by gossip. Embedded, they are commands that find the data folder in use, by a file in it.
func (n *node) announce(rt *runtime) (withdraw func(), err error) {
	if n.options.isShared() {
		return n.startGossip(rt), nil
	}
	if n.server == nil {
		return func() {}, nil
	}
	return n.local.Announce(n.options.Data)
}
