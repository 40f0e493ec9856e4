package inspect

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog/embedded"
)

// Preview is what closing everything now would give.
type Preview struct {
	Rows    []PreviewRow    `json:"rows"`
	Rejects []PreviewReject `json:"rejects" jsonschema:"the rows that a step would reject"`
}

// PreviewRow is a row that an output would get.
type PreviewRow struct {
	Branch string `json:"branch,omitempty"`
	Route  string `json:"route,omitempty" jsonschema:"the destination, if the row would take a route"`
	Cells  []Cell `json:"cells"`
}

// PreviewReject is a row that would be rejected.
type PreviewReject struct {
	Branch string `json:"branch,omitempty"`
	Reason string `json:"reason"`
	Raw    string `json:"raw"`
}

// PreviewQuery picks the rows of a preview. The zero value picks all.
type PreviewQuery struct {
	Branch string
	// Where is conditions, each written FIELD=VALUE. An output that lacks one of the fields is left out.
	Where []string
}

// Previewer is given a preview's rows, in the order of their outputs and keys, and its rejects.
type Previewer struct {
	Row    func(PreviewRow) error
	Reject func(PreviewReject) error
}

// Preview plans one. It refuses a workflow file that would misread the state.
func (r *Reader) Preview(q PreviewQuery, now time.Time) (*worker.Preview, error) {
	planned, err := r.Plan.Preview(q.Branch, q.Where)
	if err := cmp.Or(err, r.Catalog.CheckEdits(r.Plan)); err != nil {
		return nil, err
	}
	return worker.NewPreview(r.Plan, planned, r.Catalog, now), nil
}

// RunPreview works one out in memory, from the state that fill copies. If it must, it waits a while for a batch to end.
func RunPreview(
	ctx context.Context, v *worker.Preview, fill func(put func(key, value []byte) error) error, mask Mask, to Previewer,
) error {
	const tries, pause = 50, 200 * time.Millisecond
	for try := 1; ; try++ {
		err := tryPreview(ctx, v, fill, mask, to)
		if !errors.Is(err, worker.ErrMidBatch) || try == tries {
			return err
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func tryPreview(
	ctx context.Context, v *worker.Preview, fill func(put func(key, value []byte) error) error, mask Mask, to Previewer,
) (err error) {
	const memoryBytes = 64 << 20
	scratch, err := embedded.Open(vfs.NewMem(), "preview", embedded.Memory{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Close()) }()
	p := v.Plan
	columns := map[int][]encode.Column{}
	for output := range v.Wanted {
		columns[output] = p.Outputs[output].Encoder(nil).Columns()
	}
	return v.Run(ctx, scratch, worker.NewBudget(memoryBytes), fill, worker.Previewer{
		Row: func(output int, values []record.Value) error {
			o := p.Outputs[output]
			row := PreviewRow{Branch: p.Segments[o.Segment].Branch}
			if o.IsRoute() {
				row.Route = o.Place()
			}
			for _, c := range columns[output] {
				cell := Cell{c.Name, values[c.Slot].Any(), values[c.Slot].String()}
				if mask.hidesSlot(o.Segment, c.Slot) {
					cell.Value, cell.Text = secret.Hidden, secret.Hidden
				}
				row.Cells = append(row.Cells, cell)
			}
			return to.Row(row)
		},
		Reject: func(branch, reason string, row []byte) error {
			return to.Reject(PreviewReject{branch, mask.Reason(reason), mask.Record(string(row))})
		},
	})
}
