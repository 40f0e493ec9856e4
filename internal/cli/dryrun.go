package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record/reject"
)

func (c *runCommand) Validate() error {
	switch {
	case c.File != "" && !c.DryRun:
		return errors.New("a file to read goes with --dry-run; a real run reads collect.from")
	case c.DryRun && c.Watch:
		return errors.New("--dry-run cannot go with --watch")
	}
	return nil
}

func (c *runCommand) dryRun(ctx context.Context, out io.Writer) error {
	w, err := node.Load(c.Workflow)
	if err != nil {
		return err
	}
	b := bufio.NewWriter(out)
	t := &terminal{}
	shown := io.Writer(b)
	rejects := 0
	if c.JSON {
		shown = io.Discard
	}
	o := c.options(t)
	o.Logger = t.logger("error", c.LogFormat) // rejects are shown below
	summary, err := w.DryRun(ctx, o, c.File,
		func(place string, text io.Reader) error {
			fmt.Fprintf(shown, "would write to %s:\n", place)
			return showLines(shown, text, c.Lines)
		},
		func(r inspect.Reject) error {
			rejects++
			if rejects == 1 {
				fmt.Fprintln(shown, "would reject:")
			}
			if rejects > c.Lines && c.Lines > 0 {
				return nil
			}
			return writeReject(shown, r)
		})
	if err != nil {
		return err
	}
	fmt.Fprint(shown, "\n"[:min(rejects, 1)], "a dry run, with no earlier state and a flush at the end; "+
		"nothing was stored\n", summary)
	if c.JSON {
		err = printJSON(b, summary)
	}
	if err = errors.Join(err, b.Flush()); err == nil && summary.NeedsAttention() {
		return errNeedsAttention
	}
	return err
}

func showLines(out io.Writer, text io.Reader, most int) error {
	lines := 0
	r := bufio.NewReader(text)
	for {
		line, err := r.ReadString('\n')
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		lines++
		if lines <= most || most == 0 {
			fmt.Fprintln(out, reject.Printable(strings.TrimSuffix(line, "\n")))
		}
	}
	if most > 0 && lines > most {
		fmt.Fprintf(out, "... and %s more %s\n",
			humanize.Comma(int64(lines-most)), english.PluralWord(lines-most, "line", ""))
	}
	_, err := fmt.Fprintln(out)
	return err
}
