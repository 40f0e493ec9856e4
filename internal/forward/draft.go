package forward

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/klauspost/compress/s2"

	"example.com/weir/internal/durable"
	"example.com/weir/internal/stored"
)

// A draft for a local folder is kept there, where it may become the file with no
// copy. Any other is kept in the partition's table, which the next owner has
// whatever disk it runs on, and which takes any number of drafts in one commit.

var chunkFormat = stored.Format{Name: "output that is yet to be published", Version: 1}

// chunks is a series of values in the partition's table.
type chunks struct {
	*Batch
	label  string
	series int
}

func (c chunks) key(n int) []byte { return fmt.Appendf(nil, "o/%s/%d/%d", c.label, c.series, n) }

func (c chunks) put(n int, data []byte) {
	c.Txn.Put(c.key(n), append([]byte{chunkFormat.Version}, s2.Encode(nil, data)...))
}

func (c chunks) get(n int) ([]byte, error) {
	value, err := c.Table.Get(nil, c.key(n))
	if err == nil {
		value, err = chunkFormat.Open(value)
	}
	if err != nil {
		return nil, err
	}
	if value, err = s2.Decode(nil, value); err != nil {
		return nil, chunkFormat.Damaged()
	}
	return value, nil
}

// piece is the committed start of a local file. A draft has one for each owner it has had.
type piece struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

// localDrafts writes one draft at a time.
type localDrafts struct {
	*folder
	disk  vfs.FS
	file  vfs.File // the last piece, if that is this owner's
	dirty bool
}

func (l *localDrafts) close() error {
	file := l.file
	if l.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// onDisk says where more of a draft goes. The destination may have been changed since it was begun.
func (w *files) onDisk(f *file) bool { return w.local != nil && f.Chunks == 0 }

func (w *files) chunksOf(f *file) chunks { return chunks{w.Batch, w.Label, f.Number} }

func (w *files) flush(f *file) (err error) {
	if len(f.buf) == 0 {
		return nil
	}
	if !w.onDisk(f) {
		w.chunksOf(f).put(f.Chunks, f.buf)
		f.Chunks, f.buf = f.Chunks+1, nil
		return nil
	}
	l := w.local
	if l.file == nil {
		staged, err := l.mark(localVolume{l.disk}, w.stagedName())
		if err != nil {
			return err
		}
		if l.file, err = l.disk.Create(staged, vfs.WriteCategoryUnspecified); err != nil {
			return err
		}
		f.Pieces = append(f.Pieces, piece{Path: staged})
	}
	_, err = l.file.Write(f.buf)
	f.Pieces[len(f.Pieces)-1].Size += int64(len(f.buf))
	f.buf, l.dirty = f.buf[:0], true
	return err
}

func (w *files) sync(f *file) error {
	err := w.flush(f)
	if l := w.local; err == nil && l != nil && l.dirty {
		err, l.dirty = errors.Join(l.file.SyncData(), durable.SyncDir(l.disk, l.stagingDir())), false
	}
	return err
}

// stageLocal stages a draft that is synced, so that the commit that seals it is also the promise.
func (w *files) stageLocal(f *file) error {
	// A piece that an earlier owner wrote to may be longer than was committed.
	own := w.local.file != nil && len(f.Pieces) == 1
	if err := w.local.close(); err != nil {
		return err
	}
	if !own || !w.Encoder.IsFinal() {
		return w.stage(context.Background(), f) // a disk cannot be interrupted
	}
	entry, err := w.measure(f, io.Discard, func(to io.Writer) error { return w.copyDraft(to, f) })
	f.Intent, f.Pieces = &intent{Staged: f.Pieces[0].Path, Path: path.Join(w.local.dir, f.Name), File: entry}, nil
	return err
}

func (w *files) copyDraft(to io.Writer, f *file) error {
	for _, p := range f.Pieces {
		file, err := w.Disk.Open(p.Path)
		if err == nil {
			_, err = io.CopyN(to, file, p.Size)
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			return fmt.Errorf("copying committed rows from %s: %w; %s", p.Path, err, sharedVolume)
		}
	}
	for n := range f.Chunks {
		data, err := w.chunksOf(f).get(n)
		if err == nil {
			_, err = to.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *files) dropDraft(f *file) {
	for i := 0; i < len(f.Pieces) && !w.Encoder.IsFinal(); i++ {
		_ = w.Disk.Remove(f.Pieces[i].Path) // only frees space sooner than Sweep
	}
	for n := range f.Chunks {
		w.Txn.Delete(w.chunksOf(f).key(n))
	}
}
