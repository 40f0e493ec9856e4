package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record/reject"
)

type auditCommand struct {
	workflowFlags
	Batch uint64 `help:"Only this batch." placeholder:"N"`
	JSON  bool   `help:"Print one JSON object."`
}

func (c *auditCommand) Run(ctx context.Context, out io.Writer) error {
	var a *inspect.Audit
	err := c.withOperator(ctx, func(w operator, o node.Options) (err error) {
		a, err = w.Audit(ctx, o, c.Batch)
		return err
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, a)
	}
	b := bufio.NewWriter(out)
	if len(a.Batches) == 0 {
		fmt.Fprintln(b, "no batches")
	}
	for i, m := range a.Batches {
		fmt.Fprint(b, "\n"[:min(i, 1)])
		showBatch(b, m)
	}
	showOutsideBatches(b, a)
	return b.Flush()
}

var recordsHeader = []any{"READ", "FILTERED", "REJECTED", "DUPLICATES", "ACCEPTED"}

func recordCells(r catalog.Records) []any {
	return []any{r.Read, r.Filtered, r.Rejected, r.Duplicates, r.Accepted}
}

func inputCells(in catalog.Input) []any {
	if in.DuplicateOf != "" {
		return append(recordCells(in.Records), "duplicate of "+in.DuplicateOf)
	}
	return recordCells(in.Records)
}

func showBatch(out io.Writer, m *catalog.Manifest) {
	kind, state := m.Kind, "balances"
	if m.Flush {
		kind = strings.TrimPrefix(kind+" and flush", "tick and ")
	}
	if m.ClosedThrough != "" {
		kind = "close through " + m.ClosedThrough
	}
	if !m.Finished {
		state = "not finished"
	}
	fmt.Fprintf(out, "batch %d, %s, %s: %s\n", m.Batch, m.Clock.Format(time.RFC3339), kind, state)
	showCorrection(out, m)
	var t table
	if len(m.Inputs) > 0 {
		t.row(append([]any{"  INPUT"}, recordsHeader...)...)
		for _, in := range m.Inputs {
			t.row(append([]any{"  " + in.Name}, inputCells(in)...)...)
		}
	}
	if len(m.Inputs) > 1 {
		t.row(append([]any{"  all"}, recordCells(m.Records)...)...)
	}
	fmt.Fprint(out, &t)
	for _, in := range m.Inputs {
		if in.Conflicts > 0 {
			fmt.Fprintf(out, "  %s among the duplicates of %s\n",
				english.Plural(int(in.Conflicts), "conflict", ""), reject.Printable(in.Name))
		}
	}
	t = table{}
	for i, l := range m.Lookups {
		if i == 0 {
			t.row("  LOOKUP", "SHA-256")
		}
		t.row("  "+l.Name, l.SHA256)
	}
	fmt.Fprint(out, &t)
	t = table{}
	for i, b := range m.Branches {
		if i == 0 {
			t.row(slices.Concat([]any{"  BRANCH"}, recordsHeader, []any{"WRITTEN"})...)
		}
		t.row("  "+b.Name, b.Read, b.Filtered, b.Rejected, b.Duplicates, b.Accepted, b.Written)
	}
	fmt.Fprint(out, &t)
	t = table{}
	for i, r := range m.Aggregates {
		if i == 0 {
			t.row("  ROWS OF", "MADE", "REPLAYED", "FILTERED", "REJECTED", "PASSED", "OPEN")
		}
		name := strings.TrimSuffix(fmt.Sprint("  ", cmp.Or(r.Step, "aggregate"), " ", i+1, " in ", r.Branch), " in ")
		cells := []any{name, r.Made, r.Replayed, r.Filtered, r.Rejected, r.Passed, r.Open}
		if r.Duplicates > 0 {
			cells = append(cells, "and "+english.Plural(int(r.Duplicates), "duplicate", ""))
		}
		t.row(cells...)
	}
	fmt.Fprint(out, &t)
	t = table{}
	for i, c := range m.Totals {
		if i == 0 {
			t.row(
				"  TOTAL OF",
				"OPEN BEFORE",
				"READ",
				"ADJUSTED",
				"FILTERED",
				"REJECTED",
				"DUPLICATES",
				"WRITTEN",
				"OPEN AFTER",
			)
		}
		t.row(
			strings.TrimSuffix("  "+c.Field+" in "+c.Branch, " in "),
			c.Open.Sub(c.Opened.Decimal),
			c.Read,
			c.Adjusted,
			c.Filtered,
			c.Rejected,
			c.Duplicates,
			c.Written,
			c.Open,
		)
	}
	fmt.Fprint(out, &t)
	t = table{}
	for i, o := range m.Outputs {
		if i == 0 {
			t.row("  OUTPUT", "ROWS", "BYTES")
		}
		t.row("  "+o.Name, o.Rows, o.Bytes)
	}
	fmt.Fprint(out, &t)
}

// showCorrection says what a batch has corrected, and what has corrected it.
func showCorrection(out io.Writer, m *catalog.Manifest) {
	if len(m.CorrectedBy) > 0 {
		fmt.Fprintln(out, "  as it was published; since corrected in", listBatches(m.CorrectedBy))
	}
	c := m.Correction
	if c == nil {
		return
	}
	line := strings.ReplaceAll(strings.Join(c.Causes, " and "), "_", "-")
	line = strings.TrimSuffix(fmt.Sprintf("  %s from batch %d by %s", line, c.Since, c.By), " by ")
	fmt.Fprintln(out, reject.Printable(strings.TrimSuffix(line+": "+c.Note, ": ")))
	showChanges(out, "  ", c)
	fmt.Fprintln(out, "  the figures below are differences")
}

func listBatches(numbers []uint64) string {
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ", ")
	return english.PluralWord(len(numbers), "batch", "") + " " + list
}

// objectOf says what an action was done to, if anything, with a space after it.
func objectOf(action *catalog.Action) string {
	if action.Kind == catalog.Adopted {
		return english.Plural(action.Files, "file", "") + " "
	}
	if action.Kind == catalog.Acknowledged {
		return "the gap " + reject.Printable(strings.Join(action.Names, ", ")) + " "
	}
	if action.Files > 0 && action.Names != nil {
		return reject.Printable(strings.Join(action.Names, ", ")) + " "
	}
	if len(action.Of) == 0 {
		return ""
	}
	if action.Kind == catalog.Corrections {
		return listBatches(action.Of) + " put right by a "
	}
	return fmt.Sprintf("%s of %s ", english.Plural(action.Rejects, "reject", ""), listBatches(action.Of))
}

// showOutsideBatches shows what belongs to no batch.
func showOutsideBatches(out io.Writer, a *inspect.Audit) {
	var lines []string
	for _, action := range a.Actions {
		line := fmt.Sprintf("action %d, %s: %s%s",
			action.Number, action.At.Format(time.RFC3339), objectOf(action), strings.ReplaceAll(action.Kind, "_", " "))
		if action.Batch > 0 {
			line += fmt.Sprint(" in batch ", action.Batch)
		}
		line = strings.TrimSuffix(line+" by "+action.By, " by ")
		lines = append(lines, strings.TrimSuffix(line+": "+action.Note, ": "))
	}
	if a.OpenRejects > 0 {
		lines = append(lines, english.Plural(int(a.OpenRejects), "reject", "")+" neither replayed nor written off")
	}
	for _, gap := range a.Gaps {
		lines = append(lines, "missing from the sequence: "+gap.String())
	}
	for _, name := range a.RejectedFiles {
		lines = append(lines, "rejected, and in no batch: "+name)
	}
	for i, line := range lines {
		fmt.Fprint(out, "\n"[min(i, 1):], reject.Printable(line), "\n")
	}
}
