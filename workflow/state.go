package workflow

import (
	"encoding"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
)

// marshalers are the ways in which a type can store itself.
var marshalers = []reflect.Type{
	reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.MarshalerTo](),
	reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextAppender](),
}

// unstoredField names a field, anywhere in an aggregator's state, that JSON would leave out in silence.
// It returns "" if there is none.
func unstoredField(t reflect.Type, seen map[reflect.Type]bool) string {
	if seen[t] || slices.ContainsFunc(marshalers, reflect.PointerTo(t).Implements) {
		return ""
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return unstoredField(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get("json") == "-" || field.Name == "_" {
				continue
			}
			if !field.IsExported() && !field.Anonymous {
				return field.Name
			}
			if name := unstoredField(field.Type, seen); name != "" {
				return name
			}
		}
	}
	return ""
}
