package workflow

import (
	"context"
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/ledger"
	"example.com/weir/internal/txlog"
)

// Session is an open session or window.
type Session struct {
	Aggregate int // from 1
	Partition int
	// Key is its `by` fields. Values is the rest of the row that it would make now.
	Key, Values []Cell
	First, Last time.Time // of its records; zero where they do not bear on its closing
	Arrived     time.Time // the clock of the batch with its last record
	SinceBatch  uint64
	// ClosesAt is the record time that closes it if no record comes, and ClosesBy the rule.
	ClosesAt   time.Time
	ClosesBy   string
	TimesOutAt time.Time
}

// Cell is a named value, of one of the Go types that a Record holds.
type Cell struct {
	Name  string
	Value any
	Text  string // as an output file would have it
}

// Sessions visits the open sessions and windows, partition by partition.
func (w *Workflow) Sessions(ctx context.Context, o Options, visit func(Session) error) error {
	return w.readLedger(ctx, o, func(d *deployment, l *ledger.Ledger) error {
		err := l.CheckEdits(d.plan)
		for partition := 0; err == nil && d.plan.HasSessions() && partition < d.partitions(); partition++ {
			err = d.view(ctx, d.topics.State(), partition, func(table txlog.View) error { return d.eachSession(table, partition, visit) })
		}
		return err
	})
}

func (d *deployment) eachSession(table txlog.View, partition int, visit func(Session) error) error {
	for i, segment := range d.plan.Segments {
		spec := segment.Into
		if spec == nil || spec.Rules == nil {
			continue
		}
		if err := aggregate.EachOpen(*spec, table, func(open *aggregate.OpenSession) error {
			var cells []Cell
			for slot := range open.Row {
				cells = append(cells, Cell{d.plan.Segments[i+1].Columns[slot].Name, goValue(&open.Row[slot]), open.Row[slot].String()})
			}
			s := Session{
				Aggregate: i + 1, Partition: partition, Key: cells[:len(spec.By)], Values: cells[len(spec.By):], First: open.First, Last: open.Last,
				Arrived: open.Arrived, SinceBatch: open.Since, ClosesAt: open.ClosesAt, ClosesBy: open.ClosesBy,
			}
			if spec.Rules.Timeout > 0 {
				s.TimesOutAt = open.Arrived.Add(spec.Rules.Timeout)
			}
			return visit(s)
		}); err != nil {
			return err
		}
	}
	return nil
}
