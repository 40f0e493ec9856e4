package catalog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// A correction changes too much for one commit, and must still be all or nothing. So its changes are first staged
// in the catalog, in parts that have no effect. One small commit then decides it. Whoever owns the catalog from
// then on carries the parts out, in order, each in a commit that deletes it. Parts that were never decided are dropped.
//
// A part is its count of writes, and those writes and then its messages, as fields of package codec:
//
//	write    table, partition, key, value
//	message  stream, partition, data

var stagedFormat = codec.Format{Name: "a part of a correction", Version: 1}

var decidedKey = []byte(table.CatalogDecided)

// StagePart adds to txn the part with some number, which counts from 0.
func StagePart(txn *txlog.Txn, number int, part *txlog.Txn) {
	size := 16
	for _, w := range part.Writes {
		size += len(w.Table) + len(w.Key) + len(w.Value) + 16
	}
	for _, m := range part.Messages {
		size += len(m.Stream) + len(m.Data) + 16
	}
	data := codec.AppendUint(append(make([]byte, 0, size), stagedFormat.Version), len(part.Writes))
	for _, w := range part.Writes {
		data = codec.AppendUint(codec.AppendBytes(data, w.Table), w.Partition)
		data = codec.AppendBytes(codec.AppendBytes(data, w.Key), w.Value)
	}
	for _, m := range part.Messages {
		data = codec.AppendBytes(codec.AppendUint(codec.AppendBytes(data, m.Stream), m.Partition), m.Data)
	}
	txn.Put(numbered(table.CatalogStaged, uint64(number)), data)
}

func parsePart(data []byte) (*txlog.Txn, error) {
	data, err := stagedFormat.Open(data)
	if err != nil {
		return nil, err
	}
	r, part := codec.Reader{Rest: data}, &txlog.Txn{}
	for left := r.Uint(); left > 0 && !r.Damaged; left-- {
		w := txlog.Write{Table: string(r.Bytes()), Partition: int(r.Uint()), Key: r.Bytes(), Value: r.Bytes()}
		if len(w.Value) == 0 {
			w.Value = nil
		}
		part.Writes = append(part.Writes, w)
	}
	for len(r.Rest) > 0 {
		part.Send(string(r.Bytes()), int(r.Uint()), r.Bytes())
	}
	return part, r.Err(stagedFormat)
}

// decision says which parts are yet to be carried out.
type decision struct{ Next, End int }

// Decide adds to txn that so many parts are staged, and must be carried out.
func Decide(txn *txlog.Txn, parts int) { txn.Put(decidedKey, format.Marshal(decision{End: parts})) }

// ErrCorrecting is for one who cannot look at a workflow just now.
var ErrCorrecting = errs.Newf(errs.ErrUnavailable, "a correction is under way; try again once it has finished, "+
	"or if it was interrupted, after the next run")

// AwaitCorrected waits a while if a catalog is part of the way through a correction's parts, as it cannot be read then.
func AwaitCorrected(ctx context.Context, view txlog.View) error {
	const tries, pause = 30, 100 * time.Millisecond
	for range tries {
		if value, err := view.Get(nil, decidedKey); err != nil || len(value) == 0 {
			return err
		}
		if err := cmp.Or(retry.Sleep(ctx, pause), view.Refresh(ctx)); err != nil {
			return err
		}
	}
	return ErrCorrecting
}

// FinishStaged carries out the parts that are decided, and drops any others. It comes before Load.
func FinishStaged(ctx context.Context, owner txlog.Owner) error {
	var d decision
	decided, err := table.Load(owner, decidedKey, format, &d)
	if err != nil {
		return err
	}
	if !decided {
		return dropStaged(ctx, owner)
	}
	for d.Next < d.End {
		key := numbered(table.CatalogStaged, uint64(d.Next))
		data, err := owner.Get(nil, key)
		if err != nil {
			return err
		}
		part, err := parsePart(data)
		if err != nil {
			return err
		}
		part.Delete(key)
		d.Next++
		part.Deferred = d.Next < d.End
		if part.Deferred {
			part.Put(decidedKey, format.Marshal(d))
		} else {
			part.Delete(decidedKey)
		}
		if err := owner.Commit(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

func dropStaged(ctx context.Context, owner txlog.Owner) error {
	var txn txlog.Txn
	err := owner.Scan([]byte(table.CatalogStaged), func(key, _ []byte) error {
		txn.Delete(slices.Clone(key))
		return nil
	})
	if err != nil || len(txn.Writes) == 0 {
		return err
	}
	return owner.Commit(ctx, &txn)
}
