package correction

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"example.com/weir/dedup"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record"
)

// Dedup keeps only fingerprints, so the record that has a duplicate's key is found by running batches again:
// the duplicate's, to learn its key, and then others, to see which records come to that dedup with it.

// Spot is where a duplicate is, as listings give that.
type Spot struct {
	Batch uint64
	File  string
	Line  int64

	// Branch is that whose dedup has dropped it, if that is in one.
	Branch string
}

// arrival is a record's coming to a dedup. The first dedup has no stage of its own, and so no name.
type arrival struct {
	dedup, fingerprint string
}

type keyVisitor func(b *tracedBatch, origin record.Origin, key arrival, branch string, dropped bool)

// watchKeys runs some batches again, and visits each record that comes to a dedup, one at a time.
func (s *search) watchKeys(
	ctx context.Context, batches []*catalog.Batch, visit keyVisitor,
) (missing []string, _ error) {
	f := s.newFinder(func(*Found) error { return nil })
	if err := f.prepare(batches); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	f.pickerFor = func(b *tracedBatch) (picker, error) {
		b.script.Keyed = func(stage *plan.Stage, from worker.Trail, key *dedup.Key, dropped bool) {
			mu.Lock()
			defer mu.Unlock()
			if begins := b.plan.Segments[stage.Begins]; begins.OfInput() {
				visit(b, recordOf(from).Origin, arrival{stage.Name, string(key.Fingerprint())}, begins.Branch, dropped)
			}
		}
		return picker{keyed: func(origin record.Origin, key *dedup.Key) {
			mu.Lock()
			defer mu.Unlock()
			dropped := b.duplicates[origin] || f.isSkipped(origin.File)
			visit(b, origin, arrival{"", string(key.Fingerprint())}, "", dropped)
		}}, nil
	}
	err := s.retrace(ctx, batches[0].Number, batches[len(batches)-1].Number, f)
	return f.covered.Missing, err
}

// keysOf returns those by which a record, or any of its parts, was dropped.
func (s *search) keysOf(ctx context.Context, at Spot) (map[arrival]bool, error) {
	if at.Batch == 0 || at.Batch > s.last {
		return nil, mistake("batch %d has not finished", at.Batch)
	}
	if err := s.needHistory(at.Batch, fmt.Sprint("that record is of batch ", at.Batch)); err != nil {
		return nil, err
	}
	batch, err := s.batch(at.Batch)
	if err != nil {
		return nil, err
	}
	keys := map[arrival]bool{}
	note := func(b *tracedBatch, origin record.Origin, key arrival, branch string, dropped bool) {
		if dropped && branch == at.Branch && origin.Line == at.Line && b.files[origin.File].Name == at.File {
			keys[key] = true
		}
	}
	missing, err := s.watchKeys(ctx, []*catalog.Batch{batch}, note)
	if err != nil || len(keys) > 0 {
		return keys, err
	}
	why := fmt.Sprintf("%s:%d is no duplicate in batch %d, as that now stands", at.File, at.Line, at.Batch)
	if len(missing) > 0 {
		why = missing[0]
	}
	return nil, errs.Newf(errs.ErrNotFound, "%s", why)
}

// span returns some batches that are in history, both ends included.
func (p *past) span(first, last uint64) (all []*catalog.Batch, err error) {
	for number := first; number <= last && err == nil; number++ {
		var b *catalog.Batch
		b, err = p.batch(number)
		all = append(all, b)
	}
	return all, err
}

// keptSearch looks outward from a duplicate, in spans that double, as the record kept is seldom far off.
type keptSearch struct {
	*finder
	keys     map[arrival]bool
	progress func(phase string, done, total int64)

	searched         uint64 // batches
	earliest, latest uint64 // of those that have a record with one of the keys
}

// walk goes from one batch towards another, until it has seen each key let through.
func (k *keptSearch) walk(ctx context.Context, from, to uint64) (found bool, _ error) {
	passed, letThrough := map[arrival]bool{}, map[spot][]arrival{}
	note := func(b *tracedBatch, origin record.Origin, key arrival, _ string, dropped bool) {
		if at := (spot{b.number, origin}); k.keys[key] {
			k.holders[at] = false
			k.earliest, k.latest = min(cmp.Or(k.earliest, b.number), b.number), max(k.latest, b.number)
			if !dropped {
				letThrough[at] = append(letThrough[at], key)
			}
		}
	}
	all := max(from, to) - min(from, to) + 1
	for done := uint64(0); done < all && len(passed) < len(k.keys); {
		size := min(max(1, done), all-done)
		first := from + done
		if to < from {
			first = from - done - size + 1
		}
		if err := k.look(ctx, first, size, note); err != nil {
			return false, err
		}
		for at, keys := range letThrough {
			if gaveUp, err := k.gaveUpKey(at, keys[0]); err != nil {
				return false, err
			} else if gaveUp {
				continue
			}
			k.holders[at] = true
			for _, key := range keys {
				passed[key] = true
			}
		}
		clear(letThrough)
		done += size
	}
	return len(passed) == len(k.keys), nil
}

// gaveUpKey reports whether a record was rejected after the first dedup, which frees its key for another.
func (k *keptSearch) gaveUpKey(at spot, key arrival) (gaveUp bool, _ error) {
	if key.dedup != "" {
		return false, nil
	}
	rejects, err := k.view(k.Topics.Rejects(), 0)
	if err != nil {
		return false, err
	}
	inBatch := catalog.Filter{Batch: at.batch}
	_, err = k.catalog.Rejects(rejects).Walk(inBatch, catalog.Walk{}, func(r *catalog.Listed) error {
		gaveUp = gaveUp || (!r.IsRow && r.Origin == at.Origin && r.Place == "" && !isRestated(r))
		return nil
	})
	return gaveUp, err
}

// look watches one span, and reports its progress as a part of all history.
func (k *keptSearch) look(ctx context.Context, first, size uint64, visit keyVisitor) error {
	batches, err := k.span(first, first+size-1)
	if err != nil {
		return err
	}
	const steps = 100 // in a batch
	before, all := int64(k.searched), int64(k.last-k.catalog.Head.HistoryFrom+1)
	if k.progress != nil {
		k.Progress = func(phase string, done, total int64) {
			k.progress(phase, before*steps+int64(size)*(steps*done/max(1, total)), all*steps)
		}
	}
	missing, err := k.watchKeys(ctx, batches, visit)
	k.Progress, k.searched = nil, k.searched+size
	k.covered.Missing = append(k.covered.Missing, missing...)
	return err
}

// findKept has a finder visit the record that has a duplicate's key, and the others with it that it meets.
func (f *finder) findKept(ctx context.Context) (err error) {
	k := &keptSearch{finder: f, progress: f.Progress}
	f.Progress, f.holders = nil, map[spot]bool{}
	if k.keys, err = f.keysOf(ctx, *f.Duplicate); err != nil {
		return err
	}
	own := f.Duplicate.Batch
	found, err := k.walk(ctx, own, f.catalog.Head.HistoryFrom)
	if err == nil && own < f.last && (!found || f.letsLastWin()) { // a later record may have taken its place
		_, err = k.walk(ctx, own+1, f.last)
	}
	if err != nil || k.earliest == 0 {
		return err
	}
	return f.visitHolders(ctx, k.earliest, k.latest)
}

// letsLastWin goes by today's workflow, and those of the batches that have been run again.
func (p *past) letsLastWin() bool {
	for _, planned := range p.plans {
		lastWins := func(s plan.Stage) bool { return s.Dedup != nil && s.Dedup.LastWins }
		if (planned.Dedup != nil && planned.Dedup.LastWins) || slices.ContainsFunc(planned.Stages, lastWins) {
			return true
		}
	}
	return false
}

func (f *finder) visitHolders(ctx context.Context, first, last uint64) error {
	batches, err := f.span(first, last)
	if err == nil {
		err = f.prepare(batches)
	}
	if err != nil {
		return err
	}
	f.pickerFor = func(b *tracedBatch) (picker, error) {
		return picker{rows: func(c *record.Chunk, _ [][]byte, _ record.Rows) record.Rows {
			return where(c, func(i uint16) bool {
				_, hasKey := f.holders[spot{b.number, c.Origin(int(i))}]
				return hasKey
			})
		}}, nil
	}
	missing := f.covered.Missing // which the walk has found already
	err = f.retrace(ctx, first, last, f)
	f.covered.Missing = missing
	return cmp.Or(err, f.endBatch())
}
