package correction

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/overlay"
	"example.com/weir/profiles"
)

// mostPasses is far more than any correction has been seen to need. Most need one or two.
const mostPasses = 12

// pass is one running again of the batches.
type pass struct {
	*scratch
	a         *amendment
	first     uint64
	state     rewound
	decisions *decisions
	cast      *cast
	today     []frame.Reference
	written   *history.Reader // of the scratch log, once all batches have run

	// tracer is set if the batches are run only to be looked at.
	tracer tracer

	// What it has come upon:
	failed   map[claimKey]bool   // late records that it could not count
	carried  []*catalog.Decision // write-offs, for the texts that a rerun has given their rows
	deferred bool                // a replacement that does not suit its place

	// Of the signed rows:
	signed     history.Extent
	difference difference

	done, total, inBatch int64 // bytes of input
}

// runUntilSettled returns the pass whose results stand.
func (a *amendment) runUntilSettled(ctx context.Context) (*pass, error) {
	for range mostPasses {
		p, err := a.newPass(ctx, nil)
		if err != nil {
			return nil, err
		}
		settled, err := p.runAll(ctx)
		if settled && err == nil {
			return p, nil
		}
		p.close()
		if err != nil {
			return nil, err
		}
	}
	return nil, refuse("late records and conflicts keep changing each other's results; "+
		"write off the late ones among the rejects of batch %d and later, and try again", a.first)
}

func (p *pass) runAll(ctx context.Context) (settled bool, err error) {
	err = p.runThrough(ctx, p.a.own())
	if p.deferred {
		return false, p.a.editFiles()
	}
	if err != nil {
		return false, err
	}
	l, written := p.collector.Catalog(), p.Plan.HistoryIn(p.Topics).Reader(ctx, p.log)
	defer written.Close()
	batches, err := l.Batches(p.first)
	var found []*claim
	for i := 0; err == nil && i < len(batches); i++ {
		var more []*claim
		more, err = claimsIn(l, written, batches[i])
		found = append(found, more...)
	}
	if err != nil {
		return false, err
	}
	return p.a.claims.review(found, p.failed, l.LoadBatch)
}

// newPass readies a scratch log for the first batch that is to be run again.
func (a *amendment) newPass(ctx context.Context, t tracer) (_ *pass, err error) {
	p := &pass{a: a, first: a.first, cast: a.claims.cast(), tracer: t, failed: map[claimKey]bool{}}
	if p.scratch, err = openScratch(a.past, a.request); err != nil {
		return nil, err
	}
	if t != nil { // which is told the first dedup's duplicates
		p.needs = func(key []byte) bool { return table.Lasts(key) && key[0] != table.StateDedupRun }
	}
	if err = p.rewind(ctx); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *pass) rewind(ctx context.Context) (err error) {
	for number := 0; p.tracer == nil && number < p.partitions(); number++ {
		view, err := p.history.View(number)
		if err != nil {
			return err
		}
		p.log.Lay(p.Topics.History(), number, overlay.Base{Ranger: view})
	}
	if err := p.use(ctx, p.Plan, p.report); err != nil {
		return err
	}
	if p.tracer == nil {
		if p.today, err = p.collector.TakeReferences(); err != nil {
			return err
		}
	}
	if err := p.rewindCatalog(ctx); err != nil {
		return err
	}
	if p.tracer != nil && !p.tracer.needsState() {
		return p.startEmpty(ctx)
	}
	p.state, err = p.rewindState(ctx, p.first)
	return err
}

func (p *pass) rewindCatalog(ctx context.Context) error {
	if p.first == p.a.own() {
		return nil
	}
	first, err := p.batch(p.first)
	if err != nil {
		return err
	}
	journal, err := journalOf(p.history, first)
	if err != nil {
		return err
	}
	err = p.collector.Change(ctx, func(l *catalog.Catalog, txn *txlog.Txn) error {
		return l.Rewind(txn, p.Plan, p.Topics, first, journal)
	})
	return cmp.Or(err, p.collector.Reload())
}

// planFor returns the workflow that a batch is to run with.
func (a *amendment) planFor(batch uint64) (*plan.Plan, error) {
	if batch >= a.rerunFrom {
		return a.Plan, nil
	}
	b, err := a.batch(batch)
	if err != nil {
		return nil, err
	}
	planned, err := a.planOf(b)
	if err != nil || a.alsoRead == nil {
		return planned, err
	}
	return a.readingMore(planned)
}

// runThrough runs the batches up to one.
func (p *pass) runThrough(ctx context.Context, last uint64) (err error) {
	var sizes []int64
	decidedSince := p.first
	for number := p.first; number <= last; number++ {
		files, err := p.a.filesOf(number)
		if err != nil {
			return err
		}
		sizes = append(sizes, sizeOf(files))
		p.total += sizes[len(sizes)-1]
		if slices.ContainsFunc(files, (*catalog.File).HasVersions) {
			decidedSince = max(1, p.catalog.Head.HistoryFrom) // on any earlier version
		}
	}
	if p.decisions, err = p.a.loadDecisions(decidedSince); err != nil {
		return err
	}
	for i := 0; i < len(sizes) && !p.deferred; i++ {
		p.inBatch = sizes[i]
		p.report("", 0, 0)
		if err := p.runBatch(ctx, p.first+uint64(i)); err != nil {
			return err
		}
		p.done += sizes[i]
	}
	return nil
}

func sizeOf(files []*catalog.File) int64 {
	size := int64(1 << 16) // what a batch costs with none
	for _, f := range files {
		if !f.Withdrawn && f.DuplicateOf == "" {
			size += f.Size - f.From
		}
	}
	return size
}

// report is told how far a batch has got.
func (p *pass) report(phase string, done, total int64) {
	if p.Progress == nil || (phase != "" && phase != "reading") {
		return
	}
	p.Progress("rerunning", p.done+int64(float64(p.inBatch)*float64(done)/float64(max(1, total))), p.total)
}

func (p *pass) runBatch(ctx context.Context, number uint64) error {
	planned, err := p.a.planFor(number)
	if err != nil {
		return err
	}
	if err := p.usePlan(ctx, planned, number); err != nil {
		return err
	}
	recipe, err := p.recipeOf(number)
	if err != nil {
		return err
	}
	if number < p.a.own() && p.lacksDatedRows(recipe) && slices.ContainsFunc(recipe.Files, p.a.deferNewer) {
		p.deferred = true
		return nil
	}
	due := p.decisions.due[number]
	if err := p.addDue(ctx, recipe, due); err != nil {
		return err
	}
	late := p.cast.lateIn(number, planned, p.collector.Catalog().Homes(planned), p.failed)
	recipe.Late = late.files
	if p.tracer != nil {
		recipe.Forgets = true
		p.tracer.adjust(number, recipe)
	}

	// A new version that the workflow of its time cannot read may suit today's.
	recipe.Unreadable = func(f *catalog.File) { p.deferred = (number < p.a.own() && p.a.deferNewer(f)) || p.deferred }
	var all []*catalog.File
	recipe.Planned = func(files []*catalog.File) (*collector.Sieve, error) {
		all = files
		return p.direct(number, files, late)
	}
	if err := p.run(ctx, recipe); err != nil {
		return err
	}
	return p.collector.Change(ctx, func(l *catalog.Catalog, txn *txlog.Txn) error {
		if err := reapplyReplays(l, txn, due); err != nil {
			return err
		}
		return p.reviewRejects(ctx, l, txn, number, all, late)
	})
}

// lacksDatedRows reports whether a batch has another version of a reference file with ranges than today's.
// A file that comes now may need the rows that have been added since.
func (p *pass) lacksDatedRows(r *collector.Recipe) bool {
	for i, today := range p.today {
		isIt := func(then frame.Reference) bool { return then.Hash == today.Hash }
		if p.Plan.References[i].Bounds != nil && !slices.ContainsFunc(r.References, isIt) {
			return true
		}
	}
	return false
}

// usePlan refuses a workflow that would misread the state as it is before a batch.
func (p *pass) usePlan(ctx context.Context, planned *plan.Plan, number uint64) error {
	if err := p.use(ctx, planned, p.report); err != nil || p.tracer != nil {
		return err
	}
	err := p.collector.Catalog().CheckEdits(planned)
	mistake, refused := errors.AsType[*profiles.Error](err)
	if !refused || number == p.a.own() && !p.a.request.Rerun {
		return errs.Mark(err, collector.ErrRefused)
	}
	cause, _, _ := strings.Cut(mistake.Message, "; ")
	switch {
	case number == p.a.rerunFrom && p.catalog.Head.HasHistory(number-1):
		return refuse("before batch %d, %s; start earlier, or leave out --since", number, cause)
	case number == p.a.rerunFrom:
		return refuse("before batch %d, where history begins, %s; "+
			"make the change once those have closed, or in a branch of a new name", number, cause)
	}
	return refuse("the workflow was edited for batch %d, and by then, after this correction, %s; "+
		"run `weir rerun` first", number, cause)
}
