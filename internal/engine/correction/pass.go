package correction

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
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
	failed   map[claimKey]bool // late records that it could not count
	deferred bool              // a replacement that is too new for its place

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
	if err := p.runThrough(ctx, p.a.own()); err != nil || p.deferred {
		return false, cmp.Or(err, p.a.editFiles())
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
		if slices.ContainsFunc(files, func(f *catalog.File) bool { return f.Restates }) {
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
	due := p.decisions.due[number]
	if err := p.addDue(ctx, recipe, due); err != nil {
		return err
	}
	late := p.cast.lateIn(number, planned, p.failed)
	recipe.Late = late.files
	if p.tracer != nil {
		recipe.Forgets = true
		p.tracer.adjust(number, recipe)
	}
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

// recipeOf returns a batch as history has it, with the amendment's changes.
func (p *pass) recipeOf(number uint64) (r *collector.Recipe, err error) {
	r = &collector.Recipe{References: p.today, Then: p.Plan.Workflow}
	if r.Files, err = p.a.filesOf(number); err != nil {
		return nil, err
	}
	if number == p.a.own() {
		// With no input it keeps the last clock, so that no session times out in it.
		r.Clock = p.catalog.Head.Clock
		if now := p.Now().UTC(); len(r.Files) > 0 && now.After(r.Clock) {
			r.Clock, r.FreedThrough = now, p.last
		}
		return r, nil
	}
	was, err := p.batch(number)
	if err != nil {
		return nil, err
	}
	journal, err := journalOf(p.history, was)
	if err != nil {
		return nil, err
	}
	r.Clock, r.Closing, r.Replay, r.Restates = was.Begin.Clock, was.Begin.Closing, was.Begin.Replay, was.Begin.Restates
	r.Replayed = slices.DeleteFunc(journal.Replayed, func(replay catalog.Replay) bool { return replay.Of >= p.first })
	r.Freed, r.FreedThrough = journal.Freed, journal.FreedThrough
	maps.DeleteFunc(r.Freed, func(of uint64, _ []byte) bool { return of >= p.first })
	for _, kind := range []history.Kind{history.Acts, history.Input} {
		if size := was.History[kind]; size != nil {
			r.Kept.Add(history.Extent{kind: size})
		}
	}

	// A rerun can do without a workflow that this program cannot load.
	then, err := p.planOf(was)
	if err == nil {
		r.Then = then.Workflow
	}
	if number >= p.a.rerunFrom {
		return r, nil
	}
	r.References, err = p.referencesOf(was)
	return r, err
}

// addDue adds the rejects of this pass that a batch replays.
func (p *pass) addDue(ctx context.Context, r *collector.Recipe, due []dueReplay) (err error) {
	if len(due) == 0 {
		return nil
	}
	var rejects []*catalog.Listed
	asNew := map[*catalog.Listed]bool{}
	for _, d := range due {
		if d.reject.Batch, err = p.collector.Catalog().LoadBatch(d.reject.Batch.Number); err != nil {
			return err
		}
		d.reject.Resolution.Corrected = d.decision.Corrected
		rejects, asNew[d.reject] = append(rejects, d.reject), d.decision.Flags&rejectlog.AllowOld != 0
	}
	isNew := func(l *catalog.Listed) bool { return asNew[l] }
	more, err := p.collector.PrepareReplay(ctx, rejects, r.FreedThrough, isNew)
	r.Replayed = append(r.Replayed, more...)
	return err
}

// direct gives the workers the script of a batch with some files, and returns the collector's part of it.
func (p *pass) direct(number uint64, files []*catalog.File, late lateRecords) (*collector.Sieve, error) {
	script := &worker.Script{
		Holds: map[worker.Spot]map[worker.Subject]*worker.Hold{}, Late: map[string][]*history.Claim{},
		Met: map[worker.Claimant]uint64{}, Restates: map[record.Origin]bool{},
	}
	sieve := &collector.Sieve{Holds: map[record.Origin]string{}}
	for index, f := range files {
		if err := p.decisions.adopt(p.collector, catalog.Place{Batch: number, Index: index}, f); err != nil {
			return nil, err
		}
	}
	p.decisions.hold(number, files, holder{p.collector.Plan, p.placer(number), script, sieve})
	p.cast.direct(script, number, files, late)

	// A file that was too new for the place of what it replaces is late through no fault of its own.
	if was, err := p.catalog.LoadBatch(number); err != nil {
		return nil, err
	} else if was == nil || was.Correction != nil {
		for index := range files {
			script.Restates[record.Origin{File: index}] = !files[index].Late
		}
	}
	p.scripts.Store(number, script)
	if p.tracer != nil {
		return sieve, p.trace(number, files, script, sieve)
	}
	return sieve, nil
}

// placer returns what gives the segment, in a batch's workflow, at which a decision's reject was.
func (p *pass) placer(number uint64) func(*catalog.Decision) string {
	if number < p.a.rerunFrom {
		return func(d *catalog.Decision) string { return d.Place }
	}
	placeOf := p.catalog.Places(p.Plan)
	return func(d *catalog.Decision) string {
		return placeOf(&catalog.Listed{Entry: rejectlog.Entry{Place: d.Place}, Batch: &catalog.Batch{Number: d.Of}})
	}
}

func reapplyReplays(l *catalog.Catalog, txn *txlog.Txn, due []dueReplay) (err error) {
	for i, d := range due {
		if d.reject.Batch, err = l.LoadBatch(d.reject.Batch.Number); err != nil {
			return err
		}
		l.Reapply(txn, d.reject, d.decision.Resolution, d.decision.At)
		if i == len(due)-1 || due[i+1].reject.Batch.Number != d.reject.Batch.Number {
			l.SaveBatch(txn, d.reject.Batch)
		}
	}
	return nil
}

// reviewRejects settles those of a batch that has been run again as they had been, and notes what the others show.
func (p *pass) reviewRejects(
	ctx context.Context, l *catalog.Catalog, txn *txlog.Txn, number uint64, files []*catalog.File, late lateRecords,
) error {
	b := l.Batch(number)
	restating := slices.ContainsFunc(files, func(f *catalog.File) bool { return f.Restates || f.Late })
	if b.Rejects == nil || (!p.decisions.concern(number) && p.cast.of[number] == nil && !restating) {
		return nil
	}
	met, err := p.metIn(ctx, l, b)
	if err != nil {
		return err
	}
	placeOf := p.placer(number)
	err = p.look(ctx, p.Topics.Rejects(), 0, func(rejects table.Ranger) error {
		return l.Rejects(rejects).Each(catalog.Filter{Batch: number}, func(r *catalog.Listed) error {
			switch source := cmp.Or(r.Source, &catalog.File{}); {
			case met[r.ID()] > 0:
				if r.Place == "" {
					b.Restated.Records++
				} else {
					b.Restated.Rows++
				}
				l.Reapply(txn, r, catalog.Resolution{State: catalog.Replayed, Batch: met[r.ID()]}, b.Begin.Clock)
			case source.Late:
				p.noteFailed(r, len(files), late)
			case source.Restates && number < p.a.own() && strings.HasPrefix(r.Reason, steps.FuturePrefix) &&
				p.a.deferNewer(source):
				p.deferred = true
			default:
				if d := p.decisions.on(r, placeOf); d != nil {
					l.Reapply(txn, r, d.Resolution, d.At)
				}
			}
			return nil
		})
	})
	l.SaveBatch(txn, b)
	return err
}

// metIn returns, by the id of its reject, the batch that each of a batch's late records counts in.
func (p *pass) metIn(ctx context.Context, l *catalog.Catalog, b *catalog.Batch) (map[string]uint64, error) {
	if p.tracer != nil { // which keeps no claims
		return nil, nil
	}
	written := p.Plan.HistoryIn(p.Topics).Reader(ctx, p.log)
	defer written.Close()
	found, err := claimsIn(l, written, b)
	met := map[string]uint64{}
	for _, c := range found {
		if c.Met && c.Late != nil {
			met[c.Late.Reject] = c.Since
		}
	}
	return met, err
}

// noteFailed takes the reject of a late record in the batch where it was to count, which has that many files.
func (p *pass) noteFailed(r *catalog.Listed, files int, late lateRecords) {
	for i, c := range late.claims {
		if at := r.Input(); files-len(late.files)+late.fileOf[i] == at.File && c.Origin.Line == at.Line &&
			plan.BranchOf(c.Stage) == r.Branch() {
			p.failed[c.key()] = true
		}
	}
}
