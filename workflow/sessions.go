package workflow

import (
	"context"
	"time"

	"example.com/weir/internal/admin/inspect"
)

// Sessions visits the open sessions and windows, partition by partition. A key, or its first few values, narrows them.
func (w *Workflow) Sessions(ctx context.Context, o Options, visit func(Session) error, key ...string) error {
	return w.inner.Sessions(ctx, o.internal(), func(s inspect.Session) error { return visit(sessionOf(s)) }, key...)
}

// Session is an open session or window.
type Session struct {
	Aggregate int    `json:"aggregate"` // which of the workflow's it belongs to, from 1
	Branch    string `json:"branch,omitempty"`
	Partition int    `json:"partition"`
	// Key is its `by` fields. Values is the rest of the row that it would make now.
	Key    []Cell `json:"key"`
	Values []Cell `json:"values"`
	// First and Last are the times of its records, and zero where they do not bear on its closing.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	// Arrived is the clock of the batch with its last record.
	Arrived    time.Time `json:"arrived"`
	SinceBatch uint64    `json:"since_batch"`
	// ClosesAt is the record time that closes it if no record comes, and ClosesBy names the rule for that.
	ClosesAt   time.Time `json:"closes_at,omitzero"`
	ClosesBy   string    `json:"closes_by,omitempty"`
	TimesOutAt time.Time `json:"times_out_at,omitzero"`
}

// Cell is a named value, of one of the Go types that a Record holds.
type Cell struct {
	Name  string `json:"name"`
	Value any    `json:"value"`
	Text  string `json:"text"` // as an output file would have it
}

func sessionOf(s inspect.Session) Session {
	cellOf := func(c inspect.Cell) Cell { return Cell(c) }
	return Session{
		Aggregate:  s.Aggregate,
		Branch:     s.Branch,
		Partition:  s.Partition,
		Key:        convertAll(s.Key, cellOf),
		Values:     convertAll(s.Values, cellOf),
		First:      s.First,
		Last:       s.Last,
		Arrived:    s.Arrived,
		SinceBatch: s.SinceBatch,
		ClosesAt:   s.ClosesAt,
		ClosesBy:   s.ClosesBy,
		TimesOutAt: s.TimesOutAt,
	}
}
