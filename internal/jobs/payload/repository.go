// Package payload holds the arguments of jobs that are too large for the log,
// in a folder or in S3. What Put has returned for is durable, and never changes.
package payload

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

// store is where a Repository keeps its objects. get fills data, whose length is that of the object.
type store interface {
	put(ctx context.Context, name string, data []byte) error
	get(ctx context.Context, name string, data []byte) error
	remove(ctx context.Context, name string) error
	list(ctx context.Context, prefix string) ([]string, error)
}

// Repository holds large messages. It is safe for concurrent use.
type Repository struct{ store store }

// New returns the repository that the settings name, or else the one in a folder.
func New(settings profiles.LargeMessages, defaultFolder string) (*Repository, error) {
	if r := settings.Remote; r != nil {
		s3, err := client.NewS3(r.S3)
		prefix := strings.TrimLeft(path.Join("/", r.Path, settings.BasePath)+"/", "/")
		return &Repository{bucket{s3, prefix}}, err
	}
	return &Repository{folder(filepath.Join(cmp.Or(settings.Folder, defaultFolder), settings.BasePath))}, nil
}

func explain(err error) error {
	if err != nil {
		return fmt.Errorf("the repository of large messages: %w", err)
	}
	return nil
}

// Put stores data under a new name, which is OWNER-MILLISECONDS-RANDOM. The owner tells apart the logs
// that share a repository, and the time lets orphans be swept.
func (r *Repository) Put(ctx context.Context, owner string, data []byte) (machine.Large, error) {
	name := fmt.Sprintf("%s-%d-%s", owner, time.Now().UnixMilli(), rand.Text())
	large := machine.Large{Name: name, Bytes: int64(len(data)), Hash: xxh3.Hash(data)}
	return large, explain(r.store.put(ctx, name, data))
}

// Get returns what was stored, and fails if that is missing or has changed.
func (r *Repository) Get(ctx context.Context, large machine.Large) ([]byte, error) {
	data := make([]byte, large.Bytes)
	err := r.store.get(ctx, large.Name, data)
	const remedy = "restore that file from a backup, or cancel the job"
	cut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%w; %s", err, remedy)
	case cut || (err == nil && xxh3.Hash(data) != large.Hash):
		err = fmt.Errorf("%s is not what was stored; %s", large.Name, remedy)
	}
	return data, explain(err)
}

// CopyTo stores a message in another repository, or the same, for another owner. The rest of its name stays,
// so that copying it again makes no second copy.
func (r *Repository) CopyTo(
	ctx context.Context, to *Repository, owner string, large machine.Large,
) (machine.Large, error) {
	data, err := r.Get(ctx, large)
	if err != nil {
		return large, err
	}
	_, rest, _ := strings.Cut(large.Name, "-")
	large.Name = owner + "-" + rest
	return large, explain(to.store.put(ctx, large.Name, data))
}

// Remove removes a name, if it is there.
func (r *Repository) Remove(ctx context.Context, name string) error {
	return explain(r.store.remove(ctx, name))
}

// Older returns an owner's names from more than some time ago.
func (r *Repository) Older(ctx context.Context, owner string, age time.Duration) (old []string, err error) {
	names, err := r.store.list(ctx, owner+"-")
	for _, name := range names {
		stamp, _, _ := strings.Cut(strings.TrimPrefix(name, owner+"-"), "-")
		millis, notOurs := strconv.ParseInt(stamp, 10, 64)
		if notOurs == nil && time.Since(time.UnixMilli(millis)) > age {
			old = append(old, name)
		}
	}
	return old, explain(err)
}
