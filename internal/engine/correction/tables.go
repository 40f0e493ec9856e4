package correction

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
)

// Batches that run again reach no table, so all of their rows pass. Once a correction is decided, it is too late
// for a table to refuse one. So the signed rows are first rehearsed in the tables. If any is refused, the batches
// run once more, with that row as a reject.

// errRefusedRows means that they must.
var errRefusedRows = errors.New("tables keep refusing further rows")

func (o *outlet) isTable() bool { return o.getsRows() && o.to.IsTable() }

// rehearse tries the signed rows in their tables. It adds those that are refused to the amendment.
func (p *pass) rehearse(ctx context.Context, d *diff, outlets []*outlet) error {
	var all []sink.Rehearsal
	refused := map[*target]map[uint64][]string{}
	for _, o := range outlets {
		if !o.isTable() {
			continue
		}
		encoder := worker.SignedEncoder(*o.to, o.columns)
		r := sink.Rehearsal{Output: sink.Output{Forward: *o.to, Label: o.Label, Encoder: encoder, Signed: true}}
		r.Each = func(visit func([]record.Value, uint64) error) error {
			columns := encoder.Columns()[:len(o.Columns)]
			return o.eachKept(func(row []record.Value) error { return visit(row, worker.SumOf(columns, row)) })
		}
		reasons := map[uint64][]string{}
		if !o.Listing {
			r.Refused = func(sum uint64, reason string) { reasons[sum] = append(reasons[sum], reason) }
		}
		all, refused[o.target] = append(all, r), reasons
	}
	err := sink.Rehearse(ctx, p.catalog.Settings.WorkflowID, all)
	if errors.Is(err, sink.ErrMisfit) {
		return refuse("%v", err)
	}
	if err != nil {
		return err
	}
	return p.noteRefused(d, refused)
}

// keepForRehearsal adds the outlet's frame, after its size (4), to a file in some folder.
func (o *outlet) keepForRehearsal(dir string) (err error) {
	if o.tried == nil {
		if o.tried, err = fsutil.Scratch(dir); err != nil {
			return err
		}
	}
	_, err = o.tried.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(o.frame))), o.frame...))
	return err
}

// eachKept visits the rows of those frames.
func (o *outlet) eachKept(visit func([]record.Value) error) error {
	row, kept := make([]record.Value, len(o.columns)), io.NewSectionReader(o.tried, 0, math.MaxInt64)
	for {
		var size uint32
		if err := binary.Read(kept, binary.LittleEndian, &size); err != nil {
			return ignore(err, io.EOF)
		}
		data := make([]byte, size)
		if _, err := io.ReadFull(kept, data); err != nil {
			return err
		}
		message, _ := frame.Parse(data) // keepSigned has made it
		_, packed, err := message.Signed()
		for err == nil && len(packed) > 0 {
			for i := 0; err == nil && i < len(row); i++ {
				packed, err = row[i].Unpack(packed)
			}
			if err == nil {
				err = visit(row)
			}
		}
		if err != nil {
			return err
		}
	}
}

func closeOutlets(outlets []*outlet) {
	for _, o := range outlets {
		if o.tried != nil {
			_ = o.tried.Close() // it has no name, and nothing that is needed
		}
	}
}

// noteRefused finds the batch of each row that was refused. Of rows that are alike, the latest are.
func (p *pass) noteRefused(d *diff, refused map[*target]map[uint64][]string) (result error) {
	for _, v := range slices.Backward(d.versions) {
		if v.sign < 0 || !slices.ContainsFunc(v.targets, func(t *target) bool { return len(refused[t]) > 0 }) {
			continue
		}
		columns, row := make([][]encode.Column, len(v.outputs)), []record.Value{}
		for i, o := range v.outputs {
			columns[i] = worker.SignedEncoder(asCSV, o.Columns).Columns()
		}
		err := v.eachRow(func(output int, packed []byte) error {
			left := refused[v.targets[output]]
			row = slices.Grow(row[:0], len(columns[output]))[:len(columns[output])]
			if err := unpack(packed, row); err != nil || len(left) == 0 {
				return err
			}
			sum := worker.SumOf(columns[output], row)
			if len(left[sum]) == 0 || v.outputs[output].Kind != history.ToTable {
				return nil
			}
			p.a.refuseRow(v.Number, worker.RowSum{Place: v.outputs[output].Place, Sum: sum}, left[sum][0])
			left[sum], result = left[sum][1:], errRefusedRows
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, left := range refused {
		for _, reasons := range left {
			if len(reasons) > 0 && result == nil { // as one that takes another back, or was first sent elsewhere
				return refuse("%s", reasons[0])
			}
		}
	}
	return result
}

func (a *amendment) refuseRow(batch uint64, row worker.RowSum, reason string) {
	if a.refused == nil {
		a.refused = map[uint64]map[worker.RowSum][]string{}
	}
	if a.refused[batch] == nil {
		a.refused[batch] = map[worker.RowSum][]string{}
	}
	a.refused[batch][row] = append(a.refused[batch][row], reason)
}

// holdRefused has the rows that tables have refused be rejects again, in a batch that is run just as it stands.
func (p *pass) holdRefused(number uint64, script *worker.Script) error {
	planned := p.collector.Plan
	if !planned.HasTables() {
		return nil
	}
	rejects, err := p.view(p.Topics.Rejects(), 0)
	if err != nil {
		return err
	}
	hold := func(r *catalog.Listed) error {
		segment := planned.Named(r.Place)
		if segment == nil || segment.Kind != plan.Table {
			return nil
		}
		spot, subject := worker.Spot{Segment: segment.Index}, worker.Subject{Row: xxh3.Hash(r.Raw)}
		if r.From != nil {
			subject.Origin = *r.From
		}
		if script.Holds[spot] == nil {
			script.Holds[spot] = map[worker.Subject]*worker.Hold{}
		}
		script.Holds[spot][subject] = &worker.Hold{Reason: r.Reason}
		return nil
	}
	_, err = p.catalog.Rejects(rejects).Walk(catalog.Filter{Batch: number}, catalog.Walk{}, hold)
	return err
}
