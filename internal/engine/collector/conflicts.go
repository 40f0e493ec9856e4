package collector

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"
	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
)

// A conflict is kept whole, but only a partition can tell which records are conflicts,
// and to send every record's text there would double what a batch writes. So a large
// batch of files that stay where they are sends none. The collector reads the text of
// its conflicts again once it has finished.

// In a batch smaller than this, the text costs too little to notice.
const smallBatchBytes = 4 << 20

// canReread reports whether a batch's records can travel without their text.
func (c *Collector) canReread(d *batchPlan) bool {
	if d.replay || c.Plan.KeepsRaw {
		return false
	}
	size := 0
	for _, f := range d.files {
		if !c.traitsOf(f.Name).Stays {
			return false
		}
		for _, block := range f.Blocks {
			size += block.Size
		}
	}
	return size >= smallBatchBytes
}

// rereadConflicts saves the texts that finished batches lack. It tries once for each look
// at the source, so never in a collector that only issues timeouts and may not see the files.
func (c *Collector) rereadConflicts(ctx context.Context) error {
	if c.listedAt.Equal(c.rereadFailedAt) {
		return nil
	}
	err := c.catalog.EachLackingTexts(func(b *catalog.Batch) error { return c.rereadBatch(ctx, b) })
	if errors.Is(err, source.ErrUnavailable) {
		c.rereadFailedAt = c.listedAt
		return nil
	}
	return err
}

func (c *Collector) rereadBatch(ctx context.Context, b *catalog.Batch) error {
	defer c.dropCopies()
	lines, err := c.conflictLines(ctx, b)
	if err != nil {
		return err
	}
	files, err := c.catalog.Files(b.Number)
	if err != nil {
		return err
	}
	var txn txlog.Txn
	txnBytes := 0
	for _, index := range slices.Sorted(maps.Keys(lines)) {
		err := c.rereadFile(files[index], lines[index], func(line int64, text []byte) error {
			c.catalog.SaveText(&txn, b.Number, record.Origin{File: index, Line: line}, text)
			txnBytes += len(text)
			if txnBytes < c.CommitBytes {
				return nil
			}
			err := c.commit(ctx, &txn)
			txn, txnBytes = txlog.Txn{}, 0
			return errors.Join(err, ctx.Err())
		})
		if errors.Is(err, source.ErrChanged) {
			c.Logger.Warn("a file changed or went before its conflicts were read again, "+
				"so they are kept as the fields that workers had",
				zap.String("file", files[index].Name))
		} else if err != nil {
			return err
		}
	}
	b.Reread = true
	c.catalog.SaveBatch(&txn, b)
	return c.commit(ctx, &txn)
}

// conflictLines returns the lines of a batch's conflicts, by file.
func (c *Collector) conflictLines(ctx context.Context, b *catalog.Batch) (map[int][]int64, error) {
	table, err := c.Log.View(ctx, c.Topics.Duplicates(), 0)
	if err != nil {
		return nil, err
	}
	defer table.Close()
	lines := map[int][]int64{}
	conflicts := catalog.Filter{Batch: b.Number, Conflicts: true}
	_, err = c.catalog.Duplicates(table).Walk(conflicts, catalog.Walk{}, func(r *catalog.Listed) error {
		lines[r.File] = append(lines[r.File], r.Line)
		return nil
	})
	return lines, err
}

// rereadFile visits the records at some lines, as far as the file is what it was.
func (c *Collector) rereadFile(f *catalog.File, lines []int64, visit func(line int64, text []byte) error) error {
	if len(f.Reread) == 0 {
		return nil
	}
	in, err := c.reader.openBlocks(f, f.Reread)
	if err != nil {
		return asChanged(err)
	}
	defer in.close()
	slices.Sort(lines)
	lines = slices.Compact(lines) // several branches can find one to be a conflict
	scanner := parse.NewScanner(f.Layout, c.Plan.Collect.MaxRecordBytes)
	var data []byte
	for i, block := range f.Reread {
		if len(lines) == 0 || (i+1 < len(f.Reread) && max(f.Reread[i+1].Line, f.Reread[i+1].Last) < lines[0]) {
			continue
		}
		data = slices.Grow(data[:0], block.Size)[:block.Size]
		if err := in.read(block, data); err != nil {
			return asChanged(err)
		}
		if xxh3.Hash(data) != block.Hash {
			return source.ErrChanged
		}
		scanner.Reset(block, data)
		for len(lines) > 0 && scanner.Scan() {
			if scanner.Line != lines[0] {
				continue
			}
			if err := visit(scanner.Line, scanner.Raw); err != nil {
				return err
			}
			lines = lines[1:]
		}
	}
	return nil
}
