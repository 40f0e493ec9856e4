package blob

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Compression is a way to compress each piece by itself.
type Compression interface {
	// compress appends to dst.
	compress(dst, piece []byte) []byte
	// decompress writes over buf.
	decompress(buf, compressed []byte) ([]byte, error)
}

// The compressions.
var (
	// S2 is the faster, for what is soon deleted. A piece is one S2 block.
	S2 Compression = s2Blocks{}
	// Zstd is the smaller, for what stays. A piece is one zstd frame.
	Zstd Compression = zstdFrames{}
)

type s2Blocks struct{}

// s2Buffers has room for the worst case, so that a piece takes only the memory that it needs.
var s2Buffers = sync.Pool{New: func() any { return new([]byte) }}

func (s2Blocks) compress(dst, piece []byte) []byte {
	buf := s2Buffers.Get().(*[]byte)
	defer s2Buffers.Put(buf)
	if len(piece) >= 8*sampleBytes {
		*buf = s2.Encode((*buf)[:cap(*buf)], piece[len(piece)/2:][:sampleBytes])
		if 4*len(*buf) > 3*sampleBytes {
			return asLiteral(dst, piece)
		}
	}
	*buf = s2.Encode((*buf)[:cap(*buf)], piece)
	return append(dst, *buf...)
}

// Ids and figures hardly compress. A large piece is left as it is, unless a sample of it shrinks by a quarter.
const sampleBytes = 4 << 10

// asLiteral returns dst with an S2 block that has a piece as it is.
func asLiteral(dst, piece []byte) []byte {
	const literalWithLongLength = 63 << 2
	dst = append(binary.AppendUvarint(dst, uint64(len(piece))), literalWithLongLength)
	return bytes.Join([][]byte{binary.LittleEndian.AppendUint32(dst, uint32(len(piece)-1)), piece}, nil)
}

func (s2Blocks) decompress(buf, block []byte) ([]byte, error) { return s2.Decode(buf, block) }

type zstdFrames struct{}

// The window bounds the encoder's memory. Their options are valid, so neither can fail.
var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(256<<10))
		return e
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		return d
	})
)

func (zstdFrames) compress(dst, piece []byte) []byte { return zstdEncoder().EncodeAll(piece, dst) }

func (zstdFrames) decompress(buf, frame []byte) ([]byte, error) {
	return zstdDecoder().DecodeAll(frame, buf[:0])
}
