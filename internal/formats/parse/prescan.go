package parse

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"

	"example.com/weir/internal/base/suggest"
)

const (
	// BlockBytes is the usual size of a block.
	BlockBytes = 1 << 20
	// This much of an oversize record is kept, to tell which it was.
	excerptBytes = 1024
	// Every line of a block may become a reject, which takes far more memory than the line.
	maxBlockLines = 1 << 15
)

var prescanBuffers = sync.Pool{New: func() any { return new([BlockBytes]byte) }}

// window is the part of a file that Prescan has read and not yet passed.
type window struct {
	reader  io.Reader
	buf     []byte
	data    []byte
	eof     bool
	offset  int64
	line    int64
	newline byte
	keep    func(Block, []byte)
}

// fill reads until the window holds size bytes or the file ends.
func (w *window) fill(size int) error {
	if size > len(w.buf) {
		w.buf = make([]byte, size)
	}
	n := copy(w.buf, w.data)
	// Not io.ReadFull, which could not tell a truncated archive from a short file.
	for n < size && !w.eof {
		read, err := w.reader.Read(w.buf[n:size])
		n, w.eof = n+read, errors.Is(err, io.EOF)
		if err != nil && !w.eof {
			return err
		}
	}
	w.data = w.buf[:n]
	return nil
}

// pass drops bytes from the front of the window, and counts their lines.
func (w *window) pass(n int) { w.passLines(n, bytes.Count(w.data[:n], []byte{w.newline})) }

func (w *window) passLines(n, lines int) {
	w.data, w.offset, w.line = w.data[n:], w.offset+int64(n), w.line+int64(lines)
}

// block describes the bytes at the front of the window as a block.
func (w *window) block(size int) Block {
	b := Block{Offset: w.offset, Size: size, Line: w.line, Hash: xxh3.Hash(w.data[:size])}
	if w.keep != nil {
		w.keep(b, w.data[:size])
	}
	return b
}

// Prescan reads a file's text to its end. The blocks cover the records from the
// offset from, which must be the end of a line. An *Error rejects the file.
func Prescan(text io.Reader, s Settings, from int64) (Layout, []Block, error) {
	buf := prescanBuffers.Get().(*[BlockBytes]byte)
	defer prescanBuffers.Put(buf)
	return prescan(&window{reader: text, buf: buf[:], line: 1, keep: s.Keep}, s, from, BlockBytes)
}

func prescan(w *window, s Settings, from int64, blockBytes int) (Layout, []Block, error) {
	if err := w.fill(BlockBytes); err != nil {
		return Layout{}, nil, err
	}
	layout, start, err := readLayout(w.data, w.eof, s)
	if err != nil {
		return Layout{}, nil, err
	}
	w.newline = layout.Newline
	if s.Kind == "avro" && s.Schemas == nil {
		w.line-- // a file's schema has a line of the text, and its records count from 1
	}
	inspect := formatOf(s.Kind).inspector(&layout, s)
	var blocks []Block
	if f := newFramer(&layout); f != nil {
		blocks, err = w.cutFramed(f, inspect, from, blockBytes, s.MaxRecordBytes)
	} else {
		blocks, err = w.cutLines(&layout, inspect, max(from, int64(start)), blockBytes, s.MaxRecordBytes)
	}
	if err == nil {
		err = inspect.finish()
	}
	return layout, blocks, err
}

// cutLines cuts a file whose records are lines into blocks, from the offset from.
func (w *window) cutLines(
	layout *Layout, inspect inspector, from int64, blockBytes, maxRecordBytes int,
) (blocks []Block, err error) {
	for w.offset < from && len(w.data) > 0 && err == nil {
		w.pass(int(min(from-w.offset, int64(len(w.data)))))
		err = w.fill(BlockBytes)
	}
	for err == nil && len(w.data) > 0 {
		var size int
		if size, err = w.wholeRecords(layout, blockBytes, maxRecordBytes); err != nil {
			break
		}
		if size > 0 {
			size, lines := w.limitLines(layout, size)
			blocks, err = append(blocks, w.block(size)), inspect.visit(w.data[:size], w.line)
			w.passLines(size, lines)
		} else {
			excerpt := w.block(min(len(w.data), excerptBytes))
			excerpt.Oversize = true
			blocks, err = append(blocks, excerpt), w.skipOversize(layout, maxRecordBytes)
		}
		err = errors.Join(err, w.fill(max(BlockBytes, len(w.data))))
	}
	return blocks, err
}

// wholeRecords returns the size of the next block, or 0 if its first record is
// still not complete beyond the limit.
func (w *window) wholeRecords(layout *Layout, blockBytes, maxRecordBytes int) (int, error) {
	limit := max(blockBytes, maxRecordBytes+len("\r\n"))
	for size := blockBytes; ; size = min(2*size, limit) {
		if size > len(w.data) {
			if err := w.fill(size); err != nil {
				return 0, err
			}
		}
		if w.eof && len(w.data) <= size {
			return len(w.data), nil
		}
		if end := lastBoundary(layout, w.data[:size]); end > 0 || size == limit {
			return end, nil
		}
	}
}

// limitLines halves a block's size until it has no more than maxBlockLines.
func (w *window) limitLines(layout *Layout, size int) (limited, lines int) {
	for {
		lines = bytes.Count(w.data[:size], []byte{w.newline})
		if lines <= maxBlockLines {
			return size, lines
		}
		half := lastBoundary(layout, w.data[:size/2])
		if half == 0 {
			return size, lines
		}
		size = half
	}
}

// skipOversize passes a line without holding it. If a quote is open where the line
// ends, the lines that follow may be records or one cell's text, and nothing tells which.
func (w *window) skipOversize(layout *Layout, maxRecordBytes int) error {
	line, quotes := w.line, 0
	if layout.Escape != 0 { // which may stand before any quote or line end
		return errorf(line, "%v", tooLarge(maxRecordBytes))
	}
	for len(w.data) > 0 {
		end := bytes.IndexByte(w.data, w.newline) + 1
		size := end
		if end == 0 {
			size = len(w.data)
		}
		quotes += bytes.Count(w.data[:size], []byte{'"'})
		w.pass(size)
		if end > 0 {
			break
		}
		if err := w.fill(BlockBytes); err != nil {
			return err
		}
	}
	if layout.Kind == "csv" && quotes%2 == 1 {
		return errorf(line, "a quote that opens here is still open after %s, the most that a record can be; "+
			"close it, or raise collect.max_record_size", humanize.Bytes(uint64(maxRecordBytes)))
	}
	return nil
}

// readLayout reads the top of a file, and returns where its records start.
func readLayout(top []byte, eof bool, s Settings) (Layout, int, error) {
	layout := Layout{Kind: s.Kind, Newline: '\n', PadShortRows: s.PadShortRows}
	f := formatOf(s.Kind)
	if f.binary {
		layout.Newline = 0
		_, err := f.readTop(&layout, top, eof, s)
		return layout, 0, cmp.Or(err, layout.setColumns(s))
	}
	first := top
	if end := firstLineEnd(top, s.Kind); end >= 0 {
		first = top[:end]
		if !bytes.HasPrefix(bytes.TrimLeft(top[end:], "\r"), []byte{'\n'}) {
			layout.Newline = '\r'
		}
	}
	if bytes.IndexByte(first, 0) >= 0 {
		return layout, 0, errorf(1, "this is not %s text: it holds zero bytes; "+
			"if it is compressed, end its name in .gz, .zst, .bz2, .zip or .tar, "+
			"and if it is UTF-16, set collect.encoding", s.Kind)
	}
	var start int
	var err error
	if f.readTop != nil {
		start, err = f.readTop(&layout, top, eof, s)
	}
	if s.Kind == "csv" { // whose header has given the columns
		return layout, start, err
	}
	return layout, start, cmp.Or(err, layout.setColumns(s))
}

// setColumns takes the columns from the workflow file, for any format but CSV.
// Where records name their own cells, the columns are those that fields are read from.
func (l *Layout) setColumns(s Settings) error {
	if declare := formatOf(l.Kind).declare; declare != nil {
		return declare(l, s)
	}
	l.Columns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Wanted, s.Optional))))
	if l.Kind == "xml" {
		return l.setPaths(s)
	}
	return nil
}

// checkDeclared refuses a field whose column is not declared under that key of the workflow file.
func (l *Layout) checkDeclared(s Settings, key string) error {
	if name := firstMissing(l.Columns, s.Wanted); name != "" {
		return errorf(0, "%q is not among the %s; the nearest is %q", name, key, suggest.Nearest(name, l.Columns))
	}
	return nil
}

// firstLineEnd returns where the first line ends, or -1. It passes over a line break in a quoted name,
// which may be of another kind than those between rows.
func firstLineEnd(top []byte, kind string) int {
	quoted := false
	for i, c := range top {
		quoted = quoted != (c == '"' && kind == "csv")
		if !quoted && (c == '\r' || c == '\n') {
			return i
		}
	}
	return bytes.IndexAny(top, "\r\n")
}
