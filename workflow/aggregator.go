package workflow

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
	"example.com/weir/profiles"
)

// Aggregator is an aggregate function of your own, whose state is an S.
//
// Weir calls Start for each value, Merge for any two states of a group, and Finish for the group's row.
// States are stored as JSON, across batches, restarts and rebalances. They merge
// in any order and any grouping, which must not change the result.
type Aggregator[S any] struct {
	Result Type
	// Start returns the state of one value, which is never nil. An error or a panic rejects the record.
	Start func(value any) (S, error)
	// Merge joins two states, and may change either. A panic here or in Finish rejects the row.
	Merge  func(a, b S) S
	Finish func(S) any
}

// RegisterAggregator makes a function available to an aggregate's values. Call it before [Load].
// It panics as [RegisterStep] does, and also if S has a field that JSON would not store.
func RegisterAggregator[S any](name string, a Aggregator[S]) {
	if a.Result == 0 || a.Start == nil || a.Merge == nil || a.Finish == nil {
		panic("workflow: the aggregator " + name + " needs all of its fields")
	}
	if field := unstoredField(reflect.TypeFor[S](), map[reflect.Type]bool{}); field != "" {
		panic(fmt.Sprintf("workflow: the aggregator %s would lose the field %s, as its state is stored as JSON; "+
			"export the field, or tag it `json:\"-\"` if it need not last", name, field))
	}
	register(&registry.Functions, name, profiles.Functions(), &registry.Function{
		Type: record.Type(a.Result),
		Start: func(v record.Value) ([]byte, error) {
			state, err := a.Start(v.Any())
			if err != nil {
				return nil, err
			}
			return json.Marshal(state)
		},
		Decode: func(encoded []byte) (any, error) {
			var state S
			// Unknown members are refused, or a renamed field would start again at zero.
			err := json.Unmarshal(encoded, &state, json.RejectUnknownMembers(true))
			return state, err
		},
		Merge:  func(x, y any) any { return a.Merge(x.(S), y.(S)) },
		Encode: func(state any) ([]byte, error) { return json.Marshal(state) },
		Result: func(state any) (record.Value, error) { return engineValue(a.Finish(state.(S)), a.Result) },
	})
}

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
