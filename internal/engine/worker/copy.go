package worker

import (
	"slices"

	"example.com/weir/internal/storage/txlog"
)

// copyInto returns what puts a copy of a key and its value in a transaction, and commits whenever that is full.
func copyInto(txn *txlog.Txn, commit func() error) func(key, value []byte) error {
	pendingBytes := 0
	return func(key, value []byte) error {
		txn.Put(slices.Clone(key), slices.Clone(value))
		pendingBytes += len(key) + len(value)
		if pendingBytes < maxCommitBytes {
			return nil
		}
		pendingBytes = 0
		return commit()
	}
}
