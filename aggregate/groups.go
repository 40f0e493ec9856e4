package aggregate

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

const minSlots = 256

// groups numbers keys in the order first seen. Unlike a map it holds no
// pointers and allocates nothing for a key.
type groups struct {
	slots []uint64 // a hash in the high half, a group number plus 1 in the low; 0 is empty
	keys  []byte
	ends  []int // of each group's key in keys

	touched byte // keeps prefetch from being optimised away
}

// hashKey is part of the stored format: written-back groups are ordered by it.
func hashKey(key []byte) uint32 { return uint32(xxh3.Hash(key) >> 32) }

func (g *groups) len() int       { return len(g.ends) }
func (g *groups) sizeBytes() int { return 8*len(g.slots) + cap(g.keys) + 8*cap(g.ends) }

func (g *groups) key(group int) []byte {
	if group == 0 {
		return g.keys[:g.ends[0]]
	}
	return g.keys[g.ends[group-1]:g.ends[group]]
}

// prefetch brings in what find will read for these hashes. Each loop's loads
// do not depend on each other, so the processor waits for them all at once.
func (g *groups) prefetch(hashes []uint32, scratch []int) {
	if g.len() == 0 {
		return
	}
	mask := uint32(len(g.slots) - 1)
	for i, hash := range hashes {
		scratch[i] = int(uint32(g.slots[hash&mask]))
	}
	for i := range hashes {
		scratch[i] = g.ends[max(scratch[i]-1, 0)]
	}
	for i := range hashes {
		if end := scratch[i]; end > 0 {
			g.touched += g.keys[end-1]
		}
	}
}

// find returns the key's group, and whether it was added just now.
func (g *groups) find(key []byte, hash uint32) (group int, added bool) {
	if 2*g.len() >= len(g.slots) {
		g.double()
	}
	mask := uint32(len(g.slots) - 1)
	slot := hash & mask
	for ; g.slots[slot] != 0; slot = (slot + 1) & mask {
		if h, group := splitEntry(g.slots[slot]); h == hash && bytes.Equal(g.key(group), key) {
			return group, false
		}
	}
	g.keys = append(g.keys, key...)
	g.ends = append(g.ends, len(g.keys))
	g.slots[slot] = uint64(hash)<<32 | uint64(g.len())
	return g.len() - 1, true
}

func splitEntry(entry uint64) (hash uint32, group int) {
	return uint32(entry >> 32), int(uint32(entry)) - 1
}

func (g *groups) double() {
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
