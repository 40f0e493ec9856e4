package history

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"

	"example.com/weir/internal/storage/txlog"
)

// How a piece holds its bytes.
const asIs, compressed = 0, 1

const (
	headerBytes = 2

	// A piece has the size of a frame, so that it can take over the memory of one that has been read.
	entryPieceBytes = 32 << 10

	// Rows of figures hardly compress. After a piece that does not shrink by a third, so many are left as they are.
	piecesLeftAsIs = 31
)

// Writer appends to one stream.
type Writer struct {
	table  Table
	stream Stream
	extent *Extent

	// What the next Flush writes: some pieces, and the start of another.
	pieces      [][]byte
	piecesBytes int
	open        []byte

	leave   int // pieces that are yet to be left as they are
	scratch []byte
}

// Writer goes on from an extent, which it keeps up to date. Commit that with each Flush.
func (t Table) Writer(s Stream, extent *Extent) *Writer {
	return &Writer{table: t, stream: s, extent: extent}
}

// Add appends an entry, and keeps nothing of it.
func (w *Writer) Add(entry []byte) {
	if w.open != nil && len(entry) < 0x80 && len(w.open)+1+len(entry) < entryPieceBytes {
		w.open = append(append(w.open, byte(len(entry))), entry...)
		return
	}
	w.add(binary.AppendUvarint(nil, uint64(len(entry))))
	w.add(entry)
}

func (w *Writer) add(data []byte) {
	for len(data) > 0 {
		if w.open == nil && w.pieces != nil { // the stream is a long one
			w.open = txlog.NewBuffer(entryPieceBytes)
		}
		if len(w.open) == 0 {
			w.open = append(w.open, format.Version, asIs)
		}
		size := min(len(data), entryPieceBytes-len(w.open))
		w.open, data = append(w.open, data[:size]...), data[size:]
		if len(w.open) == entryPieceBytes {
			w.closePiece()
		}
	}
}

func (w *Writer) closePiece() {
	piece := w.open
	w.open = nil
	w.leave--
	if w.leave < 0 {
		w.scratch = s2.Encode(w.scratch[:cap(w.scratch)], piece[headerBytes:])
		if 3*len(w.scratch) < 2*len(piece) {
			txlog.FreeBuffer(piece)
			piece = slices.Concat([]byte{format.Version, compressed}, w.scratch)
		} else if len(piece) == entryPieceBytes {
			w.leave = piecesLeftAsIs
		}
	}
	w.addPiece(piece)
}

func (w *Writer) addPiece(piece []byte) {
	w.pieces, w.piecesBytes = append(w.pieces, piece), w.piecesBytes+len(piece)
}

// openPiece returns the bytes in a piece of entries. They may point into it.
func openPiece(value []byte) ([]byte, error) {
	piece, err := format.Open(value)
	switch {
	case err != nil:
		return nil, err
	case len(piece) > 0 && piece[0] == asIs:
		return piece[1:], nil
	case len(piece) > 0 && piece[0] == compressed:
		if piece, err = s2.Decode(nil, piece[1:]); err == nil {
			return piece, nil
		}
	}
	return nil, format.Damaged()
}

// AddJSON appends an entry that holds a value.
func (w *Writer) AddJSON(v any) { w.Add(format.Marshal(v)) }

// AddText appends a piece to a stream of the kind Input. All but the last have PieceBytes.
func (w *Writer) AddText(text []byte) {
	var txn txlog.Txn
	w.stream.blob().Append(&txn, 0, text)
	for _, piece := range txn.Writes {
		w.addPiece(piece.Value)
	}
}

// PendingBytes is how much Flush would write.
func (w *Writer) PendingBytes() int { return w.piecesBytes + len(w.open) }

// Flush moves what has been added to txn.
func (w *Writer) Flush(txn *txlog.Txn) {
	if w.open != nil {
		w.closePiece()
	}
	for _, piece := range w.pieces {
		size, writer := w.extent.of(w.stream.Kind), w.stream.Writer
		key := w.stream.blob().Key(size.Pieces[writer])
		w.table.Into(txn, writer).Put(key, piece)
		size.Pieces[writer]++
		size.Bytes += int64(len(key) + len(piece))
	}
	w.pieces, w.piecesBytes = nil, 0
}
