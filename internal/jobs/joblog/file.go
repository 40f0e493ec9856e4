package joblog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/base/retry"
)

// Many partitions and processes append to one file, and anyone may rotate it. So a batch is appended in steps:
//
//  1. Commit a mark: which file the path leads to, and how long that is.
//  2. Lock that file, and cut off any line that a crash has torn. Look for the batch's lines after the
//     mark, and append those that are not there. If the file was rotated, go back to step 1 with them.
//  3. Sync the file, and commit that the batch is delivered.
//
// Step 2 can be repeated, by a later owner or by one that has been replaced.

const lockPatience = 30 * time.Second

// lineStart is how each line begins.
const lineStart = `{"at":"`

// mark is a file, and its length before a batch was appended.
type mark struct {
	Path   string `json:"path"`
	Inode  uint64 `json:"inode"`
	Offset int64  `json:"offset"`
}

func (c *courier) appendBatch(ctx context.Context) error {
	p := &c.progress
	if p.Batch != nil && p.Batch.Append == nil {
		if err := c.dropBatch(ctx); err != nil {
			return err
		}
	}
	if p.Batch == nil {
		p.Batch = &batch{End: *c.end.Load(), Append: &appending{}}
	}
	lines, end, err := c.readStretch(ctx, p.Delivered, p.Batch.End)
	if err != nil {
		return err
	}
	p.Batch.End = end
	path := fsutil.Absolute(c.to.File)
	if info, statErr := os.Stat(path); statErr == nil && !info.Mode().IsRegular() {
		err = writeToDevice(ctx, path, lines)
	} else {
		err = c.appendToFile(ctx, path, lines)
	}
	if err != nil {
		return err
	}
	return c.endBatch(ctx)
}

func (c *courier) appendToFile(ctx context.Context, path string, lines []byte) error {
	for a := c.progress.Batch.Append; ; {
		if a.Mark != nil {
			written, err := a.Mark.complete(ctx, path, lines[a.Written:])
			a.Written += written
			if err != nil || a.Written == len(lines) {
				return err
			}
		}
		var err error
		if a.Mark, err = markEnd(ctx, path); err != nil {
			return err
		}
		if err := c.commit(ctx); err != nil {
			return err
		}
	}
}

// writeToDevice is for what cannot be read back, such as /dev/stdout.
func writeToDevice(ctx context.Context, path string, lines []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0) // or a pipe would wait for a reader
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = file.SetWriteDeadline(time.Now()) })() // not all have deadlines
	err = whileLocked(ctx, file, func() error {
		_, err := file.Write(lines)
		return err
	})
	return errors.Join(err, file.Close())
}

// markEnd creates the file if it is missing.
func markEnd(ctx context.Context, path string) (*mark, error) {
	dir := filepath.Dir(path)
	if _, err := os.Stat(dir); err != nil {
		if err := fsutil.MkdirAll(vfs.Default, dir); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, fsutil.PrivateMode)
	if err != nil {
		return nil, err
	}
	m := &mark{Path: path}
	err = whileLocked(ctx, file, func() (err error) {
		m.Inode, m.Offset, err = mend(file)
		return err
	})
	if err == nil && m.Offset == 0 {
		_ = fsutil.SyncDir(vfs.Default, dir) // a folder may let its files be written, and not be opened
	}
	return m, errors.Join(err, file.Close())
}

// complete appends what the marked file lacks of some lines, if it is still the one at the path.
// It returns how many bytes of them the file then has.
func (m *mark) complete(ctx context.Context, path string, lines []byte) (written int, _ error) {
	name := m.find()
	file, err := os.OpenFile(name, os.O_RDWR|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) || (err != nil && name != path) {
		return 0, nil // a line is better doubled than lost
	}
	if err != nil {
		return 0, err
	}
	err = whileLocked(ctx, file, func() error {
		inode, size, err := mend(file)
		if err != nil || inode != m.Inode || size < m.Offset { // or it was emptied, and the mark means nothing
			return err
		}
		written, err = countWritten(io.NewSectionReader(file, m.Offset, size-m.Offset), lines)
		if err != nil || !hasInode(path, inode) {
			return err
		}
		if _, err := file.Write(lines[written:]); err != nil {
			_, _, _ = mend(file) // or the next try does
			return err
		}
		written = len(lines)
		return nil
	})
	if err == nil {
		err = file.Sync()
	}
	return written, errors.Join(err, file.Close())
}

// find returns the marked file's path. If that was rotated, it has a like name in the same folder, or is not found.
func (m *mark) find() string {
	if hasInode(m.Path, m.Inode) {
		return m.Path
	}
	dir, name := filepath.Split(m.Path)
	entries, _ := os.ReadDir(dir) // then it is not found
	for _, entry := range entries {
		isAlike := strings.HasPrefix(entry.Name(), strings.TrimSuffix(name, filepath.Ext(name)))
		if isAlike && hasInode(dir+entry.Name(), m.Inode) {
			return dir + entry.Name()
		}
	}
	return ""
}

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func hasInode(path string, inode uint64) bool {
	info, err := os.Stat(path)
	return err == nil && inodeOf(info) == inode
}

// countWritten returns the length of the first of some lines that a text has, in order and among any others.
func countWritten(text io.Reader, lines []byte) (written int, _ error) {
	for r := bufio.NewReader(text); written < len(lines); {
		line, err := r.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return 0, err
		}
		if bytes.HasPrefix(lines[written:], line) {
			written += len(line)
		}
	}
	return written, nil
}

// mend makes a locked file end with a whole line, and returns its size then. A torn line of a log
// is cut off, as its batch is yet to be delivered. Anyone else's text is kept, and given its newline.
func mend(file *os.File) (inode uint64, size int64, _ error) {
	info, err := file.Stat()
	if err != nil {
		return 0, 0, err
	}
	inode, size = inodeOf(info), info.Size()
	whole, err := endOfLastLine(file, size)
	if err != nil || whole == size {
		return inode, size, err
	}
	start := make([]byte, min(size-whole, int64(len(lineStart))))
	if _, err := file.ReadAt(start, whole); err != nil {
		return 0, 0, err
	}
	start = bytes.TrimRight(start, "\x00") // which a power cut can leave
	if strings.HasPrefix(lineStart, string(start)) && file.Truncate(whole) == nil {
		return inode, whole, nil
	}
	_, err = file.WriteString("\n")
	return inode, size + 1, err
}

// endOfLastLine returns the offset after a file's last newline, or 0.
func endOfLastLine(file *os.File, size int64) (int64, error) {
	block := make([]byte, 4096)
	for end := size; end > 0; {
		start := max(0, end-int64(len(block)))
		n, err := file.ReadAt(block[:end-start], start)
		if err != nil {
			return 0, fmt.Errorf("reading the end of %s: %w", file.Name(), err)
		}
		if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
		end = start
	}
	return 0, nil
}

// whileLocked keeps other couriers from a file, if its file system has locks.
func whileLocked(ctx context.Context, file *os.File, do func() error) error {
	flock := func(how int) (err error) {
		raw, _ := file.SyscallConn() // fails only for a nil file
		_ = raw.Control(func(fd uintptr) { err = syscall.Flock(int(fd), how) })
		return err
	}
	backoff := retry.Backoff{Shortest: time.Millisecond, Longest: 50 * time.Millisecond}
	for began := time.Now(); errors.Is(flock(syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK); {
		if time.Since(began) > lockPatience {
			return fmt.Errorf("another process keeps %s locked; end it, or have it let go", file.Name())
		}
		if err := retry.Sleep(ctx, backoff.Next()); err != nil {
			return err
		}
	}
	// A child that is being started shares the descriptor, so closing it may not be enough.
	defer func() { _ = flock(syscall.LOCK_UN) }()
	return do()
}
