package pebbledb

import (
	"errors"
	"math"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/fsutil"
)

// watchedDisk is the disk as a Store's Pebble sees it. It keeps the inventory up to date.
type watchedDisk struct {
	vfs.FS
	dir string // Pebble's

	mu        sync.Mutex
	inventory inventory
	file      vfs.File // where the inventory is kept
}

// watch goes on from an inventory that has been checked, or starts one for nil.
func watch(disk vfs.FS, dir, inventoryPath string, checked inventory) (*watchedDisk, error) {
	file, err := disk.OpenReadWrite(inventoryPath, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	w := &watchedDisk{FS: disk, dir: dir, inventory: checked, file: file}
	if checked == nil {
		if err := w.startInventory(); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return w, nil
}

// startInventory lists the MANIFEST that is there, as Pebble goes on using it until its next flush.
func (w *watchedDisk) startInventory() error {
	w.inventory = inventory{}
	if err := fsutil.MkdirAll(w.FS, w.dir); err != nil { // which makes the inventory's name durable too
		return err
	}
	found, err := pebble.Peek(w.dir, w.FS)
	if err != nil {
		return err
	}
	if found.Exists {
		whole, err := measure(w.FS, found.ManifestFilename, math.MaxInt64)
		if err != nil {
			return err
		}
		if err := fsutil.SyncDir(w.FS, found.ManifestFilename); err != nil { // which syncs a file as well
			return err
		}
		w.inventory[w.PathBase(found.ManifestFilename)] = whole
	}
	return w.saveDurably()
}

func (w *watchedDisk) close() error { return w.file.Close() }

func (w *watchedDisk) save() error {
	_, err := w.file.WriteAt(w.inventory.marshal(), 0)
	return err
}

func (w *watchedDisk) saveDurably() error {
	if err := w.save(); err != nil {
		return err
	}
	return w.file.SyncData()
}

// watches leaves out the files of a copy, which are in another folder.
func (w *watchedDisk) watches(path string) bool {
	name := w.PathBase(path)
	return path == w.PathJoin(w.dir, name) && (strings.HasSuffix(name, ".log") || strings.HasPrefix(name, "MANIFEST-"))
}

func (w *watchedDisk) note(path string, synced extent) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inventory[w.PathBase(path)] = synced
	return w.save()
}

func (w *watchedDisk) forget(path string) error {
	if !w.watches(path) {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, listed := w.inventory[w.PathBase(path)]; !listed {
		return nil
	}
	delete(w.inventory, w.PathBase(path))
	return w.saveDurably()
}

func (w *watchedDisk) Remove(path string) error {
	if err := w.forget(path); err != nil {
		return err
	}
	return w.FS.Remove(path)
}

func (w *watchedDisk) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return w.replace(path, path, func() (vfs.File, error) { return w.FS.Create(path, category) })
}

func (w *watchedDisk) ReuseForWrite(old, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return w.replace(old, path, func() (vfs.File, error) { return w.FS.ReuseForWrite(old, path, category) })
}

// replace calls create, which makes a file at path and ends any that is at old.
func (w *watchedDisk) replace(old, path string, create func() (vfs.File, error)) (vfs.File, error) {
	if !w.watches(path) {
		return create()
	}
	if err := w.forget(old); err != nil {
		return nil, err
	}
	file, err := create()
	if err != nil {
		return nil, err
	}
	// The name must be durable before the inventory asks for it.
	if err := errors.Join(fsutil.SyncDir(w.FS, w.dir), w.note(path, extent{})); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &watchedFile{File: file, disk: w, path: path}, nil
}

// watchedFile is a file that one goroutine at a time appends to.
type watchedFile struct {
	vfs.File
	disk    *watchedDisk
	path    string
	written extent
}

func (f *watchedFile) Write(p []byte) (int, error) {
	longer := f.written
	_, _ = longer.Write(p) // first, as a vfs.File may change p
	n, err := f.File.Write(p)
	if err == nil {
		f.written = longer
	}
	return n, err
}

func (f *watchedFile) Sync() error     { return f.syncWith(f.File.Sync) }
func (f *watchedFile) SyncData() error { return f.syncWith(f.File.SyncData) }

func (f *watchedFile) syncWith(sync func() error) error {
	if err := sync(); err != nil {
		return err
	}
	return f.disk.note(f.path, f.written)
}
