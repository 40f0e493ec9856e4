// Package decompress turns a file's bytes into the text that package parse reads: it
// undoes compression and encodings, writes Parquet as JSON Lines and a workbook's sheet as CSV, and gives
// each Avro record a line.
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
	"slices"
	"sync"
	"sync/atomic"

	"example.com/weir/internal/formats/avro"
	"example.com/weir/internal/formats/parquet"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/formats/xlsx"
	"example.com/weir/internal/record/registry"
	"example.com/weir/profiles"
)

// Text is a file's content: UTF-8, or for BER its bytes.
type Text struct {
	io.Reader
	// Kind is the format to read it in. It is empty if neither the settings nor the name say.
	Kind      string
	Generated bool // it is made from another format
	Tabular   bool // from one with fixed columns
	Sheet     bool // from a workbook
	Decoded   bool // it was in another encoding
	AsIs      bool // it is the file's bytes, less any byte order mark
	closers   []func()

	// Tables, if it is set before the first Read, is shown the rows of a flat Parquet file, on another goroutine.
	Tables func(*parse.Table)
	// Schemas finds those of Avro messages. It is nil for a file, which has its own.
	Schemas func(id uint32) (avro.Definition, error)
}

// ApplyTo copies what opening the file has shown into the settings for parsing it.
func (t *Text) ApplyTo(s *parse.Settings) {
	s.Kind = t.Kind
	s.Generated = t.Generated
	s.Tabular = t.Tabular
	s.Sheet = t.Sheet
	s.Decoded = t.Decoded
	s.Schemas = t.Schemas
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
		t.generate("jsonl", func(lines io.Writer) error {
			return parquet.ToJSONLines(lines, file, size, f.MaxRecordBytes, t.showTable)
		})
	}
	t.AsIs = packing == "" && !t.Generated
	if !t.AsIs {
		t.bound(size, f, packing)
	}
	content := t.Reader
	switch convert := registry.Formats.Get(t.Kind); {
	case convert != nil:
		t.generate("jsonl", func(lines io.Writer) error { return convert(content, lines) })
	case t.Kind == "avro":
		t.Tabular = true
		t.generate("avro", func(lines io.Writer) error { return avro.ToLines(lines, content) })
		t.bound(size, f, "") // its blocks are packed by themselves
	case t.Kind == "xlsx":
		t.Sheet = true
		t.generate("csv", func(rows io.Writer) error { return xlsx.ToCSV(rows, content, f.Sheet) })
		t.bound(size, f, "")
	case !parse.IsBinary(t.Kind) && !t.Generated:
		if err := t.decode(f.Encoding); err != nil {
			t.Close()
			return nil, err
		}
	}
	return t, nil
}

// bound limits how far the text of a file of some size can expand.
func (t *Text) bound(size int64, f *profiles.Format, packing string) {
	times := cmp.Or(f.MaxExpansion, defaultMaxExpansion)
	limit := max(freeBytes, size*int64(times))
	t.Reader = &boundedReader{Reader: t.Reader, packing: packing, times: times, left: limit}
}

// generate replaces the text with one of some kind that write produces, in a goroutine of its own.
func (t *Text) generate(kind string, write func(lines io.Writer) error) {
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
		// In words, so that an EOF is not taken for the end. `weir init` needs the names of a workbook's sheets.
		if err != nil && !errors.As(err, new(xlsx.SeveralSheets)) {
			err = errors.New(err.Error())
		}
		_ = w.CloseWithError(err) // never fails
	}()
	t.Reader = readerFunc(func(p []byte) (int, error) {
		begin() // so that a text which is only opened costs nothing
		return lines.Read(p)
	})
	t.Kind = kind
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
