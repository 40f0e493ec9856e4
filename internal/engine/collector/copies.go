package collector

import (
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"go.uber.org/zap"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/files"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/profiles"
)

// With history.store, each file is copied there before its batch begins, as WORKFLOW-ID/BATCH/HASH-NAME.
// The copy of a file that has grown takes the place of the one before.

const batchFolder = "b%06d"

func (c *Collector) copiesFolder() string {
	return files.CopiesPrefix(c.Plan.Workflow) + c.catalog.Settings.WorkflowID
}

func (c *Collector) inStore(name string) string {
	return filepath.Join(profiles.Resolve(c.Plan.Dir, c.Plan.History.Store), name)
}

// storeCopies copies the files that are new, for the next batch.
func (c *Collector) storeCopies(found *findings) error {
	if c.Plan.History.Store == "" || c.Plan.Audit.Keep == 0 {
		return nil
	}
	var files []*catalog.File
	for _, s := range found.results {
		if c.isNew(s) {
			files = append(files, s.file)
		}
	}
	for _, r := range found.replacements {
		files = append(files, r.New...)
	}
	for _, f := range files {
		if c.reader.mutable(f.Name) == nil {
			continue
		}
		if err := c.storeCopy(f); err != nil {
			return source.Unavailable(fmt.Errorf(
				"history.store: %s: %w; nothing is lost, so put that right and run again",
				f.Name, err))
		}
		if shorter := c.catalog.Known.Named(f.Name); shorter != nil && shorter.Content == f.Follows {
			_ = os.Remove(c.inStore(c.copyName(shorter.Batch, shorter.Name, shorter.Hash))) // or else it expires
		}
	}
	return nil
}

func (c *Collector) copyName(batch uint64, name, hash string) string {
	const mostNameBytes = 200
	base := path.Base(name)
	base = strings.ToValidUTF8(base[max(0, len(base)-mostNameBytes):], "")
	return path.Join(c.copiesFolder(), fmt.Sprintf(batchFolder, batch), hash+"-"+base)
}

// laterCopies returns the paths of those that may have taken the place of a copy.
func laterCopies(store, name string) (paths []string) {
	folder := filepath.Join(store, path.Dir(path.Dir(name)))
	_, base, _ := strings.Cut(path.Base(name), "-")
	batches, _ := os.ReadDir(folder) // what cannot be listed cannot be read
	for _, batch := range batches {
		if batch.Name() < path.Base(path.Dir(name)) {
			continue
		}
		copies, _ := os.ReadDir(filepath.Join(folder, batch.Name()))
		for _, c := range copies {
			if strings.HasSuffix(c.Name(), "-"+base) {
				paths = append(paths, filepath.Join(folder, batch.Name(), c.Name()))
			}
		}
	}
	return paths
}

func (c *Collector) storeCopy(f *catalog.File) error {
	stored, err := c.reader.mutable(f.Name).OpenBytes(c.lifetime, f.Name)
	if err != nil {
		return err
	}
	defer func() { _ = stored.Close() }() // nothing was written

	f.Copy = c.copyName(c.catalog.Head.Batch+1, f.Name, f.Hash)
	err = fsutil.MkdirAll(c.Disk, filepath.Dir(c.inStore(f.Copy)))
	if err == nil {
		err = fsutil.Restrict(c.inStore(c.copiesFolder()))
	}
	if err != nil {
		return err
	}
	return fsutil.WriteFile(c.Disk, c.inStore(f.Copy), func(w io.Writer) error {
		_, err := io.Copy(w, stored)
		return err
	})
}

// sweepCopies deletes those of the batches that have left history.
func (c *Collector) sweepCopies() {
	first := c.catalog.Head.HistoryFrom
	if first == 0 && c.Plan.Audit.Keep == 0 {
		first = c.catalog.Head.Batch + 1
	}
	if c.Plan.History.Store == "" || first <= c.sweptBefore {
		return
	}
	c.sweptBefore = first
	entries, _ := os.ReadDir(c.inStore(c.copiesFolder())) // what cannot be listed cannot be deleted
	for _, entry := range entries {
		var batch uint64
		if _, err := fmt.Sscanf(entry.Name(), "b%d", &batch); err != nil || batch >= first {
			continue
		}
		if err := os.RemoveAll(c.inStore(path.Join(c.copiesFolder(), entry.Name()))); err != nil {
			c.Logger.Warn("cannot delete old copies in history.store", zap.Error(err))
		}
	}
}
