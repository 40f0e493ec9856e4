package correction

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// This file deals with the rejects of a batch that has been run again.

func reapplyReplays(l *catalog.Catalog, txn *txlog.Txn, due []dueReplay) (err error) {
	for i, d := range due {
		if d.reject.Batch, err = l.LoadBatch(d.reject.Batch.Number); err != nil {
			return err
		}
		l.Reapply(txn, d.reject, d.decision.Resolution, d.decision.At)
		if i == len(due)-1 || due[i+1].reject.Batch.Number != d.reject.Batch.Number {
			l.SaveBatch(txn, d.reject.Batch)
		}
	}
	return nil
}

// reviewRejects settles those of a batch that has been run again as they had been, and notes what the others show.
func (p *pass) reviewRejects(
	ctx context.Context, l *catalog.Catalog, txn *txlog.Txn, number uint64, files []*catalog.File, late lateRecords,
) error {
	b := l.Batch(number)
	restating := slices.ContainsFunc(files, func(f *catalog.File) bool { return f.Delivery != "" || f.Late })
	if b.Rejects == nil || (!p.decisions.concern(number) && p.cast.of[number] == nil && !restating) {
		return nil
	}
	met, err := p.metIn(ctx, l, b)
	if err != nil {
		return err
	}
	placeOf := p.placer(number)
	err = p.look(ctx, p.Topics.Rejects(), 0, func(rejects table.Ranger) error {
		return l.Rejects(rejects).Each(catalog.Filter{Batch: number}, func(r *catalog.Listed) error {
			switch source := cmp.Or(r.Source, &catalog.File{}); {
			case met[r.ID()] > 0:
				if r.Place == "" {
					b.Restated.Records++
				} else {
					b.Restated.Rows++
				}
				l.Reapply(txn, r, catalog.Resolution{State: catalog.Replayed, Batch: met[r.ID()]}, b.Begin.Clock)
			case source.Late:
				p.noteFailed(r, len(files), late)
			case source.Delivery != "" && number < p.a.own() && strings.HasPrefix(r.Reason, steps.FuturePrefix) &&
				p.a.deferNewer(source):
				p.deferred = true
			default:
				p.settleAgain(l, txn, r, placeOf)
			}
			return nil
		})
	})
	l.SaveBatch(txn, b)
	return err
}

// settleAgain gives a reject the resolution that an operator has decided on, if there is one.
func (p *pass) settleAgain(
	l *catalog.Catalog, txn *txlog.Txn, r *catalog.Listed, placeOf func(*catalog.Decision) string,
) {
	key := r.RowKey(p.collector.Plan, r.Place)
	d := p.decisions.on(r, key, placeOf)
	if d == nil {
		return
	}

	// A new price leaves a row what it was. With other records it may have usage that nobody meant to write off.
	sum, isOfMany := xxh3.Hash(r.Raw), r.IsRow && r.Input() == nil
	if isOfMany && d.Sum != sum && d.State == catalog.WrittenOff && d.Of == r.Batch.Number {
		if r.Batch.Number < p.a.rerunFrom {
			return
		}
		carried := *d
		carried.Sum = sum
		p.carried = append(p.carried, &carried)
	}
	l.Reapply(txn, r, d.Resolution, d.At)
}

// metIn returns, by the id of its reject, the batch that each of a batch's late records counts in.
func (p *pass) metIn(ctx context.Context, l *catalog.Catalog, b *catalog.Batch) (map[string]uint64, error) {
	if p.tracer != nil { // which keeps no claims
		return nil, nil
	}
	written := p.Plan.HistoryIn(p.Topics).Reader(ctx, p.log)
	defer written.Close()
	found, err := claimsIn(l, written, b)
	met := map[string]uint64{}
	for _, c := range found {
		if c.Met && c.Late != nil {
			met[c.Late.Reject] = c.Since
		}
	}
	return met, err
}

// noteFailed takes the reject of a late record in the batch where it was to count, which has that many files.
func (p *pass) noteFailed(r *catalog.Listed, files int, late lateRecords) {
	for i, c := range late.claims {
		if at := r.Input(); files-len(late.files)+late.fileOf[i] == at.File && c.Origin.Line == at.Line &&
			late.branches[i] == r.Branch() {
			p.failed[c.key()] = true
		}
	}
}
