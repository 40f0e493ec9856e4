package encode

import (
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Draft writes a whole draft to w, as often as it is called.
type Draft func(w io.Writer) error

// IsFinal reports whether a draft is already the file.
func (e *Encoder) IsFinal() bool {
	return !e.parquet && e.compression != "gzip" && e.compression != "zstd"
}

// Finish writes the file for a draft.
func (e *Encoder) Finish(file io.Writer, draft Draft) (err error) {
	var packer io.WriteCloser
	switch {
	case e.IsFinal():
		return draft(file)
	case e.parquet:
		return e.finishParquet(file, draft)
	case e.compression == "gzip":
		packer = gzip.NewWriter(file)
	default:
		// Partitions already use all cores, and each has an encoder of its own.
		if packer, err = zstd.NewWriter(file, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)); err != nil {
			return err
		}
	}
	if err := draft(packer); err != nil {
		return err
	}
	return packer.Close()
}
