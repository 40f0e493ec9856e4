package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record/reject"
)

type rejectsCommand struct {
	List     listRejectsCommand   `cmd:"" default:"withargs" help:"List rejected records and files, with the reason for each."`
	Export   exportRejectsCommand `cmd:"" help:"Print rejects as CSV, to correct in an editor or a spreadsheet."`
	Correct  correctCommand       `cmd:"" help:"Give rejects the text that a replay will read."`
	Replay   replayCommand        `cmd:"" help:"Take rejects through the workflow again, each exactly once."`
	WriteOff writeOffCommand      `cmd:"" help:"Close rejects for good, without counting them."`
}

// rejectFilterFlags pick rejects.
type rejectFilterFlags struct {
	workflowFlags
	IDs    []string `arg:"" optional:"" name:"id" help:"Only these rejects."`
	Reason string   `help:"Only those whose reason has these words, such as late." placeholder:"TEXT"`
	File   string   `help:"Only those from this input file." placeholder:"NAME"`
	Batch  uint64   `help:"Only those of this batch." placeholder:"N"`
	Branch string   `help:"Only those of this branch." placeholder:"NAME"`
}

func (f *rejectFilterFlags) filter() inspect.Filter {
	return inspect.Filter{IDs: f.IDs, Reason: f.Reason, File: f.File, Batch: f.Batch, Branch: f.Branch}
}

// each visits the picked rejects that are not settled, or with settled, all.
func (f *rejectFilterFlags) each(ctx context.Context, settled bool, visit func(inspect.Reject) error) error {
	return f.withOperator(ctx, func(w operator, o node.Options) error {
		return w.Rejects(ctx, o, f.filter(), func(r inspect.Reject) error {
			if r.Settled() && !settled {
				return nil
			}
			return errors.Join(visit(r), ctx.Err())
		})
	})
}

type listRejectsCommand struct {
	rejectFilterFlags
	JSON    bool `help:"Print one JSON object a line."`
	Settled bool `help:"Also list those that were replayed or written off."`
}

func (c *listRejectsCommand) Run(ctx context.Context, out io.Writer) error {
	buffered := bufio.NewWriter(out)
	write := writeReject
	if c.JSON {
		write = writeRejectJSON
	}
	err := c.each(ctx, c.Settled || c.IDs != nil, func(r inspect.Reject) error { return write(buffered, r) })
	return errors.Join(err, buffered.Flush())
}

func excerpt(text []byte) string {
	const shownBytes = 300
	if len(text) > shownBytes {
		return reject.Printable(string(text[:shownBytes])) + "..."
	}
	return reject.Printable(string(text))
}

func writeReject(out io.Writer, r inspect.Reject) error {
	text := r.String()
	switch {
	case r.ReplayedIn > 0:
		text += fmt.Sprintf(" [%s, replayed in batch %d]", r.ID, r.ReplayedIn)
	case r.ID != "":
		text += " [" + strings.TrimSuffix(r.ID+", "+strings.ReplaceAll(r.State, "_", " "), ", open") + "]"
	}
	if len(r.Raw) > 0 {
		text += "\n    " + excerpt(r.Raw)
	}
	if r.Corrected != nil {
		text += "\n  > " + excerpt(r.Corrected)
	}
	_, err := fmt.Fprintln(out, text)
	return err
}

func writeRejectJSON(out io.Writer, r inspect.Reject) error {
	return printJSON(out, inspect.ToJSON(r))
}

// settleFlags are for what cannot be undone, so picking every reject has to be asked for.
type settleFlags struct {
	rejectFilterFlags
	All  bool   `help:"Every reject that is not settled."`
	Note string `help:"Why, for the audit." placeholder:"TEXT"`
}

func (f *settleFlags) Validate() error {
	if f.Workflow != "" && !f.All && f.IDs == nil && f.Reason+f.File+f.Branch == "" && f.Batch == 0 {
		return errors.New("say which rejects: give ids, --reason, --file, --branch, --batch or --all")
	}
	return nil
}

type replayCommand struct {
	settleFlags
	FurtherRows bool `help:"Write a further row for each late record, in place of correcting its row."`
	JSON        bool `help:"Print the summary as one JSON object."`
}

func (c *replayCommand) Run(ctx context.Context, out io.Writer) error {
	return c.withOperator(ctx, func(w operator, o node.Options) error {
		n, summary, err := w.Replay(ctx, o, c.filter(), c.Note, c.FurtherRows)
		if err != nil {
			return err
		}
		return printSummary(out, c.Workflow, c.JSON, "replayed "+english.Plural(n, "reject", ""), summary)
	})
}

type writeOffCommand struct{ settleFlags }

func (c *writeOffCommand) Run(ctx context.Context, out io.Writer) error {
	return c.withOperator(ctx, func(w operator, o node.Options) error {
		n, err := w.WriteOff(ctx, o, c.filter(), c.Note)
		if err == nil {
			_, err = fmt.Fprintln(out, "wrote off", english.Plural(n, "reject", ""))
		}
		return err
	})
}
