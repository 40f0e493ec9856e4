package correction

import (
	"context"
	"slices"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
)

// History keeps each correction's signed rows, so that a row can be shown with what it was before.

// RowCorrection is a correction that has changed a row, or others with its key.
type RowCorrection struct {
	Batch  uint64      `json:"batch"`
	At     time.Time   `json:"at"`
	Causes []string    `json:"causes"`
	By     string      `json:"by,omitempty"`
	Note   string      `json:"note,omitempty"`
	Rows   []Published `json:"rows" jsonschema:"its first 100 signed rows that have the key"`
}

// keepInHistory adds the row that the outlet has just taken to the history of the correction's batch.
func (p *pass) keepInHistory(ctx context.Context, o *outlet, number int) error {
	if o.Listing {
		return nil
	}
	if o.kept == nil {
		stream := history.Stream{Batch: p.a.own(), Kind: history.Signed, Writer: number}
		o.kept = p.Plan.HistoryIn(p.Topics).Writer(stream, &p.signed)
		o.kept.AddJSON(history.Output{Label: o.Label, Place: o.Place, Columns: o.Columns})
	}
	o.packed = pack(o.packed[:0], o.row[:len(o.columns)])
	o.kept.Add(o.packed)
	if o.kept.PendingBytes() < rewindCommitBytes {
		return nil
	}
	return p.flushHistory(ctx, o)
}

func (p *pass) flushHistory(ctx context.Context, o *outlet) error {
	if o.kept == nil {
		return nil
	}
	var txn txlog.Txn
	o.kept.Flush(&txn)
	return p.log.Send(ctx, &txn)
}

// eachSignedRow visits those of a batch, if it is a correction. A row is valid only during the call.
func (s *search) eachSignedRow(
	b *catalog.Batch, visit func(sign int, o history.Output, row []record.Value, hidden []bool) error,
) error {
	if b.History[history.Signed] == nil {
		return nil
	}
	versions, err := s.versionsBehind(b)
	if err != nil {
		return err
	}
	for _, writer := range b.History.Writers(history.Signed) {
		stream := history.Stream{Batch: b.Number, Kind: history.Signed, Writer: writer}
		o, err := s.history.OutputOf(stream, b.History)
		if err != nil {
			return err
		}
		if s.picked != nil && s.picked.Place != o.Place {
			continue
		}
		last := len(o.Columns)
		row, hidden := make([]record.Value, last+1), s.hiddenIn(o.Columns, versions...)
		if err := s.history.EachRowOf(stream, b.History, func(packed []byte) error {
			if err := unpack(packed, row); err != nil {
				return err
			}
			return visit(int(row[last].N), o, row[:last], hidden)
		}); err != nil {
			return err
		}
	}
	return nil
}

// versionsBehind returns a batch for each workflow that may have made a correction's rows, if any must be hidden.
// Nil stands for one that is not known.
func (s *search) versionsBehind(correction *catalog.Batch) ([]*catalog.Batch, error) {
	versions := []*catalog.Batch{correction}
	for i := 0; s.Hide && i < len(correction.Correction.Supersedes); i++ {
		b, err := s.catalog.LoadBatch(correction.Correction.Supersedes[i].Batch)
		if b == nil {
			return append(versions, nil), err
		}
		for _, version := range []*catalog.Batch{b, b.AsPublished()} {
			isKnown := func(other *catalog.Batch) bool { return other.Workflow == version.Workflow }
			if !slices.ContainsFunc(versions, isKnown) {
				versions = append(versions, version)
			}
		}
	}
	return versions, nil
}

// correctionsOf returns those that have signed rows with a row's key.
func (s *search) correctionsOf(row *wantedRow) (all []RowCorrection, _ error) {
	const mostRows = 100
	key := s.keyOf(row)
	for _, number := range append([]uint64{row.batch.Number}, row.batch.CorrectedBy...) {
		b, err := s.batch(number)
		if err != nil {
			return nil, err
		}
		var rows []Published
		err = s.eachSignedRow(b, func(sign int, o history.Output, signed []record.Value, hidden []bool) error {
			isLike := o.Place == row.output.Place && len(rows) < mostRows
			for name, v := range key {
				at := indexOf(o.Columns, name)
				isLike = isLike && at >= 0 && (isEqual(&signed[at], v) || signed[at].String() == v.String())
			}
			if isLike {
				rows = append(rows, Published{"", o.Place, number, sign, cellsOf(o, signed, hidden)})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if c := b.Correction; rows != nil {
			all = append(all, RowCorrection{number, b.AsPublished().Begin.Clock, c.Causes, c.By, c.Note, rows})
		}
	}
	return all, nil
}

// keyOf returns, by name, the values that a correction would leave alone in a row.
func (s *search) keyOf(row *wantedRow) map[string]*record.Value {
	var isKey func(name string) bool
	if planned := s.planOrNil(row.batch); planned != nil {
		at := slices.IndexFunc(planned.Outputs, func(o *plan.Output) bool { return o.Label == row.output.Label })
		if at >= 0 {
			isKey = planned.KeyOf(planned.Outputs[at])
		}
	}
	key := map[string]*record.Value{}
	for i, c := range row.output.Columns {
		isLabel := c.Type == record.String || c.Type == record.Timestamp
		if (isKey == nil && isLabel) || (isKey != nil && isKey(c.Name)) {
			key[c.Name] = &row.values[i]
		}
	}
	return key
}
