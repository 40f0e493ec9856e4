package dedup

import "math/bits"

const (
	runBits  = 24
	runMask  = 1<<runBits - 1
	minSlots = 1024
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

// fits reports whether a table for that many keys is within a limit.
func fits(keys, limitBytes int) bool { return keys <= mostKeys(limitBytes) }

func mostKeys(limitBytes int) int { return limitBytes / 8 / 4 * 3 }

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
	*t = tags{slots: make([]uint64, max(minSlots, n/3*4+8))}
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
