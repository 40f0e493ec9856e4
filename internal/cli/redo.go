package cli

import (
	"context"
	"io"
	"net/http"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/node"
)

type redoCommand struct {
	workflowFlags
	Received []string `help:"A file of the batch that your reader has taken, and must not get again. Repeat for each." placeholder:"FILE" sep:"none"`
	JSON     bool     `help:"Print the summary as one JSON object."`
}

func (c *redoCommand) Run(ctx context.Context, out io.Writer) error {
	var summary inspect.Summary
	err := c.withOperator(ctx, func(w operator, o node.Options) (err error) {
		summary, err = w.Redo(ctx, o, c.Received...)
		return err
	})
	if err != nil {
		return err
	}
	return printSummary(out, c.Workflow, c.JSON, "no batch is unfinished", summary)
}

func (w remoteWorkflow) Redo(ctx context.Context, _ node.Options, received ...string) (inspect.Summary, error) {
	var done httpapi.Outcome
	err := w.call(ctx, http.MethodPost, "/redo", httpapi.Redo{Received: received}, &done)
	return summaryOf(done), err
}
