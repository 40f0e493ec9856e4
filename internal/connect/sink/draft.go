package sink

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// Embedded, a draft for a local folder is written there, where it may become the file
// with no copy, and to a spare. Any other is kept in the partition's table, which the
// next owner has whatever disk it runs on, and which takes any number of drafts in one commit.

var chunkLayout = blob.Layout{
	Format:      codec.Format{Name: "output that is yet to be published", Version: 1},
	Compression: blob.S2,
	Decimal:     true,
}

// chunksOf returns a series of chunks in the partition's table. The batch is 0 for one that does not outlast its batch.
func chunksOf(label string, series int, batch uint64) blob.Blob {
	if batch == 0 {
		return chunkLayout.At(fmt.Appendf(nil, table.StateOutput+"%s/%d/", label, series))
	}
	return chunkLayout.At(fmt.Appendf(nil, table.StateOutput+"b%d/%s/%d/", batch, label, series))
}

// fragment is the committed start of a local file. A draft has one for each owner it has had.
type fragment struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	Sum  uint32 `json:"crc32c,omitempty"`
}

// localDrafts writes one draft at a time.
type localDrafts struct {
	*folder
	disk  vfs.FS
	file  vfs.File // the last piece, if that is this owner's
	spare vfs.File // of that piece, if there are spares
	dirty bool
}

func (l *localDrafts) close() error {
	var err error
	for _, file := range []vfs.File{l.file, l.spare} {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	l.file, l.spare = nil, nil
	return err
}

// onDisk says where more of a draft goes. The destination may have been changed since it was begun.
func (w *fileSink) onDisk(f *file) bool { return w.local != nil && f.Chunks == 0 }

func (w *fileSink) chunksOf(f *file) blob.Blob { return chunksOf(w.Label, f.Number, f.Batch) }

func (w *fileSink) flush(f *file) error {
	if len(f.buf) == 0 {
		return nil
	}
	if !w.onDisk(f) {
		w.chunksOf(f).Put(w.Txn, f.Chunks, f.buf)
		f.Chunks, f.buf = f.Chunks+1, nil
		return nil
	}
	l := w.local
	if l.file == nil {
		if err := w.beginFragment(f); err != nil {
			return err
		}
	}
	_, err := l.file.Write(f.buf)
	if err == nil && l.spare != nil {
		_, err = l.spare.Write(f.buf)
	}
	last := &f.Fragments[len(f.Fragments)-1]
	last.Size += int64(len(f.buf))
	last.Sum = crc32.Update(last.Sum, castagnoli, f.buf)
	f.buf, l.dirty = f.buf[:0], true
	return err
}

func (w *fileSink) beginFragment(f *file) error {
	l := w.local
	// A disk cannot be interrupted, so there is no context to pass on.
	staged, err := l.createMarker(context.Background(), localVolume{l.disk}, w.stagedName())
	if err != nil {
		return err
	}
	if l.file, err = l.disk.Create(staged, vfs.WriteCategoryUnspecified); err != nil {
		return err
	}
	f.Fragments = append(f.Fragments, fragment{Path: staged})
	if w.Spares != "" {
		l.spare, err = w.createSpare(staged)
	}
	return err
}

func (w *fileSink) sync(f *file) error {
	err := w.flush(f)
	if l := w.local; err == nil && l != nil && l.dirty {
		err = errors.Join(l.file.SyncData(), fsutil.SyncDir(l.disk, l.stagingDir()))
		l.dirty = false
	}
	return err
}

// stageLocal stages a draft that is synced, so that the commit that seals it is also the promise.
func (w *fileSink) stageLocal(f *file) error {
	// A piece that an earlier owner wrote to may be longer than was committed.
	own := w.local.file != nil && len(f.Fragments) == 1
	if err := w.local.close(); err != nil {
		return err
	}
	if !own || !w.Encoder.IsFinal() {
		return w.stage(context.Background(), f) // a disk cannot be interrupted
	}
	entry, err := w.measure(f, io.Discard, func(to io.Writer) error { return w.copyDraft(to, f) })
	w.setIntent(f, &intent{Staged: f.Fragments[0].Path, Path: path.Join(w.local.dir, f.Name), File: entry})
	return err
}

func (w *fileSink) copyDraft(to io.Writer, f *file) error {
	for _, p := range f.Fragments {
		if err := w.copyFragment(to, p); err != nil {
			return err
		}
	}
	return w.chunksOf(f).Copy(to, w.Table, f.Chunks)
}

func (w *fileSink) dropDraft(f *file) {
	for i := 0; i < len(f.Fragments) && !w.Encoder.IsFinal(); i++ {
		_ = w.Disk.Remove(f.Fragments[i].Path) // only frees space sooner than Sweep
	}
	if !w.keepsDraft(f) {
		f.deleteChunks(w.Txn, w.Label)
	}
}

func (f *file) deleteChunks(txn *txlog.Txn, label string) {
	chunksOf(label, f.Number, f.Batch).Delete(txn, 0, f.Chunks)
}
