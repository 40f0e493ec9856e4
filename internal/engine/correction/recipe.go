package correction

import (
	"context"
	"maps"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record"
)

// This file tells the scratch collector and its workers what a batch is.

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
	for _, kind := range []history.Kind{history.Acts, history.Input, history.Unsent, history.Signed} {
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
		Refusals: worker.NewRefusals(p.a.refused[number]),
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
	nameNow := p.catalog.NamesIn(p.Plan)
	return func(d *catalog.Decision) string { return nameNow(d.Place, d.Of) }
}
