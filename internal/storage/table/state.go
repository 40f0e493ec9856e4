// Package table is all that a stateful step knows of storage.
//
// A step reads committed state only. It holds its own changes until the runtime
// asks for them, and is thrown away if their commit fails.
package table

import (
	"errors"
	"slices"

	"example.com/weir/internal/base/codec"
)

// ErrStop ends a Scan early. Scan then returns nil.
var ErrStop = errors.New("stop scanning")

// Reader reads one partition's committed state.
type Reader interface {
	// Get appends the key's value to dst. Values are never empty, so a
	// missing key is one that appends nothing.
	Get(dst, key []byte) ([]byte, error)
	// Scan visits the keys with a prefix, in order. The slices are valid
	// only during the call.
	Scan(prefix []byte, visit func(key, value []byte) error) error
}

// Ranger is a Reader that can start a scan anywhere, in either direction.
type Ranger interface {
	Reader
	// Range is like Scan, for the keys from one up to but not including another.
	Range(from, to []byte, backwards bool, visit func(key, value []byte) error) error
	// Pick visits those of some ascending keys that exist. For keys that lie close, it is faster than Get.
	Pick(keys [][]byte, visit func(key, value []byte) error) error
}

// Writer gathers changes for a commit. It keeps the slices that it is given.
type Writer interface {
	Put(key, value []byte)
	Delete(key []byte)
}

// End returns the first key after those with the prefix, or nil if there is none.
func End(prefix []byte) []byte {
	for i, c := range slices.Backward(prefix) {
		if c != 0xff {
			return append(slices.Clone(prefix[:i]), c+1)
		}
	}
	return nil
}

// Load reads the JSON value at key into v, and leaves v alone if there is none.
func Load(r Reader, key []byte, format codec.Format, v any) (found bool, err error) {
	data, err := r.Get(nil, key)
	if err != nil || len(data) == 0 {
		return false, err
	}
	return true, format.Unmarshal(data, v)
}

// LoadAll visits the JSON values under a prefix, in key order.
func LoadAll[T any](r Reader, prefix []byte, format codec.Format, visit func(*T) error) error {
	return r.Scan(prefix, func(_, data []byte) error {
		v := new(T)
		if err := format.Unmarshal(data, v); err != nil {
			return err
		}
		return visit(v)
	})
}

// Lasts reports whether a key of a partition's state is one that steps keep from batch to batch.
func Lasts(key []byte) bool {
	switch key[0] {
	case StateDedupRun, StateSessions, StateTimers, StateWatermark, StateWindows, StateBalances, StateLaterDedup:
		return true
	}
	return false
}
