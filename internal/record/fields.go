package record

import "encoding/binary"

// These loops run for every record. They do the work of Pack and Unpack for the
// usual values themselves, as a call for each would cost more than the work.

// Text up to this long is copied as one block of fixed size.
const shortText = 48

// packing is how much of a value's form is kept.
type packing uint8

const (
	asKey     packing = iota // equal values have equal bytes
	asField                  // a decimal keeps its places
	inTransit                // and an unknown stays one
)

// AppendFields packs the given fields of a row.
func AppendFields(dst []byte, row []Value, fields []int) []byte {
	return appendFields(dst, row, fields, asField)
}

// AppendInTransit is AppendFields, but an unknown is unpacked as one.
func AppendInTransit(dst []byte, row []Value, fields []int) []byte {
	return appendFields(dst, row, fields, inTransit)
}

// AppendKey packs the given fields of a row so that two keys have the same bytes
// exactly when their values are equal: 1.5 and 1.50 give one key, and
// ("ab", "c") and ("a", "bc") give two.
func AppendKey(dst []byte, row []Value, fields []int) []byte {
	return appendFields(dst, row, fields, asKey)
}

// PackKey is AppendKey for all of some values.
func PackKey(values []Value) (key []byte) {
	for i := range values {
		key = AppendKey(key, values, []int{i})
	}
	return key
}

func appendFields(dst []byte, row []Value, fields []int, as packing) []byte {
	for _, i := range fields {
		v, at := &row[i], len(dst)
		if cap(dst)-at > shortText {
			to := (*[1 + shortText]byte)(dst[at : at+1+shortText])
			switch length := len(v.Text); {
			case v.Type == String && length <= shortText && cap(v.Text) >= shortText:
				from := (*[shortText]byte)(v.Text[:shortText])
				to[0] = tagString + byte(length)
				*(*[16]byte)(to[1:]) = *(*[16]byte)(from[:])
				if length > 16 {
					*(*[16]byte)(to[17:]) = *(*[16]byte)(from[16:])
					*(*[16]byte)(to[33:]) = *(*[16]byte)(from[32:])
				}
				dst = dst[:at+1+length]
				continue
			case v.Type == String && length < 256-tagString:
				dst = append(append(dst, tagString+byte(length)), v.Text...)
				continue
			case v.Type == Int:
				word, size := zigzag(v.N)
				to[0] = tagInt + byte(size)
				binary.LittleEndian.PutUint64(to[1:], word)
				dst = dst[:at+1+size]
				continue
			case v.Type == Decimal && length == 0 && as != asKey:
				word, size := zigzag(v.N)
				to[0], to[1] = tagDecimal+byte(size), v.Scale
				binary.LittleEndian.PutUint64(to[2:], word)
				dst = dst[:at+2+size]
				continue
			case v.Type == Null && v.Cause() == 0:
				dst = append(dst, tagNull)
				continue
			}
		}
		dst = v.packField(dst, as)
	}
	return dst
}

// packField packs a value that appendFields has no quick way for.
func (v *Value) packField(dst []byte, as packing) []byte {
	if v.Cause() == Unexplained && as == inTransit {
		return append(dst, tagUnknown)
	}
	if v.Cause() != 0 && as == inTransit {
		return binary.AppendUvarint(append(dst, tagCause), uint64(v.Cause()))
	}
	if v.Type == Decimal && as == asKey {
		trimmed := v.Trimmed()
		return trimmed.Pack(dst)
	}
	return v.Pack(dst)
}

// UnpackFields reverses AppendFields, and returns the rest.
func UnpackFields(src []byte, row []Value, fields []int) (rest []byte, err error) {
	for _, i := range fields {
		v := &row[i]
		if len(src) > 9 {
			switch tag := uint(src[0]); {
			case tag >= tagString && tag-tagString < uint(len(src)):
				v.SetText(src[1 : 1+tag-tagString])
				src = src[1+tag-tagString:]
				continue
			case tag-tagInt <= 8:
				v.set(Int, unzigzag(src[1:9], tag-tagInt), 0)
				src = src[1+tag-tagInt:]
				continue
			case tag-tagDecimal <= 8 && src[1] <= MaxPlaces:
				v.set(Decimal, unzigzag(src[2:10], tag-tagDecimal), src[1])
				src = src[2+tag-tagDecimal:]
				continue
			case tag == tagNull:
				v.set(Null, 0, 0)
				src = src[1:]
				continue
			}
		}
		if src, err = v.Unpack(src); err != nil {
			return nil, err
		}
	}
	return src, nil
}
