package aggregate

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/base/simd"
	"example.com/weir/internal/record"
)

const minSlots = 256

// keyIndex is a hash table that gives each key a group number, in the order first seen.
// Unlike a map it holds no pointers and allocates nothing for a key.
type keyIndex struct {
	// A slot has a group number plus 1, or 0, in as many bits as number the slots. Its other bits are the hash's.
	slots []uint32
	cells []keyCell
	long  []byte // the keys that do not fit their cells
}

// keyCell holds a short key itself, padded with zeros, which saves a wait for memory. Its
// last byte is the key's size, or isLong if it holds where the key starts and ends in long.
type keyCell [32]byte

const sizeAt, isLong = len(keyCell{}) - 1, 0xff

// keyWords is a keyCell as it is compared and hashed.
type keyWords struct{ a, b, c, d uint64 }

func (c *keyCell) words() keyWords {
	order := binary.LittleEndian
	return keyWords{order.Uint64(c[:]), order.Uint64(c[8:]), order.Uint64(c[16:]), order.Uint64(c[24:])}
}

// cellMasks keep the first n bytes of a cell. The seeds keep collisions from being prepared in advance.
var (
	cellMasks = func() (masks [sizeAt + 1]keyWords) {
		for n := range masks {
			var cell keyCell
			copy(cell[:n], bytes.Repeat([]byte{0xff}, n))
			masks[n] = cell.words()
		}
		return masks
	}()
	seeds = keyWords{rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()}
)

// wanted is a key that is being looked for.
type wanted struct {
	keyWords // if it is short
	hash     uint32
}

// want needs a key with the capacity of a cell.
func (w *wanted) want(key []byte) {
	if len(key) > sizeAt {
		w.keyWords, w.hash = keyWords{d: (isLong - 1) << 56}, hashLong(key) // which no cell has
		return
	}
	all, mask := (*keyCell)(key[:len(keyCell{})]).words(), &cellMasks[len(key)]
	w.a, w.b, w.c, w.d = all.a&mask.a, all.b&mask.b, all.c&mask.c, all.d&mask.d|uint64(len(key))<<56
	w.hash = hashWords(w.a, w.b, w.c, w.d)
}

func hashLong(key []byte) uint32 { return uint32(xxh3.HashSeed(key, seeds.a)) }

func hashWords(a, b, c, d uint64) uint32 {
	return uint32(fold(fold(a^seeds.a, b^seeds.b), fold(c^seeds.c, d^seeds.d)^seeds.a))
}

func fold(x, y uint64) uint64 {
	high, low := bits.Mul64(x, y)
	return high ^ low
}

// hashKey is part of the stored format: written-back groups are ordered by it.
func hashKey(key []byte) uint32 { return uint32(xxh3.Hash(key) >> 32) }

func (x *keyIndex) len() int { return len(x.cells) }

// sizeBytes allows for room to grow, and to sort.
func (x *keyIndex) sizeBytes() int {
	return 4*len(x.slots) + (len(keyCell{})*3/2+8)*x.len() + cap(x.long)
}

// key returns a group's key, which points into the index.
func (x *keyIndex) key(group int) []byte {
	h := &x.cells[group]
	if h[sizeAt] == isLong {
		return x.long[binary.LittleEndian.Uint64(h[:]):binary.LittleEndian.Uint64(h[8:])]
	}
	return h[:h[sizeAt]]
}

// findAll appends the group of each key, and adds those that are new.
func (x *keyIndex) findAll(keys *record.Keys, groups []int32) []int32 {
	// The memory of this many keys is waited for together.
	var room [128]wanted
	var places [len(room)]int32
	for first := 0; first < keys.Len(); first += len(room) {
		some := room[:min(len(room), keys.Len()-first)]
		x.makeRoom(len(some))
		slots, mask := x.slots, uint32(len(x.slots)-1)
		for i := range some {
			some[i].want(keys.At(first + i))
			places[i] = int32(some[i].hash & mask)
		}
		simd.Prefetch(slots, places[:len(some)], 1)
		for i := range some {
			places[i] = likelyGroup(slots, some[i].hash)
		}
		simd.Prefetch(x.cells, places[:len(some)], 1)
		for i := range some {
			if w, group := &some[i], places[i]; group < 0 || !x.cells[group].holds(w) {
				places[i] = int32(x.search(keys.At(first+i), w))
			}
		}
		groups = append(groups, places[:len(some)]...)
	}
	return groups
}

// likelyGroup returns the first whose slot agrees with a hash, or -1.
func likelyGroup(slots []uint32, hash uint32) int32 {
	mask := uint32(len(slots) - 1)
	for slot := hash; ; slot++ {
		if entry := slots[slot&mask]; entry^hash <= mask || entry == 0 {
			return int32(entry&mask) - 1
		}
	}
}

// holds is false for any long key.
func (c *keyCell) holds(w *wanted) bool {
	held := c.words()
	return (held.a^w.a)|(held.b^w.b)|(held.c^w.c)|(held.d^w.d) == 0
}

// find returns the key's group, and whether it was added just now.
func (x *keyIndex) find(key []byte) (group int, added bool) {
	var padded keyCell
	if len(key) <= sizeAt {
		key = append(padded[:0], key...)
	}
	var w wanted
	w.want(key)
	x.makeRoom(1)
	before := x.len()
	return x.search(key, &w), x.len() > before
}

func (x *keyIndex) makeRoom(keys int) {
	for 2*(x.len()+keys) > len(x.slots) {
		x.double()
	}
}

// search returns the group of a key, which it adds if that is new.
func (x *keyIndex) search(key []byte, w *wanted) int {
	mask := uint32(len(x.slots) - 1)
	slot := w.hash & mask
	for ; x.slots[slot] != 0; slot = (slot + 1) & mask {
		group := int(x.slots[slot]&mask) - 1
		if x.slots[slot]^w.hash <= mask && bytes.Equal(x.key(group), key) {
			return group
		}
	}
	words := w.keyWords
	if len(key) > sizeAt {
		words = keyWords{uint64(len(x.long)), uint64(len(x.long) + len(key)), 0, isLong << 56}
		x.long = append(withRoom(x.long, len(key)), key...)
	}
	x.cells = appendZero(x.cells)
	cell := &x.cells[x.len()-1]
	for i, word := range [...]uint64{words.a, words.b, words.c, words.d} {
		binary.LittleEndian.PutUint64(cell[8*i:], word)
	}
	x.slots[slot] = w.hash&^mask | uint32(x.len())
	return x.len() - 1
}

// sortedSlots returns the hashKey of each group above its number plus 1, by that and then by key.
func (x *keyIndex) sortedSlots() []uint64 {
	slots := make([]uint64, x.len())
	for group := range slots {
		slots[group] = uint64(hashKey(x.key(group)))<<32 | uint64(group+1)
	}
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
	size := max(minSlots, 2*len(x.slots))
	x.slots = slices.Grow(x.slots[:0], size)[:size]
	clear(x.slots)
	mask := uint32(size - 1)
	for group := range x.cells {
		w := x.cells[group].words()
		hash := hashWords(w.a, w.b, w.c, w.d)
		if x.cells[group][sizeAt] == isLong {
			hash = hashLong(x.key(group))
		}
		slot := hash & mask
		for x.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		x.slots[slot] = hash&^mask | uint32(group+1)
	}
}
