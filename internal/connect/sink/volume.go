package sink

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/pkg/sftp"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/client"
)

// volume is what publishing needs of a file system.
type volume interface {
	stat(path string) error
	modified(path string) (time.Time, error)
	list(dir string) ([]string, error)
	open(path string) (io.ReadCloser, error)
	mkdirAll(dir string) error
	touch(path string) error
	// writeFile makes the file and the names in its folder durable.
	writeFile(path string, fill func(io.Writer) error) error
	rename(from, to string) error
	remove(path string) error
	syncDir(dir string) error
}

type localVolume struct{ disk vfs.FS }

func (v localVolume) with(_ context.Context, use func(volume) error) error { return use(v) }

func (v localVolume) list(dir string) ([]string, error)       { return v.disk.List(dir) }
func (v localVolume) open(path string) (io.ReadCloser, error) { return v.disk.Open(path) }
func (v localVolume) mkdirAll(dir string) error               { return fsutil.MkdirAll(v.disk, dir) }
func (v localVolume) rename(from, to string) error            { return v.disk.Rename(from, to) }
func (v localVolume) remove(path string) error                { return v.disk.Remove(path) }
func (v localVolume) syncDir(dir string) error                { return fsutil.SyncDir(v.disk, dir) }

func (v localVolume) stat(path string) error {
	_, err := v.disk.Stat(path)
	return err
}

func (v localVolume) modified(path string) (time.Time, error) {
	info, err := v.disk.Stat(path)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

func (v localVolume) touch(path string) error {
	file, err := v.disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return file.Close()
}

func (v localVolume) writeFile(path string, fill func(io.Writer) error) error {
	return fsutil.WriteFile(v.disk, path, func(file io.Writer) error {
		buffered := bufio.NewWriterSize(file, 64<<10)
		if err := fill(buffered); err != nil {
			return err
		}
		return buffered.Flush()
	})
}

type sftpVolume struct{ client *sftp.Client }

func withSFTP(server *client.SFTP) func(context.Context, func(volume) error) error {
	return func(ctx context.Context, use func(volume) error) error {
		return server.Do(ctx, func(client *sftp.Client) error { return use(sftpVolume{client}) })
	}
}

func (v sftpVolume) mkdirAll(dir string) error {
	return client.WithPath("mkdir", dir, v.client.MkdirAll(dir))
}
func (v sftpVolume) remove(path string) error {
	return client.WithPath("remove", path, v.client.Remove(path))
}

func (v sftpVolume) stat(path string) error {
	_, err := v.client.Stat(path)
	return client.WithPath("stat", path, err)
}

func (v sftpVolume) modified(path string) (time.Time, error) {
	info, err := v.client.Stat(path)
	if err != nil {
		return time.Time{}, client.WithPath("stat", path, err)
	}
	return info.ModTime(), nil
}

func (v sftpVolume) open(path string) (io.ReadCloser, error) {
	file, err := v.client.Open(path)
	return file, client.WithPath("open", path, err)
}

func (v sftpVolume) list(dir string) (names []string, _ error) {
	entries, err := v.client.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, client.WithPath("list", dir, err)
}

func (v sftpVolume) create(path string) (*sftp.File, error) {
	file, err := v.client.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	return file, client.WithPath("create", path, err)
}

func (v sftpVolume) touch(path string) error {
	file, err := v.create(path)
	if err == nil {
		err = file.Close()
	}
	return err
}

func (v sftpVolume) writeFile(name string, fill func(io.Writer) error) error {
	file, err := v.create(name)
	if err != nil {
		return err
	}
	// Writes are sent many at a time, or else each would wait for a round trip.
	from, to := io.Pipe()
	sent := make(chan error)
	go func() {
		_, err := file.ReadFromWithConcurrency(from, 0)
		from.CloseWithError(err)
		sent <- err
	}()
	err = fill(to)
	to.CloseWithError(err)
	if sendErr := <-sent; sendErr != nil {
		err = sendErr
	}
	if err == nil && v.has("fsync@openssh.com") {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = v.client.Remove(name) // frees space; the first error is the one to report
		return client.WithPath("write", name, err)
	}
	return v.syncDir(path.Dir(name))
}

func (v sftpVolume) has(extension string) bool {
	_, found := v.client.HasExtension(extension)
	return found
}

// rename prefers the atomic kind: OpenSSH does the plain one by a link and an unlink.
func (v sftpVolume) rename(from, to string) error {
	if v.has("posix-rename@openssh.com") {
		return client.WithPath("rename to", to, v.client.PosixRename(from, to))
	}
	return client.WithPath("rename to", to, v.client.Rename(from, to))
}

// syncDir does what it can. The protocol has no such request, but OpenSSH opens a folder as a file.
func (v sftpVolume) syncDir(dir string) error {
	if !v.has("fsync@openssh.com") {
		return nil
	}
	if folder, err := v.client.Open(dir); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
	return nil
}
