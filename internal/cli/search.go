package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/engine/correction"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record/reject"
)

// searchFlags are for the commands that look into history.
type searchFlags struct {
	workflowFlags
	workFlags
}

// search prints what a search finds, and then says what that could not cover.
func (f *searchFlags) search(
	ctx context.Context, out io.Writer, look func(operator, node.Options, io.Writer) (correction.Coverage, error),
) error {
	b := bufio.NewWriter(out)
	var covered correction.Coverage
	err := f.withProgress(ctx, &f.workFlags, func(w operator, o node.Options) (err error) {
		covered, err = look(w, o, b)
		return err
	})
	if err = errors.Join(err, b.Flush()); err != nil {
		return err
	}
	if covered.Since > 0 {
		fmt.Fprintf(os.Stderr, "History begins with batch %d, so this has nothing of earlier batches.\n", covered.Since)
	}
	for _, why := range covered.Missing {
		fmt.Fprintln(os.Stderr, "Not searched:", reject.Printable(why))
		err = errNeedsAttention
	}
	return err
}

type exportCommand struct {
	searchFlags
	Output string `help:"A branch, a route such as route1, or a destination. Default: the workflow's forward." placeholder:"NAME"`
}

func (c *exportCommand) Run(ctx context.Context, out io.Writer) error {
	return c.search(ctx, out, func(w operator, o node.Options, out io.Writer) (correction.Coverage, error) {
		return w.Export(ctx, o, correction.Query{Output: c.Output}, out)
	})
}

type findCommand struct {
	searchFlags
	Where []string `arg:"" sep:"none" name:"field=value" help:"The records with these values."`
	JSON  bool     `help:"Print one JSON object a line."`
}

func (c *findCommand) Run(ctx context.Context, out io.Writer) error {
	found := false
	err := c.search(ctx, out, func(w operator, o node.Options, out io.Writer) (correction.Coverage, error) {
		return w.Find(ctx, o, correction.Query{Where: c.Where}, func(f *correction.Found) error {
			found = true
			if c.JSON {
				return printJSON(out, f)
			}
			return showFound(out, f)
		})
	})
	if err == nil && !found {
		fmt.Fprintln(os.Stderr, "No record that was collected has those values.")
	}
	return err
}

func showFound(out io.Writer, f *correction.Found) error {
	var b strings.Builder
	fate := strings.ReplaceAll(f.Fate, "_", " ")
	fmt.Fprintf(&b, "%s:%d, batch %d: %s", reject.Printable(f.File), f.Line, f.Batch, fate)
	if f.Outcomes == nil {
		b.WriteString(": " + reject.Printable(f.Reason))
	}
	fmt.Fprintf(&b, "\n  %s\n", excerpt([]byte(f.Raw)))
	for _, o := range f.Outcomes {
		line := strings.TrimPrefix(fmt.Sprintf("%s: %s: %s", o.Branch, o.Fate, o.Reason), ": ")
		fmt.Fprintf(&b, "  - %s\n", reject.Printable(line))
	}
	_, err := io.WriteString(out, b.String())
	return err
}

// eachAnswer visits the lines of a search through a server, up to its last.
func (w remoteWorkflow) eachAnswer(
	ctx context.Context, path string, q correction.Query, visit func(*httpapi.Answer) error,
) (covered correction.Coverage, _ error) {
	query := url.Values{"where": q.Where}
	if q.Output != "" {
		query.Set("output", q.Output)
	}
	response, err := w.api.open(ctx, http.MethodGet, "/workflows/"+url.PathEscape(w.name)+path+"?"+query.Encode(), nil)
	if err != nil {
		return covered, err
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	for {
		var a httpapi.Answer
		switch err := decoder.Decode(&a); {
		case err != nil:
			return covered, fmt.Errorf("the server's answer was cut short: %w", err)
		case a.Error != "":
			return covered, errors.New(a.Error)
		case a.End != nil:
			return *a.End, nil
		}
		if err := visit(&a); err != nil {
			return covered, err
		}
	}
}

func (w remoteWorkflow) Export(
	ctx context.Context, _ node.Options, q correction.Query, to io.Writer,
) (correction.Coverage, error) {
	return w.eachAnswer(ctx, "/export", q, func(a *httpapi.Answer) error {
		_, err := io.WriteString(to, a.CSV)
		return err
	})
}

func (w remoteWorkflow) Explain(
	ctx context.Context, _ node.Options, q correction.Query, visit func(*correction.Explanation) error,
) (correction.Coverage, error) {
	return w.eachAnswer(ctx, "/explain", q, func(a *httpapi.Answer) error { return visit(a.Row) })
}

func (w remoteWorkflow) Find(
	ctx context.Context, _ node.Options, q correction.Query, visit func(*correction.Found) error,
) (correction.Coverage, error) {
	return w.eachAnswer(ctx, "/find", q, func(a *httpapi.Answer) error { return visit(a.Record) })
}
