package catalog

import (
	"cmp"
	"slices"
	"time"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// Expire deletes what has been kept long enough, but nothing of the batch keepFrom
// or later. It returns how many of the rejects among that were still open.
func (l *Catalog) Expire(
	txn *txlog.Txn, p *plan.Plan, topics plan.Topics, now time.Time, keepFrom uint64,
) (open int64, err error) {
	forgotten := map[*Batch]bool{}
	expiry := Action{At: now, Kind: Expired}
	for _, b := range l.Batches {
		age := now.Sub(b.Begin.Clock)
		shortestKeep := min(p.Audit.Keep, p.Rejects.Keep, p.Duplicates.Keep)
		if b.Number >= keepFrom || b.Number > l.Head.Published || age <= shortestKeep {
			break
		}
		if b.Duplicates != nil && age > p.Duplicates.Keep {
			rejectlog.Delete(txn, topics.Duplicates(), b.Number, b.Duplicates)
			b.Duplicates = nil
			l.SaveBatch(txn, b)
		}
		if b.Rejects != nil && b.rejectsExpire(p, now) {
			rejectlog.Delete(txn, topics.Rejects(), b.Number, b.Rejects)
			if n := b.OpenRejects(); n > 0 {
				open += n
				expiry.Of = append(expiry.Of, b.Number)
			}
			b.Rejects = nil
			l.SaveBatch(txn, b)
			if err := l.deleteAll(txn, numbered(table.CatalogResolution, b.Number)); err != nil {
				return 0, err
			}
		}
		// The reject logs name files by their place in the batch, so it stays while they do.
		if b.Rejects == nil && b.Duplicates == nil && b.Conflicts == nil && age > p.Audit.Keep {
			forgotten[b] = true
			txn.Delete(numbered(table.CatalogBatch, b.Number))
			if err := l.deleteAll(txn, numbered(table.CatalogFile, b.Number)); err != nil {
				return 0, err
			}
		}
	}
	if len(forgotten) > 0 {
		l.Batches = slices.DeleteFunc(l.Batches, func(b *Batch) bool { return forgotten[b] })
	}
	expiry.Rejects = int(open)
	if open > 0 {
		l.addAction(txn, expiry)
	}
	for _, s := range l.Series {
		before := len(s.Gaps)
		s.Gaps = slices.DeleteFunc(s.Gaps, func(g Gap) bool { return now.Sub(g.At) > p.Audit.Keep })
		if len(s.Gaps) < before {
			txn.Put([]byte(table.CatalogSeries+s.Name), format.Marshal(s))
		}
	}
	return open, l.EachAction(func(a *Action) error {
		if now.Sub(a.At) <= p.Audit.Keep {
			return table.ErrStop
		}
		txn.Delete(numbered(table.CatalogAction, a.Number))
		return nil
	})
}

// rejectsExpire reports whether a batch's rejects have been kept long enough. Unless rejects.keep
// is set, they stay until all are settled, and then as long as the action that settled the last.
func (b *Batch) rejectsExpire(p *plan.Plan, now time.Time) bool {
	if p.Rejects.Keep != profiles.Forever {
		return now.Sub(b.Begin.Clock) > p.Rejects.Keep
	}
	return b.OpenRejects() == 0 && now.Sub(cmp.Or(b.ResolvedAt, b.Begin.Clock)) > p.Audit.Keep
}

func (l *Catalog) deleteAll(w table.Writer, prefix []byte) error {
	return l.table.Scan(prefix, func(key, _ []byte) error {
		w.Delete(slices.Clone(key))
		return nil
	})
}
