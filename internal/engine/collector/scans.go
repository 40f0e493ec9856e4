package collector

import (
	"context"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/tasks"
)

// Readers take the usual prescan off the collector: that of a new unit, from end to end. All
// that depends on the catalog, and any unit that has something wrong with it, is left to the collector.

// scanTask is some units for a reader to prescan.
type scanTask struct {
	Units []source.Unit `json:"units"`
	// PrefixSizes is as in digest.
	PrefixSizes []int64 `json:"prefix_sizes,omitempty"`
}

// scan is what a reader has found in a unit.
type scan struct {
	File      *catalog.File `json:"file"`
	Absent    []string      `json:"absent,omitempty"` // which a stored Layout leaves out
	Prefixes  []prefix      `json:"prefixes,omitempty"`
	FirstLine int64         `json:"first_line"`
}

// fill enters the scan in the collector's own file, and returns the digest of its text, which can take no more.
func (s *scan) fill(f *catalog.File) *digest {
	from := s.File
	f.Content, f.Opening = from.Content, from.Opening
	f.Layout, f.Blocks, f.Direct = from.Layout, from.Blocks, from.Direct
	f.Layout.Absent = s.Absent
	return &digest{size: f.Size, prefixes: s.Prefixes, firstLine: s.FirstLine}
}

// A topic's Stat counts messages. They are taken to be of this size.
const messageBytes = 128

func storedBytes(unit source.Unit) int64 {
	if unit.Span != nil {
		return unit.Stat.Size * messageBytes
	}
	return unit.Stat.Size
}

// scanByReaders returns the scans of those units that readers can prescan, by name. It tells progress of each.
func (c *Collector) scanByReaders(
	ctx context.Context, units []source.Unit, progress func(source.Unit),
) (map[string]*scan, error) {
	if c.Readers == nil {
		return nil, nil
	}
	var usual []source.Unit
	left := int64(0)
	for _, unit := range units {
		isSound := unit.Fault == nil && utf8.ValidString(unit.Name)
		if isSound && c.reader.shared(unit.Name) != nil && c.catalog.Known.Named(unit.Name) == nil {
			usual = append(usual, unit)
			left += storedBytes(unit)
		}
	}
	readers, err := c.findReaders(ctx, left)
	if readers == 0 || err != nil {
		return nil, err
	}
	all, queue := c.cutScans(usual, left, readers)
	scans := map[string]*scan{}
	c.readers.holders = map[string]string{}
	for i, task := range all {
		var found []*scan
		byReader, err := c.readers.Await(ctx, queue[i:], &found)
		if err != nil {
			return nil, err
		}
		if !byReader {
			found = c.reader.scanAll(ctx, task, func(source.Unit) bool { return true })
		}
		for n, unit := range task.Units {
			if found[n] != nil {
				scans[unit.Name] = found[n]
				progress(unit)
			}
		}
		if byReader {
			c.noteHolder(queue[i], found)
		}
	}
	return scans, nil
}

func (c *Collector) cutScans(units []source.Unit, leftBytes int64, readers int) (all []*scanTask, queue []*tasks.Task) {
	prefixSizes := c.sizesToTry(nil)
	room := int64(0) // in the last
	for _, unit := range units {
		if room <= 0 || storedBytes(unit) > 2*room {
			task := &scanTask{PrefixSizes: prefixSizes}
			body := func(context.Context, tasks.Reader) (any, error) { return &readerTask{Scan: task}, nil }
			all, queue = append(all, task), append(queue, &tasks.Task{Body: body, NeedsSource: true})
			room = c.taskBytes(leftBytes, readers)
		}
		task := all[len(all)-1]
		task.Units = append(task.Units, unit)
		room -= storedBytes(unit) + c.fileBytes()
		leftBytes -= storedBytes(unit)
	}
	return all, queue
}

// noteHolder has a reader's splits be of the files that it has fetched or unpacked.
func (c *Collector) noteHolder(by *tasks.Task, scans []*scan) {
	bytes := int64(0)
	for _, s := range scans {
		if s == nil {
			continue
		}
		f := s.File
		bytes += f.Size
		if f.Span == nil && (c.Plan.Collect.Remote != nil || (!f.Direct && f.Size >= leastSpooledBytes)) {
			c.readers.holders[f.Name] = by.Reader
		}
	}
	c.readers.prescans.add(by.Took, bytes)
}

// scanAll prescans those of a task's units that are found, on all cores. The scan of any other is nil.
func (r reader) scanAll(ctx context.Context, task *scanTask, isFound func(source.Unit) bool) []*scan {
	scans := make([]*scan, len(task.Units))
	var group errgroup.Group
	group.SetLimit(max(cpu.Count, r.sources.From.Traits().Parallel))
	for i, unit := range task.Units {
		group.Go(func() error {
			if ctx.Err() == nil && isFound(unit) {
				scans[i] = r.scan(ctx, unit, task.PrefixSizes)
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	return scans
}

func (r reader) scan(ctx context.Context, unit source.Unit, prefixSizes []int64) *scan {
	f := &catalog.File{Name: unit.Name, Span: unit.Span}
	d := &digest{prefixSizes: prefixSizes}
	if r.splitIntoBlocks(ctx, f, d, 0, unit.Stat.Size) != nil || r.checkBadRows(ctx, f) != nil {
		return nil
	}
	if files := r.mutable(unit.Name); files != nil && (r.readOpening(f) != nil || files.Changed(unit)) {
		return nil
	}
	return &scan{File: f, Absent: f.Layout.Absent, Prefixes: d.prefixes, FirstLine: d.firstLine}
}
