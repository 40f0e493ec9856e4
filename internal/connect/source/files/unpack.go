package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/formats/decompress"
	"example.com/weir/profiles"
)

const (
	// mostKept bounds the open files.
	mostKept = 500
	// mostPassing is how many stay of the archives that do not fit. Members are read in order, so a few are enough.
	mostPassing = 2
)

// archives keeps what archives hold on the local disk, since a batch reads each member several times, and a tar can be
// read only from its start. Each is unpacked into a file that has no name, so a crash leaves nothing behind.
// One that does not fit is unpacked again in each pass over the batch. It is safe for concurrent use.
type archives struct {
	open   func(ctx context.Context, name string) (*source.File, error)
	format *profiles.Format
	dir    string
	room   func(*os.File) int64 // that those which are kept may take
	exist  sync.Map             // whether a name is a file's

	mu         sync.Mutex
	byName     map[string]*unpacked
	kept       int
	used, most int64
	passing    []*unpacked // those that are not kept, the latest last
}

// unpacked is the members of one version of an archive.
type unpacked struct {
	name string
	once sync.Once
	// users counts the open members, and one more while it is in byName. The last closes the file.
	users int

	file    *os.File
	members []decompress.Member
	err     error
}

func newArchives(
	open func(context.Context, string) (*source.File, error), format *profiles.Format, dir string,
) *archives {
	quarter := func(file *os.File) int64 { return fsutil.FreeBytes(file) / 4 }
	return &archives{open: open, format: format, dir: dir, room: quarter, byName: map[string]*unpacked{}}
}

// members returns all that an archive has, in name order.
func (a *archives) members(ctx context.Context, archive string) ([]decompress.Member, error) {
	u := a.acquire(ctx, archive)
	defer a.release(u)
	return u.members, u.err
}

func (a *archives) openMember(ctx context.Context, archive, member string) (*source.File, error) {
	u := a.acquire(ctx, archive)
	i, found := slices.BinarySearchFunc(u.members, member, func(m decompress.Member, name string) int {
		return strings.Compare(m.Name, name)
	})
	err := cmp.Or(u.err, fs.ErrNotExist)
	if found {
		err = u.members[i].Err
	}
	if err != nil {
		a.release(u)
		return nil, err
	}
	return &source.File{
		SectionReader: io.NewSectionReader(u.file, u.members[i].Offset, u.members[i].Size),
		Closer:        closerFunc(sync.OnceFunc(func() { a.release(u) })),
	}, nil
}

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}

// acquire unpacks an archive, unless that has been done. The result must be released.
func (a *archives) acquire(ctx context.Context, name string) *unpacked {
	a.mu.Lock()
	u := a.byName[name]
	if u == nil {
		u = &unpacked{name: name, users: 1}
		a.byName[name] = u
	}
	u.users++
	a.mu.Unlock()
	u.once.Do(func() {
		size, err := a.unpack(ctx, u)
		u.err = err
		a.place(u, size)
	})
	return u
}

func (a *archives) unpack(ctx context.Context, u *unpacked) (size int64, _ error) {
	stored, err := a.open(ctx, u.name)
	if err != nil {
		return 0, err
	}
	defer func() { _ = stored.Close() }() // nothing was written
	file, err := fsutil.Scratch(a.dir)
	if err != nil {
		return 0, noRoom(a.dir, err)
	}
	a.mu.Lock()
	if a.most == 0 {
		a.most = a.room(file)
	}
	a.mu.Unlock()
	to := &scratchWriter{ctx: ctx, file: file, dir: a.dir}
	if u.members, err = decompress.Unpack(u.name, stored, stored.Size(), a.format, to); err != nil {
		return 0, errors.Join(err, file.Close())
	}
	u.file = file
	return to.size, nil
}

// scratchWriter fails with ErrUnavailable, as neither a full disk nor a stop is the archive's fault.
type scratchWriter struct {
	ctx  context.Context
	file *os.File
	dir  string
	size int64
}

func (w *scratchWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, source.Unavailable(err)
	}
	source.NoteProgress(w.ctx)
	n, err := w.file.Write(p)
	w.size += int64(n)
	if err != nil {
		return n, noRoom(w.dir, err)
	}
	return n, nil
}

// place decides for how long something stays that has just been unpacked.
func (a *archives) place(u *unpacked, size int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case errors.Is(u.err, source.ErrUnavailable):
		a.forget(u)
	case u.err != nil: // so that each of its members fails at once
	case a.kept < mostKept && size <= a.most-a.used:
		a.kept++
		a.used += size
	default:
		a.passing = append(a.passing, u)
		if len(a.passing) > mostPassing {
			a.forget(a.passing[0])
			a.passing = slices.Delete(a.passing, 0, 1)
		}
	}
}

func (a *archives) release(u *unpacked) {
	a.mu.Lock()
	defer a.mu.Unlock()
	u.leave()
}

// forget needs a.mu.
func (a *archives) forget(u *unpacked) {
	if a.byName[u.name] == u {
		delete(a.byName, u.name)
		u.leave()
	}
}

// leave needs the lock of its archives.
func (u *unpacked) leave() {
	u.users--
	if u.users == 0 && u.file != nil {
		_ = u.file.Close() // nothing in it is needed
	}
}

// drop frees it all. A member that is open can be read until it is closed.
func (a *archives) drop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, u := range a.byName {
		a.forget(u)
	}
	a.exist.Clear()
	a.kept, a.used, a.most, a.passing = 0, 0, 0, nil
}
