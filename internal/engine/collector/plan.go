package collector

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/storage/txlog"
)

// planBatch looks at the source, and begins a batch if anything there is new.
func (c *Collector) planBatch(ctx context.Context, keepFrom uint64) ([]listedFile, error) {
	if err := c.restoreRecordTime(ctx); err != nil {
		return nil, err
	}
	listed, err := c.list(ctx)
	if err != nil {
		return nil, fromSource(err)
	}
	present := map[string]source.Stat{}
	var unsure []listedFile
	var unchanged []*catalog.KnownFile
	var rejected []*catalog.RejectedFile
	for _, f := range listed {
		present[f.name] = f.stat
		switch known := c.catalog.Known.Named(f.name); {
		case known != nil && known.Stat == f.stat:
			unchanged = append(unchanged, known)
		case c.rejectedAs[f.name] == f.stat && c.catalog.Rejected[f.name] != nil:
			rejected = append(rejected, c.catalog.Rejected[f.name])
		case f.waiting || (c.stalledAs[f.name] == f.stat && c.source.HasWriter(f.name)):
		default:
			unsure = append(unsure, f)
		}
	}
	d := c.newBatchPlan()
	d.flush = c.Flush
	due := c.isDue(d)
	results, moved, err := c.examine(ctx, unsure, present)
	if err != nil {
		return nil, fromSource(err)
	}
	if due || slices.ContainsFunc(results, c.isNew) {
		if err := c.readReferences(d); err != nil {
			return nil, err
		}
	}

	if len(results) > 0 {
		if d.keyRelease, err = c.findKeysToRelease(ctx); err != nil {
			return nil, err
		}
	}

	// The ledger is not touched until the source can no longer fail.
	var txn txlog.Txn
	for _, known := range unchanged {
		c.catalog.Known.Confirm(&txn, known, known.Stat)
	}
	for _, known := range moved {
		c.catalog.Known.NoteGone(&txn, known, d.clock)
		delete(c.rejectedAs, known.Name) // a new log may have been held in its place
	}
	c.catalog.Known.Age(&txn, present, d.clock, c.Plan.Collect.Remember)
	if unaccepted, err := c.catalog.ExpireConflicts(&txn, c.Plan, c.Topics, d.clock, keepFrom); err != nil {
		return nil, err
	} else if unaccepted > 0 {
		c.Logger.Warn("conflicts have expired; see rejects.keep", zap.Int64("conflicts", unaccepted))
	}
	if open, err := c.catalog.Expire(&txn, c.Plan, c.Topics, d.clock, keepFrom); err != nil {
		return nil, err
	} else if open > 0 && c.Plan.Rejects.Forward == nil {
		c.Logger.Warn("rejects have expired without being replayed or written off; see rejects.keep",
			zap.Int64("rejects", open))
	}
	rejected = append(rejected, c.addAll(&txn, d, results)...)
	c.warnOfAbsentColumns(d.files)
	c.catalog.SetRejected(&txn, rejected)
	if due || len(d.files) > 0 {
		c.begin(&txn, d)
	}
	if len(txn.Writes) == 0 {
		return listed, nil
	}
	return listed, c.commit(ctx, &txn)
}

// examine finds what is new in some files, and which known ones have moved to other names.
func (c *Collector) examine(
	ctx context.Context, files []listedFile, present map[string]source.Stat,
) (results []*prescanned, moved []*catalog.KnownFile, err error) {
	if results, err = c.prescanAll(ctx, files, present); err != nil {
		return nil, nil, err
	}
	if c.keepsFiles() {
		if results, moved, err = c.followRotations(ctx, results, present); err != nil {
			return nil, nil, err
		}
	}
	isMoved := map[*catalog.KnownFile]bool{}
	for _, known := range moved {
		isMoved[known] = true
	}
	for _, s := range results {
		if s.replaces != nil && (!c.keepsFiles() || isMoved[s.replaces] || !s.replaces.GoneAt.IsZero()) {
			s.replaces = nil // its name is free
		}
	}
	return results, moved, c.findRepeats(results)
}

// addAll adds what was surveyed to the draft, and returns the files that are rejected.
func (c *Collector) addAll(txn *txlog.Txn, d *batchPlan, results []*prescanned) (rejected []*catalog.RejectedFile) {
	for _, s := range results {
		name := s.listed.name
		delete(c.stalledAs, name)
		switch {
		case s.unfinished:
			c.Logger.Info("left the end of a file for a later batch, as its writer has it open",
				zap.String("file", name))
			c.stalledAs[name] = s.listed.stat
		case s.file == nil && s.err == nil && !c.Watching:
			c.warnLeft(name, errors.New("it changed or went while it was read"))
		}
		if s.file != nil {
			s.err = c.add(txn, d, s.file)
		}
		if s.err != nil {
			rejected = append(rejected, c.rejectFile(s.listed, s.err))
			if s.file != nil && len(d.files) > 0 { // it may suit a batch of other files
				delete(c.rejectedAs, name)
			}
		}
	}
	// A part of another file is a duplicate only once that has been read.
	slices.SortStableFunc(d.files, func(a, b *catalog.File) int {
		return cmp.Compare(min(a.PartOf.Size, 1), min(b.PartOf.Size, 1))
	})
	return rejected
}

func (c *Collector) list(ctx context.Context) ([]listedFile, error) {
	if c.Plan.Collect.Topic != nil {
		return c.listFeed(ctx)
	}
	list := c.listFiles
	if c.readsTopic() {
		list = c.listTopic
	}
	files, err := list(ctx)
	if err != nil {
		return nil, err
	}
	posts, err := c.listPosted(ctx)
	return append(files, posts...), err
}

// isDue reports whether open sessions call for a batch even with no input.
func (c *Collector) isDue(d *batchPlan) bool {
	head := &c.catalog.Head
	if unfinished := c.catalog.Unfinished(); len(unfinished) > 0 {
		return d.flush && c.Plan.HasSessions() && !unfinished[len(unfinished)-1].Begin.Flush
	}
	return head.Held.Count() > 0 && (d.flush || head.Digest != c.Plan.Digest() ||
		(!head.TimeoutAt.IsZero() && !d.clock.Before(head.TimeoutAt)) ||
		head.TimesAt(d.clock, c.Plan.Collect.Topic).Record.After(head.Times.Record))
}

// Tick issues a batch with no input, if a flush or a timeout needs one. It does
// not touch the source, so it leaves a batch that is being collected to its collector.
func (c *Collector) Tick(ctx context.Context) (err error) {
	head := &c.catalog.Head
	if c.Flush {
		err = c.finishOpenBatch(ctx)
	}
	d := c.newBatchPlan()
	d.flush = c.Flush
	if err != nil || head.Open != nil || c.catalog.Settings.Move != nil || !c.isDue(d) {
		return err
	}
	if c.Flush || head.Digest != c.Plan.Digest() {
		err = c.readReferences(d)
	}
	for i := len(d.references); err == nil && i < len(c.Plan.References); i++ {
		d.references = append(d.references, frame.Reference{})
		d.references[i], err = c.catalog.Reference(i) // a worker need not have the files
	}
	if err != nil {
		return err
	}
	if err := c.CheckHistory(ctx, false, ""); err != nil {
		return err
	}
	return c.runEmptyBatch(ctx, d)
}

// runEmptyBatch begins and ends a batch that has no input.
func (c *Collector) runEmptyBatch(ctx context.Context, d *batchPlan) error {
	var txn txlog.Txn
	c.begin(&txn, d)
	if err := c.commit(ctx, &txn); err != nil {
		return err
	}
	return c.finishOpenBatch(ctx)
}

// unchanged returns the entry of a file that is as it was collected, or nil.
func (c *Collector) unchanged(f *catalog.File) *catalog.KnownFile {
	if known := c.catalog.Known.Named(f.Name); known != nil && known.Content == f.Content && known.ResumeAt == 0 {
		return known
	}
	return nil
}

func (c *Collector) isNew(s *prescanned) bool { return s.file != nil && c.unchanged(s.file) == nil }

func (c *Collector) add(txn *txlog.Txn, d *batchPlan, f *catalog.File) error {
	if known := c.unchanged(f); known != nil {
		c.catalog.Known.Confirm(txn, known, f.Stat)
		return nil
	}
	if f.Span != nil && len(f.Blocks) == 0 {
		c.catalog.SaveCollected(txn, f.Name, *f.Span)
		return nil
	}
	// A feeder or a topic gives each stretch once, so two that are alike are both real.
	// So are two files, where a name is part of what their records say.
	distinct := f.Feeder != "" || f.Span != nil || (c.Plan.UsesFileName() && isFile(f.Name))
	if !distinct && f.DuplicateOf == "" {
		f.DuplicateOf = d.first[f.Content]
		if same := c.catalog.Known.WithContent(f.Content); same != nil && same.ResumeAt == 0 && f.DuplicateOf == "" {
			f.DuplicateOf = same.Name
		}
	}
	if f.DuplicateOf != "" {
		f.Layout, f.Blocks = nil, nil
	} else if err := d.columns.add(f); err != nil {
		return err
	} else {
		d.first[f.Content] = f.Name
	}
	d.files = append(d.files, f)
	return nil
}

func (c *Collector) rejectFile(f listedFile, err error) *catalog.RejectedFile {
	r := &catalog.RejectedFile{Name: strings.ToValidUTF8(f.name, "\uFFFD"), Reason: err.Error()}
	if at := (*parse.Error)(nil); errors.As(err, &at) {
		r.Line = at.Line
	}
	if c.Watching && !f.fresh {
		c.rejectedAs[f.name] = f.stat
	}
	if before := c.catalog.Rejected[r.Name]; !c.Watching || before == nil || *before != *r {
		c.Logger.Warn("rejected the file " + reject.Describe(r.Name, r.Line, r.Reason))
	}
	return r
}
