package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record/reject"
)

type traceCommand struct {
	workflowFlags
	File string `arg:"" help:"An input file or an output file. It need not be there any more."`
	JSON bool   `help:"Print one JSON object."`
}

func (c *traceCommand) Run(ctx context.Context, out io.Writer) error {
	var trace *inspect.Trace
	err := c.withOperator(ctx, func(w operator, o node.Options) (err error) {
		trace, err = w.Trace(ctx, o, c.File)
		return err
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, trace)
	}
	_, err = io.WriteString(out, showTrace(trace))
	return err
}

func showTrace(trace *inspect.Trace) string {
	var inputs, outputs table
	inputs.row(append([]any{"INPUT", "BATCH"}, recordsHeader...)...)
	for _, in := range trace.Inputs {
		batch := fmt.Sprint(in.Batch)
		if in.Replay {
			batch += " (replay)"
		}
		inputs.row(append([]any{in.Name, batch}, inputCells(in.Input)...)...)
	}
	outputs.row("OUTPUT", "BATCH", "ROWS", "SHA-256")
	for _, o := range trace.Outputs {
		outputs.row(o.Name, o.Batch, o.Rows, o.SHA256)
	}
	var text string
	switch {
	case !trace.IsInput:
		text = fmt.Sprint(&outputs, "\ncame from\n\n", &inputs)
	case len(trace.Outputs) > 0:
		text = fmt.Sprint(&inputs, "\nfed\n\n", &outputs)
	case len(trace.Inputs) > 0:
		text = fmt.Sprint(&inputs, "\nhas fed no output\n")
	}
	if trace.Rejected != "" {
		text += "\n"[:min(len(text), 1)] + "The file is rejected: " + reject.Printable(trace.Rejected) + "\n"
	}
	if trace.OpenSessions > 0 && len(trace.Inputs) > 0 {
		text += "\nOpen sessions (" + humanize.Comma(trace.OpenSessions) + ") may hold more of its records.\n"
	}
	if trace.Partial {
		text += "\nThis is not all: some of the batches are not finished, or are older than audit.keep.\n"
	}
	return text
}
