package record

import (
	"bytes"
	"encoding/binary"
)

// AppendSortKey appends bytes that sort as the value does among those of its field. A null is first.
// No key is the start of another, so the keys of several fields can be joined.
func (v *Value) AppendSortKey(dst []byte) []byte {
	const signBit = 1 << 63
	if v.Type == Null {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	switch v.Type {
	case String:
		for _, c := range v.Text {
			dst = append(dst, c)
			if c == 0 {
				dst = append(dst, 0xff)
			}
		}
		return append(dst, 0, 0)
	case Decimal:
		return v.appendDecimalKey(dst)
	case Float:
		return binary.BigEndian.AppendUint64(dst, uint64(v.N^(v.N>>63))&^signBit|uint64(^v.N)&signBit)
	case Timestamp:
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(v.N)^signBit), uint32(v.Nanos))
	}
	return binary.BigEndian.AppendUint64(dst, uint64(v.N)^signBit)
}

// appendDecimalKey writes the number of whole digits, and then all digits. For a negative it inverts them.
func (v *Value) appendDecimalKey(dst []byte) []byte {
	var scratch [48]byte
	trimmed := v.Trimmed()
	text, negative := bytes.CutPrefix(trimmed.AppendText(scratch[:0]), []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	start := len(dst)
	dst = binary.BigEndian.AppendUint16(dst, 0x8000|uint16(len(whole)))
	dst = append(append(append(dst, whole...), fraction...), 0)
	for i := start; negative && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}

// AppendSortKey appends bytes that sort as origins do.
func (o Origin) AppendSortKey(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(o.File))
	dst = binary.BigEndian.AppendUint64(dst, uint64(o.Line))
	return binary.BigEndian.AppendUint32(dst, o.Part)
}
