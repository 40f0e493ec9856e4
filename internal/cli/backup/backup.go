// Package backup copies an embedded data folder to one file, and back.
//
// A backup is a ZIP archive of the log and the large messages, as of one moment
// between batches. In mid-batch the state would rest on staged output and half-read
// input, which are not in the folder and are gone by the time that it is needed.
package backup

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/klauspost/compress/flate"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/cli/verify"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/lineage"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/pebbledb"
	"example.com/weir/internal/storage/txlog/embedded"
)

// label starts the archive's comment. What is inside has versions of its own.
const label = "Weir backup, version 1"

// comment ends in a checksum of the names, as ZIP has one only of each file's content.
func comment(files fs.FS) (string, error) {
	sum := crc32.NewIEEE()
	err := fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		_, _ = fmt.Fprintln(sum, name) // a hash takes all
		return err
	})
	return fmt.Sprintf("%s, names %08x", label, sum.Sum32()), err
}

// Checkpoint is how far a workflow had come.
type Checkpoint struct {
	Workflow string
	lineage.State
}

// Moved reports whether it had moved to Kafka, so that this is how it stood then.
func (s Checkpoint) Moved() bool {
	move := s.Settings.Move
	return move != nil && move.ToKafka && move.Copied
}

// Write copies a data folder to a new file.
func Write(ctx context.Context, data, archive string) (_ []Checkpoint, err error) {
	if _, err := os.Lstat(archive); err == nil {
		return nil, errs.Newf(errs.ErrMistake, "%s is there already; give the backup a new name", archive)
	}
	if _, err := os.Stat(backend.EmbeddedDir(data)); err != nil {
		return nil, fmt.Errorf("nothing has run with the data folder %s: %w; check --data", data, err)
	}
	log, err := openVerified(ctx, data)
	if errors.Is(err, pebbledb.ErrInUse) {
		return nil, fmt.Errorf("data folder %s %w; stop that for the time of the backup", data, pebbledb.ErrInUse)
	} else if err != nil {
		return nil, err
	}
	// The copy is of hard links where it can be, so it takes no room.
	stage := filepath.Join(data, "backing-up")
	defer func() { err = errors.Join(err, os.RemoveAll(stage), log.Close()) }()
	checkpoints, err := readCheckpoints(ctx, log)
	if err == nil {
		err = emptyStage(stage)
	}
	if err == nil {
		err = log.CopyTo(backend.EmbeddedDir(stage))
	}
	if err == nil {
		_, err = vfs.Clone(vfs.Default, vfs.Default, backend.LargeDir(data), backend.LargeDir(stage), vfs.CloneTryLink)
	}
	if err != nil {
		return nil, err
	}
	return checkpoints, pack(stage, archive)
}

// openVerified opens the log of a data folder that has no damage anywhere.
func openVerified(ctx context.Context, data string) (*embedded.Log, error) {
	if err := verify.Folder(ctx, data, nil); err != nil {
		return nil, err
	}
	return embedded.Open(vfs.Default, backend.EmbeddedDir(data), embedded.Memory{})
}

func readCheckpoints(ctx context.Context, log *embedded.Log) (checkpoints []Checkpoint, _ error) {
	topics, err := log.Topics(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		parts := strings.Split(topic, ".")
		if parts[len(parts)-1] != "ledger" || strings.HasPrefix(parts[1], "_") { // no workflow's name starts so
			continue
		}
		view, err := log.View(ctx, topic, 0)
		if err != nil {
			return nil, err
		}
		head, headErr := catalog.LoadHead(view)
		settings, _, err := catalog.LoadSettings(view)
		view.Close()
		if headErr != nil || err != nil {
			return nil, errors.Join(headErr, err)
		}
		if head.Published < head.Batch {
			return nil, fmt.Errorf("batch %d of %s is not finished; finish it with `weir run`, and then back up",
				head.Published+1, parts[1])
		}
		checkpoints = append(checkpoints, Checkpoint{parts[1], lineage.State{Settings: settings, Head: head}})
	}
	return checkpoints, nil
}

// pack gives the archive its name only when it is whole.
func pack(dir, archive string) error {
	text, err := comment(os.DirFS(dir))
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(archive), ".weir-backup-*") // for the owner alone, as it holds records
	if err != nil {
		return err
	}
	w := zip.NewWriter(file)
	w.RegisterCompressor(zip.Deflate, func(to io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(to, flate.BestSpeed)
	})
	err = errors.Join(w.SetComment(text), w.AddFS(os.DirFS(dir)), w.Close(), file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), archive)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return fsutil.SyncDir(vfs.Default, filepath.Dir(archive))
}

// Restore makes a data folder from an archive. The folder must hold no log.
func Restore(ctx context.Context, archive, data string) (_ []Checkpoint, err error) {
	if _, err := os.Lstat(backend.EmbeddedDir(data)); err == nil {
		return nil, errs.Newf(errs.ErrMistake,
			"data folder %s holds state, which a restore would lose; move it away, or give another --data", data)
	}
	stage := filepath.Join(data, "restoring")
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()
	if err := emptyStage(stage); err != nil {
		return nil, err
	}
	if err := unpack(archive, stage); err != nil {
		return nil, fmt.Errorf("%s: %w", archive, err)
	}
	// A job whose large message is damaged says so itself, and is no reason to refuse the rest.
	whole, err := embedded.Inspect(vfs.Default, backend.EmbeddedDir(stage))
	if errors.Is(err, pebbledb.ErrDamaged) {
		return nil, fmt.Errorf("%s is a copy of a data folder that was damaged already; restore an earlier backup",
			archive)
	} else if err != nil {
		return nil, err
	}
	if err := whole.Close(); err != nil {
		return nil, err
	}
	log, err := embedded.Open(vfs.Default, backend.EmbeddedDir(stage), embedded.Memory{})
	if err != nil {
		return nil, err
	}
	checkpoints, err := readCheckpoints(ctx, log)
	if err = errors.Join(err, log.Close()); err != nil {
		return nil, err
	}
	// The log comes last, so that a restore that is cut short can be run again.
	from, to := backend.LargeDir(stage), backend.LargeDir(data)
	if _, err := vfs.Clone(vfs.Default, vfs.Default, from, to, vfs.CloneTryLink, vfs.CloneSync); err != nil {
		return nil, err
	}
	err = os.Rename(backend.EmbeddedDir(stage), backend.EmbeddedDir(data))
	_ = backend.Restrict(data) // the next run warns of a failure
	return checkpoints, errors.Join(err, fsutil.SyncDir(vfs.Default, data))
}

// emptyStage makes a folder in the data folder that only its owner can read.
func emptyStage(stage string) error {
	err := errors.Join(os.RemoveAll(stage), fsutil.MkdirAll(vfs.Default, stage))
	_ = fsutil.Restrict(stage) // some file systems have no modes
	return err
}

func unpack(archive, dir string) error {
	r, err := zip.OpenReader(archive)
	if errors.Is(err, zip.ErrFormat) {
		return errors.New("this is no backup of Weir's, or it is cut short")
	} else if err != nil {
		return err
	}
	defer func() { _ = r.Close() }() // it was only read
	if !strings.HasPrefix(r.Comment, label+",") {
		return fmt.Errorf("this Weir reads a %q, and this archive is labelled %.40q", label, r.Comment)
	}
	if text, err := comment(r); err != nil || text != r.Comment {
		return errors.Join(errors.New("its list of files is damaged"), err)
	}
	if err := os.CopyFS(dir, r); err != nil {
		return err
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return fsutil.SyncDir(vfs.Default, path) // which syncs a file as well
	})
}
