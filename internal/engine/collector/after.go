package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// ErrAfter marks a failure to move or delete input. The batch itself is collected.
var ErrAfter = errors.New("collect.after")

// disposeOf moves or deletes the listed files whose present content is collected,
// by this run or an earlier one. A marker goes after the last of its files.
func (c *Collector) disposeOf(ctx context.Context, listed []listedFile) error {
	collect := &c.Plan.Collect
	if collect.After == (profiles.After{}) {
		return nil
	}
	// Each group is a marker's files, or else one file.
	groups := map[string][]listedFile{}
	for _, f := range listed {
		name := f.name
		if collect.Marker != "" {
			name = collect.Marker.Of(name)
		}
		groups[name] = append(groups[name], f)
	}
	var failed failures
	work, within := errgroup.WithContext(ctx)
	work.SetLimit(c.source.Parallel())
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		all := len(groups[name])
		if files := slices.DeleteFunc(groups[name], c.mustStay); len(files) > 0 {
			if collect.Marker == "" || len(files) < all {
				name = ""
			}
			work.Go(func() error { return c.disposeOfGroup(within, files, name, &failed) })
		}
	}
	_ = work.Wait() // failed has its error
	if err := c.distrust(ctx, failed.replaced); err != nil {
		return err
	}
	if failed.first != nil {
		return fmt.Errorf("%w: %w; files left in place: %d. Their records are collected, and the next run removes them "+
			"without counting them again", ErrAfter, failed.first, failed.count)
	}
	return nil
}

// distrust has the next batch read some files, whatever their stamps say.
func (c *Collector) distrust(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	var txn txlog.Txn
	for _, name := range names {
		c.catalog.Known.Confirm(&txn, c.catalog.Known.Named(name), source.Stat{})
	}
	return c.commit(ctx, &txn)
}

// disposeOfGroup returns an error only if the whole source has failed, as other files would wait for it in turn.
func (c *Collector) disposeOfGroup(ctx context.Context, files []listedFile, markerName string, failed *failures) error {
	marker := listedFile{name: markerName, within: c.Plan.Collect.Marker.Of(files[0].within)}
	var holdUp error // of the marker
	if marker.name != "" {
		// Taken now, so that one written for the next file of that name stays.
		marker.stat, holdUp = c.source.Stat(ctx, marker.name)
	}
	for i, f := range files {
		err := ctx.Err()
		if err == nil {
			err = c.checkCollected(f)
		}
		if errors.Is(err, errChanged) && !showsReplacement(f.stat) {
			failed.noteReplaced(f.name)
		}
		if err == nil {
			err = c.dispose(ctx, f)
		}
		holdUp = cmp.Or(holdUp, err)
		if errors.Is(err, source.ErrUnavailable) {
			failed.note(err, len(files)-i)
			return err
		}
		failed.note(err, 1)
	}
	if marker.name != "" && holdUp == nil {
		failed.note(c.dispose(ctx, marker), 1)
	}
	return nil
}

// failures counts the files that could not be moved or deleted.
type failures struct {
	sync.Mutex
	first    error
	count    int
	replaced []string // files that are not what their stamps say
}

func (f *failures) noteReplaced(name string) {
	f.Lock()
	defer f.Unlock()
	f.replaced = append(f.replaced, name)
}

// note passes over a file that has gone, or has changed and so is for the next batch.
func (f *failures) note(err error, files int) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errChanged) {
		f.Lock()
		defer f.Unlock()
		f.first = cmp.Or(f.first, err)
		f.count = f.count + files
	}
}

func (c *Collector) mustStay(f listedFile) bool {
	known := c.catalog.Known.Named(f.name)
	if known == nil || known.ResumeAt > 0 || f.waiting || c.catalog.Rejected[f.name] != nil {
		return true
	}
	keep := known.Keep && c.Plan.Collect.After.Delete
	if keep && known.Batch == c.catalog.Head.Batch && !c.Watching {
		c.Logger.Warn("kept a file, as it holds the only whole copy of an oversize record", zap.String("file", f.name))
	}
	return keep
}

// showsReplacement is false for SFTP, which tells only a size and a second that the sender can choose.
func showsReplacement(stat source.Stat) bool { return stat.Tag != "" || stat.ChangedNanos != 0 }

// checkCollected reads a file again unless its stamps vouch for it.
func (c *Collector) checkCollected(f listedFile) error {
	if c.source.HasWriter(f.name) {
		return errChanged // what it writes next would go with the file
	}
	known := c.catalog.Known.Named(f.name)
	if f.stat == known.Stat && showsReplacement(f.stat) {
		return nil
	}
	d, err := c.identify(f.name, 0)
	if !errors.Is(err, source.ErrUnavailable) && (err != nil || d.content() != known.Content) {
		return errChanged
	}
	return err
}

func (c *Collector) dispose(ctx context.Context, f listedFile) error {
	if to := c.Plan.Collect.After.MoveTo; to != "" {
		return c.source.Move(ctx, f.name, f.stat, strings.TrimRight(to, "/")+"/"+f.within)
	}
	return c.source.Remove(ctx, f.name, f.stat)
}
