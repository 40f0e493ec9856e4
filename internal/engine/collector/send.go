package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
)

// The first few rejects of a batch usually show the cause of all.
const rejectsLogged = 5

// batchSender is an open batch on its way into the log.
type batchSender struct {
	*Collector
	batch    *catalog.Batch
	files    []*catalog.File
	progress *catalog.Progress
	sender   *frame.Sender

	txn      txlog.Txn
	txnBytes int
	rejects  rejectlog.Writer
	logged   int // rejects
}

// readOpenBatch sends the rest of the open batch, if there is one.
func (c *Collector) readOpenBatch(ctx context.Context) error {
	if c.catalog.Head.Open == nil {
		return nil
	}
	s := &batchSender{Collector: c, batch: c.catalog.Batches[len(c.catalog.Batches)-1], progress: c.catalog.Head.Open}
	c.firstCollected = cmp.Or(c.firstCollected, s.batch.Number)
	s.sender = frame.NewSender(c.Topics.Stage(0), s.batch.Number, s.progress.Sent)
	s.rejects = rejectlog.Writer{
		Table:  c.Topics.Rejects(),
		Batch:  s.batch.Number,
		Writer: rejectlog.Collector,
		Pieces: new(s.batch.Rejects[rejectlog.Collector]),
	}
	var err error
	if s.files, err = c.catalog.Files(s.batch.Number); err != nil {
		return err
	}
	if c.Plan.Collect.Topic != nil && c.feed.reader == nil && len(s.files) > 0 && !s.batch.Begin.Replay {
		if _, err := c.listFeed(ctx); err != nil {
			return err
		}
	}
	if err := cmp.Or(c.recallSpans(s.files), c.recallPosted(ctx, s.files)); err != nil {
		return fromSource(err)
	}
	if err := s.sendFiles(ctx); errors.Is(err, source.ErrUnavailable) { // so that this collector can go on later
		return cmp.Or(s.commit(ctx), err)
	} else if err != nil {
		return err
	}
	head := &c.catalog.Head
	head.Sent = head.TotalSent()
	head.Open = nil
	head.MoveTimes(c.Plan.Collect.Topic)
	s.batch.RecordTime = head.Times.Record
	s.sender.End(&s.txn, frame.End{RecordTime: head.Times.Record, Outliers: head.Outliers()})
	s.reportGaps()
	return s.commit(ctx)
}

func (s *batchSender) reportGaps() {
	for _, series := range s.catalog.Series {
		var fresh []string
		for _, gap := range series.Gaps {
			if gap.Batch == s.batch.Number {
				fresh = append(fresh, series.Describe(gap))
			}
		}
		if len(fresh) > 0 {
			s.Logger.Warn("files are missing from the sequence", zap.Strings("numbers", fresh))
		}
	}
}

func (s *batchSender) sendFiles(ctx context.Context) error {
	var done, total int64
	for i, f := range s.files {
		for j, block := range f.Blocks {
			if i > s.progress.File || j >= s.progress.Block {
				total += int64(block.Size)
			}
		}
	}
	env, err := s.stepEnv(s.batch)
	if err != nil {
		return err
	}
	ahead, stop := s.readAhead(s.batch, env, s.files, *s.progress)
	defer stop()
	for p := range ahead {
		<-p.ready
		if p.file == s.progress.File { // or else the rest of a file that was left out
			if err := s.take(p); err != nil {
				return err
			}
			done += int64(p.size)
			s.Progress(reading, min(done, total), total)
		}
		p.binding = nil
		pendingBlocks.Put(p)
		if s.txnBytes+s.rejects.PendingBytes()+s.sender.PendingBytes >= s.CommitBytes || ctx.Err() != nil {
			if err := errors.Join(s.commit(ctx), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *batchSender) take(p *pendingBlock) error {
	f := s.files[p.file]
	if p.err != nil {
		return s.leaveOut(f, p.err)
	}
	if p.binding != nil {
		s.addBlock(p.file, &p.decoded)
	}
	s.progress.Block++
	if s.progress.Block < len(f.Blocks) {
		return nil
	}
	switch same := s.catalog.Known.WithContent(cmp.Or(f.PartOf, f.Content)); {
	case f.Replay != nil:
		s.endFile(f)
		return nil
	case f.Span != nil:
		s.endSpan(f)
		return nil
	case f.DuplicateOf == "":
		s.progress.Counts.Files = 1
	case same == nil || same.ResumeAt > 0: // the first copy was left out, so the next batch reads this one
		s.endFile(f)
		return nil
	default:
		s.progress.Counts.DuplicateFiles = 1
		s.Logger.Info("skipped a duplicate file", zap.String("file", f.Name), zap.String("same_as", f.DuplicateOf))
	}
	if sequence := s.Plan.Collect.Sequence; sequence != nil && !upload.Is(f.Name) && !s.catalog.NoteName(&s.txn, f.Name, sequence) {
		s.Logger.Warn("collect.sequence finds no number in a file's name", zap.String("file", f.Name))
	}
	s.remember(f, 0)
	s.endFile(f)
	return nil
}

// remember enters a file as collected, or with resumeAt, as collected up to there.
func (s *batchSender) remember(f *catalog.File, resumeAt int64) {
	known := &catalog.KnownFile{
		Name: f.Name, Content: f.Content, Batch: s.batch.Number, Keep: s.progress.Keep,
		Opening: f.Opening, ResumeAt: resumeAt, Keyless: s.Plan.Dedup == nil,
	}
	if resumeAt == 0 {
		known.Stat = f.Stat
	}
	// Where records are dated, dedup rejects those that it can no longer check.
	if dedup := s.Plan.Dedup; dedup != nil && s.Plan.ForgetsKeys() && s.Plan.Dating.Slot < 0 {
		known.KeysUntil = s.batch.Begin.Clock.Add(dedup.Keep)
	}
	// What it repeats was read earlier, so dedup has those keys no longer than it had them then.
	if start := s.catalog.Known.WithContent(cmp.Or(f.PartOf, f.Follows, f.Content)); start != nil && isFile(f.Name) {
		known.Keyless, known.KeysUntil = known.Keyless || start.Keyless, cmp.Or(start.KeysUntil, known.KeysUntil)
	}
	// A log is known by its latest text alone, or each batch would add an entry for good.
	for _, start := range slices.Clone(s.catalog.Known.Copies(f.Follows)) {
		if start.Name == f.Name || start.ResumeAt > 0 {
			known.Keep = known.Keep || start.Keep
			s.catalog.Known.Forget(&s.txn, start)
		}
	}
	s.catalog.Known.Add(&s.txn, known)
}

func (s *batchSender) addBlock(file int, d *decoded) {
	for partition, records := range d.records {
		s.sender.AddRecords(partition, records, d.sent[partition])
	}
	for i := range d.rejects {
		e := &d.rejects[i]
		s.logged++
		if s.logged <= rejectsLogged {
			s.Logger.Warn("rejected " + reject.Describe(s.files[file].Name, e.Line, e.Reason))
		}
		s.rejects.Add(e)
	}
	if len(d.rejects) > 0 && s.Plan.Rejects.Forward != nil {
		s.txn.Send(s.Topics.Stage(0), 0, frame.Marker(frame.KindRejects, s.batch.Number, d.rejects))
	}
	s.progress.Counts.Add(d.counts)
	s.batch.Add(tally.Account{Totals: d.totals})
	s.progress.Keep = s.progress.Keep || d.cut
	if len(d.dated) > 0 {
		s.catalog.NoteDates(s.Plan, d.dated)
	}
	dates := catalog.Dates{Record: d.recordTimes.Days(), Dedup: d.dedupTimes.Days()}
	s.catalog.Head.Hear(s.files[file].Feeder, dates, s.batch.Begin.Replay)
}

// leaveOut deals with a file that cannot be read as planned. One that has not
// been started simply waits for the next batch.
func (s *batchSender) leaveOut(f *catalog.File, cause error) error {
	switch {
	case !errors.Is(cause, errChanged):
		return cause
	case f.Span != nil:
		s.warnLeft(f.Name, cause)
		s.endSpan(f)
		return nil
	case s.progress.Block == 0:
		s.warnLeft(f.Name, cause)
	case s.GiveUp == f.Name:
		s.progress.Counts.Files = 1
		s.Logger.Warn("gave up the rest of a file",
			zap.String("file", f.Name), zap.Int64("from_line", f.Blocks[s.progress.Block].Line))
		s.remember(f, f.Blocks[s.progress.Block].Offset)
	default:
		return fmt.Errorf("%s: %w, and part of it is already collected; put it back as it was and run again, "+
			"or pass --give-up with its name to end the batch without the rest of it", f.Name, cause)
	}
	s.endFile(f)
	return nil
}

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
		read.Reread, read.Direct = f.Blocks, f.Direct
	}
	s.catalog.SaveFile(&s.txn, s.batch.Number, s.progress.File, read)
	s.txnBytes += 2 * (len(f.Name) + 400)
	*s.progress = catalog.Progress{File: s.progress.File + 1, Sent: s.progress.Sent}
}

func (s *batchSender) commit(ctx context.Context) error {
	s.sender.Flush(&s.txn)
	s.rejects.Flush(&s.txn)
	catalog.NotePieces(&s.batch.Rejects, rejectlog.Collector, *s.rejects.Pieces)
	s.catalog.SaveBatch(&s.txn, s.batch)
	backlog.SaveCollected(&s.txn, s.Topics.Backlog(), s.catalog.Head.TotalSent())
	if err := s.Collector.commit(ctx, &s.txn); err != nil {
		return err
	}
	s.sender.Recycle()
	s.txn, s.txnBytes = txlog.Txn{}, 0
	return nil
}
