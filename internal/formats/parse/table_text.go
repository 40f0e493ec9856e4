package parse

import (
	"encoding/binary"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/weir/internal/record"
)

// AppendJSONString leaves text that is not UTF-8 invalid, so that its row is rejected.
func AppendJSONString(dst, text []byte) []byte {
	dst, err := jsontext.AppendQuote(dst, text)
	if err != nil {
		return append(dst[:len(dst)-1], 0xff, '"')
	}
	return dst
}

// IsPlainJSON reports whether a text is ASCII, and needs no escape in a JSON string.
func IsPlainJSON(text []byte) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	special := uint64(0)
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		special |= word | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)
	}
	isSpecial := func(c byte) bool { return c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' }
	return special&tops == 0 && !slices.ContainsFunc(text, isSpecial)
}

const shortText = 32

// appendShort is append. It needs no call for a short text, if both have the capacity for a longer one.
func appendShort(dst, text []byte) []byte {
	if len(text) > shortText || min(cap(text), cap(dst)-len(dst)) < shortText {
		return append(dst, text...)
	}
	to, from := (*[shortText]byte)(dst[len(dst):][:shortText]), (*[shortText]byte)(text[:shortText])
	*(*[16]byte)(to[:]) = [16]byte(from[:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
	return dst[:len(dst)+len(text)]
}

// AppendLine appends a row as a JSON object.
func (t *Table) AppendLine(dst []byte, row int) []byte {
	for column, key := range t.keys {
		dst = appendShort(dst, key)
		if v := &t.Chunk.Vectors[column]; t.Plain[column] && v.Tags[row] == record.TagString {
			dst = append(appendShort(append(dst, '"'), v.Texts()[row]), '"')
		} else {
			dst = t.appendValue(dst, column, row)
		}
	}
	return append(dst, '}')
}

func (t *Table) appendValue(dst []byte, column, row int) []byte {
	v := &t.Chunk.Vectors[column]
	switch tag := v.Tags[row]; {
	case tag.IsShort():
		return record.AppendDecimal(dst, v.Numbers()[row], int(tag.Places()))
	case tag == record.TagSecond:
		return t.appendSecond(dst, v.Numbers()[row])
	case tag == record.TagString && t.Verbatim[column]:
		return append(dst, v.Texts()[row]...)
	case tag == record.TagString:
		return AppendJSONString(dst, v.Texts()[row])
	case tag.IsTime():
		return append(v.Time(row).AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	}
	return append(dst, "null"...)
}

// appendSecond spells the date again only if it is not that of the last.
func (t *Table) appendSecond(dst []byte, second int64) []byte {
	const daySeconds = 24 * 60 * 60
	if t.day.text == nil || uint64(second-t.day.start) >= daySeconds {
		day := time.Unix(second, 0).UTC().Truncate(daySeconds * time.Second)
		t.day.start, t.day.text = day.Unix(), day.AppendFormat(slices.Grow(t.day.text[:0], shortText), `"2006-01-02T`)
	}
	clock := uint32(second - t.day.start)
	h, m, s := byte(clock/3600), byte(clock/60%60), byte(clock%60)
	return append(appendShort(dst, t.day.text),
		'0'+h/10, '0'+h%10, ':', '0'+m/10, '0'+m%10, ':', '0'+s/10, '0'+s%10, 'Z', '"')
}
