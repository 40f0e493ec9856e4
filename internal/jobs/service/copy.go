package service

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/jobs/joblog"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

// A copy holds this much in memory, for all partitions together.
const copyBytes = 8 << 20

// copyQueue takes in the rest of a sealed stream, and then copies all that the queue stores to other partitions.
// It returns how many jobs it has found there afterwards. Of export it takes what is particular to a transfer.
func copyQueue(
	ctx context.Context, from *queue, sources []txlog.Owner, to *queue, targets []txlog.Owner,
	export machine.Export,
) (total int64, _ error) {
	err := from.eachPartition(func(partition int) error {
		return from.drain(ctx, sources[partition], partition, func(int64) bool { return true })
	})
	if err != nil {
		return 0, err
	}
	w := newCopyWriter(to, targets)
	export.To, export.Schedules, export.LogHome = to.address, from.schedulesByName(), joblog.Home
	export.Group = strings.TrimPrefix(from.Name, lockGroupPrefix)
	export.Put = func(partition int, key, value []byte) error { return w.put(ctx, partition, key, value) }
	for _, source := range sources {
		export.From = append(export.From, source)
	}
	jobs, err := export.Run()
	if err == nil {
		err = w.flush(ctx)
	}
	if err != nil {
		return 0, fmt.Errorf("queue %s: %w", from.Name, err)
	}
	for partition, target := range targets {
		if err := machine.CheckExported(target, jobs[partition]); err != nil {
			return 0, fmt.Errorf("%s, partition %d: %w", to.table, partition, txlog.Confirm(ctx, target, err))
		}
		total += jobs[partition]
	}
	return total, nil
}

// copyWriter commits writes to a queue's partitions, many at a time.
type copyWriter struct {
	queue  *queue
	owners []txlog.Owner
	txns   []txlog.Txn
	size   int
}

func newCopyWriter(q *queue, owners []txlog.Owner) *copyWriter {
	return &copyWriter{queue: q, owners: owners, txns: make([]txlog.Txn, len(owners))}
}

func (w *copyWriter) put(ctx context.Context, partition int, key, value []byte) error {
	const overheadBytes = 100
	w.txns[partition].Put(key, value)
	w.size += overheadBytes + len(key) + len(value)
	if w.size < copyBytes {
		return nil
	}
	return w.flush(ctx)
}

func (w *copyWriter) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w.size = 0
	defer clear(w.txns)
	return w.queue.eachPartition(func(partition int) error {
		txn := w.txns[partition]
		if len(txn.Writes) == 0 {
			return nil
		}
		// Pebble takes keys in order several times as fast.
		slices.SortFunc(txn.Writes, func(a, b txlog.Write) int { return bytes.Compare(a.Key, b.Key) })
		return w.owners[partition].Commit(ctx, &txn)
	})
}

// wipe deletes all that a queue's partitions store.
func wipe(ctx context.Context, q *queue, owners []txlog.Owner) error {
	w := newCopyWriter(q, owners)
	for partition, owner := range owners {
		err := owner.Scan(nil, func(key, _ []byte) error { return w.put(ctx, partition, slices.Clone(key), nil) })
		if err != nil {
			return err
		}
	}
	return w.flush(ctx)
}
