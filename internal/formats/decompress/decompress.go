// Package decompress turns a file's bytes into the text that package parse reads: it
// undoes compression and encodings, and writes Parquet as JSON Lines.
//
// The text does not depend on the fields that a workflow reads, since files are known
// by their text. Damage is an error, never an early end.
package decompress

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"

	"example.com/weir/internal/formats/parquet"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record/registry"
	"example.com/weir/profiles"
)

const (
	defaultMaxExpansion = 500
	freeBytes           = 64 << 20 // that any file may expand to
	maxWindowBytes      = 128 << 20
)

// Text is a file's content: UTF-8, or for BER its bytes.
type Text struct {
	io.Reader
	// Kind is the format to read it in. It is empty if neither the settings nor the name say.
	Kind      string
	Generated bool // it is JSON Lines made from another format
	Tabular   bool // from one with fixed columns
	Decoded   bool // it was in another encoding
	AsIs      bool // it is the file's bytes, less any byte order mark
	closers   []func()

	// Tables, if it is set before the first Read, is shown the rows of a flat Parquet file, on another goroutine.
	Tables func(*parse.Table)
}

// ApplyTo copies what opening the file has shown into the settings for parsing it.
func (t *Text) ApplyTo(s *parse.Settings) {
	s.Kind = t.Kind
	s.Generated = t.Generated
	s.Tabular = t.Tabular
	s.Decoded = t.Decoded
}

func (t *Text) showTable(table *parse.Table) {
	if t.Tables != nil {
		t.Tables(table)
	}
}

// Close frees what reading needed. It leaves the file open.
func (t *Text) Close() {
	for _, closer := range t.closers {
		closer()
	}
}

// Open starts to read a file. The name's extensions give its compression and, unless f does, its format.
func Open(name string, file io.ReaderAt, size int64, f *profiles.Format) (*Text, error) {
	buffered := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, 64<<10)))
	t := &Text{Reader: buffered, Kind: f.Kind}
	inner, packing, err := t.decompress(name, file, size)
	if err != nil {
		return nil, explain(packing, err)
	}
	t.Kind = cmp.Or(t.Kind, parse.KindOf(inner))
	if t.Kind == "parquet" {
		if packing != "" {
			t.Close()
			return nil, fmt.Errorf("a Parquet file cannot be read inside %s; unpack it", packing)
		}
		t.Tabular = true
		t.generate(func(lines io.Writer) error {

			return parquet.ToJSONLines(lines, file, size, f.MaxRecordBytes, t.showTable)
		})
	}
	t.AsIs = packing == "" && !t.Generated
	if !t.AsIs {
		times := cmp.Or(f.MaxExpansion, defaultMaxExpansion)
		limit := max(freeBytes, size*int64(times))
		t.Reader = &boundedReader{Reader: t.Reader, packing: packing, times: times, left: limit}
	}
	if convert := registry.Formats.Get(t.Kind); convert != nil {
		content := t.Reader
		t.generate(func(lines io.Writer) error { return convert(content, lines) })
	} else if !parse.IsBinary(t.Kind) && !t.Generated {
		if err := t.decode(f.Encoding); err != nil {
			t.Close()
			return nil, err
		}
	}
	return t, nil
}

// decompress returns the name of what is inside, and what it was packed with.
func (t *Text) decompress(name string, file io.ReaderAt, size int64) (inner, packing string, err error) {
	inner = strings.TrimSuffix(name, path.Ext(name))
	switch strings.ToLower(path.Ext(name)) {
	case ".gz":
		t.Reader, err = gzip.NewReader(t.Reader)
		return inner, "gzip", err
	case ".zst", ".zstd":
		d, err := zstd.NewReader(t.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		if err == nil && size == 0 {
			err = io.ErrUnexpectedEOF
		}
		t.Reader, t.closers = d, append(t.closers, d.Close)
		return inner, "zstd", err
	case ".zip":
		member, err := onlyMember(file, size)
		if err != nil {
			return "", "zip", err
		}
		t.Reader, err = member.Open() // its Close only hands a buffer back
		return member.Name, "zip", err
	}
	return name, "", nil
}

// onlyMember returns the one file in a zip.
func onlyMember(file io.ReaderAt, size int64) (member *zip.File, err error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, err
	}
	for _, f := range archive.File {
		switch {
		case f.FileInfo().IsDir() || strings.HasPrefix(path.Base(f.Name), "."): // such as those that a Mac adds
		case member != nil:
			return nil, fmt.Errorf("the zip holds more than one file, such as %q and %q; "+
				"unpack it, so that each is collected and audited by itself", member.Name, f.Name)
		case f.Flags&1 != 0:
			return nil, errors.New("the zip is encrypted; unpack it")
		default:
			member = f
		}
	}
	if member == nil {
		return nil, errors.New("the zip holds no file")
	}
	return member, nil
}

// generate replaces the text with the JSON Lines that write produces, in a goroutine of its own.
func (t *Text) generate(write func(lines io.Writer) error) {
	lines, w := io.Pipe()
	done := make(chan struct{})
	var closed atomic.Bool
	begun := make(chan struct{})
	begin := sync.OnceFunc(func() { close(begun) })
	go func() {
		defer close(done)
		<-begun
		if closed.Load() {
			return
		}
		err := registry.Guard(func() error { return write(w) })
		if err != nil { // in words, so that an EOF is not taken for the end
			err = errors.New(err.Error())
		}
		_ = w.CloseWithError(err) // never fails
	}()
	t.Reader = readerFunc(func(p []byte) (int, error) {
		begin() // so that a text which is only opened costs nothing
		return lines.Read(p)
	})
	t.Kind = "jsonl"
	t.Generated = true
	t.AsIs = false
	t.closers = slices.Insert(t.closers, 0, func() {
		_ = lines.Close() // never fails
		closed.Store(true)
		begin()
		<-done
	})
}

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// boundedReader stops a file that expands without bound, and explains the errors of decompressing.
type boundedReader struct {
	io.Reader
	packing string
	times   int
	left    int64
}

func (e *boundedReader) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	e.left -= int64(n)
	if e.left < 0 {
		return 0, fmt.Errorf(
			"the file expands to over %d times its size; if that is right, raise collect.max_expansion", e.times)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = explain(e.packing, err)
	}
	return n, err
}

// explain rewords a decompressor's error, so that it names the likely cause and the remedy.
func explain(packing string, err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("the %s file is truncated; it is tried again in every batch until it is whole", packing)
	case errors.Is(err, gzip.ErrHeader):
		return errors.New("the name ends in .gz, but this is not gzip, or other data follows the gzip")
	case errors.Is(err, zstd.ErrMagicMismatch):
		return errors.New("the name ends in .zst, but this is not zstd, or other data follows the zstd")
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return errors.New("the zstd file needs a window of over 128 MiB; compress it again without --long")
	case errors.Is(err, zip.ErrFormat):
		return errors.New("the zip file is truncated, or is no zip; it is tried again in every batch")
	}
	return err
}
