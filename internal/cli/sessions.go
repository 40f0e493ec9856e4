package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record/reject"
)

type sessionsCommand struct {
	List listSessionsCommand `cmd:"" default:"withargs" help:"List the open sessions and windows."`
	Show showSessionCommand  `cmd:"" help:"Show what one key has open, and when that will close."`
}

type sessionFlags struct {
	workflowFlags
	JSON bool `help:"Print one JSON object a line."`
}

// print prints the sessions whose keys start with some values, and counts them.
func (f *sessionFlags) print(
	ctx context.Context, out io.Writer, key []string, show func(inspect.Session) string,
) (n int, err error) {
	b := bufio.NewWriter(out)
	err = f.withOperator(ctx, func(w operator, o node.Options) error {
		return w.Sessions(ctx, o, func(s inspect.Session) error {
			n++
			if f.JSON {
				return errors.Join(printJSON(b, sessionJSON(s)), ctx.Err())
			}
			_, err := fmt.Fprintln(b, show(s))
			return errors.Join(err, ctx.Err())
		}, key...)
	})
	return n, errors.Join(err, b.Flush())
}

func sessionJSON(s inspect.Session) any {
	object := func(cells []inspect.Cell) map[string]any {
		values := map[string]any{}
		for _, c := range cells {
			values[c.Name] = inspect.JSONValue(c)
		}
		return values
	}
	return struct {
		Aggregate  int            `json:"aggregate"`
		Branch     string         `json:"branch,omitempty"`
		Key        map[string]any `json:"key"`
		Values     map[string]any `json:"values"`
		First      time.Time      `json:"first,omitzero"`
		Last       time.Time      `json:"last,omitzero"`
		Arrived    time.Time      `json:"arrived"`
		SinceBatch uint64         `json:"since_batch"`
		ClosesAt   time.Time      `json:"closes_at,omitzero"`
		ClosesBy   string         `json:"closes_by,omitempty"`
		TimesOutAt time.Time      `json:"times_out_at,omitzero"`
		Partition  int            `json:"partition"`
	}{
		s.Aggregate, s.Branch, object(s.Key), object(s.Values), s.First, s.Last, s.Arrived, s.SinceBatch, s.ClosesAt,
		s.ClosesBy, s.TimesOutAt, s.Partition,
	}
}

type listSessionsCommand struct{ sessionFlags }

func (c *listSessionsCommand) Run(ctx context.Context, out io.Writer) error {
	_, err := c.print(ctx, out, nil, func(s inspect.Session) string {
		var pairs []string
		for _, cell := range slices.Concat(s.Key, s.Values) {
			pairs = append(pairs, cell.Name+"="+cell.Text)
		}
		return reject.Printable(inspect.InBranch(s.Branch, strings.Join(pairs, " ")))
	})
	return err
}

type showSessionCommand struct {
	sessionFlags
	Key []string `arg:"" sep:"none" help:"The values of the by fields, in order. The first few will do."`
}

func (c *showSessionCommand) Run(ctx context.Context, out io.Writer) error {
	n, err := c.print(ctx, out, c.Key, func(s inspect.Session) string {
		var t table
		if s.Branch != "" {
			t.row("in the branch", s.Branch)
		}
		for _, cell := range slices.Concat(s.Key, s.Values) {
			t.row(cell.Name, cell.Text)
		}
		if !s.First.IsZero() {
			t.row("records dated", s.First.Format(time.RFC3339)+" to "+s.Last.Format(time.RFC3339))
		}
		t.row(
			"open",
			fmt.Sprintf("since batch %d, in aggregate %d, partition %d", s.SinceBatch, s.Aggregate, s.Partition),
		)
		t.row("last arrival", s.Arrived)
		if s.ClosesBy != "" {
			t.row("closes", fmt.Sprintf("by %s, at the record time %s", s.ClosesBy, s.ClosesAt.Format(time.RFC3339)))
		}
		if !s.TimesOutAt.IsZero() {
			t.row("times out", s.TimesOutAt)
		}
		return t.String()
	})
	if err == nil && n == 0 {
		err = errs.Newf(errs.ErrMistake, "nothing is open for %q; `weir sessions list` shows the keys", c.Key)
	}
	return err
}
