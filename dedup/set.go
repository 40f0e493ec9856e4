package dedup

import (
	"errors"
	"slices"

	"example.com/weir/internal/state"
)

// stampsPerKeep is how finely keys expire: one may outlive keep by keep/32.
const stampsPerKeep = 32

var errFull = errors.New("one partition holds too many dedup keys; raise partition.max_scale_factor or shorten dedup.keep")

// Set is the remembered keys of one partition.
type Set struct {
	store       state.Reader
	stampMillis int64 // the width of one expiry group

	tags        tags
	runs        []run // by run number; 0 is unused
	nextSerial  uint64
	expiredKeys int // still in tags

	open       map[int64]uint32 // by stamp: the run that takes new keys
	latest     uint32           // the run that took the last key
	dirty      []uint32
	deleted    [][]byte
	dirtyBytes int

	read      uint32 // the run in readValue
	readValue []byte
	touched   uint64 // keeps Prefetch from being optimised away
}

// Prefetch starts to bring in the memory that Add will read for a key. Called for
// some dozens of keys before any is added, it lets the waits overlap.
func (s *Set) Prefetch(k *Key) { s.touched += s.tags.slots[s.tags.home(k.tag())] }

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
	r := &s.runs[s.latest]
	if !r.dirty || r.keys == keysPerRun || atMillis > r.stampMillis || atMillis <= r.stampMillis-s.stampMillis {
		if r, err = s.openRun(atMillis); err != nil {
			return false, err
		}
	}
	r.value = append(r.value, k[:]...)
	r.keys++
	s.dirtyBytes += keyBytes
	s.tags.slots[slot] = tag | uint64(s.latest)
	s.tags.used++
	return true, nil
}

func (s *Set) makeRoom() {
	if s.tags.full() {
		s.tags.resize(s.tags.used*2, nil)
	}
}

// openRun makes the run for keys of the given time the latest.
func (s *Set) openRun(atMillis int64) (*run, error) {
	stamp := atMillis + ((-atMillis)%s.stampMillis+s.stampMillis)%s.stampMillis
	number, ok := s.open[stamp]
	if !ok || s.runs[number].keys == keysPerRun {
		if len(s.runs) > runMask {
			return nil, errFull
		}
		value := []byte{runFormat.Version}
		if ok { // a stamp that filled one run is likely to fill the next
			value = slices.Grow(value, keysPerRun*keyBytes)
		}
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
func (s *Set) Expire(beforeMillis int64) {
	for i := range s.runs {
		if r := &s.runs[i]; r.keys > 0 && r.stampMillis < beforeMillis {
			s.deleted = append(s.deleted, r.appendStateKey(nil))
			s.expiredKeys += int(r.keys)
			delete(s.open, r.stampMillis)
			*r = run{}
		}
	}
	if s.expiredKeys > s.tags.used/8 {
		s.dropExpiredTags()
	}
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
	s.tags.resize((s.tags.used-s.expiredKeys)/4*5+4, renumber)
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
}
