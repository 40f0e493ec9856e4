package parse

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// framer cuts a file into segments, some of which hold a record. The prescan and the
// scanner use the same one, so they agree on where records are.
type framer interface {
	// next returns the segment at the start of data. Its size is 0 if data is not
	// final and the segment may go on; the cursor is then unchanged. An error rejects the file.
	next(data []byte, final bool, at *cursor) (segment, error)
}

// segment is a stretch of a file: a record, or what lies between two.
type segment struct {
	size   int
	record []byte // nil if it holds none
	err    error  // rejects the record
}

// splitter picks the cells out of a record.
type splitter interface {
	split(record []byte) ([][]byte, error)
}

// errNoRecord is what a splitter returns for a header, a trailer or the like.
var errNoRecord = errors.New("this is no record")

// cursor is a place between two segments.
type cursor struct {
	offset, line int64
	last         int64   // the position of the record before
	open         []int64 // what the framer has entered
}

// position is where the next record is reported. No two may share one, so records
// that share a line, or that are in a file with no lines, are numbered on.
func (c *cursor) position() int64 { return max(c.line, c.last+1) }

// pass moves the cursor past a segment, which is at the start of data.
func (c *cursor) pass(p segment, data []byte, newline byte) {
	if p.record != nil {
		c.last = c.position()
	}
	c.offset += int64(p.size)
	if newline != 0 {
		c.line += int64(bytes.Count(data[:p.size], []byte{newline}))
	}
}

// newFramer returns nil if each record of the file is a line.
func newFramer(l *Layout) framer {
	if l.Single {
		return wholeFramer{}
	}
	if build := formatOf(l.Kind).framer; build != nil {
		return build(l)
	}
	return nil
}

// newSplitter returns nil for CSV.
func newSplitter(l *Layout) splitter {
	if build := formatOf(l.Kind).splitter; build != nil {
		return build(l)
	}
	return nil
}

// wholeFramer takes all of a block for one record.
type wholeFramer struct{}

func (wholeFramer) next(data []byte, _ bool, _ *cursor) (segment, error) {
	if isBlank(data) {
		return segment{size: len(data)}, nil
	}
	return segment{size: len(data), record: trimNewline(data)}, nil
}

// cutFramed cuts a file into blocks by its framer, and returns those after the offset from. It starts at
// the top all the same, as a framer must know what it is inside.
func (w *window) cutFramed(
	f framer, inspect inspector, from int64, blockBytes, maxRecordBytes int,
) (blocks []Block, err error) {
	const lookahead = 16 // that a framer may need, to see that a record has ended
	limit := max(maxRecordBytes, BlockBytes) + lookahead
	at, before := cursor{line: 1}, cursor{}
	for want := blockBytes; len(w.data) > 0; {
		data, final := w.data[:min(want, len(w.data))], w.eof && len(w.data) <= want
		if old := from - at.offset; old > 0 && old <= int64(len(data)) {
			data, final = data[:old], true // it is cut as it was when the file ended there
		}
		start, size, records := at, 0, 0
		start.open = slices.Clone(at.open)
		for size < len(data) && size < blockBytes && records < maxBlockLines {
			before.offset = at.offset
			before.line = at.line
			before.open = append(before.open[:0], at.open...)
			p, err := f.next(data[size:], final, &at)
			if err == nil && (len(p.record) > maxRecordBytes || (p.size == 0 && len(data)-size > limit)) {
				err = tooLarge(maxRecordBytes)
			}
			if err != nil {
				return nil, errorf(at.position(), "%v", err)
			}
			if p.size == 0 {
				break
			}
			if p.record != nil {
				records, err = records+1, inspect.visit(p.record, at.position())
			} else if outside, ok := inspect.(outsideInspector); ok {
				err = outside.visitOutside(data[size:][:p.size], &before)
			}
			if err != nil {
				return nil, err
			}
			at.pass(p, data[size:], w.newline)
			size += p.size
		}
		if records > 0 && start.offset >= from {
			block := w.block(size)
			block.Line = start.line
			block.Last = start.last
			block.Open = start.open
			blocks = append(blocks, block)
		}
		w.pass(size)
		if size > 0 {
			want = blockBytes
		} else {
			want = min(2*want, limit+1)
		}
		if want > len(w.data) {
			if err := w.fill(max(want, BlockBytes)); err != nil {
				return nil, err
			}
		}
	}
	if len(at.open) > 0 {
		return nil, errorf(at.position(), "%v", errTruncated)
	}
	return blocks, nil
}

var errTruncated = errors.New(
	"the file ends inside a value, so it is cut short or damaged; it is tried again in every batch")

// scanFramed is Scan for a file that has a framer.
func (s *Scanner) scanFramed() bool {
	for len(s.data) > 0 {
		p, err := s.framer.next(s.data, true, &s.at)
		if err != nil { // the prescan would have met it, so this is not the block that it saw
			p = segment{size: len(s.data), record: s.data, err: err}
		}
		s.Line = s.at.position()
		s.Raw = p.record
		s.Err = p.err
		s.Cut = false
		s.at.pass(p, s.data, s.layout.Newline)
		s.data = s.data[p.size:]
		if p.record == nil {
			continue
		}
		if s.binary {
			p.record = s.showInHex()
		}
		if s.Err == nil {
			s.Cells, s.Err = s.splitter.split(p.record)
		}
		switch {
		case errors.Is(s.Err, errNoRecord):
			continue
		case !s.isValid() && !utf8.Valid(s.Raw):
			s.Err = errNotUTF8
		}
		return true
	}
	return false
}

// showInHex leaves Raw as text that can be listed and corrected, and returns the bytes.
func (s *Scanner) showInHex() (binary []byte) {
	if !s.layout.Single {
		s.shown = hex.AppendEncode(s.shown[:0], s.Raw)
		binary, s.Raw = s.Raw, s.shown
		return binary
	}
	binary, err := hex.AppendDecode(nil, bytes.Join(bytes.Fields(s.Raw), nil))
	if err != nil {
		s.Err = fmt.Errorf("a BER record is written in hex: %w", err)
	}
	return binary
}
