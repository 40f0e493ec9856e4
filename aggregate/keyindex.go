package aggregate

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

const minSlots = 256

// keyIndex numbers keys in the order first seen. Unlike a map it holds no
// pointers and allocates nothing for a key.
type keyIndex struct {
	slots []uint64 // a hash in the high half, a group number plus 1 in the low; 0 is empty
	cells []keyCell
	long  []byte // the keys that do not fit their heads

	touched byte // keeps prefetch from being optimised away
}

// keyCell holds a short key itself, which saves a wait for memory. Its last byte is
// the key's size, or isLong if it holds where the key starts and ends in long.
type keyCell [32]byte

const sizeAt, isLong = len(keyCell{}) - 1, 0xff

// hashKey is part of the stored format: written-back groups are ordered by it.
func hashKey(key []byte) uint32 { return uint32(xxh3.Hash(key) >> 32) }

func (g *keyIndex) len() int       { return len(g.cells) }
func (g *keyIndex) sizeBytes() int { return 8*len(g.slots) + len(keyCell{})*cap(g.cells) + cap(g.long) }

func (g *keyIndex) key(group int) []byte {
	h := &g.cells[group]
	if h[sizeAt] == isLong {
		return g.long[binary.LittleEndian.Uint64(h[:]):binary.LittleEndian.Uint64(h[8:])]
	}
	return h[:h[sizeAt]]
}

// prefetch brings in what find will read for these hashes. Each loop's loads
// do not depend on each other, so the processor waits for them all at once.
func (g *keyIndex) prefetch(hashes []uint32) {
	if g.len() == 0 {
		return
	}
	slots, heads, mask, touched := g.slots, g.cells, uint32(len(g.slots)-1), byte(0)
	for _, hash := range hashes {
		touched += byte(slots[hash&mask])
	}
	for _, hash := range hashes {
		entry, second := slots[hash&mask], slots[(hash+1)&mask]
		if uint32(entry>>32) != hash {
			entry = second
		}
		touched += heads[max(uint32(entry), 1)-1][0]
	}
	g.touched = touched
}

// find returns the key's group, and whether it was added just now.
func (g *keyIndex) find(key []byte, hash uint32) (group int, added bool) {
	if 8*g.len() >= 5*len(g.slots) {
		g.double()
	}
	mask := uint32(len(g.slots) - 1)
	slot := hash & mask
	for ; g.slots[slot] != 0; slot = (slot + 1) & mask {
		if h, group := splitSlot(g.slots[slot]); h == hash && bytes.Equal(g.key(group), key) {
			return group, false
		}
	}
	g.cells = appendZero(g.cells)
	if h := &g.cells[g.len()-1]; len(key) <= sizeAt {
		h[sizeAt] = byte(copy(h[:], key))
	} else {
		binary.LittleEndian.PutUint64(h[:], uint64(len(g.long)))
		g.long = append(withRoom(g.long, len(key)), key...)
		h[sizeAt] = isLong
		binary.LittleEndian.PutUint64(h[8:], uint64(len(g.long)))
	}
	g.slots[slot] = uint64(hash)<<32 | uint64(g.len())
	return g.len() - 1, true
}

func (g *keyIndex) compareKeys(a, b uint64) int {
	_, first := splitSlot(a)
	_, second := splitSlot(b)
	return bytes.Compare(g.key(first), g.key(second))
}

func splitSlot(entry uint64) (hash uint32, group int) {
	return uint32(entry >> 32), int(uint32(entry)) - 1
}

func (g *keyIndex) double() {
	old := g.slots
	g.slots = make([]uint64, max(minSlots, 2*len(old)))
	mask := uint32(len(g.slots) - 1)
	for _, entry := range old {
		if entry == 0 {
			continue
		}
		slot := uint32(entry>>32) & mask
		for g.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		g.slots[slot] = entry
	}
}
