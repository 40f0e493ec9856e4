package collector

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/storage/txlog"
)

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
	s.decoding.sieve = c.sieve
	began := time.Now()
	if err = s.spoolInput(ctx); err == nil {
		err = s.sendFiles(ctx)
	}
	if b.Timing != nil {
		b.Timing.Reading += time.Since(began)
	}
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
	defer s.readers.dismiss()
	defer s.reader.closeFiles()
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
	if s.batch.Timing != nil {
		s.batch.Timing.Readers = readers
	}
	s.holdFileAt(s.position())
	return s.sendSplits(ctx, readers)
}

// holdFileAt comes before the plan is sent up to a position, and no further for a while.
// It reports false if that is in a file which could then not be finished.
func (s *batchSender) holdFileAt(at position) bool {
	return at.block == 0 || s.reader.hold(s.files[at.file])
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
