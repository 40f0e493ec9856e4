package history

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"example.com/weir/internal/storage/txlog"
)

// Uncounted stands for the pieces of a stream that may still be growing.
const Uncounted = -1

// Reader reads a history table. It views each partition when it first needs it, and is safe for concurrent use.
type Reader struct {
	ctx   context.Context
	log   txlog.Log
	table Table

	mu    sync.Mutex
	views map[int]txlog.View
}

// Reader returns one that must be closed.
func (t Table) Reader(ctx context.Context, log txlog.Log) *Reader {
	return &Reader{ctx: ctx, log: log, table: t, views: map[int]txlog.View{}}
}

// Close lets go of the views.
func (r *Reader) Close() {
	for _, view := range r.views {
		view.Close()
	}
	clear(r.views)
}

// View returns the partition that has a writer's streams.
func (r *Reader) View(writer int) (_ txlog.View, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	partition := writer % r.table.Partitions
	if r.views[partition] == nil {
		view, err := r.table.View(r.ctx, r.log, writer)
		if err != nil {
			return nil, err
		}
		r.views[partition] = view
	}
	return r.views[partition], nil
}

// Each visits a batch's entries of one kind, writer by writer. An entry is valid only during the call.
func (r *Reader) Each(batch uint64, kind Kind, extent Extent, visit func(entry []byte) error) error {
	for _, writer := range extent.Writers(kind) {
		if err := r.EachOf(Stream{batch, kind, writer}, extent.Pieces(kind, writer), visit); err != nil {
			return err
		}
	}
	return nil
}

// EachOf visits the entries of one stream, which must have that many pieces unless they are Uncounted.
func (r *Reader) EachOf(s Stream, pieces int, visit func(entry []byte) error) error {
	if pieces == 0 {
		return nil
	}
	view, err := r.View(s.Writer)
	if err != nil {
		return err
	}
	var rest []byte
	found := 0
	err = view.Scan(s.prefix(), func(_, value []byte) error {
		piece, err := openPiece(value)
		if err != nil {
			return err
		}
		found++
		if len(rest) > 0 {
			rest = append(rest, piece...)
			piece = rest
		}
		left, err := eachWhole(piece, visit)
		if err != nil {
			return err
		}
		if len(rest) == 0 || len(left) < len(rest) { // or else one long entry goes on
			rest = append(rest[:0], left...)
		}
		return r.ctx.Err()
	})
	if err == nil && (len(rest) > 0 || (found != pieces && pieces != Uncounted)) {
		return format.Damaged()
	}
	return err
}

// eachWhole visits the entries that are whole in some bytes, and returns the rest.
func eachWhole(data []byte, visit func(entry []byte) error) (rest []byte, _ error) {
	for {
		size, used := binary.Uvarint(data)
		if used <= 0 || size > uint64(len(data)-used) {
			return data, nil
		}
		if err := visit(data[used:][:size:size]); err != nil {
			return nil, err
		}
		data = data[used:][size:]
	}
}

// LoadAll returns the values that AddJSON has added to a batch's streams of one kind.
func LoadAll[T any](r *Reader, batch uint64, kind Kind, extent Extent) (all []*T, err error) {
	err = r.Each(batch, kind, extent, func(entry []byte) error {
		all = append(all, new(T))
		return format.Unmarshal(entry, all[len(all)-1])
	})
	return all, err
}

// Load is LoadAll for a kind of which a batch has just one entry.
func Load[T any](r *Reader, batch uint64, kind Kind, extent Extent) (*T, error) {
	all, err := LoadAll[T](r, batch, kind, extent)
	if err != nil {
		return nil, err
	}
	if len(all) != 1 {
		return nil, format.Damaged()
	}
	return all[0], nil
}

// OutputOf returns the first entry of a stream of the kind Unsent or Signed.
func (r *Reader) OutputOf(s Stream, extent Extent) (o Output, _ error) {
	errFound := errors.New("found")
	err := r.EachOf(s, extent.Pieces(s.Kind, s.Writer), func(entry []byte) error {
		return cmp.Or(format.Unmarshal(entry, &o), errFound)
	})
	if errors.Is(err, errFound) {
		return o, nil
	}
	return o, cmp.Or(err, format.Damaged())
}

// EachRowOf visits its other entries.
func (r *Reader) EachRowOf(s Stream, extent Extent, visit func(packed []byte) error) error {
	entries := 0
	return r.EachOf(s, extent.Pieces(s.Kind, s.Writer), func(entry []byte) error {
		entries++
		if entries == 1 {
			return nil
		}
		return visit(entry)
	})
}

// OpenText reads a stream of the kind Input, which has that many bytes.
func (r *Reader) OpenText(s Stream, size int64) (*io.SectionReader, error) {
	view, err := r.View(s.Writer)
	if err != nil {
		return nil, err
	}
	return s.blob().Open(view, size), nil
}
