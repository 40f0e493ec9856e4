package collector

import (
	"bytes"
	"os"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
)

// Less than this is made again sooner than it is written and read.
const leastSpooledBytes = 256 << 10

// spool keeps what the prescan has made of packed files, so that a batch unpacks each just once.
// It is only a cache, found by content: what does not fit, or is lost in a crash, is unpacked again.
// It is safe for concurrent use, and a nil one keeps nothing.
type spool struct {
	dir string

	mu         sync.Mutex
	file       *os.File
	used, most int64
	blocks     map[extent]extent // by the size and the hash of a block
	tables     map[source.Content]*spooledTables
}

// extent is where some bytes lie in the file.
type extent struct {
	offset int64
	size   int
	hash   uint64
}

// spooledTables is the rows of a Parquet file, or those of them that were kept.
type spooledTables struct {
	names []string
	parts []spooledTable // in order
	// endLine follows the file's last.
	endLine int64
}

type spooledTable struct {
	extent
	line, endLine int64
}

// write reports false if there is no room.
func (s *spool) write(data []byte, hash uint64) (extent, bool) {
	s.mu.Lock()
	if s.blocks == nil {
		s.blocks, s.tables = map[extent]extent{}, map[source.Content]*spooledTables{}
		if file, err := fsutil.Scratch(s.dir); err == nil { // or else there is no room
			s.file, s.most = file, fsutil.FreeBytes(file)/4
		}
	}
	file, e := s.file, extent{s.used, len(data), hash}
	s.used += int64(len(data))
	fits := s.used <= s.most
	s.mu.Unlock()
	if fits {
		_, err := file.WriteAt(data, e.offset)
		fits = err == nil
	}
	return e, fits
}

// read appends an extent, and reports whether it is as it was written.
func (s *spool) read(dst []byte, e extent) ([]byte, bool) {
	s.mu.Lock()
	file := s.file
	s.mu.Unlock()
	start := len(dst)
	dst = slices.Grow(dst, e.size)[:start+e.size]
	_, err := file.ReadAt(dst[start:], e.offset)
	return dst, err == nil && xxh3.Hash(dst[start:]) == e.hash
}

// watch has a prescan keep a text. It returns what to call with the text's content, once it is all read.
func (s *spool) watch(text *source.Text, settings *parse.Settings) (done func(source.Content)) {
	if s == nil || text.AsIs || text.File == nil {
		return func(source.Content) {}
	}
	var tables spooledTables
	var hasTables atomic.Bool
	var packer record.Packer
	var packed []byte
	text.Tables = func(t *parse.Table) {
		if !hasTables.Swap(true) {
			tables.names = t.Names()
		}
		packed = t.Pack(packed[:0], &packer)
		if e, ok := s.write(packed, xxh3.Hash(packed)); ok {
			line := t.Chunk.Lines[0]
			tables.parts = append(tables.parts, spooledTable{e, line, line + int64(t.Chunk.Len)})
		}
	}
	settings.Keep = func(b parse.Block, data []byte) {
		if text.Tabular {
			tables.endLine = max(tables.endLine, b.Line+int64(bytes.Count(data, []byte{'\n'})))
		}
		if hasTables.Load() || (b.Offset < leastSpooledBytes && b.Size < leastSpooledBytes) {
			return
		}
		if e, ok := s.write(data, b.Hash); ok {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.blocks[extent{size: b.Size, hash: b.Hash}] = e
		}
	}
	return func(content source.Content) {
		if hasTables.Load() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.tables[content] = &tables
		}
	}
}

// blockAt returns where a block's text is, if it was kept.
func (s *spool) blockAt(b parse.Block) (e extent, kept bool) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		e, kept = s.blocks[extent{size: b.Size, hash: b.Hash}]
	}
	return e, kept
}

// tablesOf returns nil if none of a file's were kept.
func (s *spool) tablesOf(f *catalog.File) *spooledTables {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tables[f.Content]
}

// covering returns the tables with the lines from one up to another, or nil if any of those is missing.
func (t *spooledTables) covering(line, endLine int64) []spooledTable {
	first := sort.Search(len(t.parts), func(i int) bool { return t.parts[i].endLine > line })
	for end := first; end < len(t.parts) && t.parts[end].line <= line; end++ {
		line = t.parts[end].endLine
		if line >= endLine {
			return t.parts[first : end+1]
		}
	}
	return nil
}

// drop frees it all. Nothing may be reading it.
func (s *spool) drop() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if file := s.file; file != nil {
		go func() { _ = file.Close() }() // which takes a while, and has nothing that is needed
	}
	s.file, s.used, s.most, s.blocks, s.tables = nil, 0, 0, nil, nil
}
