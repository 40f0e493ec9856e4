package collector

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/formats/parse"
)

// growthScan is the work of finding which part of one file's text is new. It only reads the ledger.
type growthScan struct {
	*Collector
	*prescanned
	present map[string]source.Stat // the listing

	// limit is where the whole records end, in a file whose writer is in the middle of one.
	limit int64
	// whole is the digest of the text up to there.
	whole *digest
}

// splitNewText cuts the file into blocks, leaving out a start that was collected before.
func (c *growthScan) splitNewText(ctx context.Context) error {
	f := c.file
	writing := c.source.HasWriter(f.Name)
	known := c.catalog.Known.Named(f.Name)
	if known != nil && known.ResumeAt == 0 {
		d, err := c.identify(f.Name, known.Size)
		if err != nil {
			return err
		}
		if d.content() == known.Content {
			f.Content = known.Content
			return nil
		}
		// A long log is spared a survey of all that it had before.
		if !known.Opening.Whole() && d.startsWith(known.Content) && c.endsRecord(d, d.prefixes[0]) {
			f.Opening = known.Opening
			if err := c.splitAfter(ctx, known, writing); err != nil {
				return err
			}
			return c.skipKnownPrefix(ctx, known.Size)
		}
	}
	if err := c.splitFrom(ctx, 0, c.sizesToTry(known), writing); err != nil {
		return err
	}
	if known != nil && !known.IsEmpty() && !c.whole.startsWith(known.Content) {
		c.replaces = known
	}
	if err := c.readOpening(f); err != nil || len(f.Opening) == 0 {
		return err
	}
	return c.skipKnownPrefix(ctx, f.Blocks[0].Offset)
}

// sizesToTry returns the sizes of the known files that this one's first record cannot lead to.
func (c *growthScan) sizesToTry(sameName *catalog.KnownFile) (sizes []int64) {
	if sameName != nil {
		sizes = append(sizes, sameName.Size)
	}
	for _, earlier := range c.catalog.Known.OpeningUnknown() {
		sizes = append(sizes, earlier.Size)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// splitFrom covers the text from an offset, and identifies its starts of the given sizes.
// While a writer has the file open, it leaves out a last record that may yet go on.
func (c *growthScan) splitFrom(ctx context.Context, from int64, sizes []int64, writing bool) error {
	f := c.file
	c.whole = &digest{prefixSizes: sizes, limit: c.limit}
	if err := c.splitIntoBlocks(ctx, f, c.whole, from, c.listed.stat.Size); err != nil || !writing || len(f.Blocks) == 0 {
		return err
	}
	err := c.eachBlock(f, f.Blocks[len(f.Blocks)-1:], func(last parse.Block, data []byte) bool {
		if size := f.Layout.WholeRecords(last, data); size < len(data) {
			c.limit = last.Offset + int64(size)
			c.unfinished = true
		}
		return false
	})
	if err != nil || !c.unfinished {
		return err
	}
	f.Stat = source.Stat{} // closing the file changes no stamp
	if c.limit == 0 {
		return errChanged // so there is nothing to collect yet
	}
	return c.splitFrom(ctx, from, sizes, false)
}

// splitAfter covers the text that follows what was collected of an earlier file.
func (c *growthScan) splitAfter(ctx context.Context, earlier *catalog.KnownFile, writing bool) error {
	from := earlier.Size
	if earlier.ResumeAt > 0 {
		from = earlier.ResumeAt
	}
	if err := c.splitFrom(ctx, from, []int64{earlier.Size}, writing); err != nil {
		return err
	}
	if !c.whole.startsWith(earlier.Content) {
		return errChanged
	}
	c.file.Follows = earlier.Content
	return nil
}

// skipKnownPrefix looks for the longest known text, of more than some size, that the file starts with.
func (c *growthScan) skipKnownPrefix(ctx context.Context, over int64) error {
	f := c.file
	starts, err := c.prefixesOver(over)
	if err != nil {
		return err
	}
	for _, s := range slices.Backward(starts) {
		copies := c.catalog.Known.Copies(s.Content)
		c.copies = append(c.copies, copies...)
		for _, earlier := range slices.Backward(copies) {
			if !isFile(earlier.Name) {
				continue
			}
			same, err := c.isSameFile(earlier, s.Content == f.Content)
			switch {
			case err != nil:
				return err
			case !same:
				continue
			case s.Content == f.Content && earlier.ResumeAt == 0:
				f.DuplicateOf = earlier.Name
				return nil
			case s.Content != f.Content && !c.endsRecord(c.whole, s):
				c.torn = earlier
				continue
			case earlier.Name != f.Name:
				c.Logger.Info("a file starts with one that was collected, so only the rest is read",
					zap.String("file", f.Name), zap.String("earlier", earlier.Name))
			}
			c.torn = nil
			return c.splitAfter(ctx, earlier, false)
		}
	}
	return nil
}

// prefixesOver identifies those starts of the file that a known file may be, shortest first, and then all of it.
func (c *growthScan) prefixesOver(over int64) ([]prefix, error) {
	f := c.file
	starts := slices.Clone(c.whole.prefixes)
	var sizes []int64
	for _, earlier := range c.catalog.Known.OpeningLike(f.Opening) {
		if earlier.Size > over && earlier.Size < f.Size {
			sizes = append(sizes, earlier.Size)
		}
	}
	if len(sizes) > 0 {
		slices.Sort(sizes)
		d, err := c.identify(f.Name, slices.Compact(sizes)...)
		if err != nil {
			return nil, err
		}
		starts = append(starts, d.prefixes...)
	}
	starts = slices.DeleteFunc(starts, func(s prefix) bool { return s.Size <= over || s.Size >= f.Size })
	slices.SortFunc(starts, func(a, b prefix) int { return cmp.Compare(a.Size, b.Size) })
	if f.Size > over {
		starts = append(starts, prefix{Content: f.Content})
	}
	return slices.Compact(starts), nil
}

// endsRecord reports whether a start of the text ends where a record does.
func (c *growthScan) endsRecord(whole *digest, s prefix) bool {
	settings := c.parseSettings()
	if settings.Kind == "radius" && (s.next == ' ' || s.next == '\t') {
		return false // a further attribute follows
	}
	unbroken := whole.size-whole.firstLine <= int64(len("\r\n"))
	return s.wholeLines || settings.EndedWithRecord(s.Size, unbroken)
}

// isSameFile reports whether the file, which has all of an earlier one's text, is that one come again.
func (c *growthScan) isSameFile(earlier *catalog.KnownFile, exactly bool) (bool, error) {
	name := c.file.Name
	named := c.Plan.UsesFileName()
	if withoutPacking(earlier.Name) == withoutPacking(name) {
		return true, nil
	}
	if !named && (exactly || !c.dedupCovers(earlier)) {
		return true, nil
	}
	// What is left is a log that has been rotated.
	if !c.keepsFiles() {
		return false, nil
	}
	stat, listed := c.present[earlier.Name]
	if !listed {
		return !named || isRotationOf(name, earlier.Name), nil
	}
	if stat == earlier.Stat {
		return false, nil
	}
	now, err := c.identify(earlier.Name, earlier.Size)
	if errors.Is(err, source.ErrUnavailable) {
		return false, err
	}
	if err != nil {
		return true, nil //nolint:nilerr // what cannot be read is not the text that was collected under that name
	}
	return !now.startsWith(earlier.Content), nil
}
