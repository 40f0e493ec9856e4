package worker

import (
	"context"
	"fmt"
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/dedup"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/partition"
)

// Repartitioner builds the state of a new partition from that of the old ones, between
// two batches. Dedup keys and sessions are all that lives that long.
type Repartitioner struct {
	plan        *plan.Plan
	owner       txlog.Owner
	txn         txlog.Txn
	first, last partition.Bucket
	checkpoint  checkpoint
	keys        *dedup.Set
}

// NewRepartitioner starts on the empty partition p of n, as of the end of a batch.
func NewRepartitioner(
	workflow *plan.Plan, owner txlog.Owner, p, n int, workflowID string, batch uint64, sequences map[string]int64,
) (*Repartitioner, error) {
	h := &Repartitioner{
		plan:       workflow,
		owner:      owner,
		checkpoint: checkpoint{WorkflowID: workflowID, Batch: batch, Sequences: sequences},
	}
	h.first, h.last = partition.Range(p, n)
	var err error
	h.keys, err = dedup.Open(owner, 0, 0) // keeps each key's expiry as it is
	return h, err
}

// RaiseSequences raises the numbers of output files to those of an old partition.
func RaiseSequences(sequences map[string]int64, old table.Reader) error {
	var cp checkpoint
	_, err := table.Load(old, checkpointKey, checkpointFormat, &cp)
	for name, last := range cp.Sequences {
		sequences[name] = max(sequences[name], last)
	}
	return err
}

// CopyFrom commits the part of an old partition's state that is in the heir's buckets.
func (h *Repartitioner) CopyFrom(ctx context.Context, old table.Reader) error {
	var cp checkpoint
	if _, err := table.Load(old, checkpointKey, checkpointFormat, &cp); err != nil {
		return err
	}
	if cp.Busy || cp.Batch != h.checkpoint.Batch {
		return fmt.Errorf("the ledger has finished batch %d, and a partition's state is still at batch %d; run again",
			h.checkpoint.Batch, cp.Batch)
	}
	err := dedup.EachWithDigest(old, func(k *dedup.Key, d dedup.Digest, atMillis int64) error {
		if !h.holds(k.Bucket()) {
			return nil
		}
		if err := h.keys.KeepWithDigest(k, d, atMillis); err != nil || h.keys.PendingBytes() < maxCommitBytes {
			return err
		}
		return h.commit(ctx)
	})
	for _, stage := range h.plan.Stages {
		if err == nil && stage.Aggregate != nil && stage.Aggregate.Rules != nil {
			err = h.inheritSessions(ctx, stage, old)
		}
	}
	if err != nil {
		return err
	}
	return h.commit(ctx)
}

func (h *Repartitioner) holds(b partition.Bucket) bool { return h.first <= b && b <= h.last }

func (h *Repartitioner) inheritSessions(ctx context.Context, stage plan.Stage, old table.Reader) error {
	var fields []int // the stage's key, within the aggregate's
	for _, slot := range stage.Key {
		fields = append(fields, slices.Index(stage.Aggregate.By, slot))
	}
	wanted := func(by []record.Value) bool { return h.holds(partition.BucketOf(record.AppendKey(nil, by, fields))) }
	return aggregate.Repartition{
		Spec:        *stage.Aggregate,
		Space:       h.plan.KeySpaces[stage.Name],
		Wanted:      wanted,
		Commit:      func() error { return h.commit(ctx) },
		CommitBytes: maxCommitBytes,
	}.Copy(old, &h.txn)
}

func (h *Repartitioner) commit(ctx context.Context) error {
	h.keys.Flush(&h.txn)
	h.txn.Put(checkpointKey, checkpointFormat.Marshal(h.checkpoint))
	err := h.owner.Commit(ctx, &h.txn)
	h.txn = (txlog.Txn{})
	if err != nil {
		return err
	}
	return ctx.Err()
}
