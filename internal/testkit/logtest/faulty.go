package logtest

import (
	"context"
	"errors"
	"sync/atomic"

	"example.com/weir/internal/storage/txlog"
)

// ErrInjected is the failure that a Faulty log gives.
var ErrInjected = errors.New("an injected failure")

// Faulty is a log on which one commit fails.
type Faulty struct {
	txlog.Log
	// Commit is the one that fails, counted from 1 over all owners.
	Commit int64
	// Happens means that it takes effect all the same, as when only its reply is lost.
	Happens bool

	commits atomic.Int64
}

// Struck reports whether the commit has been reached.
func (f *Faulty) Struck() bool { return f.commits.Load() >= f.Commit }

// Own implements txlog.Log.
func (f *Faulty) Own(ctx context.Context, table string, partition int) (txlog.Owner, error) {
	owner, err := f.Log.Own(ctx, table, partition)
	return faultyOwner{owner, f}, err
}

type faultyOwner struct {
	txlog.Owner
	log *Faulty
}

func (o faultyOwner) Commit(ctx context.Context, txn *txlog.Txn) error {
	if o.log.commits.Add(1) != o.log.Commit {
		return o.Owner.Commit(ctx, txn)
	}
	if o.log.Happens {
		return errors.Join(o.Owner.Commit(ctx, txn), ErrInjected)
	}
	return ErrInjected
}
