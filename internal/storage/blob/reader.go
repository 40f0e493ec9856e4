package blob

import (
	"io"
	"sync"

	"example.com/weir/internal/storage/table"
)

// Open reads a blob of a known size, in which every piece but the last is full.
// The reader holds one piece at a time, and its ReadAt is safe for concurrent use.
func (b Blob) Open(r table.Reader, size int64) *io.SectionReader {
	return io.NewSectionReader(&reader{blob: b, table: r}, 0, size)
}

type reader struct {
	blob  Blob
	table table.Reader

	mu            sync.Mutex
	start         int64 // of piece in the blob
	stored, piece []byte
}

func (r *reader) ReadAt(dst []byte, offset int64) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for n < len(dst) {
		at := offset + int64(n)
		if at < r.start || at >= r.start+int64(len(r.piece)) {
			if err := r.load(at); err != nil {
				return n, err
			}
		}
		n += copy(dst[n:], r.piece[at-r.start:])
	}
	return n, nil
}

// load reads the piece that holds an offset.
func (r *reader) load(at int64) (err error) {
	layout := r.blob.layout
	number := at / int64(layout.PieceBytes)
	r.start = number * int64(layout.PieceBytes)
	r.piece = r.piece[:0]
	if r.stored, err = r.table.Get(r.stored[:0], r.blob.Key(int(number))); err != nil {
		return err
	}
	piece, err := layout.decode(r.piece, r.stored)
	if err != nil {
		return err
	}
	if at >= r.start+int64(len(piece)) {
		return layout.Format.Damaged()
	}
	r.piece = piece
	return nil
}
