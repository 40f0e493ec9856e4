package process

import (
	"context"
	"fmt"

	"example.com/weir/dedup"
	"example.com/weir/internal/state"
	"example.com/weir/internal/txlog"
	"example.com/weir/partition"
)

// Heir builds the state of a new partition from that of the old ones, between
// two batches. Dedup keys are all that lives that long.
type Heir struct {
	owner       txlog.Owner
	first, last partition.Bucket
	checkpoint  checkpoint
	keys        *dedup.Set
}

// NewHeir starts on the empty partition p of n, as of the end of a batch.
func NewHeir(owner txlog.Owner, p, n int, workflowID string, batch uint64) (*Heir, error) {
	h := &Heir{owner: owner, checkpoint: checkpoint{WorkflowID: workflowID, Batch: batch}}
	h.first, h.last = partition.Range(p, n)
	var err error
	h.keys, err = dedup.Open(owner, 0) // keeps each key's expiry as it is
	return h, err
}

// Inherit commits the part of an old partition's state that is in the heir's buckets.
func (h *Heir) Inherit(ctx context.Context, old state.Reader) error {
	var cp checkpoint
	if _, err := state.Load(old, checkpointKey, checkpointFormat, &cp); err != nil {
		return err
	}
	if cp.Begin != nil || cp.Batch != h.checkpoint.Batch {
		return fmt.Errorf("the ledger has finished batch %d, and a partition's state is still at batch %d; run again",
			h.checkpoint.Batch, cp.Batch)
	}
	err := dedup.Each(old, func(k *dedup.Key, atMillis int64) error {
		if k.Bucket() < h.first || k.Bucket() > h.last {
			return nil
		}
		if _, err := h.keys.Add(k, atMillis); err != nil || h.keys.PendingBytes() < maxCommitBytes {
			return err
		}
		return h.commit(ctx)
	})
	if err != nil {
		return err
	}
	return h.commit(ctx)
}

func (h *Heir) commit(ctx context.Context) error {
	var txn txlog.Txn
	h.keys.Flush(&txn)
	txn.Put(checkpointKey, checkpointFormat.Marshal(h.checkpoint))
	if err := h.owner.Commit(ctx, &txn); err != nil {
		return err
	}
	return ctx.Err()
}
