package collector

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
)

// prescanned is what the first reading of a unit found. With neither file nor err, it went or changed meanwhile.
type prescanned struct {
	unit source.Unit
	file *catalog.File
	err  error // why it cannot be read

	// How a mutable file relates to known ones.
	copies   []*catalog.KnownFile // whose text it has, or starts with
	torn     *catalog.KnownFile   // that it starts with, and whose last record it goes on with
	replaces *catalog.KnownFile   // whose name it has, and not its text
	// unfinished means that the last record is left out, as the file's writer may go on with it.
	unfinished bool
	// taken means that it is for a correction, and not for the batch.
	taken bool

	// checked means that its blocks are known to be within collect.max_bad_rows.
	checked bool
}

// prescanAll reads some units on all cores. It fails only if a whole source does.
// present has the Stat of every unit that is listed.
func (c *Collector) prescanAll(
	ctx context.Context, units []source.Unit, present map[string]source.Stat,
) ([]*prescanned, error) {
	var done, total int64
	for _, unit := range units {
		total += unit.Stat.Size
	}
	var reporting sync.Mutex
	progress := func(unit source.Unit) {
		reporting.Lock()
		defer reporting.Unlock()
		done += unit.Stat.Size
		c.Progress(checking, done, total)
	}
	scans, err := c.scanByReaders(ctx, units, progress)
	if err != nil {
		return nil, err
	}
	results := make([]*prescanned, len(units))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(cpu.Count, c.reader.sources.From.Traits().Parallel))
	for i, unit := range units {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			results[i] = c.prescan(ctx, unit, scans[unit.Name], present)
			if errors.Is(results[i].err, source.ErrUnavailable) {
				return results[i].err
			}
			if c.changedWhileRead(unit, results[i].file) {
				results[i] = &prescanned{unit: unit}
			}
			if scans[unit.Name] == nil {
				progress(unit)
			}
			return ctx.Err()
		})
	}
	return results, group.Wait()
}

// prescan identifies a unit's text, and splits what is new of it into blocks. It only reads the catalog.
// It goes on from a reader's scan, unless that is nil.
func (c *Collector) prescan(
	ctx context.Context, unit source.Unit, scan *scan, present map[string]source.Stat,
) *prescanned {
	if !utf8.ValidString(unit.Name) {
		return &prescanned{unit: unit, err: errors.New("the file's name is not UTF-8; rename it")}
	}
	if unit.Fault != nil {
		return &prescanned{unit: unit, err: unit.Fault}
	}
	f := &catalog.File{Name: unit.Name, Feeder: unit.Feeder, Span: unit.Span}
	f.Stat.Archive.Hash = unit.Stat.Archive.Hash // which vouches for nothing by itself
	if !unit.Fresh {
		f.Stat = unit.Stat
	}
	if c.reader.mutable(unit.Name) == nil {
		f.Spool = &catalog.Spool{}
	}
	result := &prescanned{unit: unit, file: f}
	var err error
	switch {
	case c.reader.mutable(unit.Name) != nil:
		growth := growthScan{c: c, file: f, result: result, present: present, scan: scan}
		err = growth.splitNewText(ctx)
	case scan != nil:
		scan.fill(f)
		result.checked = true
	default:
		err = c.splitWholeText(ctx, unit, f)
	}
	if unit.Key != "" {
		f.Hash += "-" + unit.Key
	}
	if err == nil && !result.checked {
		err = c.reader.checkBadRows(ctx, f)
	}
	switch {
	case err == nil:
		return result
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, source.ErrChanged):
		return &prescanned{unit: unit, unfinished: result.unfinished}
	case !errors.Is(err, source.ErrUnavailable) && c.lacksFirstLine(unit.Name):
		return &prescanned{unit: unit, unfinished: true}
	}
	return &prescanned{unit: unit, err: err}
}

// splitWholeText splits a unit that never changes, and so is new as a whole or not at all.
func (c *Collector) splitWholeText(ctx context.Context, unit source.Unit, f *catalog.File) error {
	if err := c.reader.splitIntoBlocks(ctx, f, &digest{}, 0, unit.Stat.Size); err != nil {
		if advice := c.traitsOf(unit.Name).Advice; advice != "" {
			return fmt.Errorf("%w; %s", err, advice)
		}
		return err
	}
	return nil
}

// lacksFirstLine reports whether a file has a writer who has yet to finish its first line.
func (c *Collector) lacksFirstLine(name string) bool {
	if !c.hasWriter(name) {
		return false
	}
	d, err := c.reader.identify(name)
	return err == nil && d.firstLine == d.size
}

// changedWhileRead reports whether a prescan is void, as its file was written to meanwhile.
// A single run still takes the whole lines of a file that keeps growing. f is nil if the prescan failed.
func (c *Collector) changedWhileRead(unit source.Unit, f *catalog.File) bool {
	files := c.reader.mutable(unit.Name)
	if files == nil || !files.Changed(unit) {
		return false
	}
	hasLines := f != nil && f.Layout != nil && (f.Layout.Kind == "csv" || f.Layout.Kind == "jsonl")
	awaitsWholeFiles := c.Watching || c.Plan.Collect.SettleAlways || c.Plan.Collect.Marker != ""
	if !hasLines || awaitsWholeFiles {
		return true
	}
	stored, err := files.OpenBytes(c.lifetime, f.Name)
	if err != nil {
		return true
	}
	defer func() { _ = stored.Close() }() // nothing was written
	// The text must be the file's own first bytes.
	d := &digest{prefixSizes: []int64{f.Size}}
	_, err = io.CopyN(d, stored, f.Size)
	return err != nil || !d.startsWith(f.Content) || !d.prefixes[0].WholeLines
}
