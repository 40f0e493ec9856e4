package payload

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/fsutil"
)

// folder is a store in a local folder.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) put(_ context.Context, name string, data []byte) error {
	if err := fsutil.MkdirAll(vfs.Default, string(f)); err != nil {
		return err
	}
	return fsutil.WriteFile(vfs.Default, f.path(name), func(w io.Writer) error {
		_ = fsutil.Restrict(f.path(name)) // some file systems have no modes
		_, err := w.Write(data)
		return err
	})
}

func (f folder) get(_ context.Context, name string, data []byte) error {
	file, err := os.Open(f.path(name))
	if err != nil {
		return err
	}
	_, err = io.ReadFull(file, data)
	return errors.Join(err, file.Close())
}

func (f folder) remove(_ context.Context, name string) error {
	if err := os.Remove(f.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f folder) list(_ context.Context, prefix string) (names []string, err error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Restrict keeps an owner's files from other users. It leaves the folder, which may have other uses.
func (r *Repository) Restrict(ctx context.Context, owner string) error {
	f, isLocal := r.store.(folder)
	if !isLocal {
		return nil
	}
	names, err := f.list(ctx, owner+"-")
	for _, name := range names {
		err = cmp.Or(err, fsutil.Restrict(f.path(name)))
	}
	return err
}
