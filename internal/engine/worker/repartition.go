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
	r := &Repartitioner{
		plan:       workflow,
		owner:      owner,
		checkpoint: checkpoint{WorkflowID: workflowID, Batch: batch, Sequences: sequences},
	}
	r.first, r.last = partition.Range(p, n)
	var err error
	r.keys, err = dedup.Open(owner, 0, 0) // keeps each key's expiry as it is
	return r, err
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

// CopyFrom commits the part of an old partition's state that is in the new partition's buckets.
func (r *Repartitioner) CopyFrom(ctx context.Context, old table.Reader) error {
	var cp checkpoint
	if _, err := table.Load(old, checkpointKey, checkpointFormat, &cp); err != nil {
		return err
	}
	if cp.Busy || cp.Batch != r.checkpoint.Batch {
		return fmt.Errorf("the ledger has finished batch %d, and a partition's state is still at batch %d; run again",
			r.checkpoint.Batch, cp.Batch)
	}
	err := dedup.EachWithDigest(old, func(k *dedup.Key, d dedup.Digest, atMillis int64) error {
		if !r.holds(k.Bucket()) {
			return nil
		}
		if err := r.keys.KeepWithDigest(k, d, atMillis); err != nil || r.keys.PendingBytes() < maxCommitBytes {
			return err
		}
		return r.commit(ctx)
	})
	for _, stage := range r.plan.Stages {
		if err == nil && stage.Aggregate != nil && stage.Aggregate.Rules != nil {
			err = r.inheritSessions(ctx, stage, old)
		}
	}
	if err != nil {
		return err
	}
	return r.commit(ctx)
}

func (r *Repartitioner) holds(b partition.Bucket) bool { return r.first <= b && b <= r.last }

func (r *Repartitioner) inheritSessions(ctx context.Context, stage plan.Stage, old table.Reader) error {
	var fields []int // the stage's key, within the aggregate's
	for _, slot := range stage.Key {
		fields = append(fields, slices.Index(stage.Aggregate.By, slot))
	}
	wanted := func(by []record.Value) bool { return r.holds(partition.BucketOf(record.AppendKey(nil, by, fields))) }
	return aggregate.Repartition{
		Spec:        *stage.Aggregate,
		Space:       r.plan.KeySpaces[stage.Name],
		Wanted:      wanted,
		Commit:      func() error { return r.commit(ctx) },
		CommitBytes: maxCommitBytes,
	}.Copy(old, &r.txn)
}

func (r *Repartitioner) commit(ctx context.Context) error {
	r.keys.Flush(&r.txn)
	r.txn.Put(checkpointKey, checkpointFormat.Marshal(r.checkpoint))
	err := r.owner.Commit(ctx, &r.txn)
	r.txn = txlog.Txn{}
	if err != nil {
		return err
	}
	return ctx.Err()
}
