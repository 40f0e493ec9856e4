package dedup

import "math/bits"

// Loading costs about as much as this many calls of LoadMatching, so by then it would have paid.
const scansBeforeLoad = 4

// FullyLoaded reports whether Add can take any key. If not, it takes only those of the last
// LoadMatching, until Flush.
func (s *Set) FullyLoaded() bool { return s.whole }

// LoadMatching makes the Set ready for some keys, in one pass over the store. It may
// become FullyLoaded instead. All changes so far must be committed.
func (s *Set) LoadMatching(keys []Key) error {
	s.scans++
	if s.scans > scansBeforeLoad && s.mayLoad() {
		if err := s.load(s.storedKeys+len(keys), nil); err != nil || s.whole {
			return err
		}
	}
	wanted, runs := newKeyFilter(keys), 0
	s.resetIndex(len(keys))
	s.storedKeys = 0
	err := s.scan(func(r run, value, stored []byte) error {
		runs++
		s.storedKeys += int(r.keys)
		s.nextSerial = max(s.nextSerial, r.serial+1)
		width := r.entryBytes()
		stored = wanted.skip(stored, width)
		if len(stored) == 0 && r.keys == keysPerRun {
			return nil
		}
		number, err := s.addRun(r)
		if err != nil {
			return err
		}
		if r.keys < keysPerRun {
			s.reopen(number, value)
		}
		for ; len(stored) > 0; stored = wanted.skip(stored[width:], width) {
			if err := s.makeRoom(); err != nil {
				return err
			}
			s.tags.insert((*Key)(stored).tag() | uint64(number))
		}
		return nil
	})
	s.neededBytes = leastBytes(runs, s.storedKeys)
	return err
}

// keyFilter holds the tags of some keys, behind a set of bits that turns most others away.
type keyFilter struct {
	bits  []uint64
	shift int // from a tag to its bit
	tags  tags
}

func newKeyFilter(keys []Key) *keyFilter {
	const bitsPerKey, leastKeys = 16, 1024
	width := bits.Len(uint(max(len(keys), leastKeys) * bitsPerKey))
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
