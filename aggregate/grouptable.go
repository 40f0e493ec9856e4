package aggregate

import (
	"slices"
	"sort"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// groupTable holds one batch's groups: in memory, and in state once written back.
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

func (t *groupTable) reset() { t.index, t.columns = keyIndex{}, t.newColumns() }

// endKey ends the key that has been appended to keys.
func (t *groupTable) endKey() { t.keyEnds = append(t.keyEnds, len(t.keys)) }

// locate returns the group of each key that has been ended.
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

// drain visits whole groups, as many as fit in about budgetBytes, and drops them.
// Sorted, they come in the order of their hashes and then their keys, which is that of sessions in state.
func (t *groupTable) drain(
	w table.Writer, budgetBytes int, sorted bool, visit func(groups []int) error,
) (done bool, err error) {
	unread, err := t.readPacks(w, budgetBytes)
	if err != nil {
		return false, err
	}
	var entries []uint64
	whole := t.index.len()
	if sorted || unread != noPack {
		entries = t.sortedSlots()
		whole = sort.Search(len(entries), func(i int) bool { return entries[i]>>32 >= unread })
	}
	groups := make([]int, 0, min(whole, keysAtOnce))
	for i := range whole {
		group := i
		if entries != nil {
			_, group = splitSlot(entries[i])
		}
		groups = append(groups, group)
		if len(groups) == keysAtOnce || i == whole-1 {
			if err := visit(groups); err != nil {
				return false, err
			}
			groups = groups[:0]
		}
	}
	t.carriedBytes = t.writePacks(w, entries[min(whole, len(entries)):])
	return unread == noPack, nil
}

// sortedSlots spoils the table for any use but reading groups by number.
func (t *groupTable) sortedSlots() []uint64 {
	entries := slices.DeleteFunc(t.index.slots, func(entry uint64) bool { return entry == 0 })
	slices.Sort(entries)
	for start, end := 0, 1; end <= len(entries); end++ {
		if end < len(entries) && entries[end]>>32 == entries[start]>>32 {
			continue
		}
		if end-start > 1 {
			slices.SortFunc(entries[start:end], t.index.compareKeys)
		}
		start = end
	}
	return entries
}
