package collector

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/formats/parse"
)

// eachBlock reads some of a surveyed file's blocks again, until visit returns false.
func (c *Collector) eachBlock(f *catalog.File, blocks []parse.Block, visit func(parse.Block, []byte) bool) error {
	t, err := c.open(f.Name)
	if err != nil {
		return err
	}
	defer t.close()
	buffer := blockBuffers.Get().(*[parse.BlockBytes]byte)
	defer blockBuffers.Put(buffer)
	data := buffer[:0]
	for _, block := range blocks {
		data = slices.Grow(data[:0], block.Size)[:block.Size]
		if t.readBlock(f, block, data) != nil || xxh3.Hash(data) != block.Hash {
			return errChanged
		}
		if !visit(block, data) {
			break
		}
	}
	return nil
}

// readOpening hashes the first records of a file whose blocks cover all of it.
func (c *Collector) readOpening(f *catalog.File) error {
	// A record means something else under another header.
	seed := xxh3.HashString(fmt.Sprint(string(bytes.TrimRight(f.Layout.Header, "\r\n")), f.Layout.OfFile))
	s := parse.NewScanner(f.Layout, c.Plan.Collect.MaxRecordBytes)
	f.Opening = catalog.Opening{}
	return c.eachBlock(f, f.Blocks, func(block parse.Block, data []byte) bool {
		s.Reset(block, data)
		for f.Opening.Whole() && s.Scan() {
			f.Opening = append(f.Opening, xxh3.HashSeed(bytes.TrimRight(s.Raw, "\r\n"), seed))
		}
		return f.Opening.Whole()
	})
}
