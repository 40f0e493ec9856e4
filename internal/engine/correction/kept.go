package correction

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"example.com/weir/dedup"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record"
)

// Dedup keeps only fingerprints, so the record that has a duplicate's key is found by running batches again:
// the duplicate's, to learn its key, and then all, to see which records come to that dedup with it.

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

// watchKeys runs some batches again, and visits each record that comes to a dedup, one at a time.
func (s *search) watchKeys(
	ctx context.Context, batches []*catalog.Batch,
	visit func(b *tracedBatch, origin record.Origin, key arrival, branch string, dropped bool),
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

// findKept has a finder visit the records that have a duplicate's key.
func (f *finder) findKept(ctx context.Context, batches []*catalog.Batch) error {
	keys, err := f.keysOf(ctx, *f.Duplicate)
	if err != nil {
		return err
	}
	f.holders = map[spot]bool{}
	var first, last uint64
	note := func(b *tracedBatch, origin record.Origin, key arrival, _ string, dropped bool) {
		if at := (spot{b.number, origin}); keys[key] {
			f.holders[at] = f.holders[at] || !dropped
			first, last = cmp.Or(first, b.number), b.number
		}
	}
	missing, err := f.watchKeys(ctx, batches, note)
	if err != nil || first == 0 {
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
	err = f.retrace(ctx, first, last, f)
	f.covered.Missing = missing
	return cmp.Or(err, f.endBatch())
}
