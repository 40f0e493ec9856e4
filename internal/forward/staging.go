package forward

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/zeebo/xxh3"

	"example.com/weir/internal/durable"
)

// Each staged file has an empty marker beside it, which outlasts the rename. It
// tells a file that was published from one on a volume that is not there.
const markerEnding = ".marker"

const sharedVolume = "all workers must see the same volume at the same path, with its hidden " + hiddenFolder + " folder intact"

func (w *Writer) stagingDir() string { return w.Disk.PathJoin(w.Dir, hiddenFolder, w.WorkflowID) }

// newStaged makes a marker and returns the path for its file. Syncing the file's folder covers both.
func (w *Writer) newStaged() (string, error) {
	if err := durable.MkdirAll(w.Disk, w.stagingDir()); err != nil {
		return "", err
	}
	w.staged++
	path := w.Disk.PathJoin(w.stagingDir(), fmt.Sprintf("p%d-t%d-b%d-%d", w.Partition, w.Token, w.Batch, w.staged))
	marker, err := w.Disk.Create(path+markerEnding, vfs.WriteCategoryUnspecified)
	if err != nil {
		return "", err
	}
	return path, marker.Close()
}

// Publish gives every sealed file its name, and returns the names. State must have
// been committed since the last Seal. Commit it again afterwards, and then Sweep.
func (w *Writer) Publish() (names []string, err error) {
	for _, intent := range w.state.Sealed {
		if err := w.publish(intent); err != nil {
			return nil, w.explain(err)
		}
		names = append(names, w.Disk.PathBase(intent.Path))
	}
	w.state.Sealed = nil
	return names, nil
}

func (w *Writer) publish(intent Intent) error {
	_, err := w.Disk.Stat(intent.Path)
	switch {
	case err == nil:
		err = w.checkPublished(intent)
	case errors.Is(err, fs.ErrNotExist):
		if err = w.Disk.Rename(intent.Staged, intent.Path); errors.Is(err, fs.ErrNotExist) {
			// An earlier owner published it, and a reader has taken it since.
			if _, err = w.Disk.Stat(intent.Staged + markerEnding); err != nil {
				err = fmt.Errorf("cannot tell whether %s was published: %w; %s", w.Disk.PathBase(intent.Path), err, sharedVolume)
			}
		}
	}
	if err != nil {
		return err
	}
	return durable.SyncDir(w.Disk, w.Disk.PathDir(intent.Path))
}

// checkPublished makes sure that the file under the intended name is the staged one.
func (w *Writer) checkPublished(intent Intent) error {
	staged, err := w.hash(intent.Staged)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	there, otherErr := w.hash(intent.Path)
	if err = errors.Join(err, otherErr); err == nil && there != staged {
		return fmt.Errorf("%s is there already, with other content; move it away", w.Disk.PathBase(intent.Path))
	}
	return err
}

func (w *Writer) hash(path string) (xxh3.Uint128, error) {
	file, err := w.Disk.Open(path)
	if err != nil {
		return xxh3.Uint128{}, err
	}
	var hash xxh3.Hasher
	_, err = io.Copy(&hash, file)
	return hash.Sum128(), errors.Join(err, file.Close())
}

// Sweep deletes what was staged for the partition up to a batch whose end has been
// committed. It goes by batch and not by token, as tokens start again after a
// rescale, and a stalled owner may get here at any later time.
func Sweep(disk vfs.FS, dir, workflowID string, partition int, batch uint64) error {
	staging := disk.PathJoin(dir, hiddenFolder, workflowID)
	names, err := disk.List(staging)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		var p int
		var token, b uint64
		if _, notOurs := fmt.Sscanf(name, "p%d-t%d-b%d-", &p, &token, &b); notOurs == nil && p == partition && b <= batch {
			if removeErr := disk.Remove(disk.PathJoin(staging, name)); !errors.Is(removeErr, fs.ErrNotExist) {
				err = errors.Join(err, removeErr)
			}
		}
	}
	return err
}
