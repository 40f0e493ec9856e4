package queue

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/record"
)

// fill gives every exported field a value that no other has, as far as its type allows.
func fill(v reflect.Value, n *int) {
	*n++
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(time.Unix(int64(*n), 0).UTC()))
		return
	case json.RawMessage:
		v.SetBytes([]byte(`{"a":1}`))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, n)
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), n)
	case reflect.String:
		v.SetString(string(rune('A' + *n)))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Uint64:
		v.SetUint(uint64(*n))
	default:
		v.SetInt(int64(*n))
	}
}

func TestInfoHasAllOfAJobAsTheHTTPAPIShowsIt(t *testing.T) {
	var j machine.Job
	fill(reflect.ValueOf(&j).Elem(), new(int))
	j.Sensitive = record.Sensitive{} // which only the server needs, to mask the job
	want, _ := json.Marshal(j)
	if got, err := json.Marshal(infoOf(&j)); err != nil || string(got) != string(want) {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func TestTheStatesAreThoseOfTheMachine(t *testing.T) {
	ours := []State{Delayed, Ready, Running, Retrying, Done, Broken, Cancelled}
	if !slices.EqualFunc(ours, machine.States(), func(a State, b machine.State) bool { return a == State(b) }) {
		t.Errorf("got %v, want %v", ours, machine.States())
	}
}
