package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record/reject"
)

type duplicatesCommand struct {
	List listDuplicatesCommand `cmd:"" default:"withargs" help:"List the records that dedup dropped."`
}

type listDuplicatesCommand struct {
	workflowFlags
	File      string `help:"Only those from this input file." placeholder:"NAME"`
	Batch     uint64 `help:"Only those of this batch." placeholder:"N"`
	Branch    string `help:"Only those of this branch." placeholder:"NAME"`
	Conflicts bool   `help:"Only those that differ from the record kept, each with its whole text."`
	JSON      bool   `help:"Print one JSON object a line."`
}

func (c *listDuplicatesCommand) Run(ctx context.Context, out io.Writer) error {
	b := bufio.NewWriter(out)
	err := c.withOperator(ctx, func(w operator, o node.Options) error {
		filter := inspect.Filter{File: c.File, Batch: c.Batch, Branch: c.Branch, Conflicts: c.Conflicts}
		return w.Duplicates(ctx, o, filter, func(d inspect.Duplicate) error {
			if c.JSON {
				return errors.Join(printJSON(b, d), ctx.Err())
			}
			text := d.Raw
			if d.Partial {
				text += " (only these fields, as its file has not been read again)"
			} else if !c.Conflicts {
				text = excerpt([]byte(text))
			}
			_, err := fmt.Fprintln(b, reject.Describe(d.File, d.Line, inspect.InBranch(d.Branch, text)))
			return errors.Join(err, ctx.Err())
		})
	})
	return errors.Join(err, b.Flush())
}
