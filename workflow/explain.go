package workflow

import (
	"context"
	"encoding/json"
	"io"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/engine/correction"
)

// Export writes the rows of an output as they now stand, as CSV. The output is a branch, a route or a destination.
// With no name it is the workflow's forward.
func (w *Workflow) Export(ctx context.Context, o Options, output string, to io.Writer) (Coverage, error) {
	covered, err := w.inner.Export(ctx, o.internal(), correction.Query{Output: output}, to)
	return Coverage{covered.Since, covered.Missing}, err
}

// Explain visits the published rows that meet some conditions, each written FIELD=VALUE, with the records behind them.
func (w *Workflow) Explain(
	ctx context.Context, o Options, visit func(Explanation) error, where ...string,
) (Coverage, error) {
	covered, err := w.inner.Explain(ctx, o.internal(), correction.Query{Where: where},
		func(e *correction.Explanation) error { return visit(explanationOf(e)) })
	return Coverage{covered.Since, covered.Missing}, err
}

// Find visits the input records that meet such conditions, with what became of them.
func (w *Workflow) Find(ctx context.Context, o Options, visit func(Found) error, where ...string) (Coverage, error) {
	covered, err := w.inner.Find(ctx, o.internal(), correction.Query{Where: where},
		func(f *correction.Found) error { return visit(foundOf(f)) })
	return Coverage{covered.Since, covered.Missing}, err
}

// Coverage says which batches an answer is from.
type Coverage struct {
	// Since is the first batch in history if earlier ones have left that, and otherwise 0.
	Since uint64 `json:"since,omitempty"`

	// Missing says why each input file could not be searched, of those that could not.
	Missing []string `json:"missing,omitempty"`
}

// Explanation is a row as it now stands, and the records behind it.
type Explanation struct {
	Output string `json:"output"` // its destination
	Batch  uint64 `json:"batch"`
	Row    []Cell `json:"row"`

	// Sums is what the records add up to: the last aggregate's values, before any later step has changed them.
	Sums    []Cell         `json:"sums,omitempty"`
	Records []Contribution `json:"records"`
}

// Contribution is a record's part in a row.
type Contribution struct {
	Batch uint64 `json:"batch,omitempty"` // that counts it
	File  string `json:"file"`
	Line  int64  `json:"line"`
	Raw   string `json:"raw"`

	// Note says what it is, if it is no record of the row's own time.
	Note string `json:"note,omitempty"`

	// Added is its share of each value that adds up, and Offered what it gave to each of the others, such as a max.
	Added      []Cell         `json:"added,omitempty"`
	Offered    []Cell         `json:"offered,omitempty"`
	References []ReferenceRow `json:"references,omitempty"`
}

// ReferenceRow is a row of a reference file, as the batch had it, in the columns that a step reads.
type ReferenceRow struct {
	File string `json:"file"`
	Row  []Cell `json:"row"`
}

// Found is an input record, and what became of it in one batch.
type Found struct {
	Batch  uint64 `json:"batch"`
	File   string `json:"file"`
	Line   int64  `json:"line"`
	Raw    string `json:"raw"`
	Fate   string `json:"fate"` // accepted, filtered, rejected, duplicate or backed_out
	Reason string `json:"reason"`

	// Outcomes has each of its ways, where routes, branches or explode have given it several.
	Outcomes []Outcome `json:"outcomes,omitempty"`
}

// Outcome is the end of one of a record's ways.
type Outcome struct {
	Branch string `json:"branch,omitempty"`
	Fate   string `json:"fate"`
	Reason string `json:"reason"`

	// Conflict means that it is a duplicate which differs from the record kept.
	Conflict bool `json:"conflict,omitempty"`
}

func cellsOf(cells []correction.Cell) []Cell {
	return convertAll(cells, func(c correction.Cell) Cell {
		if _, isDecimal := c.Value.(json.Number); isDecimal {
			c.Value, _ = udecimal.Parse(c.Text) // which a decimal has given
		}
		return Cell(c)
	})
}

func explanationOf(e *correction.Explanation) Explanation {
	referenceOf := func(r correction.ReferenceRow) ReferenceRow { return ReferenceRow{r.File, cellsOf(r.Row)} }
	records := convertAll(e.Records, func(c correction.Contribution) Contribution {
		return Contribution{
			c.Batch, c.File, c.Line, c.Raw, c.Note, cellsOf(c.Added), cellsOf(c.Offered),
			convertAll(c.References, referenceOf),
		}
	})
	return Explanation{e.Output, e.Batch, cellsOf(e.Row), cellsOf(e.Sums), records}
}

func foundOf(f *correction.Found) Found {
	outcomes := convertAll(f.Outcomes, func(o correction.Outcome) Outcome {
		return Outcome{o.Branch, o.Fate, o.Reason, o.Conflict}
	})
	return Found{f.Batch, f.File, f.Line, f.Raw, f.Fate, f.Reason, outcomes}
}
