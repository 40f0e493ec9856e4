// Package forward writes one partition's output files, exactly once.
//
// Rows go to a staged file in a hidden folder. The caller commits State with its
// own progress, after Sync. A sealed file in a committed State is a promise to
// publish it, and publishing is one rename, so whoever owns the partition can
// keep the promise and nobody can keep it twice.
//
// Staged files are named after their owner's token. An owner who has been replaced
// may go on writing, but only beyond the length that was committed.
package forward

import (
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/account"
	"example.com/weir/internal/durable"
	"example.com/weir/internal/encode"
	"example.com/weir/internal/record"
)

const (
	hiddenFolder = ".weir"
	bufferBytes  = 256 << 10
)

// WholeBatch is the partition of a file that is about all of them.
const WholeBatch = -1

// State is what must be committed for output to survive a crash.
type State struct {
	Open   []Piece  `json:"open,omitempty"` // of the file being written, one for each owner it has had
	Rows   int64    `json:"rows,omitempty"` // in that file
	Sealed []Intent `json:"sealed,omitempty"`
}

// Piece is the committed start of a staged file.
type Piece struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

// Intent is a whole staged file and the path that it is to have.
type Intent struct {
	Staged string         `json:"staged"`
	Path   string         `json:"path"`
	File   account.Output `json:"file"`
}

// Config says where one partition's output for one batch goes.
type Config struct {
	Disk         vfs.FS
	Dir          string // absolute, as it is stored
	Workflow     string
	WorkflowID   string
	Batch        uint64
	Partition    int    // or WholeBatch
	Label        string // tells this output from others in the folder
	Shown        string // Dir as the workflow file spells it
	Token        int64
	Extension    string
	MaxFileBytes int64
	Encoder      *encode.Encoder
}

// Writer writes one partition's output for one batch.
type Writer struct {
	Config
	state  *State
	file   vfs.File // the last of state.Open, if that is this owner's
	staged int      // files created
	buf    []byte
	size   int64 // of the file being written, with buf
	synced bool
}

// NewWriter goes on from a committed state, which it keeps up to date.
func NewWriter(config Config, state *State) *Writer {
	w := &Writer{Config: config, state: state, synced: true}
	for _, piece := range state.Open {
		w.size += piece.Size
	}
	return w
}

var outputName = regexp.MustCompile(`^[0-9a-f]{12}-b\d+(-p\d+)?(-[a-z]+\d*)?(-\d+)?\.\w+$`)

// IsOutputOf reports whether a file's name is one that the workflow would give.
func IsOutputOf(workflow, name string) bool {
	rest, found := strings.CutPrefix(name, workflow+"-")
	return found && outputName.MatchString(rest)
}

// name has the workflow's id in it, so that one started afresh reuses no name.
func (w *Writer) name() string {
	name := fmt.Sprintf("%s-%s-b%06d", w.Workflow, w.WorkflowID, w.Batch)
	if w.Partition != WholeBatch {
		name += fmt.Sprintf("-p%03d", w.Partition)
	}
	if w.Label != "" {
		name += "-" + w.Label
	}
	if n := len(w.state.Sealed); n > 0 {
		name += fmt.Sprintf("-%04d", n+1)
	}
	return name + "." + w.Extension
}

// Write adds a row.
func (w *Writer) Write(row []record.Value) error {
	start, first := len(w.buf), w.size == 0
	if first {
		w.buf = w.Encoder.AppendHeader(w.buf)
	}
	w.buf = w.Encoder.AppendRow(w.buf, row)
	added := int64(len(w.buf) - start)
	if !first && w.size+added > w.MaxFileBytes {
		w.buf = w.buf[:start]
		if err := w.Seal(); err != nil {
			return err
		}
		return w.Write(row)
	}
	w.state.Rows++
	if w.size += added; len(w.buf) < bufferBytes {
		return nil
	}
	return w.explain(w.flush())
}

// WriteText adds text as it is.
func (w *Writer) WriteText(text []byte) {
	w.buf, w.size = append(w.buf, text...), w.size+int64(len(text))
}

func (w *Writer) flush() (err error) {
	if len(w.buf) == 0 {
		return nil
	}
	if w.file == nil {
		path, err := w.newStaged()
		if err != nil {
			return err
		}
		if w.file, err = w.Disk.Create(path, vfs.WriteCategoryUnspecified); err != nil {
			return err
		}
		w.state.Open = append(w.state.Open, Piece{Path: path})
	}
	_, err = w.file.Write(w.buf)
	w.state.Open[len(w.state.Open)-1].Size += int64(len(w.buf))
	w.buf, w.synced = w.buf[:0], false
	return err
}

// Sync makes all rows durable. State may be committed after it.
func (w *Writer) Sync() error {
	err := w.flush()
	if err == nil && !w.synced {
		err, w.synced = errors.Join(w.file.SyncData(), durable.SyncDir(w.Disk, w.stagingDir())), true
	}
	return w.explain(err)
}

// Seal ends the file being written, if there is one.
func (w *Writer) Seal() error {
	if err := w.Sync(); err != nil || w.size == 0 {
		return err
	}
	// A file that an earlier owner wrote to may be longer than was committed.
	staged, own := w.state.Open[0].Path, w.file != nil && len(w.state.Open) == 1
	err := w.Close()
	if err == nil && !own {
		staged, err = w.join(w.state.Open)
	}
	file := account.Output{Name: path.Join(w.Shown, w.name()), Rows: w.state.Rows, Bytes: w.size}
	if err == nil {
		file.SHA256, err = w.checksum(staged)
	}
	if err != nil {
		return w.explain(err)
	}
	w.state.Sealed = append(w.state.Sealed, Intent{Staged: staged, Path: w.Disk.PathJoin(w.Dir, w.name()), File: file})
	w.state.Open, w.state.Rows, w.size = nil, 0, 0
	return nil
}

func (w *Writer) join(pieces []Piece) (string, error) {
	path, err := w.newStaged()
	if err != nil {
		return "", err
	}
	return path, durable.WriteFile(w.Disk, path, func(joined io.Writer) error {
		for _, piece := range pieces {
			file, err := w.Disk.Open(piece.Path)
			if err == nil {
				_, err = io.CopyN(joined, file, piece.Size)
				err = errors.Join(err, file.Close())
			}
			if err != nil {
				return fmt.Errorf("copying committed rows from %s: %w; %s", piece.Path, err, sharedVolume)
			}
		}
		return nil
	})
}

// Close lets go of the file being written.
func (w *Writer) Close() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

func (w *Writer) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("output folder %s: %w; free some space and run again", w.Dir, err)
	}
	return fmt.Errorf("output folder %s: %w; nothing is lost, so put that right and run again", w.Dir, err)
}
