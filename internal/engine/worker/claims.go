package worker

import (
	"errors"
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/dedup"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

// Two kinds of record bear on batches that are over: one that is late and corrects its row, and one that takes the
// place of an earlier record. A new batch rejects the first and drops the second, and notes a claim for each.
// A correction then runs the batches again, with a Script that meets those claims.

// home names the stage in claims, as that stays the same when its branch is renamed.
func (s *stage) home() string { return s.HomeIn(s.begin.Homes) }

// rejectsLate reports whether the stage's aggregate would rather have a row corrected than make a further one.
func (s *stage) rejectsLate() bool {
	rules := s.Aggregate.Rules
	return rules != nil && (rules.RestateLate || (s.begin.Restates && !s.Plan.AddsUp(s.Stage)))
}

// claimLate follows the reject of a record that the stage's aggregate has turned away.
func (s *stage) claimLate(rejected *rejectlog.Entry, origin record.Origin, row []record.Value, reason error) {
	late, isLate := errors.AsType[*aggregate.Late](reason)
	restates := s.script.Restates
	wanted := s.restatesLate || restates[record.Origin{File: origin.File}] ||
		restates[record.Origin{File: origin.File, Line: origin.Line}]
	since, met := s.script.Met[Claimant{s.home(), origin}]
	if !isLate || !wanted {
		return
	}
	slots, meaning := s.Operands()
	s.recorder.addClaim(history.Claim{Stage: s.home(), Origin: origin, Met: met, Since: since, Late: &history.Late{
		Reject:     rejected.ID(s.checkpoint.Batch),
		Meaning:    meaning,
		Values:     record.AppendFields(nil, row, slots),
		Raw:        rejected.Raw,
		Dated:      late.Dated,
		WindowEnd:  late.WindowEnd,
		SessionEnd: late.SessionEnd,
	}})
}

// addLate gives the stage's aggregate the partition's share of the records that came too late for this batch.
func (s *stage) addLate() error {
	claims := s.script.Late[s.home()]
	if claims == nil {
		return nil
	}
	slots, _ := s.Operands()
	c := record.NewChunk(s.shape.Width)
	for _, claim := range claims {
		clear(s.row)
		if _, err := record.UnpackFields(claim.Late.Values, s.row, slots); err != nil {
			return err
		}
		var by []record.Value
		for _, slot := range s.By() {
			by = append(by, s.row[slot])
		}
		if s.BucketOf(by).Of(s.Plan.Partition.MaxScaleFactor) != s.partition {
			continue
		}
		s.row[s.Plan.RawSlot()].SetText(claim.Late.Raw)
		s.countLate(claim.Origin, s.row)
		s.traceEntering(s.Stage, claim.Origin, s.row)

		c.Reset(1)
		c.Len = 1
		c.Clear(0, len(c.Vectors))
		for slot := range s.row {
			c.Store(0, slot, &s.row[slot])
		}
		c.SetOrigin(0, claim.Origin)
		if err := s.step.Add(c, c.All()); err != nil {
			return err
		}
	}
	return nil
}

// countLate enters such a record in the accounts as a replay would.
func (s *stage) countLate(origin record.Origin, row []record.Value) {
	report, from := &s.checkpoint.Report, s.Plan.Segments[s.Segment]
	for _, flow := range from.Totals {
		report.Totals[flow.Account].Read.Take(&row[flow.Out])
		if flow.Daily {
			s.addToDay(from, flow, row, 1)
		}
	}
	if from.Index == 0 {
		report.Settle(origin.File, tally.Accepted, 1) // the collector has counted it as read
		return
	}
	report.Rows[from.Account].Replayed++
	report.Rows[from.Account].Passed++
}

// contest is one record's turn at a dedup whose later records win.
type contest struct {
	stage  string
	key    *dedup.Key
	origin record.Origin
	own    *Rival // if it is known to take the place of others
	beaten bool   // by a later record
	bases  []uint32
}

// contestAt must not be called for a record that is to be rejected, which takes no key.
func (s *stage) contestAt(stage string, key *dedup.Key, origin record.Origin) contest {
	c, batch := contest{stage: stage, key: key, origin: origin}, s.checkpoint.Batch
	rivals := s.script.Rivals[stage][string(key.Fingerprint())]
	for i, r := range rivals {
		switch order := r.Origin.Compare(origin); {
		case r.Batch == batch && order == 0:
			c.own = &rivals[i]
		case r.Batch > batch || (r.Batch == batch && order > 0):
			c.beaten = c.beaten || r.Since <= batch
		}
	}
	return c
}

// claimKey follows a contest. If an earlier record has the key, first is its digest, and otherwise nil.
// sum returns what the record is compared by, in one of the contest's bases.
func (s *stage) claimKey(c contest, d *plan.Dedup, sum func(basis int) uint32, first *dedup.Digest, differs bool) {
	claim, yields := history.Claim{Stage: c.stage, Origin: c.origin}, !d.LastWins || s.begin.Replay
	switch {
	case c.own != nil && first == nil:
		claim.Met, claim.Since = true, c.own.Since
	case first != nil && (c.own != nil || (differs && !yields)):
		claim.Since = uint64(first.Batch)
	case !c.beaten:
		return
	}
	claim.Rival = &history.Rival{
		Key: c.key.Fingerprint(), Sums: map[uint32]uint32{}, Yields: yields, Passive: c.beaten && c.own == nil,
	}
	for i, basis := range slices.Backward(c.bases) {
		claim.Rival.Basis, claim.Rival.Sums[basis] = basis, sum(i)
	}
	s.recorder.addClaim(claim)
}

// batchFor returns the batch that a dedup stores its keys with.
func (s *stage) batchFor(d *plan.Dedup) uint32 {
	if d.LastWins {
		return uint32(s.checkpoint.Batch)
	}
	return 0
}

// markRivals has the records that are in a contest settled one by one.
func (s *stage) markRivals(c *record.Chunk) {
	rivals, verdicts := s.script.Rivals[FirstDedup], &c.Vectors[s.Plan.VerdictSlot()]
	for i := 0; rivals != nil && i < c.Len; i++ {
		if verdicts.Tags[i] == record.TagNull && rivals[string(s.inbox.arrivals.Keys[i].Fingerprint())] != nil {
			verdicts.Store(i, &record.Value{Type: record.Int})
		}
	}
}

// FirstDedup is the stage in the claims of the dedup that comes before any branches or explode.
const FirstDedup = "dedup"
