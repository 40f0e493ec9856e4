package dedup

import "math/bits"

const (
	runBits  = 24
	runMask  = 1<<runBits - 1
	minSlots = 16
)

// tags is a linear-probing table. An entry is a tag in the high 40 bits and a
// run number, never 0, in the low 24. The tag alone places an entry, and in
// order, so the table is resized in one sequential pass with no stored key read.
type tags struct {
	slots []uint64
	used  int
}

func (t *tags) home(entry uint64) int {
	slot, _ := bits.Mul64(entry&^runMask, uint64(len(t.slots)))
	return int(slot)
}

func (t *tags) next(slot int) int {
	slot++
	if slot == len(t.slots) {
		return 0
	}
	return slot
}

func (t *tags) most() int  { return len(t.slots) / 4 * 3 }
func (t *tags) full() bool { return t.used >= t.most() }

func slotsFor(n int) int { return max(minSlots, n/3*4+8) }

// exceeds reports whether the table is much larger than one for n keys.
func (t *tags) exceeds(n int) bool { return len(t.slots) > slotsFor(n)/8*9 }

// find returns the first slot that has a tag, or else the free one where it belongs.
func (t *tags) find(tag uint64) int {
	slot := t.home(tag)
	for t.slots[slot] != 0 && t.slots[slot]&^runMask != tag {
		slot = t.next(slot)
	}
	return slot
}

func (t *tags) has(tag uint64) bool { return t.slots[t.find(tag)] != 0 }

func (t *tags) insert(entry uint64) {
	slot := t.home(entry)
	for t.slots[slot] != 0 {
		slot = t.next(slot)
	}
	t.slots[slot] = entry
	t.used++
}

// resize makes room for n keys. A non-nil renumber gives each run's new number,
// or 0 to drop its entries.
func (t *tags) resize(n int, renumber []uint32) {
	old := t.slots
	*t = tags{slots: make([]uint64, slotsFor(n))}
	clear(t.slots) // a fresh page that is read before it is written faults twice
	for _, entry := range old {
		if renumber != nil {
			entry = entry&^runMask | uint64(renumber[entry&runMask])
		}
		if entry&runMask != 0 {
			t.insert(entry)
		}
	}
}

// reset empties the table, and leaves it with room for about n keys.
func (t *tags) reset(n int) {
	if t.exceeds(n) || t.most() < n/8*7 {
		t.slots = nil
		t.resize(n, nil)
		return
	}
	clear(t.slots)
	t.used = 0
}

// sorted returns the entries in ascending order, in the table's own memory. It must then be reset.
func (t *tags) sorted() []uint64 {
	var wrapped []uint64 // past the end, into the first slots
	for slot := 0; t.slots[slot] != 0; slot++ {
		if t.home(t.slots[slot]) > slot {
			wrapped, t.slots[slot] = append(wrapped, t.slots[slot]), 0
		}
	}
	count := 0
	for _, entry := range t.slots {
		t.slots[count] = entry
		count += int(min(entry, 1)) // with no branch to mispredict
	}
	entries := t.slots[:count+copy(t.slots[count:], wrapped)]
	for i, entry := range entries { // each is close to its place
		for ; i > 0 && entries[i-1] > entry; i-- {
			entries[i] = entries[i-1]
		}
		entries[i] = entry
	}
	return entries
}
