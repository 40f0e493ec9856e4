package codec

import "encoding/binary"

// Binary formats are rows of these fields, with no tags and no padding:
//
//	int    a zigzag varint
//	uint   a varint
//	bool   the int 0 or 1
//	bytes  an int, and that many bytes

// AppendInt appends an int field.
func AppendInt[T ~int | ~int64 | ~uint64 | ~byte](dst []byte, n T) []byte {
	return binary.AppendVarint(dst, int64(n))
}

// AppendUint appends a uint field.
func AppendUint[T ~int | ~int64 | ~uint64 | ~byte](dst []byte, n T) []byte {
	return binary.AppendUvarint(dst, uint64(n))
}

// AppendBool appends a bool field.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return AppendInt(dst, 1)
	}
	return AppendInt(dst, 0)
}

// AppendBytes appends a bytes field.
func AppendBytes[T ~string | ~[]byte](dst []byte, b T) []byte {
	return append(AppendInt(dst, len(b)), b...)
}

// Reader takes fields from the front of Rest. Once one is cut short it is Damaged
// and gives only zero values, so a caller reads all its fields and checks once.
type Reader struct {
	Rest    []byte
	Damaged bool
}

// Fail marks the data as damaged, for a caller that meets a value which cannot be.
func (r *Reader) Fail() {
	r.Rest = nil
	r.Damaged = true
}

// Err returns nil, or the error that names the damaged format.
func (r *Reader) Err(f Format) error {
	if r.Damaged {
		return f.Damaged()
	}
	return nil
}

// Uint reads a uint field.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.Rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.Rest = r.Rest[size:]
	return n
}

// Int reads an int field.
func (r *Reader) Int() int64 {
	zigzag := r.Uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Bool reads a bool field.
func (r *Reader) Bool() bool { return r.Int() != 0 }

// Bytes reads a bytes field. The result points into the data.
func (r *Reader) Bytes() []byte { return r.Take(uint64(r.Int())) }

// Take reads as many bytes as it is told. The result points into the data.
func (r *Reader) Take(size uint64) []byte {
	if size > uint64(len(r.Rest)) {
		r.Fail()
		return nil
	}
	taken := r.Rest[:size:size]
	r.Rest = r.Rest[size:]
	return taken
}
