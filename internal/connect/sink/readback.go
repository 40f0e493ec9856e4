package sink

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/minio/minio-go/v7"

	"example.com/weir/internal/connect/client"
	"example.com/weir/profiles"
)

// Folder reads back what has been published in one folder of a destination, or to a table.
type Folder struct {
	Disk    vfs.FS
	Servers *Servers
	Server  *profiles.Remote // nil for a local folder
	Path    string           // on that server, or here
}

// Skip returns, for a name that has been listed, a later one up to which no others are needed, or "".
type Skip func(name string) (upTo string)

// List returns the names that have a prefix. A folder that is not there has none. Only a bucket
// can make use of skip, which may be nil.
func (f Folder) List(ctx context.Context, prefix string, skip Skip) (names []string, err error) {
	if f.Server != nil && f.Server.S3 != nil {
		return f.listObjects(ctx, prefix, skip)
	}
	if f.Server.IsDatabase() {
		return f.listBatches(ctx, prefix)
	}
	err = f.withVolume(ctx, func(v volume, dir string) (err error) {
		names, err = v.list(dir)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
}

func (f Folder) listObjects(ctx context.Context, prefix string, skip Skip) (names []string, _ error) {
	client, err := f.Servers.s3(f.Server.S3)
	if err != nil {
		return nil, err
	}
	folder := strings.TrimPrefix(path.Join("/", f.Path)+"/", "/")
	if folder == "/" {
		folder = ""
	}
	options := minio.ListObjectsOptions{Prefix: folder + prefix}
	for again := true; again; {
		again = false
		for object := range client.ListObjectsIter(ctx, client.Bucket, options) {
			if object.Err != nil {
				return nil, client.Explain(object.Err)
			}
			if object.Key <= options.StartAfter {
				continue // from a server that ignores it
			}
			name := strings.TrimPrefix(object.Key, folder)
			names = append(names, name)
			if skip == nil {
				continue
			}
			if upTo := skip(name); upTo > name {
				options.StartAfter = folder + upTo
				again = true
				break
			}
		}
	}
	return names, ctx.Err() // which ends a listing without a word
}

// Has reports whether a file is known to be there. Only a folder is asked.
func (f Folder) Has(ctx context.Context, name string) bool {
	if !f.isFolder() {
		return false
	}
	return f.withVolume(ctx, func(v volume, dir string) error { return v.stat(path.Join(dir, name)) }) == nil
}

// Read returns a file's content.
func (f Folder) Read(ctx context.Context, name string) (content []byte, err error) {
	readAll := func(file io.ReadCloser, err error) error {
		if err != nil {
			return err
		}
		content, err = io.ReadAll(file)
		return errors.Join(err, file.Close())
	}
	if f.Server.IsDatabase() {
		return f.readManifest(ctx, name)
	}
	if f.isFolder() {
		err = f.withVolume(ctx, func(v volume, dir string) error { return readAll(v.open(path.Join(dir, name))) })
		return content, err
	}
	client, err := f.Servers.s3(f.Server.S3)
	if err != nil {
		return nil, err
	}
	err = readAll(client.Client.GetObject(ctx, client.Bucket, path.Join(f.Path, name), minio.GetObjectOptions{}))
	return content, client.Explain(err)
}

func (f Folder) isFolder() bool { return f.Server == nil || f.Server.SFTP != nil }

func (f Folder) withVolume(ctx context.Context, use func(v volume, dir string) error) error {
	if f.Server == nil {
		return use(localVolume{f.Disk}, f.Path)
	}
	return withSFTP(f.Servers.sftp(f.Server.SFTP))(ctx, func(v volume) error {
		return use(v, client.SFTPPath(f.Path))
	})
}
