package collector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/steps"
)

// pendingBlock is one block on its way from a file to a commit. A file with no blocks has one that is empty.
type pendingBlock struct {
	file, block int      // indexes in the plan, and in the file's Blocks
	binding     *binding // nil if there is nothing to decode

	// Its records are in one of these. All but data are read by the core that decodes them.
	data   []byte
	direct *sharedFile
	stored extent // in the spool
	tables []spooledTable

	decoded decoded
	err     error         // is a source.ErrChanged if the fault is the file's
	ready   chan struct{} // closed once it is decoded
}

// sharedFile is an open file that is closed when its last block has been read.
type sharedFile struct {
	*blockReader
	finish func()
	users  atomic.Int64
}

func (f *sharedFile) release() {
	if f.users.Add(-1) == 0 {
		f.finish()
	}
}

var errSpool = errors.New(
	"the copy of an unpacked file in the data folder cannot be read back; nothing is lost, so run again")

var pendingBlocks = sync.Pool{New: func() any { return &pendingBlock{} }}

// readAhead reads and decodes some parts on all cores, and
// delivers their blocks in order. A block can be used once its ready channel is closed.
func (r reader) readAhead(
	how *decoding, env *steps.Env, parts []part, commitBytes int,
) (_ <-chan *pendingBlock, stop func()) {
	// Enough to keep every core busy for the length of a commit.
	depth := max(2*cpu.Count, 2*commitBytes/parse.BlockBytes)
	ordered := make(chan *pendingBlock, depth)
	work := make(chan *pendingBlock, cpu.Count)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for range cpu.Count {
		d := newDecoder(r.plan, how, env)
		d.progress = func() { source.NoteProgress(r.lifetime) }
		running.Go(func() {
			for p := range work {
				p.decode(d, r.spool)
				d.frameBytes = p.decoded.largestFrame()
				p.freeText()
				close(p.ready)
			}
		})
	}
	deliver := func(p *pendingBlock) (goOn bool) {
		wasRead := p.err == nil // from here on, p is a decoder's
		work <- p
		select {
		case ordered <- p:
			return wasRead
		case <-ctx.Done():
			return false
		}
	}
	running.Go(func() {
		defer close(ordered)
		defer close(work)
		for i := 0; i < len(parts) && ctx.Err() == nil; i++ {
			r.readPart(&parts[i], deliver)
		}
	})
	return ordered, func() {
		cancel()
		running.Wait()
	}
}

// decode checks that the block is as it was planned, and turns it into records.
func (p *pendingBlock) decode(d *decoder, from *spool) {
	if p.err != nil || p.binding == nil {
		return
	}
	f := p.binding.file
	block := f.Blocks[p.block]
	if p.tables != nil {
		p.err = d.decodeTables(p.binding, p.block, from, p.tables, &p.decoded)
		return
	}
	if p.direct != nil {
		p.data = newBlockBuffer(block)
		if err := p.direct.read(block, p.data); err != nil {
			p.err = asChanged(err)
			return
		}
	}
	if p.stored.size > 0 {
		var whole bool
		if p.data, whole = from.read(newBlockBuffer(block)[:0], p.stored); !whole {
			p.err = errSpool
			return
		}
	} else if f.Replay == nil && xxh3.Hash(p.data) != block.Hash {
		p.err = source.ErrChanged
		return
	}
	d.decode(p.binding, block, p.data, &p.decoded)
}

func newBlockBuffer(block parse.Block) []byte {
	return slices.Grow(blockBuffers.Get().(*[parse.BlockBytes]byte)[:0], block.Size)[:block.Size]
}

// deliver is that of decoded, or nil for a file with no blocks.
func (p *pendingBlock) deliver(workflow *plan.Plan, to *frame.Sender, spared []int64) *outcome {
	if p.binding == nil {
		return nil
	}
	return p.decoded.deliver(workflow, to, spared)
}

func (p *pendingBlock) free() {
	p.binding = nil
	pendingBlocks.Put(p)
}

func (p *pendingBlock) freeText() {
	if cap(p.data) == parse.BlockBytes {
		blockBuffers.Put((*[parse.BlockBytes]byte)(p.data[:parse.BlockBytes]))
	}
	if p.direct != nil {
		p.direct.release()
	}
	p.data, p.direct, p.stored, p.tables = nil, nil, extent{}, nil
}

// readPart delivers a part's blocks, until deliver returns false. A failure is delivered as a block with an error.
func (r reader) readPart(part *part, deliver func(*pendingBlock) bool) {
	f, index, first := part.File, part.Index, part.First
	newBlock := func(block int, b *binding, err error) *pendingBlock {
		p := pendingBlocks.Get().(*pendingBlock)
		p.file = index
		p.block = block
		p.binding = b
		p.err = err
		clear(p.decoded.records) // which the log has taken over
		p.ready = make(chan struct{})
		return p
	}
	if len(f.Blocks) == 0 {
		deliver(newBlock(0, nil, nil))
		return
	}
	b, err := bind(r.plan, f, index)
	if err != nil || f.Replay != nil {
		deliver(newBlock(first, b, err))
		return
	}
	if part.texts != nil {
		for i, text := range part.texts {
			p := newBlock(first+i, b, nil)
			p.data = text
			if !deliver(p) {
				break
			}
		}
		return
	}
	in, err := r.openBlocks(f, part.blocks())
	if err != nil {
		deliver(newBlock(first, nil, asChanged(err)))
		return
	}
	shared := &sharedFile{blockReader: in, finish: func() { r.finish(in, part) }}
	shared.users.Add(1)
	defer shared.release()
	tables := r.spool.tablesOf(f)
	if tables != nil && parse.NewTableScanner(f.Layout, tables.names) != nil {
		b.tables = tables
	}
	for i := first; i < part.End; i++ {
		block := f.Blocks[i]
		p := newBlock(i, b, nil)
		p.stored, _ = r.spool.blockAt(block)
		if b.tables != nil {
			p.tables = tables.covering(block.Line, b.endLine(i))
		}
		switch {
		case p.tables != nil || p.stored.size > 0:
		case f.Direct:
			p.direct = shared
			shared.users.Add(1)
		default:
			p.data = newBlockBuffer(block)
			if err := in.read(block, p.data); err != nil {
				p.err = asChanged(err)
			}
		}
		if !deliver(p) {
			return
		}
	}
}

// asChanged blames the file for a failure to read it again, unless the whole source is to blame.
func asChanged(err error) error {
	if errors.Is(err, source.ErrUnavailable) || errors.Is(err, source.ErrChanged) {
		return sourceError(err)
	}
	return fmt.Errorf("%w: %w", source.ErrChanged, err)
}
