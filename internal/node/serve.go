package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"go.uber.org/zap"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// DefaultListen is where Serve listens unless told otherwise.
const DefaultListen = "127.0.0.1:9400"

var errNoFiles = mistake(errors.New("name at least one workflow or queue file"))

// loadFiles tells queue files from workflows.
func loadFiles(files []string) (workflows []*Workflow, queueFiles []string, err error) {
	for _, file := range files {
		if profiles.IsQueueFile(file) {
			queueFiles = append(queueFiles, file)
			continue
		}
		w, err := Load(file)
		if err != nil {
			return nil, nil, err
		}
		workflows = append(workflows, w)
	}
	return workflows, queueFiles, checkNames(workflows)
}

func checkNames(workflows []*Workflow) error {
	files := map[string]string{}
	for _, w := range workflows {
		if other, twice := files[w.Name()]; twice {
			return mistake(fmt.Errorf("%s and %s are both named %s", other, w.plan.File, w.Name()))
		}
		files[w.Name()] = w.plan.File
	}
	return nil
}

// nodeFor returns a node for workflow and queue files. A worker with no queue file has no queues.
func nodeFor(as role, o Options, files []string) (*node, error) {
	if len(files) == 0 {
		return nil, errNoFiles
	}
	workflows, queueFiles, err := loadFiles(files)
	if err != nil {
		return nil, err
	}
	n := newNode(as, o.WithDefaults(filepath.Dir(files[0])), workflows...)
	if as == roleWorker && queueFiles == nil {
		return n, nil
	}
	config, err := profiles.LoadQueues(queueFiles...)
	if err != nil {
		return nil, err
	}
	if queueFiles == nil {
		config.Dir = filepath.Dir(files[0])
	}
	n.queues, err = service.New(config, n.options.Options)
	return n, err
}

// Serve watches and processes workflows, runs queues, and serves the console and the API, in one
// process, until ctx ends. Each file is a workflow or a queue file.
func Serve(ctx context.Context, o Options, files ...string) error {
	o.Server.Listen = cmp.Or(o.Server.Listen, DefaultListen)
	n, err := nodeFor(roleServer, o, files)
	if err != nil {
		return err
	}
	for _, w := range n.workflows {
		if err := w.checkDestinations(n.options); err != nil {
			return err
		}
	}
	return n.runUntilStopped(ctx, func(ctx context.Context, r *runner) error {
		c := &collection{Batches: Batches{Watch: true, Done: func(s inspect.Summary) {
			r.logger.Info("finished a batch", zap.String("workflow", r.plan.Name), zap.Reflect("summary", s))
		}}}
		return r.collectAndProcess(ctx, c)
	})
}

// Work is the processing half of Run, on Kafka, for any number of workflows. It
// takes its share of their partitions until ctx ends, and then hands them over.
func Work(ctx context.Context, o Options, workflows ...*Workflow) error {
	if len(workflows) == 0 {
		return errNoFiles
	}
	if err := checkNames(workflows); err != nil {
		return err
	}
	return newNode(roleWorker, workflows[0].options(o), workflows...).work(ctx)
}

// WorkOn is like Work, for workflow files and queue files.
func WorkOn(ctx context.Context, o Options, files ...string) error {
	n, err := nodeFor(roleWorker, o, files)
	if err != nil {
		return err
	}
	return n.work(ctx)
}

func (n *node) work(ctx context.Context) error {
	if err := n.checkBackEndOfWorker(); err != nil {
		return err
	}
	return n.runUntilStopped(ctx, func(ctx context.Context, r *runner) error {
		if err := r.checkLineageAsWorker(ctx); err != nil {
			return err
		}
		return alongside(ctx, r.runFallbackCollector, r.joinWorkers)
	})
}

func (n *node) runUntilStopped(ctx context.Context, run func(context.Context, *runner) error) error {
	if err := backend.CheckForWorkflows(n.options.Options); err != nil && len(n.workflows) > 0 {
		return err
	}
	n.lasting = true
	err := n.listen(ctx, func(ctx context.Context) error {
		return withLog(ctx, n.options, n.role, true, func(rt *runtime) error { return n.serve(ctx, rt, run) })
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // it runs until it is stopped
	}
	return err
}
