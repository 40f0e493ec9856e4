package history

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
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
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

// Adopt enters the input of the unknown batches in the ledger, as collected.
func (u *Unknown) Adopt(ctx context.Context, l *catalog.Catalog, w table.Writer, act catalog.Action) (Adoption, error) {
	adoption := Adoption{Lost: []string{}}
	batches, err := u.Batches(ctx)
	if err != nil || len(batches)+len(u.unlisted) == 0 {
		return adoption, err
	}
	if err := u.checkAdoptable(l, batches); err != nil {
		return adoption, err
	}
	adoption.Batches, adoption.Lost = len(batches), append(adoption.Lost, u.lost(l, batches)...)
	lineage := &l.Settings.Lineage
	for _, b := range batches {
		for _, in := range b.Inputs {
			if b.Kind == "files" && adoptInput(u.plan, l, w, b, in) {
				adoption.Files++
			}
		}
		// Record time never goes back, so a record for a window that has been published stays late.
		l.Head.Clock, l.Head.Times.Record = latest(l.Head.Clock, b.Clock), latest(l.Head.Times.Record, b.RecordTime)
		for _, name := range append(b.Adopted, b.origin.String()) {
			if name != u.own.String() && !slices.Contains(lineage.Adopted, name) {
				lineage.Adopted = append(lineage.Adopted, name)
			}
		}
		l.Head.SkipTo(b.Batch)
	}
	u.account(l, batches)
	act.Kind, act.Files = catalog.Adopted, adoption.Files
	l.Note(w, act)
	return adoption, nil
}

func latest(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}

func adoptInput(p *plan.Plan, l *catalog.Catalog, w table.Writer, b Batch, in catalog.Input) bool {
	switch {
	case in.Offsets != nil:
		l.SaveCollected(w, in.Name, *in.Offsets)
		return true
	case in.DuplicateOf != "" && l.Known.Named(in.DuplicateOf) != nil:
	case in.Read == 0:
		return false // it may have been left for a later batch
	}
	known := &catalog.KnownFile{
		Name: in.Name, Content: source.Content{Hash: in.XXH128, Size: in.Bytes}, Batch: b.Batch, Keyless: true,
	}
	l.Known.Add(w, known)
	if p.Collect.Sequence != nil {
		l.NoteName(w, in.Name, p.Collect.Sequence)
	}
	return true
}

// checkAdoptable refuses a state that would publish again what the batches have published.
func (u *Unknown) checkAdoptable(l *catalog.Catalog, batches []Batch) error {
	const wayOn = "withdraw the later output and its manifests, put their input back, and run; " +
		"or adopt with no state at all, as under another --data or --topic-prefix"
	if len(u.unlisted) > 0 {
		return errs.Newf(ErrUnsafe, "no manifest lists %s, so the input behind it is not known; "+
			"withdraw %s of that kind, and adopt again",
			u.unlisted[0], english.Plural(len(u.unlisted), "file", ""))
	}
	if l.Head.Published < l.Head.Batch {
		return errs.Newf(ErrUnsafe, "the state stops in the middle of batch %d; "+
			"restore a backup, or adopt with no state at all, "+
			"as under another --data or --topic-prefix", l.Head.Published+1)
	}
	hasRejects := slices.ContainsFunc(l.Batches, func(b *catalog.Batch) bool { return b.OpenRejects() > 0 })
	for _, b := range batches {
		if b.Kind == "replay" && hasRejects {
			return errs.Newf(ErrUnsafe, "batch %d may have billed rejects that this state still has open; %s", b.Batch, wayOn)
		}
		for i, open := range l.Head.Held.Sessions {
			if open > 0 && (i >= len(b.Aggregates) || b.Aggregates[i].Made > 0) {
				return errs.Newf(ErrUnsafe, "batch %d may have billed sessions that this state still has open; %s", b.Batch, wayOn)
			}
		}
	}
	return nil
}

// lost says what the batches left in their state that is in no manifest.
func (u *Unknown) lost(l *catalog.Catalog, batches []Batch) (lost []string) {
	p := u.plan
	var rejects, open int64
	for _, b := range batches {
		rejects += b.Rejected
		for _, rows := range b.Aggregates {
			rejects += rows.Rejected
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
	add(p.Dedup != nil, "dedup keys: a record of those batches that comes again in another file is counted again")
	add(p.Collect.After != profiles.After{}, "the first records of files that were moved or deleted: a corrected copy of one is taken for a new file")
	add(open > 0, "open sessions and windows (%d): what those batches added to them is not billed", open)
	add(slices.ContainsFunc(p.Identities(), func(id plan.Identity) bool { return id.Counters != "" }),
		"what delta has billed in those batches: a counter that goes on is billed for that again")
	add(rejects > 0, "rejects (%d): any that were not settled are not billed, and cannot be replayed", rejects)
	for _, to := range p.Outputs {
		add(to.Topic != nil || to.Jobs != nil, "rows that were waiting in %s: they are not sent again", to.Place())
	}
	if missing := u.missingManifests(l, batches); missing > 0 {
		lost = append(lost, fmt.Sprintf("the input of %s with no manifest: take it out of collect.from, or it is counted again",
			english.Plural(missing, "batch", "")))
	}
	return lost
}

// missingManifests counts the batch numbers that neither the state nor a manifest has.
func (u *Unknown) missingManifests(l *catalog.Catalog, batches []Batch) int {
	numbers, last := map[uint64]bool{}, l.Head.Batch
	for _, b := range batches {
		if b.Batch > l.Head.Batch {
			numbers[b.Batch], last = true, max(last, b.Batch)
		}
	}
	return int(last-l.Head.Batch) - len(numbers)
}

// account notes that an operator has decided on the unknown batches, and keeps the names of their files from
// coming again.
func (u *Unknown) account(l *catalog.Catalog, batches []Batch) {
	lineage, skipped := &l.Settings.Lineage, &l.Head.Skipped
	for _, f := range u.files() {
		if f.origin == u.own {
			l.Head.SkipTo(f.batch)
			continue
		}
		if lineage.Accounted == nil {
			lineage.Accounted = map[string]uint64{}
		}
		lineage.Accounted[f.origin.String()] = max(lineage.Accounted[f.origin.String()], f.batch)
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

// StartAfresh has the ledger pass over the unknown batches, so that their input is counted again.
func (u *Unknown) StartAfresh(ctx context.Context, l *catalog.Catalog, w table.Writer, act catalog.Action) error {
	if u.isNew {
		l.Settings.Lineage.Afresh = true // also of what only the workers can see
	}
	if u.Refusal() == nil {
		return nil
	}
	ownBatches := slices.ContainsFunc(u.files(), func(f file) bool { return f.origin == u.own })
	if ownBatches && l.Head.Published < l.Head.Batch {
		return errs.Newf(ErrUnsafe, "the state stops in the middle of batch %d, which has been published; "+
			"restore a backup, "+
			"or start afresh with no state at all, as under another --data or --topic-prefix", l.Head.Published+1)
	}
	batches, err := u.Batches(ctx)
	if err != nil {
		return err
	}
	u.account(l, batches)
	act.Kind = catalog.StartedAfresh
	l.Note(w, act)
	return nil
}
