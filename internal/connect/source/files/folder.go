package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/profiles"
)

// folder is the driver for the local file system.
type folder struct {
	dir string // the workflow file's
}

func (f folder) path(name string) string { return profiles.Resolve(f.dir, name) }

func (f folder) Stat(name string) (fs.FileInfo, error) { return os.Stat(f.path(name)) }

func (f folder) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(f.path(name)) }

func (f folder) list(_ context.Context, from glob) (entries []Entry, _ error) {
	err := from.walk(f, func(e Entry, _ fs.DirEntry) (err error) {
		var regular bool
		e.Stat, regular, err = statFile(f.path(e.Name))
		if regular {
			entries = append(entries, e)
		} else if errors.Is(err, fs.ErrNotExist) { // a link that leads nowhere is no file
			return nil
		}
		return err
	})
	return entries, err
}

func (f folder) stat(_ context.Context, name string) (source.Stat, error) {
	stat, _, err := statFile(f.path(name))
	return stat, err
}

func (f folder) isFile(_ context.Context, name string) (bool, error) {
	_, regular, _ := statFile(f.path(name)) // opening what is below it tells of any error
	return regular, nil
}

// statFile includes the change time, which a program that sets the modification time cannot hide.
func statFile(path string) (stat source.Stat, regular bool, err error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return stat, false, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	stat = source.Stat{Size: st.Size, ModifiedNanos: st.Mtim.Nano(), ChangedNanos: st.Ctim.Nano()}
	return stat, st.Mode&unix.S_IFMT == unix.S_IFREG, nil
}

func (f folder) open(name string) (*source.File, error) {
	file, err := os.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &source.File{SectionReader: io.NewSectionReader(file, 0, info.Size()), Closer: file}, nil
}

func (f folder) remove(_ context.Context, name string, _ source.Stat) error {
	return os.Remove(f.path(name))
}

func (f folder) rename(ctx context.Context, name string, stat source.Stat, to string) error {
	to = f.path(to)
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	}
	if err := fsutil.MkdirAll(vfs.Default, filepath.Dir(to)); err != nil {
		return fmt.Errorf("%v", err) //nolint:errorlint // a file in the folder's place is no name that is taken
	}
	if err := os.Rename(f.path(name), to); !errors.Is(err, syscall.EXDEV) {
		return err
	}
	return f.moveAcrossVolumes(ctx, name, stat, to)
}

// moveAcrossVolumes copies a file under a hidden name, and deletes it only once the copy is durable under its own.
func (f folder) moveAcrossVolumes(ctx context.Context, name string, stat source.Stat, to string) error {
	original, err := f.open(name)
	if err != nil {
		return err
	}
	dir, base := filepath.Split(to)
	hidden := filepath.Join(dir, "."+base+".part")
	err = fsutil.WriteFile(vfs.Default, hidden, func(w io.Writer) error {
		_, err := io.Copy(w, original)
		return err
	})
	if err = errors.Join(err, original.Close()); err != nil {
		return err
	}
	if now, _ := f.stat(ctx, name); now != stat {
		return errors.Join(source.ErrChanged, os.Remove(hidden))
	}
	if err := errors.Join(os.Rename(hidden, to), fsutil.SyncDir(vfs.Default, dir)); err != nil {
		return err
	}
	return f.remove(ctx, name, stat)
}
