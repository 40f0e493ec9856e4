package embedded

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/storage/pebbledb"
)

// In a segment each message is a version byte, a CRC-32C and the data. The CRC starts
// from the message's number, so that what a reused file held before cannot pass for it.
const headerBytes = 1 + 4

// Commits that send less than this keep their messages in the index, and so
// need one sync instead of three.
const inlineBytes = 64 << 10

const writeBytes = 256 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Writing over a file takes half as long as filling a new one, so this much of
// consumed segments is kept while messages are unread and more keep coming.
const mostSpareBytes, staleReleases = 128 << 20, 4

// Removing a file takes a while, so no commit waits for it.
const removers = 2

// segments is the folder of segment files. Each is named by a sequence number
// of its first contents, and does not change while it has unread messages.
type segments struct {
	disk vfs.FS
	dir  string

	mu     sync.Mutex
	unread map[uint64]int   // messages left, by segment
	sizes  map[uint64]int64 // of the files written since Open
	spares []uint64
	stale  int // releases since the last write

	removing sync.WaitGroup
}

func (s *segments) path(segment uint64) string {
	return s.disk.PathJoin(s.dir, fmt.Sprintf("%016x", segment))
}

// write makes entries whose data is inline ready for the index. If they are large, it moves them to a
// segment. A new one takes the name, which must be a sequence number that none has had.
func (s *segments) write(name uint64, entries []*entry) error {
	var size int64
	for _, e := range entries {
		size += headerBytes + int64(len(e.inline))
	}
	if size < inlineBytes {
		for _, e := range entries {
			e.inline = slices.Clone(e.inline)
		}
		return nil
	}
	fill := func(file io.Writer) error {
		w := bufio.NewWriterSize(file, int(min(size, writeBytes)))
		for _, e := range entries {
			version := []byte{segmentFormat("").Version}
			_, _ = w.Write(binary.BigEndian.AppendUint32(version, e.checksum(e.inline)))
			// All goes through the buffer, as a vfs.File may alter what it is given, and an owner may be reading this.
			for part := range slices.Chunk(e.inline, w.Size()) {
				_, _ = w.Write(part) // Flush returns the first error
			}
		}
		return w.Flush()
	}
	segment := s.takeSpare(size)
	write := fsutil.Overwrite
	if segment == 0 {
		segment, write = name, fsutil.WriteFile
	}
	if err := write(s.disk, s.path(segment), fill); err != nil {
		return err
	}
	var offset int64
	for _, e := range entries {
		e.place, e.inline = place{segment, offset, int64(len(e.inline))}, nil
		offset += headerBytes + e.Size
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread[segment] = len(entries)
	s.sizes[segment] = max(s.sizes[segment], size)
	s.stale = 0
	return nil
}

// takeSpare returns a consumed segment of about that size, or 0.
func (s *segments) takeSpare(size int64) (segment uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fits := func(spare uint64) bool { return s.sizes[spare] <= 2*size && size <= 2*s.sizes[spare] }
	if i := slices.IndexFunc(s.spares, fits); i >= 0 {
		segment = s.spares[i]
		s.spares = slices.Delete(s.spares, i, i+1)
	}
	return segment
}

func (e *entry) checksum(data []byte) uint32 {
	return crc32.Update(uint32(e.sequence), castagnoli, data)
}

func segmentFormat(path string) codec.Format {
	return codec.Format{Name: "segment " + path, Version: 1}
}

// read returns a message, using buf if the message is in a segment.
func (s *segments) read(e entry, buf *[]byte) ([]byte, error) {
	if e.Segment == 0 {
		return e.inline, nil
	}
	data, err := s.readFile(e, buf)
	return data, pebbledb.Damage(err)
}

func (s *segments) readFile(e entry, buf *[]byte) ([]byte, error) {
	path := s.path(e.Segment)
	file, err := s.disk.Open(path)
	if err != nil {
		return nil, err
	}
	*buf = slices.Grow((*buf)[:0], int(headerBytes+e.Size))[:headerBytes+e.Size]
	_, err = file.ReadAt(*buf, e.Offset)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("segment %s: %w", path, err)
	}
	body, err := segmentFormat(path).Open(*buf)
	if err != nil {
		return nil, err
	}
	if binary.BigEndian.Uint32(body) != e.checksum(body[4:]) {
		return nil, segmentFormat(path).Damaged()
	}
	return body[4:], nil
}

// release gives up the segments that these entries were the last of.
func (s *segments) release(entries []*entry) {
	var empty []uint64
	s.mu.Lock()
	for _, e := range entries {
		if e.Segment == 0 {
			continue
		}
		s.unread[e.Segment]--
		if s.unread[e.Segment] == 0 {
			delete(s.unread, e.Segment)
			s.spares = append(s.spares, e.Segment)
		}
	}
	if len(entries) > 0 {
		s.stale++
	}
	spareBytes := int64(0)
	idle := len(s.unread) == 0 || s.stale > staleReleases
	for i, spare := range slices.Backward(s.spares) {
		spareBytes += s.sizes[spare]
		if spareBytes > mostSpareBytes || idle || s.sizes[spare] == 0 {
			empty, s.spares = append(empty, spare), slices.Delete(s.spares, i, i+1)
			delete(s.sizes, spare)
		}
	}
	s.mu.Unlock()
	for some := range slices.Chunk(empty, len(empty)/removers+1) {
		s.removing.Go(func() {
			for _, segment := range some {
				_ = s.disk.Remove(s.path(segment)) // the next Open sweeps what stays
			}
		})
	}
}

// sweep deletes the segments of commits that never happened or were all consumed.
func (s *segments) sweep() error {
	if err := fsutil.MkdirAll(s.disk, s.dir); err != nil {
		return err
	}
	names, err := s.disk.List(s.dir)
	for _, name := range names {
		if segment, notOurs := strconv.ParseUint(name, 16, 64); notOurs == nil && s.unread[segment] == 0 {
			err = errors.Join(err, s.disk.Remove(s.disk.PathJoin(s.dir, name)))
		}
	}
	return err
}
