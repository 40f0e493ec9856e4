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

// growthScan finds which part of a mutable file's text is new. The file may be a known one that has
// grown, under the same name or another, or a copy of one. It only reads the catalog.
type growthScan struct {
	c       *Collector
	file    *catalog.File
	result  *prescanned
	present map[string]source.Stat // all that is listed
	scan    *scan                  // a reader's, or nil

	// limit is where the whole records end, in a file whose writer is in the middle of one.
	limit int64
	// whole is the digest of the text up to there.
	whole *digest
}

// splitNewText splits the file into blocks, leaving out a prefix that was collected before.
func (g *growthScan) splitNewText(ctx context.Context) error {
	f := g.file
	writing := g.c.hasWriter(f.Name)
	known := g.c.catalog.Known.Named(f.Name)
	if known != nil && (known.ResumeAt == 0 || known.Withdrawn) {
		d, err := g.c.reader.identify(f.Name, known.Size)
		if err != nil {
			return err
		}
		if d.content() == known.Content {
			f.Content = known.Content
			return nil
		}
		// A long log is spared a prescan of all that it had before.
		if known.Withdrawn { // and changed, so all of it is new
			known = nil
		} else if !known.Opening.Whole() && d.startsWith(known.Content) && g.endsRecord(d, d.prefixes[0]) {
			f.Opening = known.Opening
			if err := g.splitAfter(ctx, known, writing); err != nil {
				return err
			}
			return g.skipKnownPrefix(ctx, known.Size)
		}
	}
	if err := g.splitAll(ctx, known, writing); err != nil {
		return err
	}
	if known != nil && !known.IsEmpty() && !g.whole.startsWith(known.Content) {
		g.result.replaces = known
	}
	if len(f.Opening) == 0 {
		return nil
	}
	return g.skipKnownPrefix(ctx, f.Blocks[0].Offset)
}

// splitAll splits the whole text, and finds its Opening.
func (g *growthScan) splitAll(ctx context.Context, sameName *catalog.KnownFile, writing bool) error {
	if g.scan != nil && !writing {
		g.whole = g.scan.fill(g.file)
		g.result.checked = true
		return nil
	}
	if err := g.splitFrom(ctx, 0, g.c.sizesToTry(sameName), writing); err != nil {
		return err
	}
	return g.c.reader.readOpening(g.file)
}

// sizesToTry returns the sizes of the known files that this one may start with, and that cannot be
// found by its first record: the one of the same name, and those whose first records are not known.
func (c *Collector) sizesToTry(sameName *catalog.KnownFile) (sizes []int64) {
	if sameName != nil {
		sizes = append(sizes, sameName.Size)
	}
	for _, earlier := range c.catalog.Known.OpeningUnknown() {
		sizes = append(sizes, earlier.Size)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// splitFrom splits the text from an offset on, and identifies its prefixes of some sizes.
// While a writer has the file open, it leaves out a last record that may yet go on.
func (g *growthScan) splitFrom(ctx context.Context, from int64, prefixSizes []int64, writing bool) error {
	f := g.file
	g.whole = &digest{prefixSizes: prefixSizes, limit: g.limit}
	g.result.checked = false
	if err := g.c.reader.splitIntoBlocks(ctx, f, g.whole, from, g.result.unit.Stat.Size); err != nil {
		return err
	}
	if !writing || len(f.Blocks) == 0 {
		return nil
	}
	err := g.c.reader.eachBlock(f, f.Blocks[len(f.Blocks)-1:], func(last parse.Block, data []byte) bool {
		if size := f.Layout.WholeRecords(last, data); size < len(data) {
			g.limit = last.Offset + int64(size)
			g.result.unfinished = true
		}
		return false
	})
	if err != nil || !g.result.unfinished {
		return err
	}
	f.Stat = source.Stat{} // the rest is due once the file is closed, which changes no time stamp
	if g.limit == 0 {
		return source.ErrChanged // so there is nothing to collect yet
	}
	return g.splitFrom(ctx, from, prefixSizes, false)
}

// splitAfter splits the text that follows what was collected of an earlier file.
func (g *growthScan) splitAfter(ctx context.Context, earlier *catalog.KnownFile, writing bool) error {
	from := earlier.Size
	if earlier.ResumeAt > 0 {
		from = earlier.ResumeAt
	}
	if err := g.splitFrom(ctx, from, []int64{earlier.Size}, writing); err != nil {
		return err
	}
	if !g.whole.startsWith(earlier.Content) {
		return source.ErrChanged
	}
	g.file.Follows, g.file.From = earlier.Content, from
	return nil
}

// skipKnownPrefix looks for the longest known file, of more than some size, that this one starts with.
// It leaves that part out of the blocks, or marks the file as a duplicate if that is all of it.
func (g *growthScan) skipKnownPrefix(ctx context.Context, over int64) error {
	f := g.file
	prefixes, err := g.prefixesOver(over)
	if err != nil {
		return err
	}
	for _, p := range slices.Backward(prefixes) {
		isAll := p.Content == f.Content
		copies := g.c.catalog.Known.Copies(p.Content)
		g.result.copies = append(g.result.copies, copies...)
		for _, earlier := range slices.Backward(copies) {
			same, err := g.isSameFile(earlier, isAll)
			switch {
			case err != nil:
				return err
			case !same:
				continue
			case isAll && earlier.ResumeAt == 0:
				f.DuplicateOf = earlier.Name
				return nil
			case !isAll && !g.endsRecord(g.whole, p):
				g.result.torn = earlier
				continue
			}
			if _, inSet := g.c.partOf(f.Name); earlier.Name != f.Name && !inSet {
				g.c.Logger.Info("a file starts with one that was collected, so only the rest is read",
					zap.String("file", f.Name), zap.String("earlier", earlier.Name))
			}
			g.result.torn = nil
			return g.splitAfter(ctx, earlier, false)
		}
	}
	return nil
}

// prefixesOver identifies those prefixes of the file that a known file may be, shortest first, and then all of it.
func (g *growthScan) prefixesOver(over int64) ([]prefix, error) {
	f := g.file
	prefixes := slices.Clone(g.whole.prefixes)
	var sizes []int64
	for _, earlier := range g.c.catalog.Known.OpeningLike(f.Opening) {
		if earlier.Size > over && earlier.Size < f.Size {
			sizes = append(sizes, earlier.Size)
		}
	}
	if len(sizes) > 0 {
		slices.Sort(sizes)
		d, err := g.c.reader.identify(f.Name, slices.Compact(sizes)...)
		if err != nil {
			return nil, err
		}
		prefixes = append(prefixes, d.prefixes...)
	}
	prefixes = slices.DeleteFunc(prefixes, func(p prefix) bool { return p.Size <= over || p.Size >= f.Size })
	slices.SortFunc(prefixes, func(a, b prefix) int { return cmp.Compare(a.Size, b.Size) })
	if f.Size > over {
		prefixes = append(prefixes, prefix{Content: f.Content})
	}
	return slices.Compact(prefixes), nil
}

// endsRecord reports whether a prefix of the text ends where a record does.
func (g *growthScan) endsRecord(whole *digest, p prefix) bool {
	settings := parseSettings(g.c.Plan)
	if settings.Kind == "radius" && (p.Next == ' ' || p.Next == '\t') {
		return false // a further attribute follows
	}
	isOneLine := whole.size-whole.firstLine <= int64(len("\r\n"))
	return p.WholeLines || settings.EndedWithRecord(p.Size, isOneLine)
}

// isSameFile reports whether the file, which starts with all of an earlier one's text, is that one come again.
// Otherwise it is another that happens to start alike. exactly means that it has no further text.
func (g *growthScan) isSameFile(earlier *catalog.KnownFile, exactly bool) (bool, error) {
	if g.c.reader.mutable(earlier.Name) == nil {
		return false, nil
	}
	name := g.file.Name
	if source.IsRepacked(name, earlier.Name) {
		return true, nil
	}
	nameMatters := g.c.Plan.UsesFileName()
	if !nameMatters && (exactly || !g.c.dedupCovers(earlier)) {
		return true, nil
	}
	// What is left is a log that has been rotated, and so has left its old name.
	if g.c.logs() == nil {
		return false, nil
	}
	stat, listed := g.present[earlier.Name]
	if !listed {
		return !nameMatters || source.IsRotationOf(name, earlier.Name), nil
	}
	if stat == earlier.Stat {
		return false, nil
	}
	now, err := g.c.reader.identify(earlier.Name, earlier.Size)
	if errors.Is(err, source.ErrUnavailable) {
		return false, err
	}
	if err != nil {
		return true, nil //nolint:nilerr // what cannot be read is not the text that was collected under that name
	}
	return !now.startsWith(earlier.Content), nil
}
