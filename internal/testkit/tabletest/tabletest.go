// Package tabletest holds state in memory, for tests.
package tabletest

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/weir/internal/storage/table"
)

// Map is a table.Reader and a table.Writer whose writes commit at once.
type Map map[string][]byte

// Put implements table.Writer.
func (m Map) Put(key, value []byte) { m[string(key)] = slices.Clone(value) }

// Delete implements table.Writer.
func (m Map) Delete(key []byte) { delete(m, string(key)) }

// Get implements table.Reader.
func (m Map) Get(dst, key []byte) ([]byte, error) { return append(dst, m[string(key)]...), nil }

// Scan implements table.Reader.
func (m Map) Scan(prefix []byte, visit func(key, value []byte) error) error {
	return m.scan(func(key string) bool { return strings.HasPrefix(key, string(prefix)) }, false, visit)
}

// Range implements table.Ranger.
func (m Map) Range(from, to []byte, backwards bool, visit func(key, value []byte) error) error {
	return m.scan(func(key string) bool { return key >= string(from) && key < string(to) }, backwards, visit)
}

// Pick implements table.Ranger.
func (m Map) Pick(keys [][]byte, visit func(key, value []byte) error) (err error) {
	for _, key := range keys {
		if value := m[string(key)]; value != nil && err == nil {
			err = visit(key, value)
		}
	}
	return err
}

func (m Map) scan(wanted func(key string) bool, backwards bool, visit func(key, value []byte) error) error {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(m)), func(key string) bool { return !wanted(key) })
	slices.Sort(keys)
	if backwards {
		slices.Reverse(keys)
	}
	for _, key := range keys {
		if err := visit([]byte(key), m[key]); errors.Is(err, table.ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}
