package aggregate

import (
	"slices"
	"sort"
	"weak"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/base/simd"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// groupTable holds one batch's groups: in memory, and in packs in state once written back.
//
// To add some rows of a chunk, put their keys in keys, and call add.
type groupTable struct {
	state      table.Reader
	calls      []Call
	ordered    bool // some column needs stamps
	newColumns func(*words) columns

	index   keyIndex
	columns columns
	words   *words

	// For the rows being added:
	keys   record.Keys
	stamps []stamp
	found  []int32
	value  record.Value

	nextSerial   uint64 // for packs
	carriedBytes int    // what the last drain wrote back unfinished
}

func openGroupTable(state table.Reader, calls []Call, newColumns func(*words) columns) (*groupTable, error) {
	t := &groupTable{state: state, calls: calls, ordered: needStamps(calls), newColumns: newColumns}
	t.reset()
	return t, t.findNextSerial()
}

func needStamps(calls []Call) bool {
	return slices.ContainsFunc(calls, func(c Call) bool { return c.Function == "first" || c.Function == "last" })
}

// tableMemory is the large arrays of a table that has been emptied. Partitions take
// turns, so the next one finds them in the processor's cache, and need not grow its own.
type tableMemory struct {
	slots []uint32
	cells []keyCell
	words []int64
}

// spareMemory holds them only until the next collection of garbage. A sync.Pool would keep one for each thread.
var spareMemory = make(chan weak.Pointer[tableMemory], cpu.Count)

func (t *groupTable) reset() {
	if cap(t.index.cells) > 0 {
		select {
		case spareMemory <- weak.Make(&tableMemory{t.index.slots[:0], t.index.cells[:0], t.words.all[:0]}):
		default:
		}
	}
	t.index, t.words = keyIndex{}, &words{}
	t.columns = t.newColumns(t.words)
}

// takeSpareMemory comes before the first group.
func (t *groupTable) takeSpareMemory() {
	if cap(t.index.cells) > 0 {
		return
	}
	select {
	case spare := <-spareMemory:
		if m := spare.Value(); m != nil {
			t.index.slots, t.index.cells, t.words.all = m.slots, m.cells, m.words
		}
	default:
	}
}

// locate returns the group of each of keys, and adds those that are new. The result is valid until the next call.
func (t *groupTable) locate() []int32 {
	t.takeSpareMemory()
	before := t.index.len()
	t.found = t.index.findAll(&t.keys, t.found[:0])
	t.columns.grow(t.index.len() - before)
	return t.found
}

// add takes rows into the groups of their keys.
func (t *groupTable) add(c *record.Chunk, rows record.Rows, batch *Batch, timeField int) {
	found := t.locate()
	t.stamps = t.stamps[:0]
	for i := 0; t.ordered && i < len(rows); i++ {
		t.stamps = append(t.stamps, batch.stamp(c, int(rows[i]), timeField))
	}
	if t.words.stride > 0 {
		simd.Prefetch(t.words.all, found, t.words.stride)
	}
	v := &t.value
	for i, column := range t.columns {
		var field *record.Vector
		if slot := t.calls[i].Field; slot >= 0 {
			field = &c.Vectors[slot]
		}
		if bulk, ok := column.(bulkColumn); ok {
			bulk.addAll(found, field, rows)
			continue
		}
		for j, group := range found {
			var at *stamp
			if t.ordered {
				at = &t.stamps[j]
			}
			if field == nil {
				column.add(int(group), nil, at)
			} else if !field.Tags[rows[j]].IsNull() {
				field.Load(int(rows[j]), v)
				column.add(int(group), v, at)
			}
		}
	}
}

// find returns the group of a key, which it adds if that is new.
func (t *groupTable) find(key []byte) int {
	t.takeSpareMemory()
	group, added := t.index.find(key)
	if added {
		t.columns.grow(1)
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
