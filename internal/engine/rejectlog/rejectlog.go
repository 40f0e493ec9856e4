// Package rejectlog keeps the records that were not counted: rejects in one table,
// and duplicates in another.
//
// In each batch the collector and each partition append entries to a stream of
// their own, which is stored in numbered pieces. The catalog learns how many there
// are, so it can delete them when they expire without reading the table.
package rejectlog

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

const keyBytes = 8 + 2 + 4

// Collector is the writer that is no partition.
const Collector = -1

var format = codec.Format{Name: "a journal of rejects or duplicates", Version: 3}

var layout = blob.Layout{Format: format, PieceBytes: blob.InsertBytes}

// Entry is a record, or a row that a step has made.
type Entry struct {
	record.Origin      // of a row: its partition, and a count
	IsRow         bool `json:",omitempty"`
	// Place is the name of the plan's segment that it goes on in if it is replayed. Empty is the first.
	Place   string         `json:",omitempty"`
	From    *record.Origin `json:",omitempty"` // the record behind a row, if there is just one
	Reason  string         `json:",omitempty"`
	Raw     []byte
	Claimed []byte `json:",omitempty"` // the dedup key that it holds
	Flags   Flags  `json:",omitempty"`
}

// Flags say more of an entry.
type Flags byte

// The flags.
const (
	Late      Flags = 1 << iota
	Copied          // routes that take copies have had it
	Truncated       // Raw is only its start, or of a conflict, only some fields
	Flawed          // Raw is a row with a null in place of a value
	AllowOld        // it was too old to check, and is being replayed as new

	placed Flags = 1 << 7 // only as stored: see Add
)

// ID names the entry within its workflow, in a way that no spreadsheet takes for a date.
func (e *Entry) ID(batch uint64) string {
	if e.IsRow {
		return fmt.Sprintf("b%dp%d-%d", batch, e.File, e.Line)
	}
	id := fmt.Sprintf("b%df%d-%d", batch, e.File+1, e.Line)
	if branch := e.Branch(); branch != "" { // as several can reject one record
		id += "-" + strings.ReplaceAll(branch, "/", ".")
	}
	return id
}

// Branch returns the one that its Place is in, if any.
func (e *Entry) Branch() string { return e.Place[:max(0, strings.LastIndexByte(e.Place, '/'))] }

// Input returns the record that it is or comes from, or nil.
func (e *Entry) Input() *record.Origin {
	if e.IsRow {
		return e.From
	}
	return &e.Origin
}

// ConflictsOf returns the number that stands for a batch's conflicts in the table of duplicates.
// They have streams of their own, as they are kept for longer.
func ConflictsOf(batch uint64) uint64 { return batch | 1<<63 }

// Writer appends to one stream.
type Writer struct {
	Table  string
	Batch  uint64
	Writer int  // a partition, or Collector
	Pieces *int // written so far; commit it with them
	buf    []byte
}

// Add keeps nothing of the entry. It is stored as uvarints, and then texts:
//
//	file | line | 1 for a row | flags | the sizes of reason, raw and claimed | those three
//
// With the flag placed, three more uvarints follow the sizes: that of place, which is then the
// last text, and From's file from 1 and its line. Without it, a row has its aggregate's number for the 1.
func (w *Writer) Add(e *Entry) {
	header := []int64{
		int64(e.File), e.Line, 0, int64(e.Flags), int64(len(e.Reason)), int64(len(e.Raw)), int64(len(e.Claimed)),
	}
	if e.IsRow {
		header[2] = 1
	}
	if e.Place != "" {
		from := cmp.Or(e.From, &record.Origin{File: -1})
		header[3] |= int64(placed)
		header = append(header, int64(len(e.Place)), int64(from.File+1), from.Line)
	}
	for _, n := range header {
		w.buf = binary.AppendUvarint(w.buf, uint64(n))
	}
	w.buf = append(append(append(append(w.buf, e.Reason...), e.Raw...), e.Claimed...), e.Place...)
}

// PendingBytes is how much Flush would write.
func (w *Writer) PendingBytes() int { return len(w.buf) }

// Flush moves the entries to txn.
func (w *Writer) Flush(txn *txlog.Txn) {
	*w.Pieces = streamOf(w.Batch, w.Writer).Append(txn.Into(w.Table), *w.Pieces, w.buf)
	w.buf = nil
}

// streamOf returns what one writer has written in a batch.
func streamOf(batch uint64, writer int) blob.Blob {
	prefix := binary.BigEndian.AppendUint64(nil, batch)
	return layout.At(binary.BigEndian.AppendUint16(prefix, uint16(writer+1)))
}

// Delete deletes a batch's pieces, given how many each writer wrote.
func Delete(txn *txlog.Txn, table string, batch uint64, pieces map[int]int) {
	for writer, n := range pieces {
		streamOf(batch, writer).Delete(txn.Into(table), 0, n)
	}
}

// Position is where an entry starts among those of its batch. The zero Place is before all.
type Position struct {
	Writer uint16 // from 1, after the collector
	Piece  uint32
	Offset uint32
}

// Read visits a batch's entries from a place on. Each writer's come in the order written.
func Read(table table.Ranger, batch uint64, from Position, visit func(Entry, Position) error) error {
	var buf []byte
	at, skip := from, int(from.Offset)
	start, end := streamOf(batch, int(from.Writer)-1).Key(int(from.Piece)), streamOf(batch+1, Collector).Key(0)
	err := table.Range(start, end, false, func(key, value []byte) error {
		piece, err := layout.Decode(value)
		if err != nil || len(key) != keyBytes || skip > len(piece) {
			return cmp.Or(err, format.Damaged())
		}
		here := Position{binary.BigEndian.Uint16(key[8:]), binary.BigEndian.Uint32(key[10:]), uint32(skip)}
		if len(buf) == 0 {
			at = here
		}
		for buf, skip = append(buf, piece[skip:]...), 0; ; at = here {
			e, size := next(buf)
			if size == 0 {
				return nil
			}
			if err := visit(e, at); err != nil {
				buf = nil
				return err
			}
			buf = buf[size:]
			here.Offset = uint32(len(piece) - len(buf))
		}
	})
	if err == nil && len(buf) > 0 {
		return format.Damaged()
	}
	return err
}

// next returns the entry that data starts with, and a size of 0 if it is not whole.
func next(data []byte) (e Entry, size int) {
	var n [10]uint64
	for i := 0; i < 7 || (i < len(n) && Flags(n[3])&placed != 0); i++ {
		value, used := binary.Uvarint(data[size:])
		if used <= 0 {
			return e, 0
		}
		n[i], size = value, size+used
	}
	var texts [4][]byte
	for i, length := range n[4:8] {
		if length > uint64(len(data)-size) {
			return e, 0
		}
		texts[i] = data[size:][:length:length]
		size += int(length)
	}
	e = Entry{
		Origin:  record.Origin{File: int(n[0]), Line: int64(n[1])},
		IsRow:   n[2] > 0,
		Place:   string(texts[3]),
		Reason:  string(texts[0]),
		Raw:     texts[1],
		Claimed: texts[2],
		Flags:   Flags(n[3]) &^ placed,
	}
	if e.IsRow && e.Place == "" {
		e.Place = fmt.Sprint("aggregate-", n[2])
	}
	if n[8] > 0 {
		e.From = &record.Origin{File: int(n[8] - 1), Line: int64(n[9])}
	}
	return e, size
}
