package lookup

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
)

// A row's place is the number of its chunk, and then this many bits of offset.
const (
	chunkBits = 16
	maxChunks = 1 << (32 - chunkBits)
)

// Table is a reference file's rows, by key. It is safe for concurrent use.
//
// It takes about as much memory as the file, and holds no pointers for the garbage
// collector to follow. Rows lie packed in chunks, each as
//
//	key length (uvarint) | exact keys | prefix | values
//
// and an index with linear probing leads to them.
type Table struct {
	hash    string
	columns []int // 0, 1, ... for each value
	chunks  [][]byte
	rows    int
	// For each slot of the index, a byte of its key's hash (0 if it is free), and its row's place.
	tags    []byte
	places  []uint32
	lengths []int // that prefixes have, ascending
	// filter has two bits for each key, and turns away most others with no search.
	filter []uint64

	// ranges is set if a key can have several rows. The table then gives each key a number.
	ranges *ranges

	altered altered
	spaced  bool // trimming makes a difference to its file
}

func newTable(hash string, values, expectedRows int) *Table {
	t := &Table{hash: hash}
	for i := range values {
		t.columns = append(t.columns, i)
	}
	t.resize(expectedRows*4/3 + 16)
	return t
}

// Find takes the packed exact keys, followed by textBytes of text to find the longest
// prefix of. It fills values, whose text then points into the table.
func (t *Table) Find(key []byte, textBytes int, values []record.Value) (found bool) {
	for _, length := range slices.Backward(t.lengths) {
		if length > textBytes {
			continue
		}
		if slot, _ := t.probe(key[:len(key)-textBytes+length]); t.tags[slot] != 0 {
			t.unpack(slot, values)
			return true
		}
	}
	return false
}

// probe returns the slot that has a key, or else the free one where it belongs.
func (t *Table) probe(key []byte) (slot int, tag byte) {
	hash := hashKey(key)
	home, _ := bits.Mul64(hash, uint64(len(t.tags)))
	slot, tag = int(home), max(byte(hash>>32), 1)
	for t.tags[slot] != 0 {
		if t.tags[slot] == tag {
			if other, _ := t.rowAt(t.places[slot]); bytes.Equal(other, key) {
				break
			}
		}
		slot++
		if slot == len(t.tags) {
			slot = 0
		}
	}
	return slot, tag
}

const shortKey = 16

// keyMasks keep the first n bytes of two words.
var keyMasks = func() (masks [shortKey + 1][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{1<<(8*n) - 1, 1<<(8*max(0, n-8)) - 1}
	}
	return masks
}()

func hashKey(key []byte) uint64 {
	if len(key) > shortKey {
		return xxh3.Hash(key)
	}
	var padded [shortKey]byte
	copy(padded[:], key)
	return hashShort(binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:]), len(key))
}

// hashShort takes a key's bytes as two words, with anything after them.
func hashShort(low, high uint64, size int) uint64 {
	mask := &keyMasks[size]
	high, low = bits.Mul64(low&mask[0]^0xa0761d6478bd642f, high&mask[1]^0xe7037ed1a0b428db+uint64(size))
	return (high ^ low) * 0x9e3779b97f4a7c15
}

// filterOf returns the word of the filter for a hash, and its bits there.
func (t *Table) filterOf(hash uint64) (word *uint64, set uint64) {
	at, _ := bits.Mul64(hash, uint64(len(t.filter)))
	return &t.filter[at], 1<<(hash>>20&63) | 1<<(hash>>26&63)
}

// place enters a key's row in a free slot.
func (t *Table) place(key []byte, slot int, tag byte, place uint32) {
	t.tags[slot], t.places[slot] = tag, place
	word, set := t.filterOf(hashKey(key))
	*word |= set
}

// firstWithTag returns the first slot that may have the key with a hash, or -1.
func (t *Table) firstWithTag(hash uint64) int {
	home, _ := bits.Mul64(hash, uint64(len(t.tags)))
	for slot, tag := int(home), max(byte(hash>>32), 1); t.tags[slot] != 0; {
		if t.tags[slot] == tag {
			return slot
		}
		slot++
		if slot == len(t.tags) {
			slot = 0
		}
	}
	return -1
}

// rowAt returns a row's key, and the rest of its chunk.
func (t *Table) rowAt(place uint32) (key, rest []byte) {
	row := t.chunks[place>>chunkBits][place%(1<<chunkBits):]
	length, used := binary.Uvarint(row)
	return row[used:][:length], row[used:][length:]
}

func (t *Table) unpack(slot int, values []record.Value) {
	_, packed := t.rowAt(t.places[slot])
	_, _ = record.UnpackFields(packed, values, t.columns) // insert has packed them
}

// insert adds a row, unless its key is taken. It then returns the values that the key has.
func (t *Table) insert(key []byte, prefixBytes int, packed []byte) (taken []record.Value, isNew bool) {
	if t.rows >= len(t.tags)*7/8 {
		t.resize(2 * len(t.tags))
	}
	slot, tag := t.probe(key)
	if t.tags[slot] != 0 {
		taken = make([]record.Value, len(t.columns))
		t.unpack(slot, taken)
		return taken, false
	}
	t.place(key, slot, tag, t.appendRow(key, packed))
	t.rows++
	if i, found := slices.BinarySearch(t.lengths, prefixBytes); !found {
		t.lengths = slices.Insert(t.lengths, i, prefixBytes)
	}
	return nil, true
}

// appendRow appends a row to the last chunk, or to a new one. A long row has one of its own.
func (t *Table) appendRow(key, packed []byte) (place uint32) {
	size := binary.MaxVarintLen32 + len(key) + len(packed)
	last := len(t.chunks) - 1
	if last < 0 || len(t.chunks[last])+size > 1<<chunkBits {
		t.chunks = append(t.chunks, make([]byte, 0, max(size, 1<<chunkBits)))
		last++
	}
	chunk := t.chunks[last]
	place = uint32(last<<chunkBits + len(chunk))
	chunk = binary.AppendUvarint(chunk, uint64(len(key)))
	t.chunks[last] = append(append(chunk, key...), packed...)
	return place
}

// full reports whether another row might have no place.
func (t *Table) full() bool { return len(t.chunks) == maxChunks }

func (t *Table) resize(slots int) {
	tags, places := t.tags, t.places
	t.tags, t.places = make([]byte, slots), make([]uint32, slots)
	t.filter = make([]uint64, slots/4)
	for i, tag := range tags {
		if tag != 0 {
			key, _ := t.rowAt(places[i])
			slot, _ := t.probe(key)
			t.place(key, slot, tag, places[i])
		}
	}
}
