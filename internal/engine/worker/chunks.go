package worker

import (
	"slices"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

// Records go through the segments a chunk at a time. Rows that an aggregate or explode
// makes go one by one (segment.go), and so do those of a replay.

// passOnAll is passOn for some rows of a chunk.
func (s *stage) passOnAll(g *segment, c *record.Chunk, rows record.Rows) error {
	switch {
	case g.Output >= 0 || s.begin.Replay || s.script.Tracer != nil:
	case g.exit != nil:
		rows = s.sendAll(g, c, rows)
	case g.next[0].Kind != plan.Split:
		return s.branchAll(g, c, rows)
	}
	return s.eachRow(c, rows, func(origin record.Origin) error { return s.passOn(g, origin, s.row) })
}

// eachRow puts each of some rows in s.row, and visits it.
func (s *stage) eachRow(c *record.Chunk, rows record.Rows, visit func(record.Origin) error) error {
	for _, i := range rows {
		c.Load(int(i), s.row)
		origin := c.Origin(int(i))
		s.parts = origin.Part
		if err := visit(origin); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) branchAll(g *segment, c *record.Chunk, rows record.Rows) error {
	for _, flow := range g.Totals { // each branch has an account of its own
		s.checkpoint.Report.Totals[flow.Account].Written.TakeAll(&c.Vectors[flow.Out], rows)
	}
	for _, branch := range g.next {
		branch.counts.Made += int64(len(rows))
		if err := s.takeAll(branch, c, rows); err != nil {
			return err
		}
	}
	return nil
}

// takeAll is take for some rows of a chunk.
func (s *stage) takeAll(g *segment, c *record.Chunk, rows record.Rows) error {
	if s.singly(g) {
		return s.eachRow(c, rows, func(origin record.Origin) error { return s.take(g, origin, s.row, arrival{}) })
	}
	totals := s.checkpoint.Report.Totals
	c.Clear(g.Given, g.Filled)
	g.outcomes = slices.Grow(g.outcomes[:0], c.Len)[:c.Len]
	clear(g.outcomes)
	accepted := g.steps.Run(c, rows, g.outcomes)
	g.usual, g.filtered = g.usual[:0], g.filtered[:0]
	for _, i := range rows {
		switch o := &g.outcomes[i]; {
		case o.Routes == 0 && o.Fate == tally.Accepted:
			g.usual = append(g.usual, i)
		case o.Routes == 0 && o.Fate == tally.Filtered:
			g.filtered = append(g.filtered, i)
		default:
			c.Load(int(i), s.row)
			if err := s.settle(g, c.Origin(int(i)), s.row, o, arrival{}); err != nil {
				return err
			}
		}
	}
	for _, flow := range g.Totals {
		if flow.Begins {
			totals[flow.Account].Read.TakeAll(&c.Vectors[flow.In], rows)
		}
		totals[flow.Account].Filtered.TakeAll(&c.Vectors[flow.In], g.filtered)
	}
	s.adjustTotals(g.Segment, c, g.usual)
	g.counts.Filtered += int64(len(g.filtered))
	g.countPassed(len(g.usual))
	return s.passOnAll(g, c, accepted)
}
