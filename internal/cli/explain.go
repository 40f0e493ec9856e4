package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/engine/correction"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record/reject"
)

type explainCommand struct {
	searchFlags
	Where  []string `arg:"" sep:"none" name:"field=value" help:"The rows with these values."`
	Output string   `help:"Only the rows of this branch, route or destination." placeholder:"NAME"`
	JSON   bool     `help:"Print one JSON object a line, for each record behind each row."`
}

func (c *explainCommand) Run(ctx context.Context, out io.Writer) error {
	rows := 0
	err := c.search(ctx, out, func(w operator, o node.Options, out io.Writer) (correction.Coverage, error) {
		q := correction.Query{Where: c.Where, Output: c.Output}
		return w.Explain(ctx, o, q, func(e *correction.Explanation) error {
			rows++
			if c.JSON {
				return printExplanation(out, rows, e)
			}
			_, err := fmt.Fprint(out, "\n"[:min(rows-1, 1)], showExplanation(e))
			return err
		})
	})
	if err == nil && rows == 0 {
		fmt.Fprintln(os.Stderr, "No published row has those values. `weir preview` shows the rows that are still open.")
	}
	return err
}

// cells are a JSON object that keeps their order.
type cells []correction.Cell

func (all cells) MarshalJSON() ([]byte, error) {
	var members [][]byte
	for _, c := range all {
		name, _ := json.Marshal(c.Name) // any text can be
		value, err := json.Marshal(c.Value)
		if err != nil {
			return nil, err
		}
		members = append(members, slices.Concat(name, []byte(":"), value))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

func (all cells) String() string {
	var pairs []string
	for _, c := range all {
		pairs = append(pairs, c.Name+"="+c.Text)
	}
	return strings.Join(pairs, " ")
}

func printExplanation(out io.Writer, number int, e *correction.Explanation) error {
	type reference struct {
		File string `json:"file"`
		Row  cells  `json:"row"`
	}
	return each(e.Records, func(r correction.Contribution) error {
		references := []reference{}
		for _, used := range r.References {
			references = append(references, reference{used.File, used.Row})
		}
		return printJSON(out, struct {
			File       string      `json:"file"`
			Line       int64       `json:"line"`
			Batch      uint64      `json:"batch,omitempty"`
			Raw        string      `json:"raw"`
			Note       string      `json:"note,omitempty"`
			Added      cells       `json:"added"`
			Offered    cells       `json:"offered,omitempty"`
			References []reference `json:"references"`
			Output     string      `json:"output"`
			RowNumber  int         `json:"row_number"`
			Row        cells       `json:"row"`
		}{r.File, r.Line, r.Batch, r.Raw, r.Note, r.Added, r.Offered, references, e.Output, number, e.Row})
	})
}

// showExplanation is a table of the records, with their reference rows as footnotes.
func showExplanation(e *correction.Explanation) string {
	var columns []string
	for _, r := range e.Records {
		for _, c := range slices.Concat(e.Sums, r.Offered) {
			if !slices.Contains(columns, c.Name) {
				columns = append(columns, c.Name)
			}
		}
	}
	var t table
	row := func(first string, values []correction.Cell, rest ...any) {
		line := []any{"  " + first}
		for _, name := range columns {
			line = append(line, "")
			if i := slices.IndexFunc(values, func(c correction.Cell) bool { return c.Name == name }); i >= 0 {
				line[len(line)-1] = values[i].Text
			}
		}
		t.row(append(line, rest...)...)
	}
	var names []correction.Cell
	for _, name := range columns {
		names = append(names, correction.Cell{Name: name, Text: name})
	}
	row("RECORD", names, "USED", "TEXT")

	var footnotes []string
	numbers := map[string]int{}
	for _, r := range e.Records {
		marks := ""
		for _, used := range r.References {
			text := used.File + ": " + cells(used.Row).String()
			if numbers[text] == 0 {
				numbers[text] = len(numbers) + 1
				footnotes = append(footnotes, fmt.Sprintf("  [%d] %s\n", numbers[text], reject.Printable(text)))
			}
			marks += fmt.Sprintf("[%d]", numbers[text])
		}
		place, text := fmt.Sprint(r.File, ":", r.Line), excerpt([]byte(r.Raw))
		if r.File == "" {
			place, text = "-", r.Note
		} else if r.Note != "" {
			text += " (" + r.Note + ")"
		}
		row(place, slices.Concat(r.Added, r.Offered), cmp.Or(marks, "-"), text)
	}
	if len(e.Sums) > 0 {
		row(english.Plural(len(e.Records), "record", ""), e.Sums)
	}
	title := fmt.Sprintf("%s, batch %d: %s", e.Output, e.Batch, cells(e.Row))
	return reject.Printable(title) + "\n" + t.String() + strings.Join(footnotes, "")
}
