package avro

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/twmb/avro/ocf"
)

// unpackFunc returns a block's records, which are valid until the next call.
type unpackFunc func(stored []byte) ([]byte, error)

// unpacker returns what undoes a codec, and what frees it.
func unpacker(codec string) (_ unpackFunc, done func(), _ error) {
	done = func() {}
	switch codec {
	case "null":
		return func(stored []byte) ([]byte, error) { return stored, nil }, done, nil
	case "snappy": // with a checksum of Avro's own
		snappy := ocf.SnappyCodec().(ocf.BoundedDecompressor)
		return func(stored []byte) ([]byte, error) { return snappy.DecompressBounded(stored, maxBlockBytes) }, done, nil
	case "deflate":
		r := flate.NewReader(nil)
		resetter := r.(flate.Resetter)
		return streamed(func(in io.Reader) (io.Reader, error) { return r, resetter.Reset(in, nil) }), done, nil
	case "zstandard":
		r, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(2*maxBlockBytes))
		return streamed(func(in io.Reader) (io.Reader, error) { return r, r.Reset(in) }), r.Close, err
	case "bzip2":
		return streamed(func(in io.Reader) (io.Reader, error) { return bzip2.NewReader(in), nil }), done, nil
	case "xz":
		r, err := xz.NewReader(nil, maxBlockBytes)
		return streamed(func(in io.Reader) (io.Reader, error) { return r, r.Reset(in) }), done, err
	}
	return nil, nil, fmt.Errorf("the file has the codec %.40q; "+
		"Weir reads null, deflate, snappy, zstandard, bzip2 and xz", codec)
}

func streamed(open func(stored io.Reader) (io.Reader, error)) unpackFunc {
	var block bytes.Buffer
	return func(stored []byte) ([]byte, error) {
		r, err := open(bytes.NewReader(stored))
		if err != nil {
			return nil, err
		}
		block.Reset()
		if _, err := block.ReadFrom(io.LimitReader(r, maxBlockBytes+1)); err != nil {
			return nil, err
		}
		if block.Len() > maxBlockBytes {
			return nil, errors.New("write it with smaller blocks")
		}
		return block.Bytes(), nil
	}
}
