package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/record/reject"
)

func printJSON(out io.Writer, v any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// printSummary prints what a command has done, and gives the error for its exit status.
func printSummary(out io.Writer, file string, asJSON bool, headline string, s inspect.Summary) (err error) {
	switch {
	case asJSON:
		err = printJSON(out, s)
	case headline == "":
		_, err = fmt.Fprint(out, s)
	case s == (inspect.Summary{OpenSessions: s.OpenSessions}):
		_, err = fmt.Fprintln(out, headline)
	default:
		_, err = fmt.Fprint(out, headline, "\n", s)
	}
	if err != nil || !s.NeedsAttention() {
		return err
	}
	if s.HasRejects() {
		fmt.Fprintf(os.Stderr, "To see what was rejected: weir rejects list %s\n", file)
	}
	if s.Conflicts > 0 {
		fmt.Fprintf(os.Stderr, "To see the duplicates that differ: weir duplicates --conflicts %s\n"+
			"They are not counted. To have the later of each count, set dedup.conflicts: last and run `weir rerun`; "+
			"a replayed reject never wins. To accept the first, set it to first. "+
			"If a whole file was wrong, `weir back-out` withdraws it.\n", file)
	}
	return errNeedsAttention
}

// table is text in columns.
type table struct{ text strings.Builder }

func (t *table) row(cells ...any) {
	for i, cell := range cells {
		switch v := cell.(type) {
		case int64:
			cell = humanize.Comma(v)
		case time.Time:
			cell = v.UTC().Format(time.RFC3339)
			if v.IsZero() {
				cell = "-"
			}
		}
		t.text.WriteString("\t"[:min(i, 1)] + reject.Printable(fmt.Sprint(cell)))
	}
	t.text.WriteByte('\n')
}

// String ends with a newline, and no line has spaces at its end.
func (t *table) String() string {
	var aligned, trimmed strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(w, t.text.String()) // a Builder takes everything
	_ = w.Flush()
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}
