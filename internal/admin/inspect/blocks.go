package inspect

import (
	"maps"
	"math"
	"slices"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/table"
)

// A Reader keeps what the published batches come to in blocks, so that a long audit is read once.
// A new batch adds to the last block, and an action has those of its batches read again.

const (
	blockBatches = 256

	// Nothing tells of an expiry, so a block is read again at this age, a few with each look.
	expiryLag, agedBlocksPerLook = 10 * time.Minute, 2
)

// block is the published batches whose numbers have one quotient by blockBatches.
type block struct {
	runningTotals
	first, last uint64
	readAt      time.Time
	groups      *batchGroups // nil until all its rejects are counted
}

// publishedBlocks returns the blocks in order, up to date.
func (r *Reader) publishedBlocks() (all []*block, err error) {
	if err := r.dropActedOn(); err != nil {
		return nil, err
	}
	published, first := r.Catalog.Head.Published, uint64(math.MaxUint64)
	err = r.Catalog.EachBatch(0, published, false, func(b *catalog.Batch) error {
		first = b.Number
		return table.ErrStop
	})
	maps.DeleteFunc(r.blocks, func(index uint64, _ *block) bool { return index < first/blockBatches })
	aged := 0
	for index := first / blockBatches; err == nil && first <= published && index <= published/blockBatches; index++ {
		b := r.blocks[index]
		if b != nil && aged < agedBlocksPerLook && time.Since(b.readAt) > expiryLag {
			b, aged = nil, aged+1
		}
		if b == nil {
			start := max(1, index*blockBatches)
			b = &block{first: start, last: start - 1, readAt: time.Now()}
		}
		delete(r.blocks, index) // as it is half read after an error
		if last := min(published, (index+1)*blockBatches-1); b.last < last {
			err = r.Catalog.EachBatch(b.last+1, last, false, b.add)
			b.last, b.groups = last, nil
		}
		if err == nil {
			r.blocks[index], all = b, append(all, b)
		}
	}
	return all, err
}

// dropActedOn drops what the actions since the last look may have changed.
func (r *Reader) dropActedOn() error {
	latest := r.Catalog.Head.Actions
	if r.actions == latest || len(r.blocks) == 0 {
		r.actions = latest
		return nil
	}
	err := r.Catalog.EachAction(r.actions+1, func(a *catalog.Action) error {
		for _, number := range a.Of {
			delete(r.blocks, number/blockBatches)
		}
		if a.Kind != catalog.Corrections {
			return nil
		}
		since := slices.Min(append([]uint64{a.Batch}, a.Of...))
		b, err := r.Catalog.LoadBatch(a.Batch)
		if b != nil {
			since = min(since, b.Correction.Since)
		}
		maps.DeleteFunc(r.blocks, func(index uint64, _ *block) bool { return index >= since/blockBatches })
		maps.DeleteFunc(r.groups, func(number uint64, _ batchGroups) bool { return number >= since })
		return err
	})
	if err == nil {
		r.actions = latest
	}
	return err
}

// allTotals adds up the blocks, and the batches that are not yet published. Only withDays has their days.
func (r *Reader) allTotals(withDays bool) (all runningTotals, _ error) {
	blocks, err := r.publishedBlocks()
	if err != nil {
		return all, err
	}
	for _, b := range blocks {
		all.merge(&b.runningTotals)
		if withDays {
			all.daily.merge(&b.daily)
		}
	}
	return all, r.Catalog.EachBatch(r.Catalog.Head.Published+1, math.MaxUint64, false, all.add)
}
