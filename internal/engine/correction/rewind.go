package correction

import (
	"context"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/overlay"
	"example.com/weir/partition"
)

const rewindCommitBytes = 4 << 20

// rewound is how the state on a scratch log came about.
type rewound struct {
	// overlaid means that it lies over the state that stands, and so holds only what differs from that.
	overlaid bool

	// snapshot, if it is not 0, is how many partitions of the table oldState have it as it was before a rescale.
	snapshot int
}

const oldState = "before a rescale"

// rewindState gives the scratch log the state that there was before a batch. Its catalog must be as it was then.
func (s *scratch) rewindState(ctx context.Context, first uint64) (rewound, error) {
	l := s.collector.Catalog()
	later, err := s.catalog.Batches(first)
	if err != nil || l.Head.Processed() == 0 {
		return rewound{}, err
	}
	if i := slices.IndexFunc(later, func(b *catalog.Batch) bool { return b.RescaledFrom > 0 }); i >= 0 {
		return rewound{snapshot: later[i].RescaledFrom}, s.rewindRescale(ctx, later[:i+1])
	}
	for number := range s.partitions() {
		view, err := s.view(s.Topics.State(), number)
		if err != nil {
			return rewound{}, err
		}
		s.log.Lay(s.Topics.State(), number, overlay.Base{Ranger: view, Shows: s.needs})
	}
	return rewound{overlaid: true}, s.eachPartition(s.partitions(), func(number int) error {
		return s.undo(ctx, s.Topics.State(), number, later, false)
	})
}

// startEmpty is rewindState for one who needs none.
func (s *scratch) startEmpty(ctx context.Context) error {
	return s.eachPartition(s.partitions(), func(number int) error {
		return s.undo(ctx, s.Topics.State(), number, nil, false)
	})
}

func (s *scratch) eachPartition(count int, do func(number int) error) error {
	var group errgroup.Group
	group.SetLimit(cpu.Count)
	for number := range count {
		group.Go(func() error { return do(number) })
	}
	return group.Wait()
}

// undo writes to a table's partition how the state was before some batches, where those have changed it.
// With snapshot, it first writes all of the state as it was after them.
func (s *scratch) undo(ctx context.Context, name string, number int, batches []*catalog.Batch, snapshot bool) error {
	owner, err := s.log.Own(ctx, name, number)
	if err != nil {
		return err
	}
	defer owner.Close()
	l, txn, size := s.collector.Catalog(), &txlog.Txn{}, 0
	commit := func() error {
		full := txn
		txn, size = &txlog.Txn{}, 0
		return owner.Commit(ctx, full)
	}
	// Going backwards, each batch has the last word over those after it. Within a batch, a key's first entry has.
	apply := func(b *catalog.Batch, kind history.Kind) error {
		pieces := b.History.Pieces(kind, number)
		if b.Number > s.last {
			pieces = history.Uncounted
		}
		seen := map[[16]byte]bool{}
		stream := history.Stream{Batch: b.Number, Kind: kind, Writer: number}
		return s.history.EachOf(stream, pieces, func(e []byte) error {
			key, before, err := history.SplitUndo(e)
			if err != nil || !s.needs(key) {
				return err
			}
			if hash := xxh3.Hash128(key).Bytes(); seen[hash] {
				return nil
			} else if kind == history.Undo {
				seen[hash] = true
			}
			if len(before) == 0 {
				before = nil
			}
			txn.Writes = append(txn.Writes, txlog.Write{Key: slices.Clone(key), Value: slices.Clone(before)})
			size += len(e) + 160
			if size < rewindCommitBytes {
				return nil
			}
			return commit()
		})
	}
	if snapshot {
		err = apply(batches[len(batches)-1], history.Snapshot)
	}
	for i := len(batches) - 1; err == nil && i >= 0; i-- {
		err = apply(batches[i], history.Undo)
	}
	if err != nil {
		return err
	}
	worker.StartAfter(txn, l.Settings.WorkflowID, l.Head.Processed())
	return commit()
}

// rewindRescale is rewindState where the last of some batches was followed by a rescale. It takes the state
// back as the partitions had it then, and deals that out to the present ones.
func (s *scratch) rewindRescale(ctx context.Context, batches []*catalog.Batch) error {
	count := batches[len(batches)-1].RescaledFrom

	if err := s.log.Create(ctx, count, txlog.Topic{Name: oldState, Table: true}); err != nil {
		return err
	}
	err := s.eachPartition(count, func(number int) error { return s.undo(ctx, oldState, number, batches, true) })
	for number := 0; err == nil && number < s.partitions(); number++ {
		err = s.repartition(ctx, batches, number, count)
	}
	return err
}

func (s *scratch) repartition(ctx context.Context, batches []*catalog.Batch, number, oldCount int) error {
	then, err := s.planOf(batches[0])
	if err != nil {
		return err
	}
	owner, err := s.log.Own(ctx, s.Topics.State(), number)
	if err != nil {
		return err
	}
	defer owner.Close()
	l := s.collector.Catalog()
	target := worker.NewRepartitioner(then, l, owner, number, s.partitions(), nil)

	// A branch that had left the workflow then may find its state again.
	for _, b := range batches[1:] {
		later, err := s.planOf(b)
		if err != nil {
			return err
		}
		target.Include(later, b.Begin.Homes)
	}
	target.Include(s.Plan, l.Homes(s.Plan))
	first, last := partition.Range(number, s.partitions())
	for from := first.Of(oldCount); err == nil && from <= last.Of(oldCount); from++ {
		err = s.look(ctx, oldState, from, func(old table.Ranger) error { return target.CopyFrom(ctx, old) })
	}
	return err
}

// look views a table's partition on the scratch log.
func (s *scratch) look(ctx context.Context, name string, number int, at func(table.Ranger) error) error {
	view, err := s.log.View(ctx, name, number)
	if err != nil {
		return err
	}
	defer view.Close()
	return at(view)
}

// keepSnapshot gives the batch before the first that was run again a snapshot, as from there on the
// batches have now run in the present partitions.
func (s *scratch) keepSnapshot(ctx context.Context, first uint64, count int) error {
	l := s.collector.Catalog()
	b, err := l.LoadBatch(first - 1)
	if err != nil || count == 0 || !l.Head.HasHistory(first-1) || b.RescaledFrom > 0 {
		return err
	}
	var txn txlog.Txn
	commit := func() error {
		return s.collector.Change(ctx, func(l *catalog.Catalog, own *txlog.Txn) error {
			*own, txn = txn, txlog.Txn{}
			l.SaveBatch(own, b)
			return nil
		})
	}
	b.RescaledFrom = count
	for number := 0; err == nil && number < count; number++ {
		err = s.look(ctx, oldState, number, func(state table.Ranger) error {
			stream := history.Stream{Batch: b.Number, Writer: number}
			return s.Plan.HistoryIn(s.Topics).AddSnapshot(&txn, stream, &b.History, state, rewindCommitBytes, commit)
		})
	}
	return err
}
