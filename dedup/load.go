package dedup

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/storage/table"
)

// Loader does most of the work of opening a Set ahead of time, from a copy of its
// state that is still changing. The zero Loader has done none.
type Loader struct {
	set    *Set
	loaded map[runID]loadedRun
}

type runID struct {
	stampMillis int64
	serial      uint64
}

// loadedRun is a run whose keys have tags. The hash shows whether a stored run
// still starts with those keys.
type loadedRun struct {
	number uint32
	keys   uint16
	hash   uint64
}

// More keys than this are left to LoadMatching at first, and loaded only after scansBeforeLoad.
const quickKeys = 1 << 18

// Open returns the Set of the keys in store. New keys are grouped for expiry to suit keep.
func Open(store table.Reader, keep time.Duration, limitBytes int) (*Set, error) {
	return new(Loader).Open(store, keep, limitBytes)
}

// Open is like the function Open, and leaves the Loader empty.
func (l *Loader) Open(store table.Reader, keep time.Duration, limitBytes int) (*Set, error) {
	most := mostKeys(limitBytes)
	if l.set == nil {
		most = min(most, quickKeys)
	}
	err := l.load(store, most, limitBytes)
	s := l.set
	*l = Loader{}
	if err != nil {
		return nil, err
	}
	if s == nil {
		s = &Set{index: newIndex(0)}
	}
	s.store, s.stampMillis, s.LimitBytes = store, stampWidth(keep), limitBytes
	return s, nil
}

// Load catches up with store, which it does not keep. It holds nothing if the keys are past the limit.
func (l *Loader) Load(store table.Reader, limitBytes int) error {
	return l.load(store, mostKeys(limitBytes), limitBytes)
}

func (l *Loader) load(store table.Reader, most, limitBytes int) (err error) {
	if l.set == nil || l.set.expiredKeys > l.set.tags.used/8 || l.set.tags.used > most {
		err = l.begin(store, most, limitBytes)
	}
	if err == nil && l.set != nil {
		err = l.catchUp(store)
	}
	if err != nil {
		*l = Loader{}
	}
	return err
}

// begin counts the keys, as two passes cost less than a table that keeps growing.
func (l *Loader) begin(store table.Reader, most, limitBytes int) error {
	total := 0
	err := store.Scan([]byte{table.StateDedupRun}, func(key, value []byte) error {
		r, _, err := readRun(key, value)
		total += int(r.keys)
		if err == nil && total > most {
			return table.ErrStop
		}
		return err
	})
	*l = Loader{}
	if total <= most {
		l.set = &Set{LimitBytes: limitBytes, index: newIndex(keysWithRoom(total, limitBytes)), whole: true}
	}
	return err
}

func (l *Loader) catchUp(store table.Reader) error {
	s, before, total := l.set, l.loaded, 0
	clear(s.runs) // those that are no longer stored count as expired
	l.loaded = make(map[runID]loadedRun, len(before))
	s.open = map[group]uint32{}
	err := store.Scan([]byte{table.StateDedupRun}, func(key, value []byte) error {
		r, keys, err := readRun(key, value)
		if err != nil {
			return err
		}
		id := runID{r.stampMillis, r.serial}
		was, known := before[id]
		if !known || was.keys > r.keys || was.hash != xxh3.Hash(keys[:int(was.keys)*r.entryBytes()]) {
			if len(s.runs) > runMask {
				return errFull
			}
			was = loadedRun{number: uint32(len(s.runs))}
			s.runs = append(s.runs, run{})
		}
		if r.keys < keysPerRun { // filled up later, so small batches leave no small runs
			r.value = slices.Clone(value)
			s.open[r.group] = was.number
		}
		if was.keys < r.keys {
			s.addTags(keys[int(was.keys)*r.entryBytes():], r.entryBytes(), was.number)
			was.keys, was.hash = r.keys, xxh3.Hash(keys)
		}
		l.loaded[id] = was
		s.runs[was.number] = r
		s.nextSerial = max(s.nextSerial, r.serial+1)
		total += int(r.keys)
		return nil
	})
	s.expiredKeys = s.tags.used - total
	return err
}

func (s *Set) addTags(entries []byte, entryBytes int, number uint32) {
	each := make([]Key, 0, keysPerRun)
	for k := range slices.Chunk(entries, entryBytes) {
		each = append(each, Key(k))
	}
	s.prefetch(each)
	for _, k := range each {
		s.makeRoom()
		s.tags.insert(k.tag() | uint64(number))
	}
}
