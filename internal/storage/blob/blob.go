// Package blob stores a large value in a table as numbered pieces, so that no commit
// and no reader has to hold all of it.
//
//	key:    the blob's prefix | the piece's number, from 0, in 4 big-endian bytes
//	value:  the format's version byte | the piece, perhaps compressed
//
// A blob does not know its own length. Whoever writes one commits its size, or its
// count of pieces, somewhere else, and so can read or delete it with no scan.
package blob

import (
	"encoding/binary"
	"io"
	"slices"
	"strconv"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// InsertBytes is the PieceBytes for a table that has no owner, where a larger
// value could not be deleted again. See txlog.Txn.Insert.
const InsertBytes = 60 << 10

// Layout is how one kind of blob is stored. None of it can change once it has been released.
type Layout struct {
	// Format gives each piece its version byte. With the zero Format, pieces are stored bare.
	Format codec.Format
	// PieceBytes is where Append cuts. It is 0 if writers cut for themselves, and use Put.
	PieceBytes  int
	Compression Compression // nil for none
	// Decimal writes the number in a key as decimal text, so that pieces do not sort.
	Decimal bool
}

// Blob is the pieces whose keys have one prefix.
type Blob struct {
	layout *Layout
	prefix []byte
}

// At returns the blob with a prefix, which it keeps.
func (l *Layout) At(prefix []byte) Blob { return Blob{l, slices.Clip(prefix)} }

// Pieces returns how many pieces Append makes of a size.
func (l *Layout) Pieces(size int64) int {
	return int((size + int64(l.PieceBytes) - 1) / int64(l.PieceBytes))
}

func (l *Layout) encode(piece []byte) []byte {
	var header []byte
	if l.Format.Version > 0 {
		header = []byte{l.Format.Version}
	}
	switch {
	case l.Compression != nil:
		return l.Compression.compress(header, piece)
	case header != nil:
		return append(header, piece...)
	}
	return piece
}

// Decode returns the piece in a stored value, for a caller that scans the table itself.
// The piece may point into the value.
func (l *Layout) Decode(stored []byte) ([]byte, error) { return l.decode(nil, stored) }

// decode decompresses into buf, if that is large enough.
func (l *Layout) decode(buf, stored []byte) (piece []byte, err error) {
	piece = stored
	if l.Format.Version > 0 {
		if piece, err = l.Format.Open(stored); err != nil {
			return nil, err
		}
	}
	if l.Compression != nil {
		if piece, err = l.Compression.decompress(buf, piece); err != nil {
			return nil, l.Format.Damaged()
		}
	}
	return piece, nil
}

// Key returns the key of a piece.
func (b Blob) Key(number int) []byte {
	if b.layout.Decimal {
		return strconv.AppendInt(b.prefix, int64(number), 10)
	}
	return binary.BigEndian.AppendUint32(b.prefix, uint32(number))
}

// Put writes one piece. Only a bare layout keeps the slice.
func (b Blob) Put(w table.Writer, number int, piece []byte) {
	w.Put(b.Key(number), b.layout.encode(piece))
}

// Append cuts data into pieces, writes them from a number on, and returns the next number.
func (b Blob) Append(w table.Writer, number int, data []byte) (next int) {
	for piece := range slices.Chunk(data, b.layout.PieceBytes) {
		b.Put(w, number, piece)
		number++
	}
	return number
}

// Delete deletes the pieces from one number up to but not including another.
func (b Blob) Delete(w table.Writer, from, to int) {
	for number := from; number < to; number++ {
		w.Delete(b.Key(number))
	}
}

// Get returns one piece. A missing one is damage, except in a bare layout, where it is empty.
func (b Blob) Get(r table.Reader, number int) ([]byte, error) {
	stored, err := r.Get(nil, b.Key(number))
	if err != nil {
		return nil, err
	}
	return b.layout.Decode(stored)
}

// Copy writes out the first pieces, in order.
func (b Blob) Copy(to io.Writer, r table.Reader, pieces int) error {
	for number := range pieces {
		piece, err := b.Get(r, number)
		if err != nil {
			return err
		}
		if _, err := to.Write(piece); err != nil {
			return err
		}
	}
	return nil
}
