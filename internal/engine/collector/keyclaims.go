package collector

import (
	"context"
	"maps"
	"slices"

	"example.com/weir/dedup"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/storage/txlog"
)

const keysPerMessage = 8192

// keyRelease is the dedup keys that rejects give up as a batch begins.
//
// A record that an aggregate rejects has already taken its key, perhaps in another
// partition. Until the key is freed the reject has a claim on it, which lets its replay
// past dedup. One commit frees the key and ends the claim, so of the replay and a
// corrected resend, only the first counts.
type keyRelease struct {
	batches   []*catalog.Batch
	remaining catalog.Claims    // that remain to their rejects
	keys      map[uint64][]byte // by the batch that rejected them
	through   uint64            // the last batch that was looked through
}

// findKeysToRelease looks through the rejects of batches that have finished since the last began.
func (c *Collector) findKeysToRelease(ctx context.Context) (keyRelease, error) {
	return c.findKeysThrough(ctx, c.catalog.Head.Batch-uint64(len(c.catalog.Unfinished())))
}

func (c *Collector) findKeysThrough(ctx context.Context, last uint64) (f keyRelease, err error) {
	f.through, f.keys = last, map[uint64][]byte{}
	f.batches, err = c.catalog.BatchesWithClaims(c.Plan)
	f.batches = slices.DeleteFunc(f.batches, func(b *catalog.Batch) bool { return b.Number > last })
	if err != nil || len(f.batches) == 0 {
		return f, err
	}
	f.remaining = catalog.NoClaims

	if c.Plan.CopiesRecords() {
		f.remaining = catalog.ClaimsOfCopied
	}
	table, err := c.Log.View(ctx, c.Topics.Rejects(), 0)
	if err != nil {
		return f, err
	}
	defer table.Close()
	note := func(r *catalog.Listed) error {
		// A replay has used the claim, or handed it on to a new reject.
		if len(r.Claimed) > 0 && r.Resolution.State != catalog.Replayed && !f.remaining.Cover(&r.Entry) {
			f.keys[r.Batch.Number] = append(f.keys[r.Batch.Number], r.Claimed...)
		}
		return ctx.Err()
	}
	for _, b := range f.batches {
		if _, err := c.catalog.Rejects(table).Walk(catalog.Filter{Batch: b.Number}, catalog.Walk{}, note); err != nil {
			return f, err
		}
	}
	return f, nil
}

// claimOf returns the key that a reject still holds once the keys are freed, or nil.
func (f *keyRelease) claimOf(r *catalog.Listed) []byte {
	claims := r.Batch.Claims
	if slices.Contains(f.batches, r.Batch) {
		claims = f.remaining
	}
	if !claims.Cover(&r.Entry) {
		return nil
	}
	return r.Claimed
}

// releaseKeys must follow the batch's Begin, and come before its records.
func (c *Collector) releaseKeys(txn *txlog.Txn, f keyRelease) {
	for _, b := range f.batches {
		b.Claims = f.remaining
		c.catalog.SaveBatch(txn, b)
	}
	byPartition := make([][]byte, c.Plan.Partition.MaxScaleFactor)
	for _, batch := range slices.Sorted(maps.Keys(f.keys)) {
		for key := range slices.Chunk(f.keys[batch], len(dedup.Key{})) {
			partition := (*dedup.Key)(key).Bucket().Of(len(byPartition))
			byPartition[partition] = append(byPartition[partition], key...)
		}
	}
	for partition, keys := range byPartition {
		for some := range slices.Chunk(keys, keysPerMessage*len(dedup.Key{})) {
			txn.Send(c.Topics.Stage(0), partition, frame.Marker(frame.KindFree, c.catalog.Head.Batch, some))
		}
	}
}
