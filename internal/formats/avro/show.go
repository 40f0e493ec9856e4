package avro

import (
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Show returns a message's record as JSON, or nil if it cannot be decoded. It takes a nil schema too.
func (s *Schema) Show(m Message) []byte {
	if s == nil {
		return nil
	}
	record, err := s.Decode(m.Datum())
	if err != nil {
		return nil
	}
	return AppendObject(nil, record, s.Fields)
}

// AppendText appends a value that Decode has given as a cell has it. Bytes are 0x and hex, and an array, a map
// or a record is JSON. isString reports whether JSON would have it in quotes.
func AppendText(dst []byte, value any) (_ []byte, isString bool) {
	switch v := value.(type) {
	case string:
		return append(dst, v...), true
	case []byte:
		return hex.AppendEncode(append(dst, "0x"...), v), true
	case Decimal:
		return append(dst, v...), false
	case int32:
		return strconv.AppendInt(dst, int64(v), 10), false
	case int64:
		return strconv.AppendInt(dst, v, 10), false
	case float32:
		return appendFloat(dst, float64(v), 32)
	case float64:
		return appendFloat(dst, v, 64)
	case []any:
		dst = append(dst, '[')
		for i, item := range v {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendJSON(dst, item)
		}
		return append(dst, ']'), false
	case map[string]any:
		return AppendObject(dst, v, slices.Sorted(maps.Keys(v))), false
	case nil:
		return append(dst, "null"...), false
	}
	return fmt.Append(dst, value), false // a bool
}

// appendFloat writes the shortest number that reads back as the same, so 0.1 is 0.1.
func appendFloat(dst []byte, f float64, bits int) (_ []byte, isString bool) {
	return strconv.AppendFloat(dst, f, 'f', -1, bits), math.IsNaN(f) || math.IsInf(f, 0)
}

// AppendObject appends as JSON those of some fields that a record has.
func AppendObject(dst []byte, record map[string]any, fields []string) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for _, name := range fields {
		value, has := record[name]
		if !has {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = appendJSON(append(appendJSON(dst, name), ':'), value)
	}
	return append(dst, '}')
}

// appendJSON leaves text that is not UTF-8 invalid, so that it is rejected again until it is corrected.
func appendJSON(dst []byte, value any) []byte {
	start := len(dst)
	dst, isString := AppendText(dst, value)
	if !isString {
		return dst
	}
	dst, err := jsontext.AppendQuote(dst[:start], string(dst[start:]))
	if err != nil {
		return append(dst[:len(dst)-1], 0xff, '"')
	}
	return dst
}
