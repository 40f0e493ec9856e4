package sink

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/fsutil"
)

const hiddenFolder = ".weir"

// Each staged file has an empty marker beside it, which outlasts the rename. It
// tells a file that was published from one on a volume that is not there.
const markerEnding = ".marker"

const sharedVolume = "all workers must see the same volume at the same path, with its hidden " +
	hiddenFolder + " folder intact"

// folder is the store that publishes by a rename, here or on an SFTP server.
type folder struct {
	dir          string
	server       string // empty for a local folder
	workflow     string
	workflowID   string
	workflowFile string
	unsettled    func(ctx context.Context, address string) (batch uint64, _ error) // may be nil
	// withVolume may call use again after a failure.
	withVolume func(ctx context.Context, use func(volume) error) error
}

// Prepare makes the hidden folder that a workflow stages its files in.
func Prepare(disk vfs.FS, dir, workflowID string) error {
	return fsutil.MkdirAll(disk, disk.PathJoin(dir, hiddenFolder, workflowID))
}

// IsPrepared reports whether that folder is to be seen here.
func IsPrepared(disk vfs.FS, dir, workflowID string) bool {
	_, err := disk.Stat(disk.PathJoin(dir, hiddenFolder, workflowID))
	return err == nil
}

func (f *folder) stagingDir() string { return path.Join(f.dir, hiddenFolder, f.workflowID) }

// address tells the folder from the workflow's others.
func (f *folder) address() string { return f.server + f.dir }

// createMarker makes a marker and returns the path for its file. Syncing the file's folder covers both.
func (f *folder) createMarker(ctx context.Context, v volume, name string) (string, error) {
	if err := f.checkNotRemoved(ctx, v); err != nil {
		return "", err
	}
	if err := v.mkdirAll(f.stagingDir()); err != nil {
		return "", err
	}
	staged := path.Join(f.stagingDir(), name)
	return staged, v.touch(staged + markerEnding)
}

func (f *folder) stage(
	ctx context.Context, name string, unique func() string, fill func(io.Writer) error,
) (*intent, error) {
	i := &intent{Path: path.Join(f.dir, name)}
	return i, f.withVolume(ctx, func(v volume) (err error) {
		// A new name for each try, as a server may still be writing the last one.
		if i.Staged, err = f.createMarker(ctx, v, unique()); err != nil {
			return err
		}
		return v.writeFile(i.Staged, fill)
	})
}

func (f *folder) publish(ctx context.Context, i *intent) error {
	return f.withVolume(ctx, func(v volume) error { return f.publishOn(v, i) })
}

func (f *folder) publishOn(v volume, i *intent) error {
	err := v.stat(i.Path)
	switch {
	case err == nil:
		err = checkPublished(v, i)
	case errors.Is(err, fs.ErrNotExist):
		err = f.rename(v, i)
	}
	if err != nil {
		return err
	}
	if err = v.syncDir(path.Dir(i.Path)); errors.Is(err, fs.ErrNotExist) {
		return v.syncDir(path.Dir(i.Staged)) // a reader has taken the whole subfolder
	}
	return err
}

func (f *folder) rename(v volume, i *intent) error {
	// A reader may remove a subfolder as soon as it is made.
	for range 5 {
		if parent := path.Dir(i.Path); parent != path.Dir(path.Dir(path.Dir(i.Staged))) {
			if err := v.mkdirAll(parent); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		err := v.rename(i.Staged, i.Path)
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err = v.stat(i.Staged); err == nil {
			continue
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// An earlier owner published it, and a reader has taken it since.
		if err = v.stat(i.Staged + markerEnding); errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w %s was published: %w; %s", errVanished, path.Base(i.Path), err, sharedVolume)
		}
		return err
	}
	return fmt.Errorf("the folder %s keeps vanishing", path.Dir(i.Path))
}

// checkPublished makes sure that the file under the intended name is the staged one.
func checkPublished(v volume, i *intent) error {
	if err := v.stat(i.Staged); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	file, err := v.open(i.Path)
	if err != nil {
		return err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	if fmt.Sprintf("%x", hash.Sum(nil)) != i.File.SHA256 {
		return errNameTaken(i)
	}
	// Some servers rename by a link and an unlink, and can die between them.
	if err = v.remove(i.Staged); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return v.syncDir(path.Dir(i.Staged))
}

func errNameTaken(i *intent) error {
	return fmt.Errorf(
		"%s is there already, with other content; move it away (after a restore, also put its input back)",
		path.Base(i.Path))
}

// tidy leaves the marker to sweep.
func (f *folder) tidy(context.Context, *intent) error { return nil }
