package collector

import (
	"context"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/formats/parse"
)

// blockReader reads the blocks of a file that has been prescanned, in rising order.
type blockReader struct {
	of source.Content
	// Where the stored bytes are the text, nothing before a block need be read.
	stored *source.File
	// Otherwise:
	text   *source.Text
	from   io.Reader
	offset int64 // in the text
	failed bool
	spool  *spool
}

// openBlocks opens a file for some of its blocks, of which there must be one.
func (r reader) openBlocks(f *catalog.File, blocks []parse.Block) (_ *blockReader, err error) {
	first, last := blocks[0], blocks[len(blocks)-1]
	b := &blockReader{of: f.Content, spool: r.spool}
	held := r.heldBytes(f)
	if held != nil && f.Direct {
		b.stored = held
		return b, nil
	}
	if files := r.mutable(f.Name); files != nil && f.Direct {
		b.stored, err = files.OpenPart(r.lifetime, f.Name, first.Offset, last.Offset+int64(last.Size)-first.Offset)
		return b, err
	}
	if parked := r.parked.Load(); parked != nil && parked.of == f.Content && r.parked.CompareAndSwap(parked, nil) {
		if parked.offset <= first.Offset {
			return parked, nil
		}
		parked.close()
	}
	unit := unitOf(f)
	if f.Span != nil { // whose line numbers are offsets
		unit.Span = new(*f.Span)
		unit.Span.From = first.Line
	}
	if held != nil {
		b.text, err = source.FileText(f.Name, held, &r.plan.Collect.Format)
	} else {
		b.text, err = r.open(unit)
	}
	if err != nil {
		return nil, err
	}
	b.from = contextReader{context.WithoutCancel(r.lifetime), b.text}
	if f.Span != nil {
		b.offset = first.Offset - b.text.Preamble
	}
	if f.Direct {
		b.stored = b.text.File
	}
	return b, nil
}

// park keeps a file open for its later blocks, which spares unpacking all before them again. It takes nil too.
func (r reader) park(b *blockReader) {
	if earlier := r.parked.Swap(b); earlier != nil {
		earlier.close()
	}
}

// finish closes or parks what has read a part.
func (r reader) finish(b *blockReader, p *part) {
	if b.stored == nil && p.File.Span == nil && p.End < len(p.File.Blocks) && !b.failed {
		r.park(b)
	} else {
		b.close()
	}
}

// readsAsPlanned fills data with a block, and reports whether that still has its hash.
func (b *blockReader) readsAsPlanned(block parse.Block, data []byte) bool {
	return b.read(block, data) == nil && xxh3.Hash(data) == block.Hash
}

// read fills data with a block. It leaves checking the block's hash to the caller.
func (b *blockReader) read(block parse.Block, data []byte) error {
	if b.stored != nil {
		_, err := b.stored.ReadAt(data, block.Offset)
		return err
	}
	if e, kept := b.spool.blockAt(block); kept {
		if _, whole := b.spool.read(data[:0], e); whole {
			return nil
		}
	}
	_, err := io.CopyN(io.Discard, b.from, block.Offset-b.offset)
	if err == nil {
		_, err = io.ReadFull(b.from, data)
	}
	b.offset = block.Offset + int64(len(data))
	b.failed = b.failed || err != nil
	return err
}

func (b *blockReader) close() {
	if b.text != nil {
		b.text.Close()
	} else {
		_ = b.stored.Close() // nothing was written
	}
}

// eachBlock reads some of a prescanned file's blocks again, until visit returns false.
func (r reader) eachBlock(f *catalog.File, blocks []parse.Block, visit func(parse.Block, []byte) bool) error {
	if len(blocks) == 0 {
		return nil
	}
	in, err := r.openBlocks(f, blocks)
	if err != nil {
		return err
	}
	defer in.close()
	buffer := blockBuffers.Get().(*[parse.BlockBytes]byte)
	defer blockBuffers.Put(buffer)
	data := buffer[:0]
	for _, block := range blocks {
		data = slices.Grow(data[:0], block.Size)[:block.Size]
		if !in.readsAsPlanned(block, data) {
			return source.ErrChanged
		}
		if !visit(block, data) {
			break
		}
	}
	return nil
}
