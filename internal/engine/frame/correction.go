package frame

import (
	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/engine/history"
)

// Correction is what partitions know of one. It has been worked out elsewhere, so they only get its results.
//
// The body of a frame of KindState is keys and their new values, as bytes fields, where an empty value deletes.
// That of KindSigned is the index of an output, as a uint field, and then some packed rows. Each has the
// output's columns, and then its key and its time to run at, if it goes by those.
type Correction struct {
	// Signed has the columns of each output that gets rows, by its index. The last is the sign.
	Signed map[int][]history.Column `json:"signed,omitempty"`
}

// NewState returns the start of a frame of KindState.
func NewState(batch uint64) []byte { return appendHeader(nil, KindState, batch) }

// AppendChange adds a key to such a frame.
func AppendChange(frame, key, value []byte) []byte {
	return codec.AppendBytes(codec.AppendBytes(frame, key), value)
}

// EachChange visits the keys of a frame of KindState.
func (m Message) EachChange(visit func(key, value []byte)) error {
	r := codec.Reader{Rest: m.Body}
	for len(r.Rest) > 0 {
		if key, value := r.Bytes(), r.Bytes(); !r.Damaged {
			visit(key, value)
		}
	}
	return r.Err(format)
}

// NewSigned returns the start of a frame of KindSigned.
func NewSigned(batch uint64, output int) []byte {
	return codec.AppendUint(appendHeader(nil, KindSigned, batch), output)
}

// Signed reads the body of a frame of KindSigned.
func (m Message) Signed() (output int, packed []byte, _ error) {
	r := codec.Reader{Rest: m.Body}
	output = int(r.Uint())
	return output, r.Rest, r.Err(format)
}
