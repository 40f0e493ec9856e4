package frame

import "encoding/binary"

const sumBytes = 4

// Trailer is what dedup needs of a record besides its key. It follows the record's
// fields in the inbox. Its size is fixed for a batch, which costs less than a field would.
//
//	1 if the record is undated (1, in a Dated batch) | sum (4) for each of the batch's Bases
type Trailer []byte

// TrailerBytes returns the size of the batch's trailers.
func (b *Begin) TrailerBytes() int {
	if b.Dated {
		return 1 + sumBytes*len(b.Bases)
	}
	return sumBytes * len(b.Bases)
}

// AppendUndated starts a trailer in a Dated batch.
func AppendUndated(dst []byte, undated bool) []byte {
	if undated {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// CutTrailer takes the trailer from what follows a record's fields.
func CutTrailer(src []byte, size int) (t Trailer, rest []byte, err error) {
	if len(src) < size {
		return nil, nil, errTrailer
	}
	return src[:size], src[size:], nil
}

var errTrailer = format.Damaged()

// Undated reports a record that lacks the timestamp which its batch's records are dated by.
func (t Trailer) Undated() bool { return len(t)%sumBytes > 0 && t[0] == 1 }

// Sum returns the record's sum in one of the batch's Bases.
func (t Trailer) Sum(basis int) uint32 {
	return binary.LittleEndian.Uint32(t[len(t)%sumBytes+basis*sumBytes:])
}
