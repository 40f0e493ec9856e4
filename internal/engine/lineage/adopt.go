package lineage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/connect/source"
	databaserows "example.com/weir/internal/connect/source/rows"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
	"example.com/weir/profiles"
)

// ErrUnsafe marks a way on that would bill something twice.
var ErrUnsafe = errors.New("that is not safe here")

// Adoption is what a state has taken from the manifests.
type Adoption struct {
	Batches int `json:"batches"`
	// Files is the inputs that now count as collected.
	Files int `json:"files"`
	// Lost says what the manifests cannot bring back, and what follows from that.
	Lost []string `json:"lost"`
}

// Adopt enters the input of the unknown batches in the catalog, as collected.
func (u *Unknown) Adopt(
	ctx context.Context,
	cat *catalog.Catalog,
	w table.Writer,
	act catalog.Action,
) (Adoption, error) {
	adoption := Adoption{Lost: []string{}}
	batches, err := u.Batches(ctx)
	if err != nil || len(batches)+len(u.unlisted) == 0 {
		return adoption, err
	}
	if err := u.checkAdoptable(cat, batches); err != nil {
		return adoption, err
	}
	adoption.Batches, adoption.Lost = len(batches), append(adoption.Lost, u.lost(cat, batches)...)
	lineage := &cat.Settings.Lineage
	for _, b := range batches {
		for _, in := range b.Inputs {
			if (b.Kind == "files" || b.Kind == "correction") && adoptInput(u.plan, cat, w, b, in) {
				adoption.Files++
			}
		}
		// Record time never goes back, so a record for a window that has been published stays late.
		cat.Head.Clock = latest(cat.Head.Clock, b.Clock)
		cat.Head.Times = cat.Head.Times.Later(catalog.Times{Record: b.RecordTime, Named: b.RecordTimes})
		for _, name := range append(b.Adopted, b.state.String()) {
			if name != u.own.String() && !slices.Contains(lineage.Adopted, name) {
				lineage.Adopted = append(lineage.Adopted, name)
			}
		}
		cat.Head.SkipTo(b.Batch)
	}
	u.markAccounted(cat, batches)
	act.Kind, act.Files = catalog.Adopted, adoption.Files
	cat.Note(w, act)
	return adoption, nil
}

func latest(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}

func adoptInput(p *plan.Plan, cat *catalog.Catalog, w table.Writer, b Batch, in catalog.Input) bool {
	switch {
	case in.Offsets != nil:
		cat.SaveCollected(w, in.Name, *in.Offsets)
		return true
	case in.DuplicateOf != "" && cat.Known.Named(in.DuplicateOf) != nil:
	case in.Read <= 0:
		return false // it may have been left for a later batch; or a correction has withdrawn it, and it stays known
	}
	known := &catalog.KnownFile{
		Name: in.Name, Content: source.Content{Hash: in.XXH128, Size: in.Bytes}, Batch: b.Batch, Keyless: true,
	}
	cat.Known.Add(w, known)
	if next, isRows := databaserows.PositionAfter(in.Name); isRows {
		cat.SaveCollected(w, next.Name, next.Span)
	}
	if p.Collect.Sequence != nil {
		cat.NoteName(w, in.Name, p.Collect.Sequence)
	}
	return true
}

// checkAdoptable refuses a state that would publish again what the batches have published.
func (u *Unknown) checkAdoptable(cat *catalog.Catalog, batches []Batch) error {
	const wayOn = "withdraw the later output and its manifests, put their input back, and run; " +
		"or adopt with no state at all, as under another --data or --topic-prefix"
	if len(u.unlisted) > 0 {
		return errs.Newf(ErrUnsafe, "no manifest lists %s, so the input behind it is not known; "+
			"withdraw %s of that kind, and adopt again",
			u.unlisted[0], english.Plural(len(u.unlisted), "file", ""))
	}
	if cat.Head.Published < cat.Head.Batch {
		return errs.Newf(ErrUnsafe, "the state stops in the middle of batch %d; "+
			"restore a backup, or adopt with no state at all, "+
			"as under another --data or --topic-prefix", cat.Head.Published+1)
	}
	hasRejects := false
	err := cat.EachWithOpenRejects(0, cat.Head.Batch, func(b *catalog.Batch) error {
		hasRejects = hasRejects || b.OpenRejects() > 0
		return nil
	})
	if err != nil {
		return err
	}
	for _, b := range batches {
		if b.Correction != nil && cat.Head.Batch > 0 {
			return errs.Newf(ErrUnsafe, "batch %d has corrected batches that this state has as they were; %s",
				b.Batch, wayOn)
		}
		if b.Kind == "replay" && hasRejects {
			return errs.Newf(
				ErrUnsafe,
				"batch %d may have billed rejects that this state still has open; %s",
				b.Batch,
				wayOn,
			)
		}
		sessions := cat.Head.Held.Sessions
		held, _ := catalog.Balances(cat.Head.HeldBy.RowName, make([]tally.Rows, len(sessions)), sessions)
		for i, rows := range held {
			if rows.Open > 0 && (len(held) != len(b.Aggregates) || b.Aggregates[i].Made > 0) {
				return errs.Newf(
					ErrUnsafe,
					"batch %d may have billed sessions that this state still has open; %s",
					b.Batch,
					wayOn,
				)
			}
		}
	}
	return nil
}

// lost says what the batches left in their state that is in no manifest.
func (u *Unknown) lost(cat *catalog.Catalog, batches []Batch) (lost []string) {
	p := u.plan
	var rejects, open int64
	var closedThrough string
	for _, b := range batches {
		rejects += b.Rejected
		for _, rows := range b.Aggregates {
			rejects += rows.Rejected
		}
		for _, branch := range b.Branches {
			rejects += branch.Rejected
		}
		if b.ClosedThrough != "" {
			closedThrough = b.ClosedThrough
		}
	}
	for _, rows := range batches[len(batches)-1].Aggregates {
		open += rows.Open
	}
	add := func(applies bool, text string, args ...any) {
		if applies {
			lost = append(lost, fmt.Sprintf(text, args...))
		}
	}
	add(p.Dedups() > 0, "dedup keys: a record of those batches that comes again in another file is counted again")
	add(
		p.Collect.After != profiles.After{},
		"the first records of files that were moved or deleted: a corrected copy of one is taken for a new file",
	)
	add(p.Collect.Remote.IsDatabase(),
		"which rows were read: all are taken as collected up to the last cursor, even any that committed later")
	add(open > 0, "open sessions and windows (%d): what those batches added to them is not billed", open)
	uses := func(function string) bool {
		return slices.ContainsFunc(p.Stages, func(s plan.Stage) bool {
			return s.Aggregate != nil && s.Aggregate.Uses(function)
		})
	}
	add(uses("delta"), "what delta has billed in those batches: a counter that goes on is billed for that again")
	add(uses("time_weighted"),
		"the levels that those batches set: each is as it was before them until its next reading")
	add(slices.ContainsFunc(p.Stages, func(s plan.Stage) bool { return s.Balance != nil }),
		"what those batches added to balances: an allowance that they used up is granted again")
	add(closedThrough != "",
		"that windows were closed: run `weir close --through %s` before any new input", closedThrough)
	add(rejects > 0, "rejects (%d): any that were not settled are not billed, and cannot be replayed", rejects)
	for _, to := range p.Outputs {
		add(to.Topic != nil || to.Jobs != nil, "rows that were waiting in %s: they are not sent again", to.Place())
	}
	if missing := u.missingManifests(cat, batches); missing > 0 {
		lost = append(lost, fmt.Sprintf("the input of %s with no manifest: "+
			"take it out of collect.from, or it is counted again",
			english.Plural(missing, "batch", "")))
	}
	return lost
}

// missingManifests counts the batch numbers that neither the state nor a manifest has.
func (u *Unknown) missingManifests(cat *catalog.Catalog, batches []Batch) int {
	numbers, last := map[uint64]bool{}, cat.Head.Batch
	for _, b := range batches {
		if b.Batch > cat.Head.Batch {
			numbers[b.Batch], last = true, max(last, b.Batch)
		}
	}
	return int(last-cat.Head.Batch) - len(numbers)
}

// markAccounted notes that an operator has decided on the unknown batches, and keeps the names of their files from
// coming again.
func (u *Unknown) markAccounted(cat *catalog.Catalog, batches []Batch) {
	cat.Head.HistoryFrom = 0 // as those batches cannot be run again
	lineage, skipped := &cat.Settings.Lineage, &cat.Head.Skipped
	for _, f := range u.files() {
		if f.stateID == u.own {
			cat.Head.SkipTo(f.batch)
			continue
		}
		if lineage.Accounted == nil {
			lineage.Accounted = map[string]uint64{}
		}
		lineage.Accounted[f.stateID.String()] = max(lineage.Accounted[f.stateID.String()], f.batch)
	}
	if skipped.Sequences == nil {
		skipped.Sequences = map[string]int64{}
	}
	var outputs []string
	for _, b := range batches {
		for _, o := range b.Outputs {
			outputs = append(outputs, o.Name)
		}
	}
	for _, to := range u.plan.Destinations() {
		sink.RaiseSequence(skipped.Sequences, to, outputs)
	}
}

// StartAfresh has the catalog pass over the unknown batches, so that their input is counted again.
func (u *Unknown) StartAfresh(ctx context.Context, cat *catalog.Catalog, w table.Writer, act catalog.Action) error {
	if u.isNew {
		cat.Settings.Lineage.Afresh = true // also of what only the workers can see
	}
	if u.Refusal() == nil {
		return nil
	}
	ownBatches := slices.ContainsFunc(u.files(), func(f publishedFile) bool { return f.stateID == u.own })
	if ownBatches && cat.Head.Published < cat.Head.Batch {
		return errs.Newf(ErrUnsafe, "the state stops in the middle of batch %d, which has been published; "+
			"restore a backup, "+
			"or start afresh with no state at all, as under another --data or --topic-prefix", cat.Head.Published+1)
	}
	batches, err := u.Batches(ctx)
	if err != nil {
		return err
	}
	u.markAccounted(cat, batches)
	act.Kind = catalog.StartedAfresh
	cat.Note(w, act)
	return nil
}
