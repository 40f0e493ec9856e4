package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/admin/monitor"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/correction"
	"example.com/weir/internal/engine/lineage"
	"example.com/weir/internal/node"
	"example.com/weir/internal/storage/backend"
)

// operator is what commands ask of a workflow: of its log, or of a server that runs it.
type operator interface {
	Status(context.Context, node.Options) (*monitor.Status, error)
	Audit(context.Context, node.Options, uint64) (*inspect.Audit, error)
	Trace(context.Context, node.Options, string) (*inspect.Trace, error)
	Rejects(context.Context, node.Options, inspect.Filter, func(inspect.Reject) error) error
	Duplicates(context.Context, node.Options, inspect.Filter, func(inspect.Duplicate) error) error
	Sessions(context.Context, node.Options, func(inspect.Session) error, ...string) error
	Close(context.Context, node.Options, collector.Closing) (inspect.Summary, error)
	Preview(context.Context, node.Options, inspect.PreviewQuery, inspect.Previewer) error
	Adopt(context.Context, node.Options, string) (lineage.Adoption, error)
	Redo(context.Context, node.Options, ...string) (inspect.Summary, error)
	Replay(context.Context, node.Options, inspect.Filter, string, bool) (int, inspect.Summary, error)
	Correct(context.Context, node.Options, map[string][]byte, string) error
	WriteOff(context.Context, node.Options, inspect.Filter, string) (int, error)
	Amend(context.Context, node.Options, correction.Request) (*correction.Result, error)
	Export(context.Context, node.Options, correction.Query, io.Writer) (correction.Coverage, error)
	Explain(
		context.Context, node.Options, correction.Query, func(*correction.Explanation) error,
	) (correction.Coverage, error)
	Find(context.Context, node.Options, correction.Query, func(*correction.Found) error) (correction.Coverage, error)
}

// workflowFlags say which workflow to look at or operate, and where it is.
type workflowFlags struct {
	Workflow string `arg:"" help:"The workflow file. With --server its name will do."`
	stateFlags
	serverFlags
}

// withOperator calls use with the server that is named, or with the log, or else with
// the server that has the data folder.
func (f *workflowFlags) withOperator(ctx context.Context, use func(operator, node.Options) error) error {
	o := f.options(&terminal{})
	if _, err := os.Stat(f.Workflow); f.Server != "" && errors.Is(err, fs.ErrNotExist) {
		return use(remoteWorkflow{f.named(), f.Workflow}, o)
	}
	w, err := node.Load(f.Workflow)
	if err != nil {
		return err
	}
	if f.Server != "" {
		return use(remoteWorkflow{f.named(), w.Name()}, o)
	}
	return directOrThroughServer(ctx, backend.WithDefaults(o.Options, filepath.Dir(f.Workflow)),
		func() error { return use(w, o) },
		func(a *apiClient) error { return use(remoteWorkflow{a, w.Name()}, o) })
}

// withProgress is withOperator for work that takes a while.
func (f *workflowFlags) withProgress(
	ctx context.Context, work *workFlags, use func(operator, node.Options) error,
) error {
	t := &terminal{}
	defer t.done()
	return f.withOperator(ctx, func(w operator, o node.Options) error {
		o.Logger, o.Progress = t.logger(f.LogLevel, f.LogFormat), t.progress()
		return use(w, work.apply(o))
	})
}
