package decompress

import (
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
