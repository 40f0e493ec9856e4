package dedup

import (
	"math/bits"
	"slices"

	"example.com/weir/internal/storage/table"
)

// Loading costs about as much as this many sifts, so by then it would have paid.
const siftsBeforeLoad = 4

// FullyLoaded reports whether Add can take any key. If not, it takes only those of the last Sift, until Flush.
func (s *Set) FullyLoaded() bool { return s.whole }

// LoadMatching makes the Set ready for some keys, in one pass over the store. It may
// become Whole instead. All changes so far must be committed.
func (s *Set) LoadMatching(keys []Key) error {
	s.sifts++
	if s.sifts > siftsBeforeLoad && fits(s.storedKeys+len(keys), s.LimitBytes) {
		s.index, s.whole = newIndex(keysWithRoom(s.storedKeys+len(keys), s.LimitBytes)), true
		return (&Loader{set: s}).catchUp(s.store)
	}
	wanted := newSieve(keys)
	s.index, s.storedKeys = newIndex(len(keys)), 0
	return s.store.Scan([]byte{table.StateDedupRun}, func(key, value []byte) error {
		r, stored, err := readRun(key, value)
		if err != nil {
			return err
		}
		s.storedKeys = s.storedKeys + int(r.keys)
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

// sieve holds the tags of some keys, behind a set of bits that turns most others away.
type sieve struct {
	bits  []uint64
	shift int // from a tag to its bit
	tags  tags
}

func newSieve(keys []Key) *sieve {
	const bitsPerKey = 16
	width := bits.Len(uint(max(len(keys), minSlots) * bitsPerKey))
	s := &sieve{bits: make([]uint64, 1<<width/64), shift: 64 - width}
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
func (s *sieve) skip(stored []byte, entryBytes int) []byte {
	for ; len(stored) >= keyBytes; stored = stored[entryBytes:] {
		tag := (*Key)(stored).tag()
		if bit := tag >> (s.shift & 63); s.bits[bit/64]&(1<<(bit%64)) != 0 && s.tags.has(tag) {
			break
		}
	}
	return stored
}
