package parse

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

var errNotUTF8 = errors.New("the text is not UTF-8, or not valid in the encoding that was given; " +
	"if the file is in another encoding set collect.encoding, such as windows-1252")

var byteOrderMark = []byte("\uFEFF")

// Record is one record's text. It is valid until the next is read.
type Record struct {
	Line  int64
	Raw   []byte
	Cells [][]byte // one for each of the layout's columns, or fewer if the rest have no name
	// Err is why the record cannot be read, and Cut that Raw is only its start.
	Err error
	Cut bool
}

// Scanner reads the records of blocks of one file. It passes over blank rows.
type Scanner struct {
	Record
	layout         *Layout
	maxRecordBytes int
	csv, other     csvSplitter // other is for CellsWithTrim
	framer         framer      // nil for CSV and JSON Lines
	splitter       splitter    // nil for CSV
	binary         bool
	at             cursor
	shown          []byte       // a binary record in hex, or one of Avro as JSON
	avro           *avroDecoder // nil for any other format

	block    []byte
	data     []byte // what is left of it
	nextLine int64
	oversize bool
	// Whether all of the block is UTF-8, and whether it has any spaces, once that has been asked.
	valid, spaces answer
	untilQuote    int // bytes of data before the first quote
	unnamed       []int
	// A full row that starts with such a byte is not blank, a header or a total.
	startsRecord [256]bool
	indexes      bool // the layout suits a csvIndex
	index        *csvIndex
}

type answer struct{ known, yes bool }

func (s *Scanner) isValid() bool {
	if !s.valid.known {
		// A record with no line end can stop inside a character, so each is checked by itself.
		s.valid = answer{true, s.binary || (s.layout.Unbroken == 0 && utf8.Valid(s.block))}
	}
	return s.valid.yes
}

func (s *Scanner) hasSpaces() bool {
	if !s.spaces.known {
		s.spaces = answer{true, hasSpaces(s.block, s.layout.Delimiter)}
	}
	return s.spaces.yes
}

// NewScanner returns a scanner for a file that Prescan has read.
func NewScanner(layout *Layout, maxRecordBytes int) *Scanner {
	s := &Scanner{
		layout: layout, maxRecordBytes: maxRecordBytes, framer: newFramer(layout), splitter: newSplitter(layout),
	}
	s.binary = IsBinary(layout.Kind)
	if a, isAvro := s.splitter.(*avroSplitter); isAvro {
		s.avro = &a.avroDecoder
	}
	if s.splitter != nil {
		return s
	}
	s.csv, s.other = newCSVSplitter(layout), newCSVSplitter(layout)
	for i, name := range layout.Columns {
		if name == "" {
			s.unnamed = append(s.unnamed, i)
		}
	}
	s.indexes = len(s.unnamed) == 0 && len(layout.Columns) > 0 && layout.Escape == 0 && !layout.Padded &&
		!layout.Sheet && layout.Delimiter != ' ' && len(layout.Columns) >= layout.HeaderCells
	for c := byte('"' + 1); c < utf8.RuneSelf && len(s.unnamed) == 0 && len(layout.Columns) > 0; c++ {
		s.startsRecord[c] = c != layout.Delimiter && !startsTotal(c) &&
			c|0x20 != layout.Columns[0][0]|0x20 && (len(layout.Header) == 0 || c != layout.Header[0])
	}
	for c := '\r' + 1; layout.Exact && c < 256; c++ {
		s.startsRecord[c] = true
	}
	return s
}

// Reset starts on a block, whose text is data.
func (s *Scanner) Reset(block Block, data []byte) {
	s.block, s.data = data, data
	s.nextLine = block.Line
	s.oversize = block.Oversize
	s.untilQuote = -1
	s.valid, s.spaces = answer{}, answer{}
	if s.index != nil {
		s.index.text = nil
	}
	s.at = cursor{offset: block.Offset, line: block.Line, last: block.Last, open: append(s.at.open[:0], block.Open...)}
}

// Scan reads the next record, and reports whether there was one.
func (s *Scanner) Scan() bool {
	found := s.scan()
	if found && s.avro != nil && !s.Cut {
		s.shown = s.avro.appendShown(s.shown[:0], s.Raw)
		s.Raw = s.shown
	}
	return found
}

// scan is Scan, but leaves a record of Avro as its line.
func (s *Scanner) scan() bool {
	if s.framer != nil {
		return s.scanFramed()
	}
	for len(s.data) > 0 {
		s.Line = s.nextLine
		s.Err = nil
		s.Cut = false
		size := len(s.data)
		if end := bytes.IndexByte(s.data, s.layout.Newline); end >= 0 && !s.oversize {
			size = end + 1
		}
		var blank bool
		switch {
		case s.oversize:
			s.take(size)
		case s.splitter != nil:
			s.take(size)
			s.Raw = bytes.TrimPrefix(s.Raw, byteOrderMark) // where files were joined
			blank = len(bytes.TrimSpace(s.Raw)) == 0
			if !blank && len(s.Raw) <= s.maxRecordBytes {
				s.Cells, s.Err = s.splitter.split(s.Raw)
			}
		default:
			blank = s.scanCSV(size)
			if s.Err != nil {
				s.suggestEscape()
			}
		}
		switch {
		case blank:
			continue
		case s.oversize || len(s.Raw) > s.maxRecordBytes:
			s.Raw, s.Cut = s.Raw[:min(len(s.Raw), excerptBytes)], s.oversize || len(s.Raw) > excerptBytes
			s.Err = tooLarge(s.maxRecordBytes)
		case !s.isValid() && !utf8.Valid(s.Raw):
			s.Err = errNotUTF8
		}
		return true
	}
	return false
}

func tooLarge(maxRecordBytes int) error {
	return fmt.Errorf("the record is larger than the limit of %s; to read it raise collect.max_record_size",
		humanize.Bytes(uint64(maxRecordBytes)))
}

// take makes the next bytes of the block the current record.
func (s *Scanner) take(size int) {
	s.Raw = trimNewline(s.data[:size])
	s.data = s.data[size:]
	s.nextLine++
	s.untilQuote -= size
}

func trimNewline(line []byte) []byte {
	for n := len(line); n > 0 && (line[n-1] == '\n' || line[n-1] == '\r'); n-- {
		line = line[:n-1]
	}
	return line
}
