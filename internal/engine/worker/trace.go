package worker

import (
	"time"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
)

// Tracer follows rows through a batch that is run again. All partitions call it at once.
// What it is given is valid only during the call.
type Tracer interface {
	// Entering is told of a row on its way to an aggregate or a balance.
	Entering(stage *plan.Stage, from Trail, row []record.Value)

	// TurnedAway is told of a record that an aggregate has rejected after all.
	TurnedAway(stage *plan.Stage, from Trail, row []record.Value)

	// Made is told of an aggregate's row, and of the times of its first and last records if it is a session's.
	// It returns the row's Made.
	Made(stage *plan.Stage, row []record.Value, first, last time.Time) any

	// Balanced returns the Made that an aggregate's row had when it was Entering a balance.
	Balanced(stage *plan.Stage, row []record.Value) any

	// Rejected is told of a row that is kept as a reject, with some text. Replayed returns the Made that it had then.
	Rejected(from Trail, text []byte)
	Replayed(segment *plan.Segment, text []byte) any

	// Took is told what the steps of a segment have made of a row.
	Took(segment *plan.Segment, from Trail, used []lookup.Row, outcome steps.Outcome)

	// Written is told of a row at an output, as history would keep it.
	Written(output int, from Trail, entry []byte)
}

// Trail is where a row comes from: a record, or else what a Tracer has returned for an aggregate's row.
type Trail struct {
	Batch  uint64
	Origin record.Origin
	Made   any
}

// tracing is what a stage keeps for a Tracer.
type tracing struct {
	made        any // of the row in hand
	first, last time.Time
}

func (t *task) trail(origin record.Origin) Trail {
	return Trail{Batch: t.checkpoint.Batch, Origin: origin, Made: t.tracing.made}
}

func (t *task) traceEntering(stage *plan.Stage, origin record.Origin, row []record.Value) {
	if tracer := t.script.Tracer; tracer != nil && (stage.Aggregate != nil || stage.Balance != nil) {
		tracer.Entering(stage, t.trail(origin), row)
	}
}

// traceAdmitted is traceEntering for the records of the first stage.
func (s *stage) traceAdmitted(c *record.Chunk, rows record.Rows) {
	for n := 0; s.script.Tracer != nil && s.progress.Index == 0 && n < len(rows); n++ {
		c.Load(int(rows[n]), s.row)
		s.traceEntering(s.Stage, c.Origin(int(rows[n])), s.row)
	}
}

func (s *stage) traceMade(row []record.Value) {
	if tracer := s.script.Tracer; tracer != nil {
		s.tracing.made = tracer.Made(s.Stage, row, s.tracing.first, s.tracing.last)
	}
}

// traceTook follows the settling of a row's fate in a segment.
func (s *stage) traceTook(g *segment, origin record.Origin, used []lookup.Row, o steps.Outcome) {
	if tracer := s.script.Tracer; tracer != nil {
		tracer.Took(g.Segment, s.trail(origin), used, o)
	}
}

func (s *stage) traceRejected(origin record.Origin, text []byte) {
	if tracer := s.script.Tracer; tracer != nil {
		tracer.Rejected(s.trail(origin), text)
	}
}

func (s *stage) traceReplayed(g *segment, text []byte) {
	if tracer := s.script.Tracer; tracer != nil {
		s.tracing.made = tracer.Replayed(g.Segment, text)
	}
}

// traceTaking comes before a row enters a segment.
func (s *stage) traceTaking(g *segment, row []record.Value, replayed bool) {
	if tracer := s.script.Tracer; tracer != nil && !replayed && g == s.first && s.Balance != nil && !g.OfInput() {
		s.tracing.made = tracer.Balanced(s.Stage, row)
	}
	s.used = s.used[:0]
}
