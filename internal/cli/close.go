package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/node"
)

// closingFlags are what flush and close share.
type closingFlags struct {
	workflowFlags
	workFlags
	Branch string `help:"Only in this branch." placeholder:"NAME"`
	JSON   bool   `help:"Print the summary as one JSON object."`
}

type flushCommand struct {
	closingFlags
	Key []string `arg:"" optional:"" sep:"none" help:"Only these keys: each the value of the first by field, or together the values of one key."`
}

func (c *flushCommand) Run(ctx context.Context, out io.Writer) error {
	var summary inspect.Summary
	err := c.withOperator(ctx, func(w operator, o node.Options) error {
		keys, err := c.keys(ctx, w, o)
		if err == nil {
			summary, err = w.Close(ctx, c.apply(o), collector.Closing{Keys: keys, Branch: c.Branch})
		}
		return err
	})
	if err != nil {
		return err
	}
	headline := "nothing is open now"
	if summary.OpenSessions > 0 {
		headline = "flushed; " + stillOpen(summary)
	}
	return printSummary(out, c.Workflow, c.JSON, headline, summary)
}

func stillOpen(s inspect.Summary) string {
	return "still open: " + english.Plural(int(s.OpenSessions), "session or window", "sessions or windows")
}

// keys reads the arguments as one key if that is open, and otherwise as a key each.
func (c *flushCommand) keys(ctx context.Context, w operator, o node.Options) (keys [][]string, _ error) {
	longest := 0                // key among the sessions that have been found
	fields := map[string]bool{} // that their keys start with, in branches
	isOpen := func(key ...string) (found bool, err error) {
		err = w.Sessions(ctx, o, func(s inspect.Session) error {
			if plan.IsWithin(s.Branch, c.Branch) {
				found, longest = true, max(longest, len(s.Key))
				if s.Branch != "" {
					fields[s.Key[0].Name] = true
				}
			}
			return nil
		}, key...)
		if err == nil && len(fields) > 1 && c.Branch == "" {
			err = errs.Newf(errs.ErrMistake, "these keys are open as values of %s, so it is not clear which to flush; "+
				"pick one with --branch", strings.Join(slices.Sorted(maps.Keys(fields)), " and of "))
		}
		return found, err
	}
	if c.Key == nil {
		return nil, nil
	}
	if whole, err := isOpen(c.Key...); whole || err != nil {
		return [][]string{c.Key}, err
	}
	var closed []string
	for _, value := range c.Key {
		found, err := isOpen(value)
		if err != nil {
			return nil, err
		}
		if !found {
			closed = append(closed, value)
		}
		keys = append(keys, []string{value})
	}
	if closed != nil && longest > 1 { // it may be a later field's, misspelt, and the rest would flush too much
		return nil, errs.Newf(errs.ErrMistake,
			"nothing is open for %q, nor for %q alone; `weir sessions list` shows the keys",
			c.Key, closed[0])
	}
	for _, value := range closed {
		fmt.Fprintf(os.Stderr, "nothing is open for %q\n", value)
	}
	return keys, nil
}

type closeCommand struct {
	closingFlags
	Through string `required:"" help:"A date or a time, such as 2026-11-01 for October. With no zone, each window reads it in its own." placeholder:"TIME"`
}

func (c *closeCommand) Validate() error {
	if c.Workflow != "" && strings.TrimSpace(c.Through) == "" { // which must not pass for a flush
		return errors.New("--through needs a date or a time, such as 2026-11-01")
	}
	return nil
}

func (c *closeCommand) Run(ctx context.Context, out io.Writer) error {
	var summary inspect.Summary
	err := c.withOperator(ctx, func(w operator, o node.Options) (err error) {
		summary, err = w.Close(ctx, c.apply(o), collector.Closing{Through: c.Through, Branch: c.Branch})
		return err
	})
	if err != nil {
		return err
	}
	headline := "closed through " + c.Through
	if summary == (inspect.Summary{OpenSessions: summary.OpenSessions}) {
		headline += ", which gave no rows; " + stillOpen(summary)
	}
	return printSummary(out, c.Workflow, c.JSON, headline, summary)
}
