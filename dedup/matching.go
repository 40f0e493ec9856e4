package dedup

import (
	"math/bits"
	"slices"

	"example.com/weir/internal/storage/table"
)

// Loading costs about as much as this many calls of LoadMatching, so by then it would have paid.
const scansBeforeLoad = 4

// FullyLoaded reports whether Add can take any key. If not, it takes only those of the last
// LoadMatching, until Flush.
func (s *Set) FullyLoaded() bool { return s.whole }

// LoadMatching makes the Set ready for some keys, in one pass over the store. It may
// become FullyLoaded instead. All changes so far must be committed.
func (s *Set) LoadMatching(keys []Key) error {
	s.scans++
	if s.scans > scansBeforeLoad && fits(s.storedKeys+len(keys), s.LimitBytes) {
		s.index, s.whole = newIndex(keysWithRoom(s.storedKeys+len(keys), s.LimitBytes)), true
		return (&Loader{set: s}).catchUp(s.store)
	}
	wanted := newKeyFilter(keys)
	s.index, s.storedKeys = newIndex(len(keys)), 0
	return s.store.Scan([]byte{table.StateDedupRun}, func(key, value []byte) error {
		r, stored, err := readRun(key, value)
		if err != nil {
			return err
		}
		s.storedKeys += int(r.keys)
		s.nextSerial = max(s.nextSerial, r.serial+1)
		number, needed := uint32(len(s.runs)), r.keys < keysPerRun
		if number > runMask {
			return errFull
		}
		width := r.entryBytes()
		for stored = wanted.skip(stored, width); len(stored) > 0; stored = wanted.skip(stored[width:], width) {
			s.makeRoom()
			s.tags.insert((*Key)(stored).tag() | uint64(number))
			needed = true
		}
		if r.keys < keysPerRun {
			r.value = slices.Clone(value)
			s.open[r.group] = number
		}
		if needed {
			s.runs = append(s.runs, r)
		}
		return nil
	})
}

// keyFilter holds the tags of some keys, behind a set of bits that turns most others away.
type keyFilter struct {
	bits  []uint64
	shift int // from a tag to its bit
	tags  tags
}

func newKeyFilter(keys []Key) *keyFilter {
	const bitsPerKey = 16
	width := bits.Len(uint(max(len(keys), minSlots) * bitsPerKey))
	s := &keyFilter{bits: make([]uint64, 1<<width/64), shift: 64 - width}
	s.tags.resize(len(keys), nil)
	for i := range keys {
		if tag := keys[i].tag(); !s.tags.has(tag) {
			s.bits[tag>>s.shift/64] |= 1 << (tag >> s.shift % 64)
			s.tags.insert(tag | 1)
		}
	}
	return s
}

// skip passes over stored keys up to the first that has a wanted tag.
func (s *keyFilter) skip(stored []byte, entryBytes int) []byte {
	for ; len(stored) >= keyBytes; stored = stored[entryBytes:] {
		tag := (*Key)(stored).tag()
		if bit := tag >> (s.shift & 63); s.bits[bit/64]&(1<<(bit%64)) != 0 && s.tags.has(tag) {
			break
		}
	}
	return stored
}
