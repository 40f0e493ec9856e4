package aggregate

import (
	"slices"
	"sort"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// groupTable holds one batch's groups: in memory, and in packs in state once written back.
//
// It takes rows some dozens at a time. For each row, append its key to keys and call
// endKey, and append its stamp if the table is ordered. Then call add.
type groupTable struct {
	state      table.Reader
	calls      []Call
	ordered    bool // some column needs stamps
	newColumns func() columns

	index   keyIndex
	columns columns

	// For the rows being added:
	keys    []byte
	keyEnds []int
	stamps  []stamp
	hashes  []uint32
	found   []int

	nextSerial   uint64 // for packs
	carriedBytes int    // what the last drain wrote back unfinished
}

func openGroupTable(state table.Reader, calls []Call, newColumns func() columns) (*groupTable, error) {
	t := &groupTable{state: state, calls: calls, newColumns: newColumns}
	t.ordered = slices.ContainsFunc(calls, func(c Call) bool { return c.Function == "first" || c.Function == "last" })
	t.reset()
	return t, t.findNextSerial()
}

func (t *groupTable) reset() {
	t.index = keyIndex{}
	t.columns = t.newColumns()
}

// endKey ends the key that has been appended to keys.
func (t *groupTable) endKey() { t.keyEnds = append(t.keyEnds, len(t.keys)) }

// locate returns the group of each key that has been ended, and adds those that are new.
// The result is valid until the next call.
func (t *groupTable) locate() []int {
	start := 0
	for _, end := range t.keyEnds {
		t.hashes = append(t.hashes, hashKey(t.keys[start:end]))
		start = end
	}
	t.found = slices.Grow(t.found[:0], len(t.hashes))[:len(t.hashes)]
	t.index.prefetch(t.hashes)
	start = 0
	for i, end := range t.keyEnds {
		t.found[i] = t.find(t.keys[start:end], t.hashes[i])
		start = end
	}
	t.keys = t.keys[:0]
	t.keyEnds = t.keyEnds[:0]
	t.hashes = t.hashes[:0]
	return t.found
}

// add takes rows into the groups of their keys.
func (t *groupTable) add(rows [][]record.Value) {
	found := t.locate()
	for i, c := range t.columns {
		field := t.calls[i].Field
		if c, ok := c.(bulkColumn); ok {
			c.addAll(found, rows, field)
			continue
		}
		for j, group := range found {
			var at *stamp
			if t.ordered {
				at = &t.stamps[j]
			}
			if field < 0 {
				c.add(group, nil, at)
			} else if v := &rows[j][field]; v.Type != record.Null {
				c.add(group, v, at)
			}
		}
	}
	t.stamps = t.stamps[:0]
}

// find returns the group of a key, which it adds if that is new.
func (t *groupTable) find(key []byte, hash uint32) int {
	group, added := t.index.find(key, hash)
	if added {
		t.columns.grow()
	}
	return group
}

// sizeBytes is about how much memory the table holds.
func (t *groupTable) sizeBytes() int {
	size := t.index.sizeBytes()
	for _, c := range t.columns {
		size += c.sizeBytes()
	}
	return size
}

// order is that in which drain visits groups.
type order bool

const (
	anyOrder order = false
	keyOrder order = true // by hash and then by key, as entries are stored
)

// drain is one round of emptying the table. It reads back as many packs as fit in about budgetBytes,
// visits the groups that are then complete, some hundreds at a time, and writes the others back.
func (t *groupTable) drain(w table.Writer, budgetBytes int, o order, visit func([]int) error) (done bool, err error) {
	unread, err := t.readPacks(w, budgetBytes)
	if err != nil {
		return false, err
	}
	var sorted []uint64
	complete := t.index.len()
	if o == keyOrder || unread != noPack {
		sorted = t.index.sortedSlots()
		complete = sort.Search(len(sorted), func(i int) bool { return sorted[i]>>32 >= unread })
	}
	groups := make([]int, 0, min(complete, keysAtOnce))
	for i := range complete {
		group := i
		if sorted != nil {
			_, group = splitSlot(sorted[i])
		}
		groups = append(groups, group)
		if len(groups) == keysAtOnce || i == complete-1 {
			if err := visit(groups); err != nil {
				return false, err
			}
			groups = groups[:0]
		}
	}
	t.carriedBytes = t.writePacks(w, sorted[min(complete, len(sorted)):])
	return unread == noPack, nil
}
