package sink

import (
	"fmt"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// Someone may remove a folder while a batch is under way, and by then the input may
// be gone and the state has moved on. So the draft of a file for a folder is kept
// until its batch is settled, which is when all partitions have finished it and
// its manifest is out. Redo makes the file again from that.

var keptFormat = codec.Format{Name: "the record of a promised file", Version: 1}

const keptPrefix = table.StateOutput + "kept/"

// Kept is a file that was promised, in a batch that may not be settled.
type Kept struct {
	Label string `json:"label,omitempty"` // of its output
	File  *file  `json:"file"`
}

// Batch is the number of the file's batch.
func (k *Kept) Batch() uint64 { return k.File.Batch }

// Name is the file's name in the audit.
func (k *Kept) Name() string { return k.File.Intent.File.Name }

func (k *Kept) key() []byte {
	return fmt.Appendf(nil, "%s%d/%s/%d", keptPrefix, k.File.Batch, k.Label, k.File.Number)
}

// keepsDraft reports whether a file's draft outlasts its publishing. A bucket has no folder to lose.
func (w *fileSink) keepsDraft(f *file) bool {
	_, isFolder := w.publisher.(*folder)
	return isFolder && f.Batch != 0
}

// setIntent gives a file its intent, which the next commit makes binding.
func (w *fileSink) setIntent(f *file, i *intent) {
	f.Intent = i
	if w.keepsDraft(f) {
		k := Kept{w.Label, f}
		w.Txn.Put(k.key(), keptFormat.Marshal(k))
		w.Promised[w.publisher.(*folder).address()] = w.Number
	}
}

// EachKept visits the files that a partition keeps.
func EachKept(view table.Reader, visit func(*Kept) error) error {
	return table.LoadAll(view, []byte(keptPrefix), keptFormat, visit)
}

// Release deletes what a partition's table keeps of the batches up to one that is settled.
func Release(table table.Reader, txn *txlog.Txn, settled uint64) error {
	return EachKept(table, func(k *Kept) error {
		if k.Batch() <= settled {
			k.File.deleteChunks(txn, k.Label)
			txn.Delete(k.key())
		}
		return nil
	})
}
