package cli

import (
	"bufio"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/correction"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/reject"
)

// amendFlags are what back-out and rerun share.
type amendFlags struct {
	workflowFlags
	workFlags
	DryRun bool   `help:"Print the difference, and change nothing."`
	Note   string `help:"Why, for the audit." placeholder:"TEXT"`
	JSON   bool   `help:"Print the result as one JSON object."`
}

type backOutCommand struct {
	amendFlags
	Files []string `arg:"" name:"file" sep:"none" help:"Input files, by their paths or names. They need not be there any more."`
	Batch uint64   `help:"The batch that collected them, where several files have had a name." placeholder:"N"`
}

func (c *backOutCommand) Run(ctx context.Context, out io.Writer) error {
	return c.amend(ctx, out, correction.Request{BackOut: c.Files, Batch: c.Batch})
}

type rerunCommand struct {
	amendFlags
	Since *since `help:"Only the batches from this one on, or those that ran at this time or later. A time with no zone is UTC." placeholder:"BATCH|TIME"`
}

// since has the fields of a request that say where a rerun starts.
type since correction.Request

func (s *since) UnmarshalText(text []byte) error {
	number, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	var at record.Value
	switch {
	case err == nil && number > 0:
		s.Since = number
	case err != nil && (&record.Parser{Type: record.Timestamp}).Parse(text, &at) == nil && at.Type != record.Null:
		s.SinceTime = at.Time()
	default:
		return errors.New("expected a batch's number, or a date or a time such as 2026-11-01 or 2026-11-01T06:00:00Z")
	}
	return nil
}

func (c *rerunCommand) Run(ctx context.Context, out io.Writer) error {
	var r correction.Request
	if c.Since != nil {
		r = correction.Request(*c.Since)
	}
	if w, err := node.Load(c.Workflow); err == nil { // with --server it may be only a name
		r.Workflow = w.Hash()
	}
	r.Rerun = true
	return c.amend(ctx, out, r)
}

func (f *amendFlags) amend(ctx context.Context, out io.Writer, r correction.Request) error {
	r.DryRun, r.Note = f.DryRun, f.Note
	var result *correction.Result
	err := f.withProgress(ctx, &f.workFlags, func(w operator, o node.Options) (err error) {
		result, err = w.Amend(ctx, o, r)
		return err
	})
	if err != nil {
		return err
	}
	if f.JSON {
		err = printJSON(out, result)
	} else {
		err = showResult(out, result)
	}
	if err != nil || r.DryRun {
		return err
	}
	if result.OpenRejects > 0 {
		fmt.Fprintf(os.Stderr, "To see what was rejected: weir rejects list %s\n", f.Workflow)
		err = errNeedsAttention
	}
	for _, o := range result.Outputs {
		if o.NotSent != "" {
			err = errNeedsAttention
		}
	}
	return err
}

func showResult(out io.Writer, r *correction.Result) error {
	b := bufio.NewWriter(out)
	ran := fmt.Sprintf("ran %s again, from batch %d", english.Plural(r.Batches, "batch", ""), r.Since)
	switch {
	case !r.Changed:
		fmt.Fprintln(b, "nothing changes: the results are already as that would make them")
		return b.Flush()
	case r.DryRun:
		fmt.Fprintf(b, "%s; this is a dry run, so nothing has changed\n", ran)
	default:
		fmt.Fprintf(b, "%s; the correction is batch %d\n", ran, r.Batch)
	}
	showChanges(b, "", &r.Correction)
	for _, name := range r.Unheld {
		fmt.Fprintf(b, "held no longer, so that the next run may count it: %s\n", reject.Printable(name))
	}
	var t table
	for i, c := range r.Totals {
		if i == 0 {
			t.row("TOTAL OF", "WRITTEN BEFORE", "WRITTEN AFTER", "CHANGE", "OPEN BEFORE", "OPEN AFTER")
		}
		name := strings.TrimSuffix(c.Field+" in "+c.Branch, " in ")
		t.row(name, c.Before, c.After, c.After.Sub(c.Before.Decimal), c.OpenBefore, c.OpenAfter)
	}
	fmt.Fprint(b, &t)
	for i, sample := range r.Samples {
		if !r.DryRun {
			break
		}
		fmt.Fprintf(b, "\n# %s", reject.Printable(sample.To))
		if all := r.Outputs[i].TakenBack + r.Outputs[i].Added; all > int64(len(sample.Rows)) {
			fmt.Fprintf(b, ": %d of %d signed rows", len(sample.Rows), all)
		}
		fmt.Fprintln(b)
		w := csv.NewWriter(b)
		for _, row := range append([][]string{sample.Columns}, sample.Rows...) {
			for n := range row {
				row[n] = reject.Printable(row[n])
			}
			_ = w.Write(row) // Flush tells
		}
		w.Flush()
	}
	return b.Flush()
}

// showChanges says what a correction does to files, rejects and rows.
func showChanges(out io.Writer, indent string, c *catalog.Correction) {
	for _, name := range c.Withdrawn {
		fmt.Fprintf(out, "%swithdrawn: %s\n", indent, reject.Printable(name))
	}
	for _, name := range c.Promoted {
		fmt.Fprintf(out, "%scounts now, as what it gave way to is withdrawn: %s\n", indent, reject.Printable(name))
	}
	if c.OpenRejects != 0 {
		fmt.Fprintf(out, "%sopen rejects: %+d\n", indent, c.OpenRejects)
	}
	if len(c.Outputs) == 0 {
		fmt.Fprintf(out, "%sno published row changes\n", indent)
		return
	}
	var t table
	t.row(indent+"SIGNED ROWS FOR", "TAKEN BACK", "ADDED")
	for _, o := range c.Outputs {
		t.row(indent+o.To, o.TakenBack, o.Added, strings.TrimSuffix("not sent: "+o.NotSent, "not sent: "))
	}
	fmt.Fprint(out, &t)
}

func (w remoteWorkflow) Amend(ctx context.Context, _ node.Options, r correction.Request) (*correction.Result, error) {
	both := httpapi.Amendment{DryRun: r.DryRun, Note: r.Note}
	path := "/rerun"
	var asked any = httpapi.Rerun{SinceBatch: r.Since, Since: r.SinceTime, Workflow: r.Workflow, Amendment: both}
	if !r.Rerun {
		var files []string
		for _, file := range r.BackOut {
			files = append(files, pathForServer(file))
		}
		path, asked = "/back-out", httpapi.BackOut{Files: files, Batch: r.Batch, Amendment: both}
	}
	result := &correction.Result{}
	return result, w.call(ctx, http.MethodPost, path, asked, result)
}
