package sink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
)

// errVanished means that a file was promised, and has left no sign of whether it was published.
var errVanished = errors.New("cannot tell whether")

func (f *folder) errRemoved(what string) error {
	return fmt.Errorf("%w %s, as the hidden %s folder was removed or is not to be seen here. "+
		"If a volume is missing, mount it. If not, `weir redo %s` writes the batch's missing files again; "+
		"add --received FILE for each that your reader has already taken",
		errVanished, what, hiddenFolder, f.workflowFile)
}

// checkNotRemoved refuses a folder that has gone with files of a batch that is not settled.
// It comes before the hidden folder is made, which would hide that.
func (f *folder) checkNotRemoved(ctx context.Context, v volume) error {
	if f.unsettled == nil || !isMissing(v, f.stagingDir()) {
		return nil
	}
	batch, err := f.unsettled(ctx, f.address())
	// Another partition may have made the folder, and its promise, since the first look.
	if err != nil || batch == 0 || !isMissing(v, f.stagingDir()) {
		return err
	}
	return f.errRemoved(fmt.Sprint("your reader has had the files of batch ", batch))
}

func isMissing(v volume, name string) bool { return errors.Is(v.stat(name), fs.ErrNotExist) }

// CheckFolder refuses an output whose folder has gone with files of a batch that is not settled.
func CheckFolder(ctx context.Context, b *Batch, o Output) error {
	w, f := folderOf(b, o)
	if f == nil {
		return nil
	}
	if o.Remote != nil {
		if batch, err := b.Unsettled(ctx, f.address()); err != nil || batch == 0 {
			return err // not worth a connection
		}
	}
	return w.explain(f.withVolume(ctx, func(v volume) error { return f.checkNotRemoved(ctx, v) }))
}

// folderOf returns nil for an output that is not to a folder, here or on an SFTP server.
func folderOf(b *Batch, o Output) (*fileSink, *folder) {
	if o.Topic != nil || o.Jobs != nil || (o.Remote != nil && o.Remote.SFTP == nil) {
		return nil, nil
	}
	w := &fileSink{Batch: b, Output: o}
	_ = w.openPublisher() // only a bucket can fail to open
	return w, w.publisher.(*folder)
}

// Redo puts back the files that were removed along with a hidden folder.
//
// It owns no partition and commits nothing. It leaves each file and its marker as
// publishing would have, and the partitions go on from there. A hidden folder that
// has gone is built under another name, so they stay stopped until it is whole, and
// a Redo that is cut short finds its own markers and publishes nothing twice.
type Redo struct {
	Written int // files
	rebuilt map[string]*folder
}

const rebuiltEnding = ".redo"

// Restore publishes a kept file again if it was lost, unless a reader has received it.
// swept reports whether its partition has ended the batch, and so removes its markers.
func (r *Redo) Restore(
	ctx context.Context, b *Batch, o Output, k *Kept, received bool, swept func() (bool, error),
) error {
	w, f := folderOf(b, o)
	i := *k.File.Intent
	if f == nil || i.Scheme != w.scheme() || path.Dir(i.Staged) != f.stagingDir() {
		return nil // the workflow has been given another destination
	}
	return w.explain(f.withVolume(ctx, func(v volume) error {
		if isMissing(v, f.stagingDir()) {
			if r.rebuilt == nil {
				r.rebuilt = map[string]*folder{}
			}
			r.rebuilt[f.address()] = f
			i.Staged = path.Join(f.stagingDir()+rebuiltEnding, path.Base(k.File.Intent.Staged))
		} else if err := v.stat(i.Staged + markerEnding); !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if done, err := swept(); done || err != nil {
			return err
		}
		if isMissing(v, i.Staged+markerEnding) {
			if err := r.stageAgain(v, w, k.File, &i, received); err != nil {
				return err
			}
		}
		return f.publishOn(v, &i)
	}))
}

// stageAgain makes the marker last, as one with no staged file says that the file was published.
func (r *Redo) stageAgain(v volume, w *fileSink, f *file, i *intent, received bool) error {
	if err := v.mkdirAll(path.Dir(i.Staged)); err != nil {
		return err
	}
	if !received && isMissing(v, i.Path) && isMissing(v, i.Staged) {
		// A partition that keeps trying would publish a half-written file under the staged name.
		partial := i.Staged + rebuiltEnding
		if err := v.writeFile(partial, func(to io.Writer) error { return w.writeAgain(to, f) }); err != nil {
			return err
		}
		if err := v.rename(partial, i.Staged); err != nil {
			return err
		}
		r.Written++
	}
	if err := v.touch(i.Staged + markerEnding); err != nil {
		return err
	}
	return v.syncDir(path.Dir(i.Staged))
}

func (w *fileSink) writeAgain(to io.Writer, f *file) error {
	entry, err := w.writeFile(to, f)
	if err == nil && entry.SHA256 != f.Intent.File.SHA256 {
		err = fmt.Errorf("%s would not be as it was; set the output's format and compression back", f.Name)
	}
	return err
}

// Finish puts the rebuilt hidden folders in place, once every kept file has been through Restore.
func (r *Redo) Finish(ctx context.Context) error {
	for _, f := range r.rebuilt {
		err := f.withVolume(ctx, func(v volume) error {
			if err := v.rename(f.stagingDir()+rebuiltEnding, f.stagingDir()); err != nil {
				return err
			}
			return v.syncDir(path.Dir(f.stagingDir()))
		})
		if err != nil {
			return Failure(fmt.Errorf("output to %s: %w; put that right and run `weir redo` again", f.dir, err))
		}
	}
	return nil
}
