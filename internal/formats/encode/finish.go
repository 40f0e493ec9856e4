package encode

import (
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Draft writes a whole draft to w.
type Draft func(w io.Writer) error

// IsFinal reports whether a draft is already the file.
func (e *Encoder) IsFinal() bool {
	return e.parquet == nil && e.compression != "gzip" && e.compression != "zstd"
}

// Finish writes the file for a draft.
func (e *Encoder) Finish(file io.Writer, draft Draft) error {
	switch {
	case e.IsFinal():
		return draft(file)
	case e.parquet != nil:
		return e.parquet.Finish(file, draft)
	}
	packer, err := e.compressor(file)
	if err == nil {
		err = draft(packer)
	}
	if err != nil {
		return err
	}
	return packer.Close()
}

func (e *Encoder) compressor(file io.Writer) (io.WriteCloser, error) {
	if e.compression == "gzip" {
		return gzip.NewWriter(file), nil
	}
	// Partitions already use all cores, and each has an encoder of its own.
	return zstd.NewWriter(file, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
}
