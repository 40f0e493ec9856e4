package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
)

const (
	parallelDownloads = 8
	chunkBytes        = 8 << 20 // the most that a lost connection costs
)

// server is a driver that reaches its files over the network.
type server interface {
	driver
	// readAt fills p from the version of a file that stat describes, or returns ErrChanged.
	readAt(ctx context.Context, name string, stat source.Stat, p []byte, offset int64) error
	close()
}

// copies keeps a server's files on the local disk, since a batch reads each twice
// and must find the same both times. They share one file that has no name, so a
// crash leaves nothing behind. What does not fit is fetched whenever it is opened.
type copies struct {
	server server
	dir    string
	room   func(*os.File) int64 // that the shared file may take

	mu         sync.Mutex
	listed     map[string]source.Stat
	shared     *os.File
	used, most int64
	held       map[string]*io.SectionReader
}

func newCopies(s server, dir string) *copies {
	return &copies{server: s, dir: dir, room: halfOfFreeSpace, held: map[string]*io.SectionReader{}}
}

func halfOfFreeSpace(file *os.File) int64 { return fsutil.FreeBytes(file) / 2 }

// pin drops the copies, and has later ones be of the versions in a listing.
func (c *copies) pin(entries []Entry) {
	c.drop()
	c.listed = make(map[string]source.Stat, len(entries))
	for _, e := range entries {
		c.listed[e.Name] = e.Stat
	}
}

// pinOne has later copies of a file be of one version.
func (c *copies) pinOne(name string, stat source.Stat) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listed == nil {
		c.listed = map[string]source.Stat{}
	}
	if !c.listed[name].Same(stat) {
		delete(c.held, name)
	}
	c.listed[name] = stat
}

func (c *copies) has(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held[name] != nil
}

func (c *copies) isListed(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, listed := c.listed[name]
	return listed
}

func (c *copies) drop() {
	if c.shared != nil {
		_ = c.shared.Close() // nothing in it is needed
	}
	c.shared = nil
	c.used = 0
	c.listed = nil
	clear(c.held)
}

// find returns the copy of a file, or else the version to fetch.
func (c *copies) find(ctx context.Context, name string) (_ *source.File, stat source.Stat, err error) {
	c.mu.Lock()
	held := c.held[name]
	stat, listed := c.listed[name]
	c.mu.Unlock()
	if held != nil {
		return &source.File{SectionReader: io.NewSectionReader(held.Outer())}, stat, nil
	}
	if !listed {
		stat, err = c.server.stat(ctx, name)
	}
	return nil, stat, err
}

// openPart is like open, but fetches only some bytes, into a file that has holes for the rest.
func (c *copies) openPart(ctx context.Context, name string, offset, size int64) (*source.File, error) {
	held, stat, err := c.find(ctx, name)
	if held != nil || err != nil {
		return held, err
	}
	file, err := fsutil.Scratch(c.dir)
	if err != nil {
		return nil, noRoom(c.dir, err)
	}
	end := min(offset+size, stat.Size)
	if err := c.fetch(ctx, name, stat, offset, end, io.NewOffsetWriter(file, offset)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &source.File{SectionReader: io.NewSectionReader(file, 0, stat.Size), Closer: file}, nil
}

// open returns the copy of a file, which it fetches if there is none.
func (c *copies) open(ctx context.Context, name string) (*source.File, error) {
	held, stat, err := c.find(ctx, name)
	if held != nil || err != nil {
		return held, err
	}
	file, start, shared, err := c.reserve(stat.Size)
	if err != nil {
		return nil, noRoom(c.dir, err)
	}
	f := &source.File{SectionReader: io.NewSectionReader(file, start, stat.Size)}
	if !shared {
		f.Closer = file
	}
	if err := c.fetch(ctx, name, stat, 0, stat.Size, io.NewOffsetWriter(file, start)); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if shared {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.held[name] = f.SectionReader
	}
	return f, nil
}

// reserve returns a stretch of the shared file, or else a file of its own.
func (c *copies) reserve(size int64) (file *os.File, start int64, shared bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shared == nil {
		if c.shared, err = fsutil.Scratch(c.dir); err != nil {
			return nil, 0, false, err
		}
		c.most = c.room(c.shared)
	}
	if size > c.most-c.used {
		file, err = fsutil.Scratch(c.dir)
		return file, 0, false, err
	}
	c.used += size
	return c.shared, c.used - size, true, nil
}

func (c *copies) fetch(ctx context.Context, name string, stat source.Stat, offset, end int64, to io.Writer) error {
	chunk := make([]byte, max(0, min(end-offset, chunkBytes)))
	for ; offset < end; offset += chunkBytes {
		chunk = chunk[:min(end-offset, chunkBytes)]
		if err := c.server.readAt(ctx, name, stat, chunk, offset); err != nil {
			return err
		}
		if _, err := to.Write(chunk); err != nil {
			return noRoom(c.dir, err)
		}
		source.NoteProgress(ctx)
	}
	return nil
}

func noRoom(dir string, err error) error {
	return source.Unavailable(fmt.Errorf("cannot keep a copy of the input in %s: %w; "+
		"make room there, or choose another --data", dir, err))
}
