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

	"example.com/weir/internal/durable"
	"example.com/weir/internal/stored"
	"example.com/weir/internal/txlog"
)

// In a segment each message is a version byte, a CRC-32C and the data.
const headerBytes = 1 + 4

// Commits that send less than this keep their messages in the index, and so
// need one sync instead of three.
const inlineBytes = 64 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// segments is the folder of segment files. Each is named by the sequence number
// of its first message, and never changes.
type segments struct {
	disk vfs.FS
	dir  string

	mu     sync.Mutex
	unread map[uint64]int // messages left, by segment
}

func (s *segments) path(segment uint64) string {
	return s.disk.PathJoin(s.dir, fmt.Sprintf("%016x", segment))
}

// write makes messages ready for the index, numbering them from first.
func (s *segments) write(first uint64, messages []txlog.Message) ([]entry, error) {
	entries := make([]entry, len(messages))
	var size int64
	for i, m := range messages {
		entries[i] = entry{sequence: first + uint64(i), place: place{first, size, int64(len(m.Data))}}
		size += headerBytes + int64(len(m.Data))
	}
	if size < inlineBytes {
		for i, m := range messages {
			entries[i].place, entries[i].inline = place{}, slices.Clone(m.Data)
		}
		return entries, nil
	}
	err := durable.WriteFile(s.disk, s.path(first), func(file io.Writer) error {
		w := bufio.NewWriter(file)
		for _, m := range messages {
			header := binary.BigEndian.AppendUint32([]byte{segmentFormat("").Version}, crc32.Checksum(m.Data, castagnoli))
			_, _ = w.Write(header) // Flush returns the first error
			_, _ = w.Write(m.Data)
		}
		return w.Flush()
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread[first] = len(entries)
	return entries, nil
}

func segmentFormat(path string) stored.Format {
	return stored.Format{Name: "segment " + path, Version: 1}
}

// read returns a message, using buf if the message is in a segment.
func (s *segments) read(e entry, buf *[]byte) ([]byte, error) {
	if e.Segment == 0 {
		return e.inline, nil
	}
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
	if binary.BigEndian.Uint32(body) != crc32.Checksum(body[4:], castagnoli) {
		return nil, segmentFormat(path).Damaged()
	}
	return body[4:], nil
}

// release deletes the segments that these entries were the last of.
func (s *segments) release(entries []entry) {
	var empty []uint64
	s.mu.Lock()
	for _, e := range entries {
		if e.Segment == 0 {
			continue
		}
		if s.unread[e.Segment]--; s.unread[e.Segment] == 0 {
			delete(s.unread, e.Segment)
			empty = append(empty, e.Segment)
		}
	}
	s.mu.Unlock()
	for _, segment := range empty {
		_ = s.disk.Remove(s.path(segment)) // the next Open sweeps what stays
	}
}

// sweep deletes the segments of commits that never happened or were all consumed.
func (s *segments) sweep() error {
	if err := durable.MkdirAll(s.disk, s.dir); err != nil {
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
