package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/time/rate"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/jobs/sink"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/kafka"
	"example.com/weir/profiles"
)

// role is what a process is there for. On Kafka each has its own part of the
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

func (r role) makesLog() bool { return r == roleRun || r == roleServer || r == roleAdopter }

// runtime is a process's open log, and what its workflows share.
type runtime struct {
	Options
	log     txlog.Log
	kafka   *kafka.Log // the same as log, or nil if that is embedded
	host    *backend.Backend
	feeders feeders
	budget  *worker.Budget
	rate    *rate.Limiter
	// seesOutput means that the process runs partitions, or could, so it has their volume.
	seesOutput bool
}

func newRuntime(o Options, h *backend.Backend) *runtime {
	s := &runtime{
		Options: o,
		host:    h,
		log:     h.Log,
		kafka:   h.Cluster,
		budget:  worker.NewBudget(backend.Shares(h.Options).PartitionBytes),
	}
	s.feeders.host, s.feeders.services = h, map[*profiles.Queues]*service.Service{}
	if o.MaxRate > 0 {
		s.rate = rate.NewLimiter(rate.Limit(o.MaxRate), max(1, o.MaxRate/20))
	}
	return s
}

func (s *runtime) onKafka() bool { return s.kafka != nil }

// withRuntime is host.With. Only some roles make an embedded log where there is none.
func withRuntime(ctx context.Context, o Options, r role, lasting bool, use func(*runtime) error) error {
	if _, err := os.Stat(backend.EmbeddedDir(o.Data)); errors.Is(err, fs.ErrNotExist) && !r.makesLog() && !backend.OnKafka(o.Options) {
		return fmt.Errorf("%w: there is no %s", backend.ErrNeverRan, backend.EmbeddedDir(o.Data))
	}
	if err := o.validate(); err != nil {
		return err
	}
	return backend.With(ctx, o.Options, string(r), lasting, func(h *backend.Backend) error {
		s := newRuntime(o, h)
		s.seesOutput = !s.onKafka() || r == roleRun || r == roleServer || r == roleWorker
		err := use(s)
		return errors.Join(err, s.feeders.close())
	})
}

// deployment is a workflow's topics at a site.
type deployment struct {
	*runtime
	plan   *plan.Plan // with the topics' partition count
	topics plan.Topics
}

// find returns the workflow as it is deployed, or host.ErrNeverRan.
func (s *runtime) find(ctx context.Context, w *Workflow) (*deployment, error) {
	first := plan.TopicsOf(s.host.TopicPrefix(), w.Name())
	existing, err := s.log.Topics(ctx, first.Base)
	if err != nil {
		return nil, err
	}
	topics, found := first.Current(existing)
	d := &deployment{s, w.plan, topics}
	if found {
		d.plan = w.plan.WithPartitions(existing[topics.Catalog()])
	}
	if !s.onKafka() {
		d.plan = history.WithManifests(d.plan)
	}
	for _, t := range topics.All(len(w.plan.Stages)) {
		switch n := existing[t.Name]; {
		case n > 0 && !found:
			return nil, fmt.Errorf("topic %s is there without %s, which knows what has been collected; "+
				"restore that, or delete all topics that start with %s to start afresh", t.Name, topics.Catalog(), first.Base)
		case n > 0 && n != d.partitions():
			return nil, fmt.Errorf("topic %s has %d partitions and %s has %d; only `weir rescale` may change the count",
				t.Name, n, topics.Catalog(), d.partitions())
		}
	}
	if !found {
		return d, fmt.Errorf("%w: there is no topic %s", backend.ErrNeverRan, topics.Catalog())
	}
	return d, nil
}

// deploy finds the workflow, and creates the topics that it lacks.
func (s *runtime) deploy(ctx context.Context, w *Workflow) (*deployment, error) {
	d, err := s.find(ctx, w)
	if err != nil && !errors.Is(err, backend.ErrNeverRan) {
		return nil, err
	}
	topics := d.topics.All(len(w.plan.Stages))
	if err == nil {
		// If a rescale has just deleted this ledger, a new one would hide the real one.
		topics = topics[1:]
	}
	return d, s.log.Create(ctx, d.partitions(), topics...)
}

// deployAsWritten also refuses a partition count that the file does not know of.
func (s *runtime) deployAsWritten(ctx context.Context, w *Workflow) (*deployment, error) {
	d, err := s.deploy(ctx, w)
	if err != nil {
		return d, err
	}
	return d, d.checkScale(ctx, w)
}

func (d *deployment) checkScale(ctx context.Context, w *Workflow) error {
	written := w.plan.Partition.MaxScaleFactor
	if d.partitions() == written {
		return nil
	}
	settings, err := d.settings(ctx)
	if err == nil && settings.FileScale != written {
		err = profiles.Position{File: w.plan.File}.Errorf("partition.max_scale_factor is %d, and the workflow's state is in %d partitions; "+
			"set it back, or move the state with `weir rescale %s %[1]d`", written, d.partitions(), w.plan.File)
	}
	return err
}

func (d *deployment) partitions() int { return d.plan.Partition.MaxScaleFactor }

func (d *deployment) settings(ctx context.Context) (catalog.Settings, error) {
	view, err := d.log.View(ctx, d.topics.Catalog(), 0)
	if err != nil {
		return catalog.Settings{}, err
	}
	defer view.Close()
	settings, _, err := catalog.LoadSettings(view)
	return settings, err
}

// superseded reports whether a rescale has replaced the deployment's topics.
func (d *deployment) superseded(ctx context.Context) bool {
	existing, err := d.log.Topics(ctx, d.topics.Base)
	current, found := d.topics.Current(existing)
	return err == nil && found && current != d.topics
}

func (d *deployment) processConfig() worker.Config {
	spares := ""
	if !d.onKafka() {
		spares = filepath.Join(d.Data, "spares")
	}
	return worker.Config{
		Plan: d.plan, Topics: d.topics, Log: d.log, Disk: vfs.Default, Spares: spares, Logger: d.Logger,
		OpenQueue: sink.Opener(d.feeders.feed), Budget: d.budget, CommitInterval: d.CommitInterval, Rate: d.rate,
	}
}

func (d *deployment) collectConfig() collector.Config {
	var output collector.Output
	if d.seesOutput {
		output = d.processConfig()
	}
	return collector.Config{
		Plan:        d.plan,
		Topics:      d.topics,
		Log:         d.log,
		Disk:        vfs.Default,
		Output:      output,
		Scratch:     d.Data,
		Logger:      d.Logger,
		Now:         d.Now,
		Progress:    d.Progress,
		CommitBytes: backend.Shares(d.Options.Options).CollectorCommitBytes,
	}
}
