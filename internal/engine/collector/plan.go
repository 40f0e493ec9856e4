package collector

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// batchPlan is a batch before it is committed.
type batchPlan struct {
	clock      time.Time
	files      []*catalog.File
	columns    *columns
	nameOf     map[source.Content]string // a file of the plan that has each content
	references []frame.Reference
	rows       []frame.Row // that are replayed
	since      uint64      // the earliest batch behind those rows
	keyRelease keyRelease
	checking   time.Duration // how long it took to make

	closing  frame.Closing
	replay   bool
	restates bool
	replayed []catalog.Replay

	// As in a Recipe:
	forgets bool
	kept    history.Extent
}

// newBatchPlan returns an empty plan. Its clock is never before that of the last batch.
func (c *Collector) newBatchPlan() *batchPlan {
	clock := c.Now().UTC()
	if last := c.catalog.Head.Clock; clock.Before(last) {
		clock = last
	}
	return &batchPlan{clock: clock, columns: newColumns(c.Plan), nameOf: map[source.Content]string{}}
}

// planBatch looks at the sources, and begins a batch if anything there is new or a timeout is due.
// The same commit brings the catalog's memory of files up to date, and drops what has expired.
// It returns the files that are for a correction instead.
func (c *Collector) planBatch(ctx context.Context, keepFrom uint64) ([]*Replacement, error) {
	if err := c.restoreRecordTime(ctx); err != nil {
		return nil, err
	}
	began := time.Now()
	units, err := c.list(ctx)
	if err != nil {
		return nil, sourceError(err)
	}
	listed := c.sortOut(units)
	defer c.announceListed(listed.toRead)()
	next := c.newBatchPlan()
	next.closing = c.Closing
	due := c.isDue(next)
	var loading sync.WaitGroup
	for i := 0; len(listed.toRead) > 0 && i < len(c.Plan.References); i++ {
		// This takes one core, so it goes beside the prescan. readReferences then finds the table, or the error.
		if r := c.Plan.References[i]; r.Fetch == nil {
			loading.Go(func() { _, _ = r.Now(ctx) })
		}
	}
	found, err := c.examine(ctx, listed.toRead, listed.present)
	loading.Wait()
	if err != nil {
		return nil, sourceError(err)
	}
	if due || slices.ContainsFunc(found.results, c.isNew) {
		if err := c.readReferences(next); err != nil {
			return nil, err
		}
	}
	if len(found.results) > 0 {
		if next.keyRelease, err = c.findKeysToRelease(ctx); err != nil {
			return nil, err
		}
	}
	next.checking = time.Since(began)
	return found.replacements, c.commitPlan(ctx, next, listed, found, due, keepFrom)
}

func (c *Collector) commitPlan(
	ctx context.Context, next *batchPlan, listed sortedUnits, found *findings, due bool, keepFrom uint64,
) error {

	// The catalog in memory is not touched until the source cannot fail any more.
	var txn txlog.Txn
	for _, known := range listed.unchanged {
		c.catalog.Known.Confirm(&txn, known, known.Stat)
	}
	for _, known := range found.moved {
		c.catalog.Known.NoteGone(&txn, known, next.clock)
		delete(c.rejectedAs, known.Name) // a new log may have been held in its place
	}
	remember := c.Plan.Collect.Remember
	if c.reader.sources.From.Traits().Replaces != nil { // as a set that was forgotten would count twice
		remember = profiles.Forever
	}
	c.catalog.Known.Age(&txn, listed.present, next.clock, remember)
	if err := c.expire(&txn, next.clock, keepFrom); err != nil {
		return err
	}
	for _, f := range found.skipped {
		c.noteSkipped(&txn, f)
	}
	rejected := c.addAll(&txn, next, found.results)
	c.warnOfAbsentColumns(next.files)
	c.catalog.SetRejected(&txn, slices.Concat(listed.rejected, rejected, c.standingHolds(listed, found)))
	if due || len(next.files) > 0 {
		if err := c.begin(ctx, &txn, next); err != nil {
			return err
		}
	}
	if len(txn.Writes) == 0 {
		return nil
	}
	return c.commit(ctx, &txn)
}

// sortedUnits is a listing, sorted by what can be told without reading.
type sortedUnits struct {
	present   map[string]source.Stat // all of them
	unchanged []*catalog.KnownFile
	rejected  []*catalog.RejectedFile // and unchanged since
	toRead    []source.Unit
	waiting   []string // to settle, or for their writers
}

func (c *Collector) sortOut(units []source.Unit) sortedUnits {
	sorted := sortedUnits{present: make(map[string]source.Stat, len(units))}
	for _, unit := range units {
		sorted.present[unit.Name] = unit.Stat
		known := c.catalog.Known.Named(unit.Name)
		rejected := c.catalog.Rejected[unit.Name]
		switch {
		case known != nil && known.Stat == unit.Stat:
			sorted.unchanged = append(sorted.unchanged, known)
		case rejected != nil && c.rejectedAs[unit.Name] == unit.Stat:
			sorted.rejected = append(sorted.rejected, rejected)
		case unit.Waiting || (c.stalledAs[unit.Name] == unit.Stat && c.hasWriter(unit.Name)):
			sorted.waiting = append(sorted.waiting, unit.Name)
		default:
			sorted.toRead = append(sorted.toRead, unit)
		}
	}
	return sorted
}

// expire drops the conflicts, rejects and batches that are past their time, and warns of any that nobody has settled.
func (c *Collector) expire(txn *txlog.Txn, now time.Time, keepFrom uint64) error {
	lost, err := c.catalog.Expire(txn, c.Plan, c.Topics, now, keepFrom)
	if err != nil {
		return err
	}
	if lost.Conflicts > 0 {
		c.Logger.Warn("conflicts have expired; see rejects.keep", zap.Int64("conflicts", lost.Conflicts))
	}
	if lost.Rejects > 0 && c.Plan.Rejects.Forward == nil {
		c.Logger.Warn("rejects have expired without being replayed or written off; see rejects.keep",
			zap.Int64("rejects", lost.Rejects))
	}
	return nil
}

// findings is what reading some units has shown.
type findings struct {
	results      []*prescanned
	moved        []*catalog.KnownFile // to other names
	replacements []*Replacement
	skipped      []*catalog.KnownFile // that are withdrawn before they ever count
}

func (c *Collector) examine(
	ctx context.Context, units []source.Unit, present map[string]source.Stat,
) (*findings, error) {
	results, err := c.prescanAll(ctx, units, present)
	if err != nil {
		return nil, err
	}
	var moved []*catalog.KnownFile
	logs := c.logs()
	if logs != nil {
		scan := rotationScan{c: c, files: logs, present: present, folders: map[string][]source.Unit{}}
		if results, moved, err = scan.follow(ctx, results); err != nil {
			return nil, err
		}
	}
	isMoved := map[*catalog.KnownFile]bool{}
	for _, known := range moved {
		isMoved[known] = true
	}
	for _, s := range results {
		if s.replaces != nil && (logs == nil || isMoved[s.replaces] || !s.replaces.GoneAt.IsZero()) {
			s.replaces = nil // its name was free
		}
	}
	found := &findings{results: results, moved: moved}
	c.keepHeld(found)
	c.holdRepacked(found, present)
	c.holdBackedOut(found)
	c.takeReplacements(found, present)
	if err := c.findRepeats(found.results); err != nil {
		return nil, err
	}
	return found, c.storeCopies(found)
}

// addAll adds what was prescanned to a plan, and returns the files that are rejected.
func (c *Collector) addAll(txn *txlog.Txn, next *batchPlan, results []*prescanned) (rejected []*catalog.RejectedFile) {
	for _, s := range results {
		name := s.unit.Name
		delete(c.stalledAs, name)
		switch {
		case s.unfinished:
			c.Logger.Info("left the end of a file for a later batch, as its writer has it open",
				zap.String("file", name))
			c.stalledAs[name] = s.unit.Stat
		case s.file == nil && s.err == nil && !c.Watching:
			c.warnLeft(name, errors.New("it changed or went while it was read"))
		}
		if s.file != nil {
			s.err = c.add(txn, next, s.file)
		}
		if s.err != nil {
			rejected = append(rejected, c.rejectFile(s.unit, s.err))
			if s.file != nil && len(next.files) > 0 { // it may suit a batch of other files
				delete(c.rejectedAs, name)
			}
		}
	}
	// A file that is only the start of another goes last, as it is a duplicate only once that one has been read.
	slices.SortStableFunc(next.files, func(a, b *catalog.File) int {
		return cmp.Compare(min(a.PartOf.Size, 1), min(b.PartOf.Size, 1))
	})
	return rejected
}

// collectedAs returns the entry of a file that has the name and the text that it was collected with, or nil.
func (c *Collector) collectedAs(f *catalog.File) *catalog.KnownFile {
	if known := c.catalog.Known.Named(f.Name); known != nil && known.Content == f.Content &&
		(known.ResumeAt == 0 || known.Withdrawn) {
		return known
	}
	return nil
}

func (c *Collector) isNew(s *prescanned) bool { return s.file != nil && c.collectedAs(s.file) == nil }

// add puts a file in a plan, unless there is nothing to do for it. A duplicate goes in with no blocks, for the audit.
func (c *Collector) add(txn *txlog.Txn, next *batchPlan, f *catalog.File) error {
	if known := c.collectedAs(f); known != nil {
		c.catalog.Known.Confirm(txn, known, f.Stat)
		c.noteCameAgain(txn, known)
		return nil
	}
	if f.Span != nil && len(f.Blocks) == 0 {
		c.catalog.SaveCollected(txn, f.Name, *f.Span)
		return nil
	}
	if f.DuplicateOf == "" {
		f.DuplicateOf = c.originalOf(f, next)
	}
	if f.DuplicateOf != "" {
		f.Layout = nil
		f.Blocks = nil
	} else {
		if err := next.columns.add(f); err != nil {
			return err
		}
		next.nameOf[f.Content] = f.Name
	}
	next.files = append(next.files, f)
	return nil
}

// originalOf returns the name of the file, planned or collected, that f is a duplicate of, or "".
func (c *Collector) originalOf(f *catalog.File, next *batchPlan) string {
	traits := c.traitsOf(f.Name)
	// Where a name is part of what the records say, two files with one text have different records.
	if traits.Unique || (c.Plan.UsesFileName() && !traits.Anonymous) {
		return ""
	}
	if name := next.nameOf[f.Content]; name != "" {
		return name
	}
	if same := c.catalog.Known.WithContent(f.Content); same != nil && same.ResumeAt == 0 {
		return same.Name
	}
	return ""
}

// rejectFile returns the catalog's entry for a unit that cannot be read. A watcher logs it only when it is new.
func (c *Collector) rejectFile(unit source.Unit, cause error) *catalog.RejectedFile {
	r := &catalog.RejectedFile{
		Name: strings.ToValidUTF8(unit.Name, "\uFFFD"), Line: lineOf(cause), Reason: cause.Error(),
	}
	if unit.Stat.Archive != (source.ArchiveStat{}) {
		r.Stat = unit.Stat
	}
	c.describeCause(r, cause)
	if c.Watching && !unit.Fresh {
		c.rejectedAs[unit.Name] = unit.Stat
	}
	if r.Hold.Verdict != catalog.LeftOut && (!c.Watching || !r.IsLike(c.catalog.Rejected[r.Name])) {
		c.Logger.Warn("rejected the file " + reject.Describe(r.Name, r.Line, r.Reason))
	}
	return r
}

// lineOf returns the line that a parser's error is at, or 0.
func lineOf(err error) int64 {
	var at *parse.Error
	if errors.As(err, &at) {
		return at.Line
	}
	return 0
}

func (c *Collector) warnLeft(name string, cause error) {
	c.Logger.Warn("left a file for the next batch", zap.String("file", name), zap.Error(cause))
}
