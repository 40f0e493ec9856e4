// Package history keeps what it takes to run a batch again, and to tell how its results then differ.
//
// In each batch the collector and the partitions append entries to streams of their own, in a table that
// has no owner. An entry is written in the very commit that holds what it describes. The catalog learns
// the Extent of a batch's streams, and so can read or delete them with no search.
//
//	key    batch (8) | kind (1) | writer (4) | piece (4)
//	value  version (1) | 0 and the stream's next bytes, or 1 and an S2 block of them
//
// A stream is in the partition writer % partitions. Each entry follows its size, as a uvarint.
// One of the kind Input has no entries, and is a blob of S2 blocks.
package history

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

var format = codec.Format{Name: "a batch's history", Version: 1}

// PieceBytes is where a stream of the kind Input is cut.
const PieceBytes = blob.InsertBytes

var layout = blob.Layout{Format: format, PieceBytes: PieceBytes, Compression: blob.S2}

// Kind is what a stream holds. Its letter is stored.
type Kind string

// The kinds that partitions write.
const (
	Rows       Kind = "r" // that were published: see AppendRow
	Undo       Kind = "u" // the state that the batch has changed: see AppendUndo
	Duplicates Kind = "d" // the origins of the records that the first dedup has dropped
	Claims     Kind = "c" // records that bear on earlier batches: see Claim
	Snapshot   Kind = "s" // as Undo, for all state at the batch's end, if a rescale came next
)

// The kinds that the collector writes.
const (
	Journal Kind = "j" // one entry, of how the batch began
	Acts    Kind = "a" // what operators did about rejects, up to the next batch
	Unsent  Kind = "o" // an Output, and then the packed rows that it has, if a correction could not send it others
	Signed  Kind = "g" // an Output, and then the packed rows that a correction has sent it, each ending in its sign
	Input   Kind = "i" // no entries, but the text of input that is kept nowhere else. The writer is its file's index
)

// Stream is one writer's entries of one kind in a batch.
type Stream struct {
	Batch  uint64
	Kind   Kind
	Writer int
}

func (s Stream) prefix() []byte {
	prefix := append(binary.BigEndian.AppendUint64(nil, s.Batch), s.Kind...)
	return binary.BigEndian.AppendUint32(prefix, uint32(s.Writer))
}

func (s Stream) blob() blob.Blob { return layout.At(s.prefix()) }

// Extent is how much there is of a batch's streams, by kind.
type Extent map[Kind]*Size

// Size is how much there is of the streams of one kind.
type Size struct {
	Pieces map[int]int `json:"pieces"` // by writer
	Bytes  int64       `json:"bytes"`
}

func (e *Extent) of(kind Kind) *Size {
	if *e == nil {
		*e = Extent{}
	}
	if (*e)[kind] == nil {
		(*e)[kind] = &Size{Pieces: map[int]int{}}
	}
	return (*e)[kind]
}

// Pieces returns how many a stream has.
func (e Extent) Pieces(kind Kind, writer int) int {
	if size := e[kind]; size != nil {
		return size.Pieces[writer]
	}
	return 0
}

// Writers returns, in order, those who have a stream of some kind.
func (e Extent) Writers(kind Kind) []int {
	if size := e[kind]; size != nil {
		return slices.Sorted(maps.Keys(size.Pieces))
	}
	return nil
}

// Add enters the streams of other writers.
func (e *Extent) Add(other Extent) {
	for kind, size := range other {
		maps.Copy(e.of(kind).Pieces, size.Pieces)
		e.of(kind).Bytes += size.Bytes
	}
}

// Bytes is the size of all streams, as stored.
func (e Extent) Bytes() (bytes int64) {
	for _, size := range e {
		bytes += size.Bytes
	}
	return bytes
}

// Table is where a workflow's history is.
type Table struct {
	Name       string
	Partitions int
}

// Into returns a writer for the partition that has a writer's streams.
func (t Table) Into(txn *txlog.Txn, writer int) table.Writer {
	return txn.IntoPartition(t.Name, writer%t.Partitions)
}

// View views that partition.
func (t Table) View(ctx context.Context, log txlog.Log, writer int) (txlog.View, error) {
	return log.View(ctx, t.Name, writer%t.Partitions)
}

// Shelf stands for the batch in a stream of Input that a source has stored before any batch had it.
const Shelf = 0

// Shelved returns the text of such a stream.
func (Table) Shelved(writer int) blob.Blob { return Stream{Shelf, Input, writer}.blob() }

// Delete deletes a batch's streams of some kinds, and takes them out of its extent.
func (t Table) Delete(txn *txlog.Txn, batch uint64, extent Extent, kinds ...Kind) {
	for _, kind := range kinds {
		for _, writer := range extent.Writers(kind) {
			Stream{batch, kind, writer}.blob().Delete(t.Into(txn, writer), 0, extent.Pieces(kind, writer))
		}
		delete(extent, kind)
	}
}

// DeleteStream is Delete for one stream.
func (t Table) DeleteStream(txn *txlog.Txn, s Stream, extent Extent) {
	s.blob().Delete(t.Into(txn, s.Writer), 0, extent.Pieces(s.Kind, s.Writer))
	delete(extent[s.Kind].Pieces, s.Writer)
	if len(extent[s.Kind].Pieces) == 0 {
		delete(extent, s.Kind)
	}
}

// Copy puts a piece from another history table, which may have other partitions, in this one.
func (t Table) Copy(txn *txlog.Txn, key, value []byte) error {
	const writerAt, keyBytes = 8 + 1, 8 + 1 + 4 + 4
	if len(key) != keyBytes {
		return format.Damaged()
	}
	t.Into(txn, int(binary.BigEndian.Uint32(key[writerAt:]))).Put(slices.Clone(key), slices.Clone(value))
	return nil
}
