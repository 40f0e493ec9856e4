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
	"example.com/weir/internal/formats/decompress"
	"example.com/weir/profiles"
)

// Entry is a file in a listing.
type Entry struct {
	Name   string // as the workflow file would spell it
	Within string // below the folder that collect.from starts at
	Stat   source.Stat
	// Named means that collect.from is this very file, and no folder or glob.
	Named bool

	choice choice
}

// driver reaches the files of one kind of place. Its methods take an Entry's Name, and are safe for concurrent use.
type driver interface {
	list(ctx context.Context, from glob) ([]Entry, error)
	stat(ctx context.Context, name string) (source.Stat, error)
	// isFile is false for a folder, and for a name that nothing has.
	isFile(ctx context.Context, name string) (bool, error)
	// remove and rename are called just after stat has shown that the file is unchanged.
	remove(ctx context.Context, name string, stat source.Stat) error
	// rename returns fs.ErrExist if the new name is taken.
	rename(ctx context.Context, name string, stat source.Stat, to string) error
}

// Location is the files that collect.from names, wherever they are. It connects when it is first used.
type Location struct {
	from     []glob
	driver   driver
	local    folder
	copies   *copies // nil for a local folder
	archives *archives
	targets  sync.Map // the names that files are being moved to
}

// NewLocation returns a workflow's collect.from. Copies of a server's files, and the members of
// archives, take up room in the folder scratch.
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
	l.archives = newArchives(l.openFile, &w.Collect.Format, scratch)
	return l
}

func (l *Location) isLocal() bool { return l.copies == nil }

// List returns the files in name order, without those that are hidden or temporary. An archive is one file.
func (l *Location) List(ctx context.Context) ([]Entry, error) {
	var entries []Entry
	for _, from := range l.from {
		listed, err := l.listGlob(ctx, from)
		if err != nil {
			return nil, source.Unavailable(err)
		}
		entries = append(entries, listed...)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	entries = joinEntries(entries)
	l.archives.drop()
	if !l.isLocal() {
		l.copies.pin(entries)
	}
	return entries, nil
}

// joinEntries makes one of those that several globs have matched. They must be in name order.
func joinEntries(entries []Entry) []Entry {
	joined := entries[:0]
	for _, e := range entries {
		if last := len(joined) - 1; last >= 0 && joined[last].Name == e.Name {
			joined[last].choice = slices.Concat(joined[last].choice, e.choice)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// checkPrefix returns an ErrUnavailable for a prefix on S3 that has no object. List takes
// that for an empty folder, which it is once the files that it had are gone.
func (l *Location) checkPrefix(ctx context.Context) error {
	b, onS3 := l.driver.(*bucket)
	for i := 0; onS3 && i < len(l.from); i++ {
		from := l.from[i]
		from.text, _ = SplitGlob(from.text)
		if err := b.checkFolder(ctx, from); err != nil {
			return source.Unavailable(err)
		}
	}
	return nil
}

// Open opens a file, or a member of an archive. A file on a server is copied first: as it was last listed, if it was.
func (l *Location) Open(ctx context.Context, name string) (*source.File, error) {
	archive, err := l.archiveOf(ctx, name)
	if err != nil {
		return nil, err
	}
	if archive != "" {
		return l.archives.openMember(ctx, archive, name[len(archive)+1:])
	}
	return l.openFile(ctx, name)
}

// openPart is Open for one who reads only some bytes.
func (l *Location) openPart(ctx context.Context, name string, offset, size int64) (*source.File, error) {
	archive, err := l.archiveOf(ctx, name)
	if err != nil {
		return nil, err
	}
	if archive != "" || l.isLocal() {
		return l.Open(ctx, name)
	}
	return l.copies.openPart(ctx, name, offset, size)
}

// archiveOf returns the archive that a name is in, or "". A folder can be named like an archive too.
func (l *Location) archiveOf(ctx context.Context, name string) (string, error) {
	if !l.isLocal() && l.copies.isListed(name) {
		return "", nil
	}
	for i := range len(name) {
		if name[i] != '/' || !decompress.IsArchive(name[:i]) {
			continue
		}
		if is, err := l.isArchive(ctx, name[:i]); is || err != nil {
			return name[:i], err
		}
	}
	return "", nil
}

// isArchive asks the driver once, and not for each member. The answer stands until the copies are dropped.
func (l *Location) isArchive(ctx context.Context, name string) (bool, error) {
	if is, asked := l.archives.exist.Load(name); asked {
		return is.(bool), nil
	}
	is, err := l.driver.isFile(ctx, name)
	if err == nil {
		l.archives.exist.Store(name, is)
	}
	return is, err
}

func (l *Location) openFile(ctx context.Context, name string) (*source.File, error) {
	if l.isLocal() {
		return l.local.open(name)
	}
	return l.copies.open(ctx, name)
}

// dropCopies frees the copies of a server's files, and what has been unpacked. No file may be open.
func (l *Location) dropCopies() {
	l.archives.drop()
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
