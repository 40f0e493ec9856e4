package collect

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/ledger"
	"example.com/weir/internal/posted"
)

// A new file is compared with the starts of this many files that have gone or changed.
const rotatedFiles = 256

// rotatedSizes returns the sizes of the known files that may have grown and then been
// renamed, as a log is when it is rotated. Files that are moved or deleted here are no logs.
func (c *Collector) rotatedSizes(listed []listedFile) []int64 {
	if after := c.Plan.Collect.After; after.Delete || after.MoveTo != "" || c.Plan.Collect.Topic != nil {
		return nil
	}
	stats := make(map[string]ledger.Stat, len(listed))
	for _, f := range listed {
		stats[f.name] = f.stat
	}
	return c.ledger.Known.SizesOfChanged(stats, rotatedFiles)
}

// cutNewText cuts a file into blocks, leaving out a start that was collected before.
func (c *Collector) cutNewText(ctx context.Context, f *ledger.File, sizeOnDisk int64, rotated []int64) error {
	if known := c.ledger.Known.Named(f.Name); known != nil {
		d, err := c.identify(f.Name, known.Size)
		if err != nil || d.content() == known.Content {
			f.Content = known.Content
			return err
		}
		if d.startsWith(known.Content) {
			return c.cutAfter(ctx, f, d, d.starts[0], sizeOnDisk)
		}
	}
	d := &digest{cuts: rotated}
	if err := c.cutIntoBlocks(ctx, f, d, 0, sizeOnDisk); err != nil || c.ledger.Known.WithContent(f.Content) != nil {
		return err
	}
	for _, s := range slices.Backward(d.starts) {
		earlier := c.ledger.Known.WithContent(s.Content)
		if earlier == nil || posted.Is(earlier.Name) || posted.Is(f.Name) {
			continue
		}
		// While the earlier file is still there, this is another that only starts alike.
		if now, err := c.identify(earlier.Name, s.Size); errors.Is(err, ErrSource) || (err == nil && now.startsWith(s.Content)) {
			return err
		}
		c.Logger.Info("a file has grown and been renamed", zap.String("file", f.Name), zap.String("from", earlier.Name))
		return c.cutAfter(ctx, f, d, s, sizeOnDisk)
	}
	return nil
}

func (c *Collector) cutAfter(ctx context.Context, f *ledger.File, whole *digest, old start, sizeOnDisk int64) error {
	unbroken := whole.size-whole.firstLine <= int64(len("\r\n"))
	if !old.wholeLines && !c.settings().EndedWithRecord(old.Size, unbroken) {
		c.Logger.Warn("a file was collected in the middle of a line, so it counts as a new file and is read in full; "+
			"write files under a temporary name", zap.String("file", f.Name))
		return c.cutIntoBlocks(ctx, f, &digest{}, 0, sizeOnDisk)
	}
	d := &digest{cuts: []int64{old.Size}}
	err := c.cutIntoBlocks(ctx, f, d, old.Size, sizeOnDisk)
	if err == nil && !d.startsWith(old.Content) {
		return errChanged
	}
	return err
}
