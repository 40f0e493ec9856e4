package worker

import (
	"fmt"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record/tally"
)

// openCombiner has an exit fold the rows of hot keys, if the stage after it can merge them.
func (s *stage) openCombiner(e *exit) error {
	if e.Aggregate == nil || !e.Aggregate.Combines() || s.begin.Replay || s.holdsBefore(e) {
		return nil
	}
	closed, err := aggregate.WindowsClosed(*e.Aggregate, e.KeySpace(s.begin.Homes), s.owner)
	if err != nil {
		return err
	}
	batch := s.checkpoint.Batch
	e.sender.Combiner = frame.NewCombiner(aggregate.NewPartial(*e.Aggregate, batch, s.begin.Clock, closed), batch)
	return nil
}

// handleGroups merges a frame of partial groups, and counts the records that they stand for.
func (s *stage) handleGroups(message frame.Message) error {
	groups, err := message.Groups()
	if err != nil {
		return err
	}
	if err := aggregate.AddPack(s.step, groups.Pack); err != nil {
		return fmt.Errorf("%s, partition %d: batch %d cannot go on: %w; "+
			"restore all of the workflow's state from one backup",
			s.Topics.Stage(s.progress.Index), s.partition, s.checkpoint.Batch, err)
	}
	s.progress.Received += groups.Records
	s.checkpoint.Tally.InBatch -= groups.Spared()
	if s.progress.Index == 0 {
		s.checkpoint.Tally.Spared += groups.Spared()
		s.checkpoint.Report.Settle(groups.File, tally.Accepted, groups.Records)
	}
	return nil
}
