package sink

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Each piece of a draft has a spare in the data folder, in case the output folder is
// removed. A spare is never synced, so that it costs one write to the page cache. After
// a power cut the piece itself is there, and a checksum shows a spare that has suffered.

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func spareDir(spares, workflowID string, batch uint64) string {
	return path.Join(spares, fmt.Sprintf("%s-b%06d", workflowID, batch))
}

// DropSpares deletes those of a batch that is settled.
func DropSpares(disk vfs.FS, spares, workflowID string, batch uint64) error {
	return disk.RemoveAll(spareDir(spares, workflowID, batch))
}

func (b *Batch) sparePath(fragmentPath string) string {
	return path.Join(spareDir(b.Spares, b.WorkflowID, b.Number), path.Base(fragmentPath))
}

func (b *Batch) createSpare(fragmentPath string) (vfs.File, error) {
	spare := b.sparePath(fragmentPath)
	if err := b.Disk.MkdirAll(path.Dir(spare), 0o700); err != nil {
		return nil, err
	}
	return b.Disk.Create(spare, vfs.WriteCategoryUnspecified)
}

// copyFragment writes a piece's committed rows, from its spare if it has gone.
func (b *Batch) copyFragment(to io.Writer, p fragment) error {
	err := copyStart(to, b.Disk, p.Path, p.Size)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if b.Spares == "" {
		return fmt.Errorf("%w: %s is gone; %s", errDraftLost, p.Path, sharedVolume)
	}
	sum := crc32.New(castagnoli)
	spareErr := copyStart(io.MultiWriter(to, sum), b.Disk, b.sparePath(p.Path), p.Size)
	if errors.Is(spareErr, fs.ErrNotExist) || errors.Is(spareErr, io.EOF) || (spareErr == nil && sum.Sum32() != p.Sum) {
		return fmt.Errorf(
			"%w: %s is gone, and the data folder has no whole copy of it; put the folder back, or restore a backup",
			errDraftLost, p.Path)
	}
	return spareErr
}

var errDraftLost = errors.New("committed rows are missing")

func copyStart(to io.Writer, disk vfs.FS, name string, size int64) error {
	file, err := disk.Open(name)
	if err != nil {
		return err
	}
	_, err = io.CopyN(to, file, size)
	return errors.Join(err, file.Close())
}
