package cli

import (
	"bufio"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record/reject"
)

type previewCommand struct {
	workflowFlags
	Where  []string `arg:"" optional:"" sep:"none" name:"field=value" help:"Only the rows with these values."`
	Branch string   `help:"Only the rows of this branch." placeholder:"NAME"`
	JSON   bool     `help:"Print one JSON object a line."`
}

func (c *previewCommand) Run(ctx context.Context, out io.Writer) error {
	b := bufio.NewWriter(out)
	to := inspect.Previewer{Row: csvPrinter(b)}
	if c.JSON {
		to.Row = func(row inspect.PreviewRow) error { return printPreviewJSON(b, row) }
	}
	rejects := 0
	to.Reject = func(r inspect.PreviewReject) error {
		rejects++
		fmt.Fprint(os.Stderr, "would reject: ")
		return writeReject(os.Stderr, inspect.Reject{Branch: r.Branch, Reason: r.Reason, Raw: []byte(r.Raw)})
	}
	err := c.withOperator(ctx, func(w operator, o node.Options) error {
		return w.Preview(ctx, o, inspect.PreviewQuery{Branch: c.Branch, Where: c.Where}, to)
	})
	if err = errors.Join(err, b.Flush()); err == nil && rejects > 0 {
		return errNeedsAttention
	}
	return err
}

// csvPrinter prints each output's rows under a header, and under a title if it is a branch's or a route's.
func csvPrinter(out io.Writer) func(inspect.PreviewRow) error {
	var last *inspect.PreviewRow
	w := csv.NewWriter(out)
	return func(row inspect.PreviewRow) error {
		var names, texts []string
		for _, cell := range row.Cells {
			names, texts = append(names, reject.Printable(cell.Name)), append(texts, reject.Printable(cell.Text))
		}
		lines := [][]string{texts}
		if last == nil || last.Branch != row.Branch || last.Route != row.Route {
			lines = [][]string{names, texts}
			if last != nil {
				fmt.Fprintln(out)
			}
			if title := strings.TrimSpace(row.Branch + " " + row.Route); title != "" {
				fmt.Fprintln(out, "#", title)
			}
		}
		last = &row
		return w.WriteAll(lines)
	}
}

// printPreviewJSON prints a row's columns in order, after its branch and its route if it has those.
func printPreviewJSON(out io.Writer, row inspect.PreviewRow) error {
	cells := row.Cells
	for _, own := range []inspect.Cell{{Name: "route", Value: row.Route}, {Name: "branch", Value: row.Branch}} {
		for slices.ContainsFunc(cells, func(c inspect.Cell) bool { return c.Name == own.Name }) {
			own.Name = "_" + own.Name
		}
		if own.Value != "" {
			cells = slices.Insert(cells, 0, own)
		}
	}
	var members []string
	for _, cell := range cells {
		name, _ := json.Marshal(cell.Name) // any text can be
		value, err := json.Marshal(inspect.JSONValue(cell))
		if err != nil {
			return err
		}
		members = append(members, string(name)+":"+string(value))
	}
	_, err := fmt.Fprintf(out, "{%s}\n", strings.Join(members, ","))
	return err
}
