package record

import (
	"strings"
	"unicode"
)

// Fold returns what is left of a column's name when letter case and the way its
// words are joined are set aside. "Record ID" and "record_id" fold alike.
// A leading underscore joins nothing, so "_id" is not "id".
func Fold(name string) string {
	lead := name[:len(name)-len(strings.TrimLeft(name, "_"))]
	return lead + strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return r == '_' || r == '-' || unicode.IsSpace(r)
	}), "_")
}
