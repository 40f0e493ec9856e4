// Package fsutil changes files and folders so that the change survives a power cut, and keeps them private.
package fsutil

import (
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// SyncDir makes the names in a folder durable.
func SyncDir(disk vfs.FS, dir string) error {
	f, err := disk.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// MkdirAll makes a folder and its parents. The deepest one that is there already
// is made durable too, as whoever made it may have died before doing so.
func MkdirAll(disk vfs.FS, dir string) error {
	parent := disk.PathDir(dir)
	_, err := disk.Stat(dir)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && parent != dir:
		if err := MkdirAll(disk, parent); err != nil {
			return err
		}
	case err != nil:
		return err
	}
	if err := disk.MkdirAll(dir, 0o777); err != nil { // reports a file in the folder's place
		return err
	}
	err = SyncDir(disk, parent)
	refused := errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS)
	if refused && !missing {
		return nil // a parent that cannot be synced is not one that Weir made a folder in
	}
	return err
}

// WriteFile creates a file with what fill writes. It removes what it cannot finish.
func WriteFile(disk vfs.FS, path string, fill func(io.Writer) error) error {
	f, err := disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = f.SyncData()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = disk.Remove(path) // frees space; the first error is the one to report
		return err
	}
	return SyncDir(disk, disk.PathDir(path))
}

// Overwrite puts what fill writes at the start of a file whose name is durable already.
func Overwrite(disk vfs.FS, path string, fill func(io.Writer) error) error {
	f, err := disk.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = f.SyncData()
	}
	return errors.Join(err, f.Close())
}
