package worker

import (
	"cmp"
	"errors"

	"github.com/zeebo/xxh3"

	"example.com/weir/dedup"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
)

// Script is what sets a batch that is run again from history apart from a new one. Such a batch
// publishes nothing, except to other workflows on its own log. The zero Script changes no figure.
type Script struct {
	// Holds has the records and rows that stay rejects, as an operator has repaired them or written them off.
	Holds map[Spot]map[Subject]*Hold

	// Late has, by stage, the records of later batches that count in this one. Their origins are in this batch.
	Late map[string][]*history.Claim

	// Met has the late records of this batch that count in an earlier one, and which that is.
	Met map[Claimant]uint64

	// Restates has the records that make a claim if they are late, whatever the workflow says. Line 0 is a whole file.
	Restates map[record.Origin]bool

	// Rivals has, by stage and then by key, the records of any batch that take the place of others, in order.
	Rivals map[string]map[string][]Rival

	// Refusals may be nil.
	Refusals *Refusals

	// Deduplicated means that the collector has left out the first dedup's duplicates.
	Deduplicated bool
	Tracer       Tracer // or nil

	// Keyed, unless it is nil, is told of each row that comes to a dedup with a stage of its own.
	Keyed func(stage *plan.Stage, from Trail, key *dedup.Key, dropped bool)
}

// Spot is where a record was rejected: by the steps of a segment, or by the aggregate that follows them.
type Spot struct {
	Segment     int
	ByAggregate bool
}

// Subject is a record, by its origin; or a row, by any origin and its RowKey or the hash of its text.
// Origins have no Part here.
type Subject struct {
	record.Origin
	Row uint64
}

// Hold is how something was rejected.
type Hold struct {
	Reason string
	Flags  rejectlog.Flags
}

// Claimant is a record at a stage.
type Claimant struct {
	Stage string
	record.Origin
}

// Rival is a record that takes the place of those that have had its key, in the batches from Since on.
type Rival struct {
	Batch, Since uint64
	Origin       record.Origin
}

var noScript Script

func (t *task) loadScript() {
	t.script = &noScript
	if t.Scripts != nil {
		t.script = t.Scripts(t.checkpoint.Batch)
	}
}

// isRerun reports whether batches are being run again from history.
func (c *Config) isRerun() bool { return c.Scripts != nil }

// singly reports whether a segment must take its rows one at a time.
func (s *stage) singly(g *segment) bool {
	return s.script.Tracer != nil || s.script.Holds[Spot{Segment: g.Index}] != nil
}

// holdOf returns nil unless a row of a segment is held at a spot. text is called for its text only if need be.
func (s *stage) holdOf(at Spot, origin record.Origin, text func() []byte) *Hold {
	holds := s.script.Holds[at]
	if holds == nil {
		return nil
	}
	origin.Part = 0
	segment := s.Plan.Segments[at.Segment]
	if segment.OfRecords {
		return holds[Subject{Origin: origin}]
	}
	raw := text()
	return cmp.Or(holds[Subject{origin, xxh3.Hash(raw)}], holds[Subject{origin, s.Plan.RowKey(segment, raw)}])
}

// holdBack rejects a row that has been through a segment's steps, if it is held there and they have not.
func (s *stage) holdBack(g *segment, origin record.Origin, row []record.Value, o *steps.Outcome) {
	if o.Fate == tally.Rejected || o.Passing {
		return
	}
	if hold := s.holdOf(Spot{Segment: g.Index}, origin, func() []byte { return s.textOf(g, row) }); hold != nil {
		*o = steps.Outcome{Fate: tally.Rejected, Reason: errors.New(hold.Reason)}
	} else if reason := s.refusalOf(g, row); reason != nil {
		*o = steps.Outcome{Fate: tally.Rejected, Reason: reason}
	}
}

// withoutHeld turns away those of some rows that are held before the stage's aggregate, and returns the others.
func (s *stage) withoutHeld(c *record.Chunk, rows record.Rows) (others record.Rows, _ error) {
	at := Spot{Segment: s.Segment, ByAggregate: true}
	if s.Aggregate == nil || s.script.Holds[at] == nil {
		return rows, nil
	}
	from := s.bare(s.Plan.Segments[s.Segment])
	for _, i := range rows {
		origin := c.Origin(int(i))
		hold := s.holdOf(at, origin, func() []byte { return c.Vectors[s.Plan.RawSlot()].Texts()[i] })
		if hold == nil {
			others = append(others, i)
			continue
		}
		c.Load(int(i), s.row)
		late := hold.Flags&rejectlog.Late != 0
		if _, err := s.turnAway(from, origin, s.row, errors.New(hold.Reason), late); err != nil {
			return nil, err
		}
	}
	return others, nil
}
