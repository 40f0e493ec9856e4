package dedup

import (
	"cmp"
	"errors"
	"slices"

	"example.com/weir/internal/state"
)

// stampsPerKeep is how finely keys expire: one may outlive keep by keep/32.
const stampsPerKeep = 32

var errFull = errors.New("one partition holds too many dedup keys; raise partition.max_scale_factor or shorten dedup.keep")

// Set is the remembered keys of one partition.
type Set struct {
	// LimitBytes is the most that the tag table should take. A Set that outgrows it is not Whole after the next Flush.
	LimitBytes int

	store       state.Reader
	stampMillis int64 // the width of one expiry group
	nextSerial  uint64

	index
	whole      bool
	sifts      int
	storedKeys int // as the last Sift counted them

	dirty      []uint32
	deleted    [][]byte
	dirtyBytes int

	readValue []byte
	touched   uint64 // keeps Prefetch from being optimised away
}

// index is what a Set holds of its runs.
type index struct {
	tags        tags
	runs        []run // by run number; 0 is unused
	expiredKeys int   // still in tags

	open   map[int64]uint32 // by stamp: the run that takes new keys
	latest uint32           // the run that took the last key
	read   uint32           // the run in readValue
}

func newIndex(keys int) index {
	x := index{runs: make([]run, 1), open: map[int64]uint32{}}
	x.tags.resize(keys, nil)
	return x
}

// Prefetch brings in the memory that Add will read for some dozens of keys, so that the waits overlap.
func (s *Set) Prefetch(keys []*Key) {
	t, touched := s.tags, uint64(0)
	for _, k := range keys {
		touched += t.slots[t.home(k.tag())]
	}
	s.touched = touched
}

// Expect makes room for that many more keys, as one table is cheaper than several that double.
func (s *Set) Expect(keys int) {
	if wanted := s.tags.used + keys; s.whole && wanted >= s.tags.most() && fits(wanted, s.LimitBytes) {
		s.tags.resize(max(wanted, keysWithRoom(s.tags.used, s.LimitBytes)), nil)
	}
}

// Add remembers a key seen at the given Unix time and reports whether it is new.
func (s *Set) Add(k *Key, atMillis int64) (fresh bool, err error) {
	s.makeRoom()
	tag := k.tag()
	slot := s.tags.home(tag)
	for ; s.tags.slots[slot] != 0; slot = s.tags.next(slot) {
		if entry := s.tags.slots[slot]; entry&^runMask == tag {
			if seen, err := s.runHolds(uint32(entry&runMask), k); seen || err != nil {
				return false, err
			}
		}
	}
	if err := s.Keep(k, atMillis); err != nil {
		return false, err
	}
	s.tags.slots[slot] = tag | uint64(s.latest)
	s.tags.used++
	return true, nil
}

// Keep stores a key that is known to be new, for a later Set to find.
func (s *Set) Keep(k *Key, atMillis int64) (err error) {
	r := &s.runs[s.latest]
	if !r.dirty || r.keys == keysPerRun || atMillis > r.stampMillis || atMillis <= r.stampMillis-s.stampMillis {
		if r, err = s.openRun(atMillis); err != nil {
			return err
		}
	}
	at := len(r.value)
	r.value = slices.Grow(r.value, keyBytes)[:at+keyBytes]
	*(*Key)(r.value[at:]) = *k
	r.keys++
	s.dirtyBytes += keyBytes
	return nil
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

// openRun makes the run for keys of the given time the latest.
func (s *Set) openRun(atMillis int64) (*run, error) {
	stamp := atMillis + ((-atMillis)%s.stampMillis+s.stampMillis)%s.stampMillis
	number, ok := s.open[stamp]
	if !ok || s.runs[number].keys == keysPerRun {
		if len(s.runs) > runMask {
			return nil, errFull
		}
		size := 1
		if ok { // a stamp that filled one run is likely to fill the next
			size += keysPerRun * keyBytes
		}
		value := append(make([]byte, 0, size), runFormat.Version)
		number = uint32(len(s.runs))
		s.runs = append(s.runs, run{stampMillis: stamp, serial: s.nextSerial, value: value})
		s.open[stamp] = number
		s.nextSerial++
	}
	s.latest = number
	r := &s.runs[number]
	if !r.dirty {
		r.dirty, s.dirty = true, append(s.dirty, number)
	}
	return r, nil
}

func (s *Set) runHolds(number uint32, k *Key) (bool, error) {
	r := &s.runs[number]
	switch {
	case r.keys == 0:
		return false, nil
	case r.value != nil:
		return holds(r.value[1:], k), nil
	case s.read != number:
		value, err := s.store.Get(s.readValue[:0], r.appendStateKey(make([]byte, 0, runKeyBytes)))
		if err != nil {
			return false, err
		}
		if len(value) != 1+int(r.keys)*keyBytes {
			return false, runFormat.Damaged()
		}
		s.read, s.readValue = number, value
	}
	return holds(s.readValue[1:], k), nil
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
			delete(s.open, r.stampMillis)
			*r = run{}
		}
	}
	if s.expiredKeys > s.tags.used/8 {
		s.dropExpiredTags()
	}
	return nil
}

func (s *Set) expireStored(beforeMillis int64) error {
	return s.store.Scan([]byte{runPrefix}, func(key, value []byte) error {
		r, _, err := readRun(key, value)
		if err != nil || r.stampMillis >= beforeMillis {
			return cmp.Or(err, state.ErrStop)
		}
		s.delete(&r)
		return nil
	})
}

func (s *Set) delete(r *run) {
	s.deleted, s.dirtyBytes = append(s.deleted, r.appendStateKey(nil)), s.dirtyBytes+runKeyBytes
}

// keysWithRoom allows for a quarter more keys, as far as the limit does.
func keysWithRoom(keys, limitBytes int) int {
	return max(keys, min(keys/4*5, mostKeys(limitBytes))) + 4
}

func (s *Set) dropExpiredTags() {
	renumber, live := make([]uint32, len(s.runs)), s.runs[:1]
	for number, r := range s.runs {
		if r.keys > 0 {
			renumber[number], live = uint32(len(live)), append(live, r)
		}
	}
	for stamp, number := range s.open {
		s.open[stamp] = renumber[number]
	}
	s.tags.resize(keysWithRoom(s.tags.used-s.expiredKeys, s.LimitBytes), renumber)
	s.runs, s.expiredKeys, s.latest, s.read = live, 0, 0, 0
}

// PendingBytes is about how much Flush would write.
func (s *Set) PendingBytes() int { return s.dirtyBytes }

// Flush hands over the changes. They must be committed before the next Add.
func (s *Set) Flush(w state.Writer) {
	for _, key := range s.deleted {
		w.Delete(key)
	}
	for _, number := range s.dirty {
		r := &s.runs[number]
		w.Put(r.appendStateKey(nil), r.value)
		if r.dirty = false; r.keys == keysPerRun {
			r.value = nil
		}
	}
	s.dirty, s.deleted, s.dirtyBytes = s.dirty[:0], nil, 0
	if s.whole && !fits(s.tags.used-s.expiredKeys, s.LimitBytes) {
		s.whole, s.storedKeys = false, s.tags.used-s.expiredKeys
	}
	if !s.whole {
		s.index = newIndex(0)
	}
}
