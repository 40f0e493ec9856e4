package collector

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record/reject"
)

// A file's entries in the catalog take about this much besides its name.
const fileEntryBytes = 400

// The first few rejects of a batch usually show the cause of all.
const rejectsLogged = 5

// advance moves past the plan's next block, whose frames are in the commit.
// With a file's last block, it enters the file as collected.
func (s *batchSender) advance(block *outcome) {
	f := s.files[s.progress.File]
	if len(f.Blocks) > 0 {
		s.addOutcome(f, block)
		s.doneBytes += int64(f.Blocks[s.progress.Block].Size)
		s.Progress(reading, min(s.doneBytes, s.totalBytes), s.totalBytes)
	}
	s.progress.Block++
	if s.progress.Block < len(f.Blocks) {
		return
	}
	switch {
	case f.Late:
		s.progress.Counts = f.Counts
	case f.Replay != nil || f.OfRows || f.Withdrawn:
	case s.finder != nil && f.DuplicateOf == "": // and the catalog knows it already
		s.progress.Counts.Files = 1
	case s.finder != nil:
		s.progress.Counts.DuplicateFiles = 1
	case f.Span != nil:
		s.savePosition(f)
	case f.DuplicateOf == "":
		s.progress.Counts.Files = 1
		s.noteSequence(f)
		s.remember(f, 0)
	case s.hasOriginal(f):
		s.progress.Counts.DuplicateFiles = 1
		s.Logger.Info("skipped a duplicate file", zap.String("file", f.Name), zap.String("same_as", f.DuplicateOf))
		s.noteSequence(f)
		s.remember(f, 0)
	default:
		f.Withdrawn = true
	}
	s.endFile(f)
}

// addOutcome adds a block's rejects, counts and times to the commit.
func (s *batchSender) addOutcome(f *catalog.File, block *outcome) {
	for i := range block.Rejects {
		e := &block.Rejects[i]
		s.rejectCount++
		if s.rejectCount <= rejectsLogged {
			s.Logger.Warn("rejected " + reject.Describe(f.Name, e.Line, e.Reason))
		}
		s.rejects.Add(e)
	}
	if len(block.Rejects) > 0 && s.Plan.Rejects.Forward != nil {
		s.txn.Send(s.Topics.Stage(0), 0, frame.Marker(frame.KindRejects, s.batch.Number, block.Rejects))
	}
	s.progress.Counts.Add(block.Counts)
	s.batch.Add(block.Account)
	s.progress.Keep = s.progress.Keep || block.Truncated
	if len(block.Dated) > 0 {
		s.catalog.NoteDates(s.Plan, block.Dated)
	}
	s.catalog.Head.Hear(f.Feeder, block.Dates, s.batch.Begin.Replay)
}

// hasOriginal reports whether the file that f duplicates has been collected whole.
// If that one was left out, f is not remembered, and so the next batch reads it.
func (s *batchSender) hasOriginal(f *catalog.File) bool {
	original := s.catalog.Known.WithContent(cmp.Or(f.PartOf, f.Content))
	return original != nil && original.ResumeAt == 0
}

// noteSequence enters the number in a file's name, if collect.sequence is set.
func (s *batchSender) noteSequence(f *catalog.File) {
	sequence := s.Plan.Collect.Sequence
	if sequence == nil || s.traitsOf(f.Name).Anonymous {
		return
	}
	if !s.catalog.NoteName(&s.txn, f.Name, sequence) {
		s.Logger.Warn("collect.sequence finds no number in a file's name", zap.String("file", f.Name))
	}
}

// savePosition ends a span before its first block that is not sent, if any. The next batch goes on from there.
func (s *batchSender) savePosition(f *catalog.File) {
	if s.progress.Block < len(f.Blocks) {
		f.Span.To = f.Blocks[s.progress.Block].Line
		f.Until, f.Withdrawn = f.Blocks[s.progress.Block].Offset, s.progress.Block == 0
	}
	s.progress.Counts.Files = int64(min(1, s.progress.Block))
	s.catalog.SaveCollected(&s.txn, f.Name, *f.Span)
}

// remember enters a file as collected, or with resumeAt, as collected up to that offset.
func (s *batchSender) remember(f *catalog.File, resumeAt int64) {
	known := s.knownOf(f, s.batch.Number, s.batch.Begin.Clock)
	known.Keep, known.ResumeAt = s.progress.Keep, resumeAt
	if resumeAt == 0 {
		known.Stat = f.Stat
	}

	// What it repeats was read earlier, so dedup has those keys only for as long as it had them then.
	repeated := s.catalog.Known.WithContent(cmp.Or(f.PartOf, f.Follows, f.Content))
	if repeated != nil && !s.traitsOf(f.Name).Anonymous {
		known.Keyless = known.Keyless || repeated.Keyless
		known.KeysUntil = cmp.Or(repeated.KeysUntil, known.KeysUntil)
	}
	// A log is known by its latest text alone, or each batch would add an entry for good.
	for _, shorter := range slices.Clone(s.catalog.Known.Copies(f.Follows)) {
		if shorter.Name == f.Name || shorter.ResumeAt > 0 {
			known.Keep = known.Keep || shorter.Keep
			s.catalog.Known.Forget(&s.txn, shorter)
		}
	}
	s.catalog.Known.Add(&s.txn, known)
}

// knownOf returns the entry of a file that a batch with some clock has collected.
func (c *Collector) knownOf(f *catalog.File, batch uint64, clock time.Time) *catalog.KnownFile {
	p := c.Plan
	known := &catalog.KnownFile{
		Name: f.Name, Content: f.Content, Batch: batch, Opening: f.Opening, Keyless: p.Dedup == nil,
	}

	// Where records are dated, dedup itself rejects those that are too old to check.
	if p.Dedup != nil && p.ForgetsKeys() && p.Dating.Slot < 0 {
		known.KeysUntil = clock.Add(p.Dedup.Keep)
	}
	return known
}

// leaveOut deals with a file that cannot be read as planned. One that has not been started waits
// for the next batch, as does the rest of a span. Any other stops the batch until it is given up.
func (s *batchSender) leaveOut(f *catalog.File, cause error) error {
	switch {
	case !errors.Is(cause, source.ErrChanged):
		return cause
	case s.finder != nil:
		return refused(fmt.Errorf("%s changed while it was being read again; try again", f.Name))
	case f.Span != nil:
		s.warnLeft(f.Name, cause)
		s.savePosition(f)
	case s.progress.Block == 0:
		f.Withdrawn = true
		s.warnLeft(f.Name, cause)
	case source.IsOrHolds(s.GiveUp, f.Name):
		unsent := f.Blocks[s.progress.Block]
		s.progress.Counts.Files = 1
		s.Logger.Warn("gave up the rest of a file", zap.String("file", f.Name), zap.Int64("from_line", unsent.Line))
		s.remember(f, unsent.Offset)
		f.Until = unsent.Offset
	default:
		return fmt.Errorf("%s: %w, and part of it is already collected; put it back as it was and run again, "+
			"or pass --give-up with its name to end the batch without the rest of it", f.Name, cause)
	}
	s.endFile(f)
	return nil
}

// endFile cuts a file's entry in the plan down to what the audit and history need, and moves on to the next file.
func (s *batchSender) endFile(f *catalog.File) {
	s.batch.Counts.Add(s.progress.Counts)
	read := f.AsRead()
	read.Layout, read.Counts = f.Layout, s.progress.Counts
	if s.batch.Begin.Rereads() {
		read.Reread = f.Blocks
		read.Direct = f.Direct
	}
	s.catalog.SaveFile(&s.txn, s.batch.Number, s.progress.File, read)
	s.txnBytes += 2 * (len(f.Name) + fileEntryBytes) // in the plan, and as a known file
	*s.progress = catalog.Progress{File: s.progress.File + 1, Sent: s.progress.Sent}
}
