package correction

import (
	"cmp"
	"context"

	"example.com/weir/internal/storage/sorter"
	"example.com/weir/internal/storage/txlog"
)

// sorted puts any number of items in order, by way of a table on the scratch log.
type sorted struct {
	items       *sorter.Sorter
	owner       txlog.Owner
	budgetBytes int
}

func (s *scratch) openSorted(ctx context.Context, name string) (*sorted, error) {
	if err := s.log.Create(ctx, 1, txlog.Topic{Name: name, Table: true}); err != nil {
		return nil, err
	}
	owner, err := s.log.Own(ctx, name, 0)
	if err != nil {
		return nil, err
	}
	items, err := sorter.Open(owner)
	return &sorted{items, owner, s.MemoryBytes / 4}, err
}

func (s *sorted) close() { s.owner.Close() }

func (s *sorted) add(ctx context.Context, key, value []byte) error {
	s.items.Add(key, value)
	if !s.items.Full(s.budgetBytes) {
		return nil
	}
	return s.commit(ctx, &txlog.Txn{})
}

func (s *sorted) commit(ctx context.Context, txn *txlog.Txn) error {
	s.items.Flush(txn)
	return cmp.Or(s.owner.Commit(ctx, txn), ctx.Err())
}

// each visits the items by their keys and then their values, which are valid only during the call.
func (s *sorted) each(ctx context.Context, visit func(key, value []byte) error) error {
	for {
		var txn txlog.Txn
		done, err := s.items.Drain(&txn, s.budgetBytes, visit)
		if done || err != nil {
			return err
		}
		if err := s.commit(ctx, &txn); err != nil {
			return err
		}
	}
}
