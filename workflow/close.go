package workflow

import (
	"context"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/collector"
)

// Flush closes every open session and window, and publishes their rows. It collects no file.
// It leaves the windows of `close: manual` to [Workflow.CloseThrough].
func (w *Workflow) Flush(ctx context.Context, o Options) (Summary, error) {
	summary, err := w.inner.Close(ctx, o.internal(), collector.Closing{})
	return Summary(summary), err
}

// FlushKeys is like Flush, for some keys of a branch, or with no name, of all. A key is the
// values of the `by` fields, or the first few. With no keys it flushes all of the branch.
func (w *Workflow) FlushKeys(ctx context.Context, o Options, branch string, keys ...[]string) (Summary, error) {
	if branch == "" && len(keys) == 0 { // an empty list must not flush everything
		return Summary{}, errs.Newf(errs.ErrMistake, "FlushKeys needs a branch or a key")
	}
	summary, err := w.inner.Close(ctx, o.internal(), collector.Closing{Keys: keys, Branch: branch})
	return Summary(summary), err
}

// CloseThrough closes the windows that end by a time, in a branch, or with no name, in all. Later records for
// them are late. The time is a date or a timestamp; if it names no zone, each window reads it in its own.
func (w *Workflow) CloseThrough(ctx context.Context, o Options, branch, through string) (Summary, error) {
	if through == "" {
		return Summary{}, errs.Newf(errs.ErrMistake, "CloseThrough needs a date or a time")
	}
	summary, err := w.inner.Close(ctx, o.internal(), collector.Closing{Through: through, Branch: branch})
	return Summary(summary), err
}

// PreviewRow is a row that an output would get.
type PreviewRow struct {
	Branch string `json:"branch,omitempty"`
	Route  string `json:"route,omitempty"` // the destination, if the row would take a route
	Cells  []Cell `json:"cells"`
}

// Preview visits the rows that closing everything now would give, through all later steps, and those that a
// step would reject. It changes nothing. Each condition is written FIELD=VALUE. With those on the first
// `by` fields, it reads no other group.
func (w *Workflow) Preview(
	ctx context.Context, o Options, row func(PreviewRow) error, rejected func(Reject) error, where ...string,
) error {
	return w.inner.Preview(ctx, o.internal(), inspect.PreviewQuery{Where: where}, inspect.Previewer{
		Row: func(r inspect.PreviewRow) error {
			return row(PreviewRow{r.Branch, r.Route, convertAll(r.Cells, func(c inspect.Cell) Cell { return Cell(c) })})
		},
		Reject: func(r inspect.PreviewReject) error {
			return rejected(Reject{Branch: r.Branch, Reason: r.Reason, Raw: []byte(r.Raw)})
		},
	})
}
