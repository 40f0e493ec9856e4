package record

import "cmp"

// Origin is where a record came from, within its batch.
type Origin struct {
	File int // index in the batch's plan
	Line int64
	Part uint32 `json:",omitempty"` // from 1, of the records that a step has made of that one
}

// Compare orders origins as the input has them.
func (o Origin) Compare(other Origin) int {
	return cmp.Or(cmp.Compare(o.File, other.File), cmp.Compare(o.Line, other.Line), cmp.Compare(o.Part, other.Part))
}

// Words returns the origin as the two numbers that are stored: the part above the file, and the line.
func (o Origin) Words() (first, second uint64) {
	return uint64(o.Part)<<32 | uint64(o.File), uint64(o.Line)
}

// OriginOf reverses Words.
func OriginOf(first, second uint64) Origin {
	return Origin{File: int(uint32(first)), Line: int64(second), Part: uint32(first >> 32)}
}
