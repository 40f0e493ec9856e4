package sink

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/minio/minio-go/v7"

	"example.com/weir/internal/connect/client"
	"example.com/weir/profiles"
)

// Probe does what publishing a file does, under a hidden name, and leaves nothing
// behind. The place is on the server if there is one, and else in the local folder.
func Probe(ctx context.Context, server *profiles.Remote, dir string) error {
	var servers Servers
	defer servers.Close()
	name := hiddenFolder + "-probe-" + rand.Text()
	switch {
	case server == nil:
		return probeVolume(localVolume{vfs.Default}, dir, name)
	case server.SFTP != nil:
		return withSFTP(servers.sftp(server.SFTP))(ctx, func(v volume) error {
			return probeVolume(v, client.SFTPPath(server.Path), name)
		})
	}
	client, err := servers.s3(server.S3)
	if err != nil {
		return err
	}
	b := &bucket{client: client}
	key := path.Join(server.Path, name)
	id, err := client.NewMultipartUpload(ctx, client.Bucket, key, minio.PutObjectOptions{})
	if err != nil {
		return client.Explain(err)
	}
	_, _, findErr := b.find(ctx, key)
	_, listErr := b.uploads(ctx, key)
	return errors.Join(findErr, listErr, client.Explain(client.AbortMultipartUpload(ctx, client.Bucket, key, id)))
}

// probeVolume makes no folder, as that would belong to whoever runs the probe. It uses the nearest that is there.
func probeVolume(v volume, dir, name string) error {
	dir = path.Join(dir, hiddenFolder)
	for errors.Is(v.stat(dir), fs.ErrNotExist) && dir != path.Dir(dir) {
		dir = path.Dir(dir)
	}
	staged := path.Join(dir, name)
	err := v.writeFile(staged, func(to io.Writer) error {
		_, err := io.WriteString(to, name)
		return err
	})
	if err != nil {
		return err
	}
	if err := v.rename(staged, staged+"-moved"); err != nil {
		return errors.Join(err, v.remove(staged))
	}
	_, err = v.list(dir)
	return errors.Join(err, v.remove(staged+"-moved"))
}
