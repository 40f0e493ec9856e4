package decompress

import (
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"
)

const (
	defaultMaxExpansion = 500
	freeBytes           = 64 << 20 // that any file may expand to
	maxWindowBytes      = 128 << 20
)

var zstdOptions = []zstd.DOption{zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes)}

// IsPacked reports whether a file's name says that it is compressed, or is an archive.
func IsPacked(name string) bool { return compressionOf(name) != "" || IsArchive(name) }

// compressionOf returns what a name says that all of a file is compressed with, or "".
func compressionOf(name string) string {
	switch strings.ToLower(path.Ext(name)) {
	case ".gz", ".tgz":
		return "gzip"
	case ".zst", ".zstd":
		return "zstd"
	case ".bz2", ".tbz2":
		return "bzip2"
	}
	return ""
}

// decompress returns the name of what is inside, and what it was packed with.
func (t *Text) decompress(name string, file io.ReaderAt, size int64) (inner, packing string, err error) {
	if IsZip(name) {
		inner, t.Reader, err = openOnlyFile(file, size)
		return inner, "zip", err
	}
	if IsArchive(name) {
		return "", "tar", errNested
	}
	packing = compressionOf(name)
	if packing == "" {
		return name, "", nil
	}
	plain, err := uncompress(packing, t.Reader, size)
	if err != nil {
		return "", packing, err
	}
	t.Reader = plain
	t.closers = append(t.closers, func() { _ = plain.Close() }) // Read has told of any damage
	return strings.TrimSuffix(name, path.Ext(name)), packing, nil
}

// uncompress undoes one kind of compression, or none. It reads all the streams of a file that has several.
func uncompress(packing string, stored io.Reader, size int64) (io.ReadCloser, error) {
	if size == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	switch packing {
	case "gzip":
		return gzip.NewReader(stored)
	case "bzip2":
		return readBzip2(stored), nil
	case "zstd":
		d, err := zstd.NewReader(stored, zstdOptions...)
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	}
	return io.NopCloser(stored), nil
}

func readBzip2(stored io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(stored)) }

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
		return 0, errExpands(e.times)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = explain(e.packing, err)
	}
	return n, err
}

func errExpands(times int) error {
	return fmt.Errorf("the file expands to over %d times its size; "+
		"if that is right, raise collect.max_expansion", times)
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
	case errors.As(err, new(bzip2.StructuralError)):
		return fmt.Errorf("the bzip2 file is damaged, or is no bzip2 (%w); have it sent again", err)
	case errors.Is(err, zip.ErrFormat):
		return errors.New("the zip file is truncated, or is no zip; it is tried again in every batch")
	}
	return err
}
