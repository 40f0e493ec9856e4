package collect

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"example.com/weir/internal/durable"
	"example.com/weir/profiles"
)

// ErrAfter marks a failure to move or delete input. The batch itself is collected.
var ErrAfter = errors.New("collect.after")

// disposeOf moves or deletes the listed files whose present content is collected,
// by this run or an earlier one.
func (c *Collector) disposeOf(listed []listedFile) error {
	after := c.Plan.Collect.After
	if after == (profiles.After{}) {
		return nil
	}
	var first error
	failed := 0
	for _, f := range listed {
		if err := c.dispose(f, after); err != nil && !errors.Is(err, fs.ErrNotExist) {
			if failed++; first == nil {
				first = err
			}
		}
	}
	if first != nil {
		return fmt.Errorf("%w: %w; files left in place: %d. Their records are collected, and the next run removes them "+
			"without reading them again", ErrAfter, first, failed)
	}
	return nil
}

func (c *Collector) dispose(f listedFile, after profiles.After) error {
	known, path := c.ledger.Known.Named(f.name), c.source.path(f.name)
	if known == nil || c.ledger.Rejected[f.name] != nil {
		return nil
	}
	if known.Keep && after.Delete {
		if known.Batch == c.ledger.Head.Batch && !c.Watching {
			c.Logger.Warn("kept a file, as it holds the only whole copy of an oversize record", zap.String("file", f.name))
		}
		return nil
	}
	stat, _, err := statFile(path)
	if err == nil && stat != known.Stat {
		d, readErr := c.identify(f.name, 0)
		now, _, _ := statFile(path)
		if readErr != nil || d.content() != known.Content || now != stat {
			return nil //nolint:nilerr // it has changed, so the next batch looks at it
		}
	}
	switch {
	case err != nil:
		return err
	case after.Delete:
		return os.Remove(path)
	}
	return move(path, filepath.Join(c.source.path(after.MoveTo), f.within))
}

// move never replaces a file: a name that is taken gets a number.
func move(from, to string) error {
	dir, name := filepath.Split(to)
	if absolute(from) == absolute(to) {
		return fmt.Errorf("%s is already in the folder that it would be moved to", from)
	}
	if err := durable.MkdirAll(vfs.Default, filepath.Clean(dir)); err != nil {
		return err
	}
	stem, extensions, _ := strings.Cut(name, ".")
	for n := 2; ; n++ {
		if _, err := os.Lstat(to); err != nil {
			break
		}
		to = filepath.Join(dir, strings.TrimSuffix(fmt.Sprintf("%s-%d.%s", stem, n, extensions), "."))
	}
	if err := os.Rename(from, to); !errors.Is(err, syscall.EXDEV) {
		return err
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	hidden := filepath.Join(dir, "."+name+".part")
	err = durable.WriteFile(vfs.Default, hidden, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
	if err = errors.Join(err, source.Close()); err != nil {
		return err
	}
	if err := errors.Join(os.Rename(hidden, to), durable.SyncDir(vfs.Default, dir)); err != nil {
		return err
	}
	return os.Remove(from)
}
