package aggregate

import (
	"fmt"
	"slices"

	"example.com/weir/internal/record"
	"example.com/weir/internal/state"
)

// Table holds the open groups: in memory, and in state once written back.
type Table struct {
	spec  Spec
	store state.Reader

	groups  groups
	columns []column

	// For the rows being added:
	keys    []byte
	keyEnds []int
	hashes  []uint32
	found   []int

	nextSerial   uint64 // for packs
	carriedBytes int    // what the last Close wrote back unfinished
}

// Open returns a table that goes on from the groups written back to store.
func Open(spec Spec, store state.Reader) (*Table, error) {
	t := &Table{spec: spec, store: store}
	t.reset()
	return t, t.findNextSerial()
}

func (t *Table) reset() {
	t.groups, t.columns = groups{}, t.columns[:0]
	for _, call := range t.spec.Values {
		t.columns = append(t.columns, newColumn(call))
	}
}

// Add takes rows into their groups. It keeps nothing that points into them.
// Some dozens of rows at a time are much faster than one.
func (t *Table) Add(rows [][]record.Value) {
	t.keys, t.keyEnds, t.hashes = t.keys[:0], t.keyEnds[:0], t.hashes[:0]
	for _, row := range rows {
		start := len(t.keys)
		t.keys = record.AppendKey(t.keys, row, t.spec.By)
		t.keyEnds, t.hashes = append(t.keyEnds, len(t.keys)), append(t.hashes, hashKey(t.keys[start:]))
	}
	t.found = slices.Grow(t.found[:0], len(rows))[:len(rows)]
	t.groups.prefetch(t.hashes, t.found)
	start := 0
	for i, end := range t.keyEnds {
		t.found[i], start = t.find(t.keys[start:end], t.hashes[i]), end
	}
	for i, c := range t.columns {
		field := t.spec.Values[i].Field
		for j, group := range t.found {
			if field < 0 {
				c.add(group, nil)
			} else if v := &rows[j][field]; v.Type != record.Null {
				c.add(group, v)
			}
		}
	}
}

func (t *Table) find(key []byte, hash uint32) int {
	group, added := t.groups.find(key, hash)
	if added {
		for _, c := range t.columns {
			c.grow()
		}
	}
	return group
}

// SizeBytes is about how much memory the table holds.
func (t *Table) SizeBytes() int {
	size := t.groups.sizeBytes()
	for _, c := range t.columns {
		size += c.sizeBytes()
	}
	return size
}

// Emit receives a finished row: the By fields, then the values. With a non-nil
// overflow a value did not fit its type, and the row shows it in a wider one.
type Emit func(row []record.Value, overflow error) error

// Close emits finished rows, as many as fit in about budgetBytes of memory.
// Until it reports done, commit its changes and call it again.
func (t *Table) Close(w state.Writer, budgetBytes int, emit Emit) (done bool, err error) {
	unread, err := t.readPacks(w, budgetBytes)
	if err != nil {
		return false, err
	}
	row := make([]record.Value, len(t.spec.By)+len(t.columns))
	for group := range t.groups.len() {
		if unread != noPack && uint64(hashKey(t.groups.key(group))) >= unread {
			continue
		}
		if err := t.emit(group, row, emit); err != nil {
			return false, err
		}
	}
	t.carriedBytes = t.writePacks(w, unread)
	return unread == noPack, nil
}

func (t *Table) emit(group int, row []record.Value, emit Emit) (err error) {
	key := t.groups.key(group)
	for i := range t.spec.By {
		if key, err = row[i].Unpack(key); err != nil {
			return err
		}
	}
	var overflow error
	for i, c := range t.columns {
		v, over := c.result(group)
		if call := t.spec.Values[i]; over {
			overflow = fmt.Errorf("%s: the sum overflows the type %s; make the field a decimal", call.Name, call.Type)
		}
		row[len(t.spec.By)+i] = v
	}
	return emit(row, overflow)
}
