package dedup

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"example.com/weir/internal/storage/table"
)

// stampsPerKeep is how finely keys expire: one may outlive keep by keep/32.
const stampsPerKeep = 32

// After a Flush of this many runs the last is left short. The next then rewrites
// nothing, and so a store that keeps sorted files has no reason to merge the two.
const runsOfBusyFlush = 32

const runBytes = keysPerRun * (keyBytes + sumBytes)

var errFull = errors.New(
	"one partition holds too many dedup keys; raise partition.max_scale_factor or shorten dedup.keep")

// Set is the remembered keys of one partition.
type Set struct {
	// LimitBytes is the most that the tag table should take. A Set that outgrows it is not Whole after the next Flush.
	LimitBytes int

	store       table.Reader
	stampMillis int64 // the width of one expiry group
	nextSerial  uint64

	index
	whole      bool
	scans      int
	storedKeys int // as the last LoadMatching counted them

	dirty      []uint32
	deleted    [][]byte
	dirtyBytes int

	readValue []byte
}

// index is what a Set holds of its runs.
type index struct {
	tags        tags
	runs        []run // by run number; 0 is unused
	expiredKeys int   // still in tags

	open   map[group]uint32 // the run that takes new keys
	latest uint32           // the run that took the last key
	read   uint32           // the run in readValue
	// firstRecent is where the runs start that may stay in memory once they are full and committed.
	firstRecent int
}

func newIndex(keys int) index {
	x := index{runs: make([]run, 1), open: map[group]uint32{}}
	x.tags.resize(keys, nil)
	return x
}

// Expect makes room for that many more keys, as one table is cheaper than several that double.
func (s *Set) Expect(keys int) {
	if wanted := s.tags.used + keys; s.whole && wanted >= s.tags.most() && fits(wanted, s.LimitBytes) {
		s.tags.resize(max(wanted, keysWithRoom(s.tags.used, s.LimitBytes)), nil)
	}
}

// Add remembers a key seen at the given Unix time and reports whether it is new.
func (s *Set) Add(k *Key, atMillis int64) (fresh bool, err error) {
	_, fresh, err = s.AddWithDigest(k, Digest{}, atMillis)
	return fresh, err
}

// AddWithDigest is like Add. A new key is stored with d, and a known one gives the Digest that it was stored with.
func (s *Set) AddWithDigest(k *Key, d Digest, atMillis int64) (first Digest, fresh bool, err error) {
	s.makeRoom()
	tag := k.tag()
	slot := s.tags.home(tag)
	for ; s.tags.slots[slot] != 0; slot = s.tags.next(slot) {
		if entry := s.tags.slots[slot]; entry&^runMask == tag {
			if first, held, err := s.Find(k); held || err != nil {
				return first, false, err
			}
		}
	}
	if err := s.KeepWithDigest(k, d, atMillis); err != nil {
		return Digest{}, false, err
	}
	s.tags.slots[slot] = tag | uint64(s.latest)
	s.tags.used++
	return Digest{}, true, nil
}

// Find reports whether a key is known, and the Digest that it was stored with. It remembers nothing.
func (s *Set) Find(k *Key) (first Digest, held bool, err error) {
	number, entry, err := s.locate(k)
	if entry == nil {
		return Digest{}, false, err
	}
	return s.runs[number].digest(entry), true, nil
}

// Free forgets a key before its time.
func (s *Set) Free(k *Key) error {
	number, entry, err := s.locate(k)
	if entry == nil {
		return err
	}
	r := &s.runs[number]
	if r.value == nil { // the entry lies in readValue
		r.value, s.readValue, s.read = s.readValue, nil, 0
		s.dirtyBytes += len(r.value)
	}
	r.value = slices.Clone(r.value) // as the log may still hold what Flush gave it
	clear(r.value[len(r.value)-len(entry):][fingerprintBytes/2 : fingerprintBytes])
	s.dirtyBytes += keyBytes
	s.markDirty(number)
	return nil
}

// locate returns the run that holds a key, and its entries from that key on. Those are nil if no run does.
func (s *Set) locate(k *Key) (number uint32, entry []byte, err error) {
	tag := k.tag()
	for slot := s.tags.home(tag); s.tags.slots[slot] != 0; slot = s.tags.next(slot) {
		if s.tags.slots[slot]&^runMask != tag {
			continue
		}
		number = uint32(s.tags.slots[slot] & runMask)
		if entry, err = s.findIn(number, k); entry != nil || err != nil {
			return number, entry, err
		}
	}
	return 0, nil, nil
}

// Keep stores a key that is known to be new, for a later Set to find.
func (s *Set) Keep(k *Key, atMillis int64) error { return s.KeepWithDigest(k, Digest{}, atMillis) }

// KeepWithDigest is like Keep, and stores d with the key.
func (s *Set) KeepWithDigest(k *Key, d Digest, atMillis int64) error {
	r, err := s.runFor(atMillis, d.Basis)
	if err != nil {
		return err
	}
	at := len(r.value)
	width := r.entryBytes()
	r.value = slices.Grow(r.value, width)[:at+width]
	*(*Key)(r.value[at:]) = *k
	if d.Basis != 0 {
		binary.LittleEndian.PutUint32(r.value[at+keyBytes:], d.Sum)
	}
	r.keys++
	s.dirtyBytes += width
	return nil
}

// runFor makes the run that takes a key the latest.
func (s *Set) runFor(atMillis int64, basis uint32) (*run, error) {
	r := &s.runs[s.latest]
	sameStamp := atMillis <= r.stampMillis && atMillis > r.stampMillis-s.stampMillis
	if r.dirty && r.keys < keysPerRun && r.basis == basis && sameStamp {
		return r, nil
	}
	return s.openRun(group{stampOf(atMillis, s.stampMillis), basis})
}

func (s *Set) makeRoom() {
	if s.tags.full() {
		s.grow()
	}
}

// grow doubles the table, or stops at the limit. Past that it has only to last until Flush.
func (s *Set) grow() {
	used := s.tags.used
	s.tags.resize(max(min(2*used, mostKeys(s.LimitBytes)), used+used/8), nil)
}

// Stamp returns the Unix time that a key seen at another is stored under. Expire goes by that.
func Stamp(atMillis int64, keep time.Duration) int64 { return stampOf(atMillis, stampWidth(keep)) }

func stampWidth(keep time.Duration) int64 { return max(1, keep.Milliseconds()/stampsPerKeep) }

// stampOf rounds a time up to a multiple of width.
func stampOf(atMillis, width int64) int64 { return atMillis + ((-atMillis)%width+width)%width }

// openRun makes the run for keys of a group the latest.
func (s *Set) openRun(g group) (*run, error) {
	number, ok := s.open[g]
	if !ok || s.runs[number].keys == keysPerRun {
		if len(s.runs) > runMask {
			return nil, errFull
		}
		value := g.header()
		if ok { // a group that filled one run is likely to fill the next
			value = slices.Grow(value, keysPerRun*g.entryBytes())
		}
		number = uint32(len(s.runs))
		s.runs = append(s.runs, run{group: g, serial: s.nextSerial, value: value})
		s.open[g] = number
		s.nextSerial++
	}
	s.latest = number
	s.markDirty(number)
	return &s.runs[number], nil
}

func (s *Set) markDirty(number uint32) {
	if r := &s.runs[number]; !r.dirty {
		r.dirty, s.dirty = true, append(s.dirty, number)
	}
}

// findIn returns a run's entries from that of a key on, or nil.
func (s *Set) findIn(number uint32, k *Key) ([]byte, error) {
	r := &s.runs[number]
	switch {
	case r.keys == 0:
		return nil, nil
	case r.value != nil:
		return r.find(r.value, k), nil
	case s.read != number:
		value, err := s.store.Get(s.readValue[:0], r.appendStateKey(make([]byte, 0, runKeyBytes)))
		if err != nil {
			return nil, err
		}
		if len(value) != len(r.header())+int(r.keys)*r.entryBytes() {
			return nil, runFormat.Damaged()
		}
		s.read, s.readValue = number, value
	}
	return r.find(s.readValue, k), nil
}

// Expire forgets the runs whose keys are all older than the given Unix time.
// The Set must have no changes waiting for Flush.
func (s *Set) Expire(beforeMillis int64) error {
	if !s.whole {
		return s.expireStored(beforeMillis)
	}
	for i := range s.runs {
		if r := &s.runs[i]; r.keys > 0 && r.stampMillis < beforeMillis {
			s.delete(r)
			s.expiredKeys += int(r.keys)
			delete(s.open, r.group)
			*r = run{}
		}
	}
	if s.expiredKeys > s.tags.used/8 {
		s.dropExpiredTags()
	}
	return nil
}

func (s *Set) expireStored(beforeMillis int64) error {
	return s.store.Scan([]byte{table.StateDedupRun}, func(key, value []byte) error {
		r, _, err := readRun(key, value)
		if err != nil || r.stampMillis >= beforeMillis {
			return cmp.Or(err, table.ErrStop)
		}
		s.delete(&r)
		return nil
	})
}

func (s *Set) delete(r *run) {
	s.deleted = append(s.deleted, r.appendStateKey(nil))
	s.dirtyBytes += runKeyBytes
}

// keysWithRoom allows for a quarter more keys, as far as the limit does.
func keysWithRoom(keys, limitBytes int) int {
	return max(keys, min(keys/4*5, mostKeys(limitBytes))) + 4
}

func (s *Set) dropExpiredTags() {
	renumber := make([]uint32, len(s.runs))
	live := s.runs[:1]
	for number, r := range s.runs {
		if r.keys > 0 {
			renumber[number], live = uint32(len(live)), append(live, r)
		}
	}
	for g, number := range s.open {
		s.open[g] = renumber[number]
	}
	s.tags.resize(keysWithRoom(s.tags.used-s.expiredKeys, s.LimitBytes), renumber)
	s.runs = live
	s.expiredKeys = 0
	s.latest = 0
	s.read = 0
	s.firstRecent = 0
}

// SizeBytes is about how much memory it takes.
func (s *Set) SizeBytes() int {
	if !s.whole {
		return s.LimitBytes // as LoadMatching may
	}
	return 8*len(s.tags.slots) + (len(s.runs)-s.firstRecent)*runBytes
}

// PendingBytes is about how much Flush would write.
func (s *Set) PendingBytes() int { return s.dirtyBytes }

// Flush hands over the changes. They must be committed before the next Add.
func (s *Set) Flush(w table.Writer) {
	for _, key := range s.deleted {
		w.Delete(key)
	}
	for _, number := range s.dirty {
		r := &s.runs[number]
		w.Put(r.appendStateKey(nil), r.value)
		r.dirty = false
		if r.keys == keysPerRun && int(number) < s.firstRecent {
			r.value = nil
		}
	}
	if len(s.dirty) >= runsOfBusyFlush {
		clear(s.open)
	}
	s.evict()
	s.dirty = s.dirty[:0]
	s.deleted = nil
	s.dirtyBytes = 0
	if s.whole && !fits(s.tags.used-s.expiredKeys, s.LimitBytes) {
		s.whole, s.storedKeys = false, s.tags.used-s.expiredKeys
	}
	if !s.whole {
		s.index = newIndex(0)
	}
}

// evict leaves the latest runs in memory, in a part of the room that the tags do not
// need. Most duplicates come soon after their originals, and then cost no read.
func (s *Set) evict() {
	room := min(s.LimitBytes/4, (s.LimitBytes-8*len(s.tags.slots))/2)
	for ; s.firstRecent < len(s.runs)-max(0, room/runBytes); s.firstRecent++ {
		if r := &s.runs[s.firstRecent]; r.keys == keysPerRun {
			r.value = nil
		}
	}
}
