package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/weir/internal/storage/backend"
	"example.com/weir/workflow"
)

// operator is what commands ask of a workflow: of its log, or of a server that runs it.
type operator interface {
	Status(context.Context, workflow.Options) (*workflow.Status, error)
	Audit(context.Context, workflow.Options, uint64) (*workflow.Audit, error)
	Trace(context.Context, workflow.Options, string) (*workflow.Trace, error)
	Rejects(context.Context, workflow.Options, workflow.Filter, func(workflow.Reject) error) error
	Duplicates(context.Context, workflow.Options, workflow.Filter, func(workflow.Duplicate) error) error
	Sessions(context.Context, workflow.Options, func(workflow.Session) error, ...string) error
	Flush(context.Context, workflow.Options) (workflow.Summary, error)
	Adopt(context.Context, workflow.Options, string) (workflow.Adoption, error)
	Redo(context.Context, workflow.Options, ...string) (workflow.Summary, error)
	Replay(context.Context, workflow.Options, workflow.Filter, string) (int, workflow.Summary, error)
	Correct(context.Context, workflow.Options, map[string][]byte, string) error
	WriteOff(context.Context, workflow.Options, workflow.Filter, string) (int, error)
}

// workflowFlags say which workflow to look at or operate, and where it is.
type workflowFlags struct {
	Workflow string `arg:"" help:"The workflow file. With --server its name will do."`
	siteFlags
	serverFlags
}

// with calls use with the server that is named, or with the log, or else with the server that has the data folder.
func (f *workflowFlags) with(ctx context.Context, use func(operator, workflow.Options) error) error {
	o := f.options(&terminal{})
	if _, err := os.Stat(f.Workflow); f.Server != "" && errors.Is(err, fs.ErrNotExist) {
		return use(remoteWorkflow{f.named(), f.Workflow}, o)
	}
	w, err := workflow.Load(f.Workflow)
	if err != nil {
		return err
	}
	if f.Server != "" {
		return use(remoteWorkflow{f.named(), w.Name()}, o)
	}
	return orHolder(ctx, backend.WithDefaults(o, filepath.Dir(f.Workflow)),
		func() error { return use(w, o) },
		func(a *api) error { return use(remoteWorkflow{a, w.Name()}, o) })
}
