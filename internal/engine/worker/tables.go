package worker

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
)

// A row for a table counts as written when its sink gets it. If the table then refuses it, that is undone, and the
// row is a reject of the table's segment. History gets only the rows that the table has taken.

// verdictsFor returns how the table of an output tells what it has made of each row.
func (t *task) verdictsFor(output int) sink.Verdicts {
	v := sink.Verdicts{Origin: &t.origin, Taken: func(row []record.Value) { t.record(output, row) }}
	if output >= len(t.Plan.Outputs) || t.begin.Correction != nil {
		return v
	}
	s := &stage{task: t}
	g := s.bare(t.Plan.Segments[t.Plan.Outputs[output].Table])
	for _, flow := range g.Totals {
		v.Kept = append(v.Kept, flow.In)
	}
	whole := s.newRow(g.Segment)
	v.Refused = func(origin record.Origin, row []record.Value, reason string) error {
		copy(whole, row)
		return s.takeBackWritten(g, origin, whole, errors.New(reason))
	}
	return v
}

func (s *stage) takeBackWritten(g *segment, origin record.Origin, row []record.Value, reason error) error {
	report := &s.checkpoint.Report
	report.Counts.Written--
	if o := s.Plan.Outputs[g.Output]; o.IsRoute() {
		report.Parts.Add(o.Label, -1)
	}
	if account := s.Plan.Outputs[g.Output].Account; account >= 0 {
		report.Rows[account].Written--
	}
	for _, flow := range g.Totals {
		report.Totals[flow.Account].Written.GiveBack(&row[flow.In])
		report.Totals[flow.Account].Rejected.Take(&row[flow.In])
	}
	g.counts.Passed--
	return s.reject(s.rejectOf(g, origin, s.textOf(g, row), reason, 0, 0))
}

// awaitTables follows the last stage that writes rows. The other outputs stay open until the tables have had
// all of theirs, as one of them may list the rejects.
func (t *task) awaitTables(ctx context.Context) error {
	if _, err := t.publishOutputs(ctx); err != nil {
		return err
	}
	t.checkpoint.Stage.AwaitsTables = false
	if err := t.endOutputs(t.checkpoint.Stage.Index); err != nil {
		return err
	}
	return t.commit(ctx)
}

// sealTables has them send all that is left, after the next commit.
func (t *task) sealTables() (err error) {
	for i, o := range t.Plan.Outputs {
		if o.IsTable() && err == nil {
			err = t.sinks[i].Seal()
		}
	}
	return err
}

// Refusals is the rows of a batch that their tables would not take, for when it is run again.
// It is safe for concurrent use.
type Refusals struct {
	mu      sync.Mutex
	reasons map[RowSum][]string // one for each row that is alike
}

// RowSum stands for a row of some table.
type RowSum struct {
	Place string
	Sum   uint64
}

// SumOf returns the Sum of a row. It does not depend on the order and types of the columns, or on those that are null.
func SumOf(columns []encode.Column, row []record.Value) (sum uint64) {
	var scratch [64]byte
	for _, c := range columns {
		if v := &row[c.Slot]; v.Type != record.Null {
			sum += xxh3.HashSeed(v.AppendText(scratch[:0]), xxh3.HashString(record.Fold(c.Name)))
		}
	}
	return sum
}

// NewRefusals returns those with some reasons, or nil for none.
func NewRefusals(reasons map[RowSum][]string) *Refusals {
	if reasons == nil {
		return nil
	}
	return &Refusals{reasons: maps.Clone(reasons)}
}

// refusalOf returns why a row in a table's segment is refused in the script, or nil.
func (s *stage) refusalOf(g *segment, row []record.Value) error {
	r := s.script.Refusals
	if r == nil || g.Kind != plan.Table {
		return nil
	}
	o := s.Plan.Outputs[g.Output]
	if g.columns == nil {
		g.columns = o.Encoder(s.begin.Columns).Columns()
	}
	key := RowSum{o.Place(), SumOf(g.columns, row)}
	r.mu.Lock()
	defer r.mu.Unlock()
	left := r.reasons[key]
	if len(left) == 0 {
		return nil
	}
	r.reasons[key] = left[1:]
	return errors.New(left[0])
}
