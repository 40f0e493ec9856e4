package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/storage/txlog"
)

// The first few rejects of a batch usually show the cause of all.
const rejectsLogged = 5

// A file's entries in the catalog take about this much besides its name.
const fileEntryBytes = 400

// batchSender is an open batch on its way into the log.
type batchSender struct {
	*Collector
	batch    *catalog.Batch
	files    []*catalog.File
	progress *catalog.Progress // the catalog's own, so every commit has it
	spared   []int64           // likewise
	decoding *decoding
	env      *steps.Env // nil until the collector reads a block itself

	references map[int]txlog.Ticket // see shipReferences

	doneBytes, totalBytes int64 // of text

	// What the next commit holds.
	txn      txlog.Txn
	txnBytes int
	frames   *frame.Sender
	rejects  rejectlog.Writer

	rejectCount int
	syncAt      time.Time // when the commits so far must be durable
}

// sendOpenBatch sends the rest of the open batch, if there is one, and ends it.
func (c *Collector) sendOpenBatch(ctx context.Context) error {
	progress := c.catalog.Head.Open
	if progress == nil {
		return nil
	}
	b := c.catalog.Batch(c.catalog.Head.Batch)
	c.firstCollected = cmp.Or(c.firstCollected, b.Number)
	files, err := c.catalog.Files(b.Number)
	if err != nil {
		return err
	}
	if err := c.resumeSources(ctx, files); err != nil {
		return err
	}
	if c.catalog.Head.Spared == nil {
		c.catalog.Head.Spared = make([]int64, len(progress.Sent))
	}
	s := &batchSender{
		Collector:  c,
		batch:      b,
		files:      files,
		progress:   progress,
		spared:     c.catalog.Head.Spared,
		decoding:   c.decodingOf(b),
		references: map[int]txlog.Ticket{},
		syncAt:     time.Now().Add(c.CommitInterval),
		frames:     frame.NewSender(c.Topics.Stage(0), b.Number, progress.Sent, nil),
		rejects: rejectlog.Writer{
			Table:  c.Topics.Rejects(),
			Batch:  b.Number,
			Writer: rejectlog.Collector,
			Pieces: new(b.Rejects[rejectlog.Collector]),
		},
	}
	err = s.sendFiles(ctx)
	if errors.Is(err, source.ErrUnavailable) {
		// The catalog in memory must match the log, so that this collector can go on later.
		return cmp.Or(s.commitProgress(ctx), err)
	}
	if err != nil {
		return err
	}
	return s.end(ctx)
}

// end closes the batch, and tells each partition how many records it was sent and what record time has reached.
func (s *batchSender) end(ctx context.Context) error {
	head := &s.catalog.Head
	head.Sent = head.TotalSent()
	head.Open = nil
	head.MoveTimes(s.Plan.Collect.Topic)
	s.batch.RecordTime, s.batch.RecordTimes = head.Times.Record, maps.Clone(head.Times.Named)
	s.frames.End(&s.txn, head.End())
	s.warnOfGaps()
	if err := s.commitProgress(ctx); err != nil {
		return err
	}
	// Sources may then let go of the input. If the workers finish soon, the batch's records are never stored.
	return s.owner.Sync(ctx, time.Now().Add(s.CommitInterval), s.Topics.Stages(len(s.Plan.Stages))...)
}

// warnOfGaps logs the numbers of collect.sequence that this batch has shown to be missing.
func (s *batchSender) warnOfGaps() {
	for _, series := range s.catalog.Series {
		var numbers []string
		for _, gap := range series.Gaps {
			if gap.Batch == s.batch.Number {
				numbers = append(numbers, series.Describe(gap))
			}
		}
		if len(numbers) > 0 {
			s.Logger.Warn("files are missing from the sequence", zap.Strings("numbers", numbers))
		}
	}
}

func (s *batchSender) position() position { return position{s.progress.File, s.progress.Block} }

// sendFiles sends the rest of the plan. The collector reads that itself for as long as it finds no readers.
func (s *batchSender) sendFiles(ctx context.Context) (err error) {
	defer s.dropSpools()
	end := position{file: len(s.files)}
	s.totalBytes = textBytes(partsBetween(s.files, s.position(), end))
	if err := s.checkResumed(); err != nil {
		return err
	}
	readers := 0
	hasReaders := func() (_ bool, err error) {
		if !s.batch.Begin.Replay {
			readers, err = s.findReaders(ctx, s.totalBytes-s.doneBytes)
		}
		return readers > 0, err
	}
	found, err := hasReaders()
	if !found && err == nil {
		err = s.readUpTo(ctx, end, hasReaders)
	}
	if readers == 0 || err != nil {
		return err
	}
	s.holdFileAt(s.position())
	return s.sendSplits(ctx, readers)
}

// holdFileAt comes before the plan is sent up to a position, and no further for a while.
// It reports false if that is in a file which could then not be finished.
func (s *batchSender) holdFileAt(at position) bool {
	return at.block == 0 || s.reader.hold(s.files[at.file])
}

func (s *batchSender) dropSpools() {
	s.reader.park(nil)
	s.reader.letGo()
	s.reader.spool.drop()
	s.readers.dismiss()
}

// checkResumed checks the file that an earlier collector was in the middle of. Each
// block is checked as it is read, so only this needs a check of the part before.
func (s *batchSender) checkResumed() error {
	if s.progress.Block == 0 {
		return nil
	}
	f := s.files[s.progress.File]
	d, err := s.reader.identifyUnit(unitOf(f), f.Size)
	if err == nil && !d.startsWith(f.Content) {
		err = errors.New("its content differs")
	}
	if err != nil {
		return s.leaveOut(f, asChanged(err))
	}
	return nil
}

// readUpTo takes the plan block by block, and commits whenever enough has gathered
// or ctx has ended. After each commit it asks whether to leave the rest.
func (s *batchSender) readUpTo(ctx context.Context, end position, leave func() (bool, error)) (err error) {
	if s.env == nil {
		if s.env, err = s.decoding.stepEnv(s.Plan, s.catalog.OpenReference); err != nil {
			return err
		}
	}
	blocks, stop := s.reader.readAhead(s.decoding, s.env, partsBetween(s.files, s.position(), end), s.CommitBytes)
	defer stop()
	for p := range blocks {
		<-p.ready
		if p.file == s.progress.File { // or else it is the rest of a file that was left out
			if err := s.take(p); err != nil {
				return err
			}
		}
		p.free()
		if s.pendingBytes() < s.CommitBytes && ctx.Err() == nil {
			continue
		}
		if err := errors.Join(s.commitProgress(ctx), ctx.Err()); err != nil {
			return err
		}
		if leaves, err := leave(); leaves || err != nil {
			return err
		}
	}
	return nil
}

func (s *batchSender) pendingBytes() int {
	return s.txnBytes + s.rejects.PendingBytes() + s.frames.PendingBytes()
}

// take adds the plan's next block to the commit.
func (s *batchSender) take(p *pendingBlock) error {
	if p.err != nil {
		return s.leaveOut(s.files[p.file], p.err)
	}
	s.advance(p.deliver(s.Plan, s.frames, s.spared))
	return nil
}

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
	case f.Replay != nil || f.OfRows:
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
	}
	s.endFile(f)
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
	}
	s.progress.Counts.Files = int64(min(1, s.progress.Block))
	s.catalog.SaveCollected(&s.txn, f.Name, *f.Span)
}

// remember enters a file as collected, or with resumeAt, as collected up to that offset.
func (s *batchSender) remember(f *catalog.File, resumeAt int64) {
	p := s.Plan
	known := &catalog.KnownFile{
		Name:     f.Name,
		Content:  f.Content,
		Batch:    s.batch.Number,
		Keep:     s.progress.Keep,
		Opening:  f.Opening,
		ResumeAt: resumeAt,
		Keyless:  p.Dedup == nil,
	}
	if resumeAt == 0 {
		known.Stat = f.Stat
	}
	// Where records are dated, dedup itself rejects those that are too old to check.
	if p.Dedup != nil && p.ForgetsKeys() && p.Dating.Slot < 0 {
		known.KeysUntil = s.batch.Begin.Clock.Add(p.Dedup.Keep)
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
	s.batch.Add(tally.Account{Totals: block.Totals})
	s.progress.Keep = s.progress.Keep || block.Truncated
	if len(block.Dated) > 0 {
		s.catalog.NoteDates(s.Plan, block.Dated)
	}
	s.catalog.Head.Hear(f.Feeder, block.Dates, s.batch.Begin.Replay)
}

// leaveOut deals with a file that cannot be read as planned. One that has not been started waits
// for the next batch, as does the rest of a span. Any other stops the batch until it is given up.
func (s *batchSender) leaveOut(f *catalog.File, cause error) error {
	switch {
	case !errors.Is(cause, source.ErrChanged):
		return cause
	case f.Span != nil:
		s.warnLeft(f.Name, cause)
		s.savePosition(f)
	case s.progress.Block == 0:
		s.warnLeft(f.Name, cause)
	case s.GiveUp == f.Name:
		unsent := f.Blocks[s.progress.Block]
		s.progress.Counts.Files = 1
		s.Logger.Warn("gave up the rest of a file", zap.String("file", f.Name), zap.Int64("from_line", unsent.Line))
		s.remember(f, unsent.Offset)
	default:
		return fmt.Errorf("%s: %w, and part of it is already collected; put it back as it was and run again, "+
			"or pass --give-up with its name to end the batch without the rest of it", f.Name, cause)
	}
	s.endFile(f)
	return nil
}

// endFile cuts a file's entry in the plan down to what the audit needs, and moves on to the next file.
func (s *batchSender) endFile(f *catalog.File) {
	s.batch.Counts.Add(s.progress.Counts)
	read := &catalog.File{
		Name:        f.Name,
		Content:     f.Content,
		DuplicateOf: f.DuplicateOf,
		Feeder:      f.Feeder,
		Span:        f.Span,
		Layout:      f.Layout,
		Counts:      s.progress.Counts,
	}
	if s.batch.Begin.Rereads() {
		read.Reread = f.Blocks
		read.Direct = f.Direct
	}
	s.catalog.SaveFile(&s.txn, s.batch.Number, s.progress.File, read)
	s.txnBytes += 2 * (len(f.Name) + fileEntryBytes) // in the plan, and as a known file
	*s.progress = catalog.Progress{File: s.progress.File + 1, Sent: s.progress.Sent}
}

// commitProgress commits the records and rejects that have gathered, with the position in the plan after them.
func (s *batchSender) commitProgress(ctx context.Context) error {
	s.frames.Flush(&s.txn)
	s.rejects.Flush(&s.txn)
	catalog.NotePieces(&s.batch.Rejects, rejectlog.Collector, *s.rejects.Pieces)
	s.noteShuffled()
	s.catalog.SaveBatch(&s.txn, s.batch)
	backlog.SaveCollected(&s.txn, s.Topics.Backlog(), s.catalog.Head.TotalSent())
	backlog.SaveSpared(&s.txn, s.Topics.Backlog(), s.catalog.Head.Spared)
	s.txn.Deferred = true
	if err := s.commit(ctx, &s.txn); err != nil {
		return err
	}
	s.txn = txlog.Txn{}
	s.txnBytes = 0
	if time.Now().Before(s.syncAt) {
		return nil
	}
	// Workers sync too, but not while the steps let no record through to them.
	s.syncAt = time.Now().Add(s.CommitInterval)
	return s.owner.Sync(ctx, time.Time{})
}
