package sink

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/record/tally"
	"example.com/weir/profiles"
)

// publisher is a place in which a file can be staged, and then published at most once.
type publisher interface {
	// stage stores what fill writes, for publishing under a name within the destination.
	// It may call fill again from the start. unique gives names that nobody else uses.
	stage(ctx context.Context, name string, unique func() string, fill func(io.Writer) error) (*intent, error)
	// publish keeps a committed intent, unless that has been done.
	publish(ctx context.Context, i *intent) error
	// tidy deletes what is left of an intent, once it is committed that it was kept.
	tidy(ctx context.Context, i *intent) error
	// sweep deletes what was staged for the partition, up to a batch whose end is committed.
	sweep(ctx context.Context, partition int, batch uint64) error
}

// errRestage means that an intent is void, and its file was never published.
var errRestage = errors.New("the file must be staged again")

// intent is a whole staged file and the path that it is to have.
type intent struct {
	Scheme string       `json:"scheme,omitempty"`
	Staged string       `json:"staged"`
	Path   string       `json:"path"`
	Upload *multipart   `json:"upload,omitempty"`
	File   tally.Output `json:"file"`
}

func (w *fileSink) openPublisher() error {
	switch r := w.Remote; {
	case r == nil:
		dir, err := filepath.Abs(profiles.Resolve(w.Dir, w.To))
		f := w.folder("", dir, localVolume{w.Disk}.with)
		w.publisher = f
		// A manifest needs no spare, as the catalog can make it again.
		if len(w.Slots) == 0 && (w.Spares != "" || w.Partition == WholeBatch) {
			w.local = &localDrafts{folder: f, disk: w.Disk}
		}
		return err
	case r.SFTP != nil:
		w.publisher = w.folder(r.Root, client.SFTPPath(r.Path), withSFTP(w.Servers.sftp(r.SFTP)))
		return nil
	default:
		client, err := w.Servers.s3(r.S3)
		w.publisher = &bucket{client, r.Path, w.WorkflowID}
		return w.explain(err)
	}
}

func (b *Batch) folder(server, dir string, reach func(context.Context, func(volume) error) error) *folder {
	return &folder{
		server:       server,
		dir:          dir,
		workflow:     b.Workflow,
		workflowID:   b.WorkflowID,
		workflowFile: b.WorkflowFile,
		unsettled:    b.Unsettled,
		withVolume:   reach,
	}
}

func (w *fileSink) scheme() string {
	if w.Remote == nil {
		return ""
	}
	scheme, _, _ := strings.Cut(w.Remote.Root, ":")
	return scheme
}

func (w *fileSink) stagedName() string {
	w.staged++
	label := strings.TrimSuffix("-"+w.Label, "-")
	return fmt.Sprintf("p%d-t%d-b%d-%d%s", w.Partition, w.Token, w.Number, w.staged, label)
}

// measure calls write, and returns the file's entry for the audit.
func (w *fileSink) measure(f *file, to io.Writer, write func(io.Writer) error) (tally.Output, error) {
	hash := sha256.New()
	size := byteCounter(0)
	err := write(io.MultiWriter(to, hash, &size))
	shown := path.Join(w.To, f.Name)
	if w.Remote != nil {
		shown = w.Remote.Root + path.Join(w.Remote.Path, f.Name)
	}
	return tally.Output{Name: shown, Rows: f.Rows, Bytes: int64(size), SHA256: fmt.Sprintf("%x", hash.Sum(nil))}, err
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// writeFile writes the file that a draft makes.
func (w *fileSink) writeFile(to io.Writer, f *file) (tally.Output, error) {
	return w.measure(f, to, func(file io.Writer) error {
		return w.Encoder.Finish(file, func(draft io.Writer) error { return w.copyDraft(draft, f) })
	})
}

func (w *fileSink) stage(ctx context.Context, f *file) error {
	if bytes := w.Encoder.MemoryToFinish(f.Size); bytes > 0 && w.Reserve != nil {
		release, err := w.Reserve(ctx, bytes)
		if err != nil {
			return err
		}
		defer release()
	}
	var entry tally.Output
	staged, err := w.publisher.stage(ctx, f.Name, w.stagedName, func(to io.Writer) (err error) {
		entry, err = w.writeFile(to, f)
		return err
	})
	if err == nil {
		staged.Scheme = w.scheme()
		staged.File = entry
		w.setIntent(f, staged)
	}
	return err
}

// publishSealed takes the files that are sealed now as far as it can.
func (w *fileSink) publishSealed(ctx context.Context) error {
	sealed, promised := w.state.Sealed, true
	for _, f := range sealed {
		if f.Intent == nil {
			if err := w.stage(ctx, f); err != nil {
				return w.explain(err)
			}
			promised = false
		}
	}
	promise := w.Commit
	if promised {
		promise = w.awaitDurable
	}
	if err := promise(ctx); err != nil {
		return err
	}
	for _, f := range sealed {
		if f.Intent.Scheme != w.scheme() {
			return fmt.Errorf("%s is half published; finish the batch with that destination, and then change it",
				f.Intent.File.Name)
		}
		err := w.publisher.publish(ctx, f.Intent)
		if errors.Is(err, errVanished) && w.Resends {
			w.Logger.Warn("writing a file again, as its hidden folder has gone; a reader may have had it",
				zap.String("file", f.Intent.File.Name))
			err = errRestage
		}
		if errors.Is(err, errRestage) {
			f.Intent = nil
			break
		}
		if errors.Is(err, errVanished) && w.keepsDraft(f) {
			if here := w.publisher.(*folder); path.Dir(f.Intent.Staged) == here.stagingDir() {
				err = here.errRemoved(path.Base(f.Name) + " was published")
			}
		}
		if err != nil {
			return w.explain(err)
		}
		w.dropDraft(f)
		w.state.Sealed, w.state.Published = w.state.Sealed[1:], append(w.state.Published, f.Intent.File)
		if f.Intent.Upload != nil {
			w.state.Untidy = append(w.state.Untidy, f.Intent)
		}
	}
	if len(w.state.Sealed) == 0 {
		w.state.Sealed = nil
	}
	return w.tidy(ctx)
}

func (w *fileSink) tidy(ctx context.Context) error {
	if len(w.state.Untidy) == 0 {
		return nil
	}
	if err := w.Commit(ctx); err != nil {
		return err
	}
	for _, spent := range w.state.Untidy {
		if err := w.publisher.tidy(ctx, spent); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			w.Logger.Warn("cannot tidy the destination", zap.String("file", spent.File.Name), zap.Error(err))
		}
	}
	w.state.Untidy = nil
	return nil
}

func (w *fileSink) Sweep(ctx context.Context) error {
	if w.Remote != nil && w.state.Begun == 0 {
		return nil // not worth a connection
	}
	return w.publisher.sweep(ctx, w.Partition, w.Number)
}

func (w *fileSink) explain(err error) error {
	place := "output to " + w.To
	if f, ok := w.publisher.(*folder); ok && w.Remote == nil {
		place = "output folder " + f.dir
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errVanished) || errors.Is(err, errDraftLost):
		return Failure(fmt.Errorf("%s: %w", place, err))
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return Failure(fmt.Errorf("%s: %w; free some space and run again", place, err))
	}
	return Failure(fmt.Errorf("%s: %w; nothing is lost, so put that right and run again", place, err))
}
