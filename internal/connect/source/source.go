// Package source reaches what collect.from names: a folder, a bucket, an SFTP
// server or a Kafka topic. It knows nothing of batches or formats.
//
// A file on a server is read from a local copy, which is whole and of one version.
// A file is moved or deleted only while it is as the caller saw it. A server's
// failure is an ErrUnavailable, and never passes for a file's end or absence.
package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/fsutil"
	"example.com/weir/profiles"
)

var (
	// ErrUnavailable marks a failure of the source as a whole, as against one of its files.
	ErrUnavailable = errs.Newf(errs.ErrUnavailable, "the source is unavailable")
	// ErrChanged means that a file is no longer as it was seen.
	ErrChanged = errors.New("the file is not as it was when the batch began")
)

// Unavailable makes an error an ErrUnavailable, and hides what else it is.
func Unavailable(err error) error { return errs.Recast(err, ErrUnavailable) }

// Entry is a file in a listing.
type Entry struct {
	Name   string // as the workflow file would spell it
	Within string // below the folder that collect.from starts at
	Stat   Stat
	// Named means that collect.from is this very file, and no folder or glob.
	Named bool
}

// store is where files are. Its methods take names, and are safe for concurrent use.
type store interface {
	list(ctx context.Context) ([]Entry, error)
	stat(ctx context.Context, name string) (Stat, error)
	// remove and rename are called just after stat has vouched for the file.
	remove(ctx context.Context, name string, stat Stat) error
	// rename returns fs.ErrExist if the new name is taken.
	rename(ctx context.Context, name string, stat Stat, to string) error
}

// Files is a source of files. It connects when it is first used.
type Files struct {
	store  store
	local  folder
	copies *copies  // nil for a folder
	taking sync.Map // the names that files are being moved to
}

// NewFiles returns a workflow's source. Copies take up room in the folder scratch.
func NewFiles(w *profiles.Workflow, scratch string) *Files {
	c := &w.Collect
	f := &Files{local: folder{fsutil.Absolute(w.Dir), glob{c.From, c.After != profiles.After{}}}}
	switch r := c.Remote; {
	case r != nil && r.S3 != nil:
		f.copies = newCopies(newBucket(r), scratch)
	case r != nil && r.SFTP != nil:
		f.copies = newCopies(newSFTP(r, f.local.from.removable), scratch)
	default:
		f.store = f.local
		return f
	}
	f.store = f.copies.server
	return f
}

// Parallel is how many files are best worked on at once.
func (f *Files) Parallel() int {
	if f.copies != nil {
		return max(cpu.Count, downloads)
	}
	return cpu.Count
}

// List returns the files in name order, without those that are hidden or temporary.
func (f *Files) List(ctx context.Context) ([]Entry, error) {
	entries, err := f.store.list(ctx)
	if err != nil {
		return nil, Unavailable(err)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	entries = slices.CompactFunc(entries, func(a, b Entry) bool { return a.Name == b.Name })
	if f.copies != nil {
		f.copies.expect(entries)
	}
	return entries, nil
}

// CheckPrefix returns an ErrUnavailable for a prefix on S3 that has no object. List takes
// that for an empty folder, which it is once the files that it had are gone.
func (f *Files) CheckPrefix(ctx context.Context) error {
	if b, onS3 := f.store.(*bucket); onS3 {
		if err := b.checkFolder(ctx); err != nil {
			return Unavailable(err)
		}
	}
	return nil
}

// Stat returns what the source says of a file now.
func (f *Files) Stat(ctx context.Context, name string) (Stat, error) {
	return f.store.stat(ctx, name)
}

// File is an open file's bytes, up to the size that it had when it was opened.
type File struct {
	*io.SectionReader
	close func() error
}

// InMemory returns a file with that content.
func InMemory(content []byte) *File {
	return &File{io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), func() error { return nil }}
}

// Close closes the file.
func (f *File) Close() error { return f.close() }

// Open opens a file. One on a server is copied first: as it was last listed, if it was.
func (f *Files) Open(ctx context.Context, name string) (*File, error) {
	if f.copies != nil {
		return f.copies.open(ctx, name)
	}
	return f.local.open(name)
}

// Changed reports whether what Open gave may be of a later version than was listed.
func (f *Files) Changed(name string, listed Stat) bool {
	if f.copies != nil {
		return false
	}
	now, _, _ := statFile(f.local.path(name))
	return now != listed
}

// Forget drops the copies. No file may be open.
func (f *Files) Forget() {
	if f.copies != nil {
		f.copies.forget()
	}
}

// Close drops the copies and the connections.
func (f *Files) Close() {
	f.Forget()
	if f.copies != nil {
		f.copies.server.close()
	}
}

// Remove deletes a file, unless it has changed.
func (f *Files) Remove(ctx context.Context, name string, stat Stat) error {
	if err := f.check(ctx, name, stat); err != nil {
		return err
	}
	return f.store.remove(ctx, name, stat)
}

// Move moves a file, unless it has changed. It replaces none: a name that is taken gets a number.
func (f *Files) Move(ctx context.Context, name string, stat Stat, to string) error {
	if f.Place(name) == f.Place(to) {
		return fmt.Errorf("%s is already in the folder that it would be moved to", name)
	}
	dir, base := path.Split(to)
	stem, extensions, _ := strings.Cut(base, ".")
	for n := 2; ; n++ {
		if _, taken := f.taking.LoadOrStore(to, true); !taken {
			err := f.check(ctx, name, stat)
			if err == nil {
				err = f.store.rename(ctx, name, stat, to)
			}
			f.taking.Delete(to)
			if !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
		to = dir + strings.TrimSuffix(fmt.Sprintf("%s-%d.%s", stem, n, extensions), ".")
	}
}

func (f *Files) check(ctx context.Context, name string, stat Stat) error {
	now, err := f.store.stat(ctx, name)
	if err == nil && !now.Same(stat) {
		return ErrChanged
	}
	return err
}

// Place returns one spelling for a path or an address in the workflow file.
func (f *Files) Place(name string) string {
	if strings.Contains(name, "://") {
		return strings.TrimRight(name, "/")
	}
	return f.local.path(name)
}
