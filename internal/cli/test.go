package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/node"
)

type testCommand struct {
	Workflow string   `arg:"" help:"The workflow file."`
	Case     []string `arg:"" optional:"" sep:"none" help:"Only these cases."`
	Update   bool     `help:"Keep what comes as what is expected."`
	JSON     bool     `help:"Print one JSON object for each case."`
}

func (c *testCommand) Run(ctx context.Context, out io.Writer) error {
	w, err := node.Load(c.Workflow)
	if err != nil {
		return err
	}
	var o node.Options
	o.Logger = (&terminal{}).logger("error", "") // rejects are among the results
	failed := 0
	err = w.Test(ctx, o, c.Update, c.Case, func(r node.CaseResult) error {
		verdict := "ok     "
		if r.Updated {
			verdict = "updated"
		}
		if !r.Passed {
			verdict, failed = "FAILED ", failed+1
		}
		if c.JSON {
			return printJSON(out, r)
		}
		_, err := fmt.Fprintf(out, "%s %s\n%s", verdict, r.Name, r.Difference)
		return err
	})
	if err == nil && failed > 0 {
		err = fmt.Errorf("%s failed; if what came is right, run again with --update",
			english.Plural(failed, "case", ""))
	}
	return err
}
