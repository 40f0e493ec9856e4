package aggregate

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"
)

const minSlots = 256

// keyIndex is a hash table that gives each key a group number, in the order first seen.
// Unlike a map it holds no pointers and allocates nothing for a key.
type keyIndex struct {
	slots []uint64 // a hash in the high half, a group number plus 1 in the low; 0 is empty
	cells []keyCell
	long  []byte // the keys that do not fit their cells

	touched byte // keeps prefetch from being optimised away
}

// keyCell holds a short key itself, which saves a wait for memory. Its last byte is
// the key's size, or isLong if it holds where the key starts and ends in long.
type keyCell [32]byte

const sizeAt, isLong = len(keyCell{}) - 1, 0xff

// hashKey is part of the stored format: written-back groups are ordered by it.
func hashKey(key []byte) uint32 { return uint32(xxh3.Hash(key) >> 32) }

func (x *keyIndex) len() int       { return len(x.cells) }
func (x *keyIndex) sizeBytes() int { return 8*len(x.slots) + len(keyCell{})*cap(x.cells) + cap(x.long) }

// key returns a group's key, which points into the index.
func (x *keyIndex) key(group int) []byte {
	h := &x.cells[group]
	if h[sizeAt] == isLong {
		return x.long[binary.LittleEndian.Uint64(h[:]):binary.LittleEndian.Uint64(h[8:])]
	}
	return h[:h[sizeAt]]
}

// prefetch brings in what find will read for these hashes. Each loop's loads
// do not depend on each other, so the processor waits for them all at once.
func (x *keyIndex) prefetch(hashes []uint32) {
	if x.len() == 0 {
		return
	}
	slots, cells := x.slots, x.cells
	mask := uint32(len(slots) - 1)
	var touched byte
	for _, hash := range hashes {
		touched += byte(slots[hash&mask])
	}
	for _, hash := range hashes {
		entry, second := slots[hash&mask], slots[(hash+1)&mask]
		if uint32(entry>>32) != hash {
			entry = second
		}
		touched += cells[max(uint32(entry), 1)-1][0]
	}
	x.touched = touched
}

// find returns the key's group, and whether it was added just now.
func (x *keyIndex) find(key []byte, hash uint32) (group int, added bool) {
	if 8*x.len() >= 5*len(x.slots) {
		x.double()
	}
	mask := uint32(len(x.slots) - 1)
	slot := hash & mask
	for ; x.slots[slot] != 0; slot = (slot + 1) & mask {
		if h, group := splitSlot(x.slots[slot]); h == hash && bytes.Equal(x.key(group), key) {
			return group, false
		}
	}
	x.cells = appendZero(x.cells)
	h := &x.cells[x.len()-1]
	if len(key) <= sizeAt {
		h[sizeAt] = byte(copy(h[:], key))
	} else {
		binary.LittleEndian.PutUint64(h[:], uint64(len(x.long)))
		x.long = append(withRoom(x.long, len(key)), key...)
		h[sizeAt] = isLong
		binary.LittleEndian.PutUint64(h[8:], uint64(len(x.long)))
	}
	x.slots[slot] = uint64(hash)<<32 | uint64(x.len())
	return x.len() - 1, true
}

// sortedSlots returns the slots in use, by hash and then by key. It sorts them in
// place, so afterwards the index can only give the keys of groups.
func (x *keyIndex) sortedSlots() []uint64 {
	slots := slices.DeleteFunc(x.slots, func(entry uint64) bool { return entry == 0 })
	slices.Sort(slots)
	for start, end := 0, 1; end <= len(slots); end++ {
		if end < len(slots) && slots[end]>>32 == slots[start]>>32 {
			continue
		}
		if end-start > 1 { // they share a hash
			slices.SortFunc(slots[start:end], x.compareKeys)
		}
		start = end
	}
	return slots
}

func (x *keyIndex) compareKeys(a, b uint64) int {
	_, first := splitSlot(a)
	_, second := splitSlot(b)
	return bytes.Compare(x.key(first), x.key(second))
}

func splitSlot(entry uint64) (hash uint32, group int) {
	return uint32(entry >> 32), int(uint32(entry)) - 1
}

func (x *keyIndex) double() {
	old := x.slots
	x.slots = make([]uint64, max(minSlots, 2*len(old)))
	mask := uint32(len(x.slots) - 1)
	for _, entry := range old {
		if entry == 0 {
			continue
		}
		slot := uint32(entry>>32) & mask
		for x.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		x.slots[slot] = entry
	}
}
