package catalog

import (
	"errors"
	"maps"
	"slices"
	"time"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// Unsettled counts what has expired although nobody had dealt with it.
type Unsettled struct {
	Rejects   int64 // that were still open
	Conflicts int64 // that the workflow does not accept
}

// Expire deletes what has been kept long enough, but nothing of the batch keepFrom or later.
func (l *Catalog) Expire(
	txn *txlog.Txn, p *plan.Plan, topics plan.Topics, now time.Time, keepFrom uint64,
) (lost Unsettled, _ error) {
	due, err := l.dueBatches(p, now, min(max(keepFrom, 1)-1, l.Head.Published))
	if err != nil {
		return lost, err
	}
	expiry := Action{At: now, Kind: Expired}
	err = l.visitAll(due, func(b *Batch) error {
		unsettled, err := l.expireBatch(txn, p, topics, now, b)
		lost.Rejects += unsettled.Rejects
		lost.Conflicts += unsettled.Conflicts
		if unsettled.Rejects > 0 {
			expiry.Of = append(expiry.Of, b.Number)
		}
		return err
	})
	if err != nil {
		return lost, err
	}
	if lost.Rejects > 0 {
		expiry.Rejects = int(lost.Rejects)
		l.addAction(txn, expiry)
	}
	if err := l.expireRetired(txn); err != nil {
		return lost, err
	}
	if err := l.expireGaps(txn, now.Add(-p.Audit.Keep)); err != nil {
		return lost, err
	}
	return lost, l.EachAction(0, func(a *Action) error {
		if now.Sub(a.At) <= p.Audit.Keep {
			return table.ErrStop
		}
		txn.Delete(numbered(table.CatalogAction, a.Number))
		return nil
	})
}

// dueBatches returns, in order, the batches up to some number of which something may have expired.
// It reads at most one other of each list, so those that stay for good cost nothing.
func (l *Catalog) dueBatches(p *plan.Plan, now time.Time, last uint64) (due []uint64, err error) {
	addOlder := func(list batchList, keep time.Duration) error {
		if keep == profiles.Forever {
			return nil
		}
		return l.eachListed(list, 0, last, false, func(b *Batch) error {
			if b.age(now) <= keep {
				return table.ErrStop
			}
			due = append(due, b.Number)
			return nil
		})
	}
	err = errors.Join(
		addOlder(withConflicts, conflictsKeep(p)),
		addOlder(withDuplicates, p.Duplicates.Keep),
		addOlder(withRejects, p.Rejects.Keep),
		addOlder(withNoEntries, p.Audit.Keep),
		addOlder(withHistory, p.Audit.Keep),
	)
	if err == nil && p.Rejects.Keep == profiles.Forever {
		settled := bySettling.prefix()
		err = l.scanIndex(settled, upTo(settled, now.Add(-p.Audit.Keep)), false, func(key []byte) error {
			if number := numberAtEnd(key); number <= last {
				due = append(due, number)
			}
			return nil
		})
	}
	slices.Sort(due)
	return slices.Compact(due), err
}

func acceptsConflicts(p *plan.Plan) bool { return p.Dedup != nil && p.Dedup.AcceptConflicts }

// conflictsKeep has conflicts go with the duplicates once the workflow accepts them, and otherwise with the rejects.
func conflictsKeep(p *plan.Plan) time.Duration {
	if acceptsConflicts(p) {
		return p.Duplicates.Keep
	}
	return p.Rejects.Keep
}

func (l *Catalog) expireBatch(
	txn *txlog.Txn, p *plan.Plan, topics plan.Topics, now time.Time, b *Batch,
) (lost Unsettled, _ error) {
	age := b.age(now)
	if len(b.History) > 0 && age > p.Audit.Keep {
		p.HistoryIn(topics).Delete(txn, b.Number, b.History, slices.Collect(maps.Keys(b.History))...)
		l.SaveBatch(txn, b)
		if l.Head.HistoryFrom > 0 {
			l.Head.HistoryFrom = max(l.Head.HistoryFrom, b.Number+1)
		}
	}
	if b.Conflicts != nil && age > conflictsKeep(p) {
		if !acceptsConflicts(p) {
			lost.Conflicts = b.Counts.Conflicts
		}
		rejectlog.Delete(txn, topics.Duplicates(), rejectlog.ConflictsOf(b.Number), b.Conflicts)
		b.Conflicts = nil
		l.SaveBatch(txn, b)
		if err := l.deleteAll(txn, numbered(table.CatalogConflictText, b.Number)); err != nil {
			return lost, err
		}
	}
	if b.Duplicates != nil && age > p.Duplicates.Keep {
		rejectlog.Delete(txn, topics.Duplicates(), b.Number, b.Duplicates)
		b.Duplicates = nil
		l.SaveBatch(txn, b)
	}
	if b.Rejects != nil && b.rejectsExpire(p, now) {
		lost.Rejects = max(0, b.OpenRejects())
		rejectlog.Delete(txn, topics.Rejects(), b.Number, b.Rejects)
		b.Rejects = nil
		l.SaveBatch(txn, b)
		if err := l.deleteAll(txn, numbered(table.CatalogResolution, b.Number)); err != nil {
			return lost, err
		}
	}
	// The reject logs name files by their place in the batch, so it stays while they do.
	if b.hasNoEntries() && age > p.Audit.Keep {
		published := numbered(table.CatalogPublishedFile, b.Number)
		return lost, errors.Join(l.deleteBatch(txn, b), l.deleteAll(txn, published))
	}
	return lost, nil
}

// age goes by when it was published, as a correction runs with the clock of the batch before it.
func (b *Batch) age(now time.Time) time.Duration { return now.Sub(b.AsPublished().Begin.Clock) }

func (b *Batch) hasNoEntries() bool {
	return b.Rejects == nil && b.Duplicates == nil && b.Conflicts == nil
}

// rejectsExpire reports whether a batch's rejects have been kept long enough. Unless rejects.keep
// is set, they stay until all are settled, and then as long as the action that settled the last.
func (b *Batch) rejectsExpire(p *plan.Plan, now time.Time) bool {
	if p.Rejects.Keep != profiles.Forever {
		return b.age(now) > p.Rejects.Keep
	}
	return b.OpenRejects() == 0 && now.Sub(b.settledAt()) > p.Audit.Keep
}

func (l *Catalog) deleteAll(w table.Writer, prefix []byte) error {
	return l.table.Scan(prefix, func(key, _ []byte) error {
		w.Delete(slices.Clone(key))
		return nil
	})
}
