package dedup

import (
	"encoding/binary"
	"slices"

	"example.com/weir/internal/base/simd"
)

// A Set fetches the memory of this many keys at a time, this far ahead of their turn.
const keysAtOnce, keysAhead = 16, 32

// prefetch starts to fetch the memory that Add will read for some keys.
func (s *Set) prefetch(keys []Key) {
	s.prefetchSlots(keys)
	var places [keysAtOnce]int32
	for _, f := range s.files {
		for some := range slices.Chunk(keys, keysAtOnce) {
			for i := range some {
				places[i] = int32(f.filter.start(some[i].tag()) / 8)
			}
			simd.Prefetch(f.filter.words, places[:len(some)], 8)
		}
	}
}

func (s *Set) prefetchSlots(keys []Key) {
	var places [2 * keysAtOnce]int32 // of cache lines
	for some := range slices.Chunk(keys, keysAtOnce) {
		for i := range some {
			home := s.tags.home(some[i].tag())
			places[2*i], places[2*i+1] = int32(home/8), int32((home+3)/8)
		}
		simd.Prefetch(s.tags.slots, places[:2*len(some)], 8)
	}
}

// Arrivals is some keys in the order that they came.
type Arrivals struct {
	Keys     []Key
	AtMillis []int64
	Basis    uint32  // of their digests, or 0
	Sums     []int64 // if they have one
	Batch    uint32  // as in Digest
	// Ahead is how far AddNew has prefetched them, and starts at 0.
	Ahead int
}

// AddNew is AddWithDigest for the arrivals from one up to another. It stops before
// the first that may be known, and returns where. That one is for AddWithDigest.
func (s *Set) AddNew(a *Arrivals, from, to int) (stop int, err error) {
	for i := from; i < to; {
		if ahead := min(i+keysAhead+keysAtOnce, len(a.Keys)); ahead > a.Ahead {
			s.prefetch(a.Keys[max(i, a.Ahead):ahead])
			a.Ahead = ahead
		}
		if s.followsLastFound(&a.Keys[i]) {
			return i, nil
		}
		if numbers, err := s.runsWith(a.Keys[i].tag()); len(numbers) > 0 || err != nil {
			return i, err
		}
		if err := s.makeRoom(); err != nil {
			return 0, err
		}
		r, err := s.runFor(a.AtMillis[i], layoutOf(a.Basis, a.Batch))
		if err != nil {
			return 0, err
		}
		i = s.fillRun(r, a, i, min(to, i+keysAtOnce, i+keysPerRun-int(r.keys), i+s.tags.most()-s.tags.used))
	}
	return to, nil
}

// fillRun adds arrivals to the latest run, for as long as they are new and belong there.
// There must be room, and the first must be in no file.
func (s *Set) fillRun(r *run, a *Arrivals, from, to int) (stop int) {
	t, number, width := s.tags, uint64(s.latest), r.entryBytes()
	at := len(*s.latestValue)
	value := slices.Grow(*s.latestValue, (to-from)*width)[:at+(to-from)*width]
	for stop = from; stop < to && uint64(r.stampMillis-a.AtMillis[stop]) < uint64(s.stampMillis); stop++ {
		k := &a.Keys[stop]
		tag := k.tag()
		slot := t.find(tag)
		if t.slots[slot] != 0 || (len(s.files) > 0 && stop > from && s.mayBeFiled(tag)) {
			break
		}
		t.slots[slot] = tag | number
		entry := value[at : at+width]
		*(*[fingerprintBytes]byte)(entry) = [fingerprintBytes]byte(k[:])
		binary.LittleEndian.PutUint16(entry[fingerprintBytes:], uint16(k.Bucket()))
		if a.Basis != 0 {
			binary.LittleEndian.PutUint32(entry[keyBytes:], uint32(a.Sums[stop]))
		}
		at += width
	}
	s.dirtyBytes += (stop - from) * width
	s.tags.used += stop - from
	*s.latestValue = value[:at]
	r.keys += uint16(stop - from)
	return stop
}
