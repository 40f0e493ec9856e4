// Package registry holds the steps, functions and formats that a program has
// registered, in the engine's own terms. Package workflow is its public face.
package registry

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"example.com/weir/internal/record"
)

// The registries.
var (
	Steps     Registry[func(settings map[string]string) (*Step, error)]
	Functions Registry[*Function]
	Formats   Registry[Format]
)

// Step is a step on one record at a time.
type Step struct {
	Reads  []Field
	Writes []Field
	// Run fills out, which matches Writes, from in, which matches Reads.
	Run func(in, out []record.Value) (keep bool, err error)
	// Emit, in place of Run, makes any number of records.
	Emit func(in []record.Value, emit func(out []record.Value)) error
}

// Field is a field that a step reads or writes.
type Field struct {
	Name string
	Type record.Type
}

// Function is an aggregate function. Each record gives a state, and states merge.
type Function struct {
	Type   record.Type // of the result
	Start  func(v record.Value) (encoded []byte, err error)
	Decode func(encoded []byte) (state any, err error)
	Merge  func(a, b any) any
	Encode func(state any) ([]byte, error)
	Result func(state any) (record.Value, error)
}

// Format turns a file into JSON Lines.
type Format func(file io.Reader, lines io.Writer) error

// Guard turns a panic in a user's code into an error.
func Guard(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return call()
}

// Registry holds things by name.
type Registry[T any] struct {
	mu    sync.Mutex
	named map[string]T
}

// Add reports false if the name is taken.
func (r *Registry[T]) Add(name string, thing T) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, taken := r.named[name]; taken {
		return false
	}
	if r.named == nil {
		r.named = map[string]T{}
	}
	r.named[name] = thing
	return true
}

// Get returns the zero value for an unknown name.
func (r *Registry[T]) Get(name string) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.named[name]
}

// Names lists the names in order.
func (r *Registry[T]) Names() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.named))
}
