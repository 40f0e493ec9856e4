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

const batchFolder = "b%06d"

func (c *Collector) copiesFolder() string {
	return files.CopiesPrefix(c.Plan.Workflow) + c.catalog.Settings.WorkflowID
}

func (c *Collector) inStore(name string) string {
	return filepath.Join(profiles.Resolve(c.Plan.Dir, c.Plan.History.Store), name)
}

// storeCopies copies the files that are new, for the next batch.
func (c *Collector) storeCopies(results []*prescanned) error {
	for _, s := range results {
		if c.Plan.History.Store == "" || c.Plan.Audit.Keep == 0 || !c.isNew(s) || c.reader.mutable(s.file.Name) == nil {
			continue
		}
		if s.file.From > 0 && c.logs() != nil { // a log, which would be copied whole each time that it grows
			continue
		}
		if err := c.storeCopy(s.file); err != nil {
			return source.Unavailable(fmt.Errorf(
				"history.store: %s: %w; nothing is lost, so put that right and run again",
				s.file.Name, err))
		}
	}
	return nil
}

func (c *Collector) storeCopy(f *catalog.File) error {
	stored, err := c.reader.mutable(f.Name).OpenBytes(c.lifetime, f.Name)
	if err != nil {
		return err
	}
	defer func() { _ = stored.Close() }() // nothing was written

	const mostNameBytes = 200
	base := path.Base(f.Name)
	base = strings.ToValidUTF8(base[max(0, len(base)-mostNameBytes):], "")
	f.Copy = path.Join(c.copiesFolder(), fmt.Sprintf(batchFolder, c.catalog.Head.Batch+1), f.Hash+"-"+base)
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
