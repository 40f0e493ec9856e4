package forward

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/account"
	"example.com/weir/internal/durable"
)

// Each staged file has an empty marker beside it, which outlasts the rename. It
// tells a file that was published from one on a volume that is not there.
const markerEnding = ".marker"

const sharedVolume = "all workers must see the same volume at the same path, with its hidden " + hiddenFolder + " folder intact"

func (w *Writer) stagingDir() string { return w.Disk.PathJoin(w.Dir, hiddenFolder, w.WorkflowID) }

// Prepare makes the hidden folder that a workflow stages its files in.
func Prepare(disk vfs.FS, dir, workflowID string) error {
	return durable.MkdirAll(disk, disk.PathJoin(dir, hiddenFolder, workflowID))
}

// IsPrepared reports whether that folder is to be seen here.
func IsPrepared(disk vfs.FS, dir, workflowID string) bool {
	_, err := disk.Stat(disk.PathJoin(dir, hiddenFolder, workflowID))
	return err == nil
}

// newStaged makes a marker and returns the path for its file. Syncing the file's folder covers both.
func (w *Writer) newStaged() (string, error) {
	if err := Prepare(w.Disk, w.Dir, w.WorkflowID); err != nil {
		return "", err
	}
	w.staged++
	path := w.Disk.PathJoin(w.stagingDir(), fmt.Sprintf("p%d-t%d-b%d-%d%s", w.Partition, w.Token, w.Batch, w.staged, w.Label))
	marker, err := w.Disk.Create(path+markerEnding, vfs.WriteCategoryUnspecified)
	if err != nil {
		return "", err
	}
	return path, marker.Close()
}

// Publish gives every sealed file its name, and returns them. State must have
// been committed since the last Seal. Commit it again afterwards, and then Sweep.
func (w *Writer) Publish() (files []account.Output, err error) {
	for _, intent := range w.state.Sealed {
		if err := w.publish(intent); err != nil {
			return nil, w.explain(err)
		}
		files = append(files, intent.File)
	}
	w.state.Sealed = nil
	return files, nil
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
	if _, err := w.Disk.Stat(intent.Staged); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	there, err := w.checksum(intent.Path)
	if err == nil && there != intent.File.SHA256 {
		return fmt.Errorf("%s is there already, with other content; move it away", w.Disk.PathBase(intent.Path))
	}
	return err
}

func (w *Writer) checksum(path string) (string, error) {
	file, err := w.Disk.Open(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), errors.Join(err, file.Close())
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
