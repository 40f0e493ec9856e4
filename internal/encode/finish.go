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

// Finish returns what writes the file for a draft. Any long work that writes
// nothing is done first, so that a connection does not fall idle meanwhile.
func (e *Encoder) Finish(draft Draft) (write func(file io.Writer) error, _ error) {
	switch {
	case e.IsFinal():
		return draft, nil
	case e.parquet:
		columns, schema, err := e.surveyColumns(draft)
		return func(file io.Writer) error { return e.writeParquet(file, draft, columns, schema) }, err
	}
	return func(file io.Writer) error {
		packer, err := e.compressor(file)
		if err == nil {
			err = draft(packer)
		}
		if err != nil {
			return err
		}
		return packer.Close()
	}, nil
}

func (e *Encoder) compressor(file io.Writer) (io.WriteCloser, error) {
	if e.compression == "gzip" {
		return gzip.NewWriter(file), nil
	}
	// Partitions already use all cores, and each has an encoder of its own.
	return zstd.NewWriter(file, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
}
