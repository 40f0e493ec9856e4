package collector

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/catalog"
)

// watch is what a collector remembers from one listing to the next.
type watch struct {
	// seen is the files that are not collected as they stand. Its times are this
	// machine's, since a file's own come from a clock that may be wrong.
	seen     map[string]sighting
	listedAt time.Time
	failure  error  // of the last pass
	warned   string // about markers
}

type sighting struct {
	stat  source.Stat
	since time.Time
}

// listFiles lists the source, and tells which files are ready to be read.
func (c *Collector) listFiles(ctx context.Context) ([]listedFile, error) {
	collect := &c.Plan.Collect
	settle := time.Duration(0)
	if c.Watching || collect.SettleAlways {
		settle = collect.Settle
	}
	files, err := c.observe(ctx, settle)
	if err == nil && len(files) == 0 && c.catalog.Head.Batch == 0 {
		err = c.source.CheckPrefix(ctx)
	}
	if err == nil && !c.Watching && slices.ContainsFunc(files, func(f listedFile) bool { return f.waiting }) {
		c.Logger.Info("waiting for new files to settle", zap.Duration("settle", settle))
		select {
		case <-time.After(settle):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		files, err = c.observe(ctx, settle)
		for _, f := range files {
			if f.waiting {
				c.warnLeft(f.name, errors.New("it changed within collect.settle"))
			}
		}
	}
	if err == nil && collect.Marker != "" {
		err = c.awaitMarkers(ctx, files)
	}
	return files, err
}

func (c *Collector) observe(ctx context.Context, settle time.Duration) ([]listedFile, error) {
	began := time.Now()
	files, err := c.source.list(ctx)
	if err != nil {
		return nil, err
	}
	seen := map[string]sighting{}
	ended := time.Now()
	for i := range files {
		f := &files[i]
		if known := c.catalog.Known.Named(f.name); known != nil && known.Stat == f.stat {
			continue
		}
		s, found := c.watch.seen[f.name]
		if !found || s.stat != f.stat {
			s = sighting{f.stat, ended}
		}
		steady := max(0, began.Sub(s.since))
		stamp := f.stat.ChangedNanos
		if stamp == 0 {
			stamp = f.stat.ModifiedNanos
		}
		seen[f.name], f.waiting = s, steady < settle
		f.fresh = f.stat.Tag == "" && max(steady, began.Sub(time.Unix(0, stamp))) <= stampTick
	}
	c.watch.seen = seen
	return files, nil
}

// awaitMarkers holds back each new file whose marker is missing, or is left from an earlier file.
func (c *Collector) awaitMarkers(ctx context.Context, files []listedFile) error {
	markers := map[string]*source.Stat{}
	first := ""
	count := 0
	for i := range files {
		f := &files[i]
		if _, isNew := c.watch.seen[f.name]; !isNew || f.waiting {
			continue
		}
		name := c.Plan.Collect.Marker.Of(f.name)
		if _, asked := markers[name]; !asked {
			switch stat, err := c.source.Stat(ctx, name); {
			case err == nil:
				markers[name] = &stat
			case errors.Is(err, fs.ErrNotExist):
				markers[name] = nil
			default:
				return source.Unavailable(err)
			}
		}
		cause := "is missing"
		if marker := markers[name]; marker != nil && marker.ModifiedNanos/1e9 >= f.stat.ModifiedNanos/1e9 {
			continue
		} else if marker != nil {
			cause = "is older than " + f.name + "; write it again once that is whole"
		}
		f.waiting, count = true, count+1
		if count == 1 {
			first = fmt.Sprint(name, " ", cause)
		}
	}
	if first != "" && first != c.watch.warned {
		c.Logger.Info("files are waiting for their markers", zap.Int("files", count), zap.String("first", first))
	}
	c.watch.warned = first
	return nil
}

// changedWhileRead reports a file that was written to while it was surveyed. A single
// run still takes the whole lines of one that keeps growing.
func (c *Collector) changedWhileRead(listed listedFile, f *catalog.File) bool {
	if listed.feeder != "" || listed.span != nil || upload.Is(listed.name) || !c.source.Changed(listed.name, listed.stat) {
		return false
	}
	if f == nil || f.Layout == nil || !slices.Contains([]string{"csv", "jsonl"}, f.Layout.Kind) ||
		c.Watching || c.Plan.Collect.SettleAlways || c.Plan.Collect.Marker != "" {
		return true
	}
	file, err := c.openFile(f.Name)
	if err != nil {
		return true
	}
	defer func() { _ = file.Close() }() // nothing was written
	// The text must be the file's own first bytes.
	d := &digest{prefixSizes: []int64{f.Size}}
	_, err = io.CopyN(d, file, f.Size)
	return err != nil || !d.startsWith(f.Content) || !d.prefixes[0].wholeLines
}

func (c *Collector) warnLeft(name string, cause error) {
	c.Logger.Warn("left a file for the next batch", zap.String("file", name), zap.Error(cause))
}
