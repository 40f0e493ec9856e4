package collector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/steps"
)

var errChanged = source.ErrChanged

// pendingBlock is one block on its way from a file to a commit. A file with no blocks is one empty piece.
type pendingBlock struct {
	file, block int
	binding     *binding
	data        []byte // until it is decoded
	size        int
	decoded     decoded
	err         error // wraps errChanged if the fault is the file's
	ready       chan struct{}
}

var (
	pendingBlocks = sync.Pool{New: func() any { return &pendingBlock{} }}
	blockBuffers  = sync.Pool{New: func() any { return new([parse.BlockBytes]byte) }}
)

// readAhead reads and decodes the rest of a batch on all cores, and delivers it in
// order. A piece can be used once its ready channel is closed.
func (c *Collector) readAhead(
	b *catalog.Batch, env *steps.Env, files []*catalog.File, from catalog.Progress,
) (_ <-chan *pendingBlock, stop func()) {
	// Enough to keep every core busy for the length of a commit.
	depth := max(2*cpu.Count, 2*c.CommitBytes/parse.BlockBytes)
	ordered := make(chan *pendingBlock, depth)
	work := make(chan *pendingBlock, cpu.Count)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for range cpu.Count {
		d := newDecoder(c.Plan, c.catalog, b, env)
		running.Go(func() {
			for p := range work {
				if p.err == nil && p.binding != nil {
					p.decode(d)
				}
				p.size = len(p.data)
				if cap(p.data) == parse.BlockBytes {
					blockBuffers.Put((*[parse.BlockBytes]byte)(p.data[:parse.BlockBytes]))
				}
				p.data = nil
				close(p.ready)
			}
		})
	}
	running.Go(func() {
		defer close(ordered)
		defer close(work)
		for i, first := from.File, from.Block; i < len(files) && ctx.Err() == nil; i, first = i+1, 0 {
			c.readFile(files[i], i, first, func(p *pendingBlock) bool {
				ok := p.err == nil
				work <- p
				select {
				case ordered <- p:
					return ok
				case <-ctx.Done():
					return false
				}
			})
		}
	})
	return ordered, func() {
		cancel()
		running.Wait()
	}
}

func (p *pendingBlock) decode(d *decoder) {
	block := p.binding.file.Blocks[p.block]
	if p.binding.file.Replay == nil && xxh3.Hash(p.data) != block.Hash {
		p.err = errChanged
		return
	}
	d.decode(p.binding, block, p.data, &p.decoded)
}

func (c *Collector) readFile(f *catalog.File, index, first int, deliver func(*pendingBlock) bool) {
	newPiece := func(block int, b *binding, err error) *pendingBlock {
		p := pendingBlocks.Get().(*pendingBlock)
		p.file = index
		p.block = block
		p.binding = b
		p.err = err
		p.ready = make(chan struct{})
		return p
	}
	if len(f.Blocks) == 0 {
		deliver(newPiece(0, nil, nil))
		return
	}
	b, err := bind(c.Plan, f, index)
	if err != nil || f.Replay != nil {
		deliver(newPiece(first, b, err))
		return
	}
	t, err := c.reopen(f, first > 0)
	if err != nil {
		deliver(newPiece(first, nil, asChanged(err)))
		return
	}
	defer t.close()
	for i := first; i < len(f.Blocks); i++ {
		p := newPiece(i, b, nil)
		p.data = slices.Grow(blockBuffers.Get().(*[parse.BlockBytes]byte)[:0], f.Blocks[i].Size)[:f.Blocks[i].Size]
		if err := t.readBlock(f, f.Blocks[i], p.data); err != nil {
			p.err = asChanged(err)
		}
		if !deliver(p) {
			return
		}
	}
}

// asChanged blames the file for a failure to read it again, unless the whole source is to blame.
func asChanged(err error) error {
	if errors.Is(err, source.ErrUnavailable) || errors.Is(err, errChanged) {
		return fromSource(err)
	}
	return fmt.Errorf("%w: %w", errChanged, err)
}

// reopen opens a planned file. Each block is checked as it is read, so only a
// file that is resumed needs a check of the part before.
func (c *Collector) reopen(f *catalog.File, resumed bool) (*text, error) {
	if resumed {
		d, err := c.identify(f.Name, f.Size)
		if err != nil {
			return nil, err
		}
		if !d.startsWith(f.Content) {
			return nil, errors.New("its content differs")
		}
	}
	return c.open(f.Name)
}
