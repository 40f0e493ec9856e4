package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/profiles"
)

// Entry is a file in a listing.
type Entry struct {
	Name   string // as the workflow file would spell it
	Within string // below the folder that collect.from starts at
	Stat   source.Stat
	// Named means that collect.from is this very file, and no folder or glob.
	Named bool
}

// driver reaches the files of one kind of place. Its methods take an Entry's Name, and are safe for concurrent use.
type driver interface {
	list(ctx context.Context, from glob) ([]Entry, error)
	stat(ctx context.Context, name string) (source.Stat, error)
	// remove and rename are called just after stat has shown that the file is unchanged.
	remove(ctx context.Context, name string, stat source.Stat) error
	// rename returns fs.ErrExist if the new name is taken.
	rename(ctx context.Context, name string, stat source.Stat, to string) error
}

// Location is the files that collect.from names, wherever they are. It connects when it is first used.
type Location struct {
	from    []glob
	driver  driver
	local   folder
	copies  *copies  // nil for a local folder
	targets sync.Map // the names that files are being moved to
}

// NewLocation returns a workflow's collect.from. Copies of a server's files take up room in the folder scratch.
func NewLocation(w *profiles.Workflow, scratch string) *Location {
	l := &Location{local: folder{dir: fsutil.Absolute(w.Dir)}}
	for _, text := range w.Collect.From {
		l.from = append(l.from, glob{text: text, removable: w.Collect.After != profiles.After{}})
	}
	switch r := w.Collect.Remote; {
	case r != nil && r.S3 != nil:
		l.copies = newCopies(newBucket(r), scratch)
		l.driver = l.copies.server
	case r != nil && r.SFTP != nil:
		l.copies = newCopies(newSFTP(r), scratch)
		l.driver = l.copies.server
	default:
		l.driver = l.local
	}
	return l
}

func (l *Location) isLocal() bool { return l.copies == nil }

// List returns the files in name order, without those that are hidden or temporary.
func (l *Location) List(ctx context.Context) ([]Entry, error) {
	var entries []Entry
	for _, from := range l.from {
		listed, err := l.driver.list(ctx, from)
		if err != nil {
			return nil, source.Unavailable(err)
		}
		entries = append(entries, listed...)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	entries = slices.CompactFunc(entries, func(a, b Entry) bool { return a.Name == b.Name })
	if !l.isLocal() {
		l.copies.pin(entries)
	}
	return entries, nil
}

// checkPrefix returns an ErrUnavailable for a prefix on S3 that has no object. List takes
// that for an empty folder, which it is once the files that it had are gone.
func (l *Location) checkPrefix(ctx context.Context) error {
	b, onS3 := l.driver.(*bucket)
	for i := 0; onS3 && i < len(l.from); i++ {
		if err := b.checkFolder(ctx, l.from[i]); err != nil {
			return source.Unavailable(err)
		}
	}
	return nil
}

// Open opens a file. One on a server is copied first: as it was last listed, if it was.
func (l *Location) Open(ctx context.Context, name string) (*source.File, error) {
	if l.isLocal() {
		return l.local.open(name)
	}
	return l.copies.open(ctx, name)
}

// dropCopies frees the copies of a server's files. No file may be open.
func (l *Location) dropCopies() {
	if !l.isLocal() {
		l.copies.drop()
	}
}

// Close drops the copies and the connections.
func (l *Location) Close() {
	l.dropCopies()
	if !l.isLocal() {
		l.copies.server.close()
	}
}

// remove deletes a file, unless it has changed.
func (l *Location) remove(ctx context.Context, name string, stat source.Stat) error {
	if err := l.checkUnchanged(ctx, name, stat); err != nil {
		return err
	}
	return l.driver.remove(ctx, name, stat)
}

// move moves a file, unless it has changed. It replaces none: a name that is taken gets a number.
func (l *Location) move(ctx context.Context, name string, stat source.Stat, to string) error {
	if l.canonical(name) == l.canonical(to) {
		return fmt.Errorf("%s is already in the folder that it would be moved to", name)
	}
	for n := 1; ; n++ {
		if err := l.moveIfFree(ctx, name, stat, numberedName(to, n)); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}

// numberedName is for the nth file that is moved to a name.
func numberedName(name string, n int) string {
	if n == 1 {
		return name
	}
	dir, base := path.Split(name)
	stem, extensions, _ := strings.Cut(base, ".")
	return dir + strings.TrimSuffix(fmt.Sprintf("%s-%d.%s", stem, n, extensions), ".")
}

// moveIfFree returns fs.ErrExist if a file has the new name, or another goroutine is moving one there.
func (l *Location) moveIfFree(ctx context.Context, name string, stat source.Stat, to string) error {
	if _, taken := l.targets.LoadOrStore(to, true); taken {
		return fs.ErrExist
	}
	defer l.targets.Delete(to)
	if err := l.checkUnchanged(ctx, name, stat); err != nil {
		return err
	}
	return l.driver.rename(ctx, name, stat, to)
}

func (l *Location) checkUnchanged(ctx context.Context, name string, stat source.Stat) error {
	now, err := l.driver.stat(ctx, name)
	if err == nil && !now.Same(stat) {
		return source.ErrChanged
	}
	return err
}

// canonical returns one spelling for a path or an address in the workflow file.
func (l *Location) canonical(name string) string {
	if strings.Contains(name, "://") {
		return strings.TrimRight(name, "/")
	}
	return l.local.path(name)
}
