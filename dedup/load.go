package dedup

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/storage/table"
)

// More keys than this are left to LoadMatching at first, and loaded only by Load or after scansBeforeLoad.
const quickKeys = 1 << 18

var errOutgrown = errors.New("the index does not fit")

// Loader does most of the work of opening a Set ahead of time, from a copy of its
// state that is still changing. The zero Loader has done none.
type Loader struct {
	set    *Set
	loaded []loadedRun // in the order of the store
}

// loadedRun is a run whose keys have entries. The hash shows whether a stored run
// still starts with those keys.
type loadedRun struct {
	number uint32
	hash   uint64
}

// Open returns the Set of the keys in store, which must be closed. Once ctx has ended, a call
// that has long work to do fails with its error.
func Open(ctx context.Context, store table.Reader, config Config) (*Set, error) {
	return new(Loader).Open(ctx, store, config)
}

// Open is like the function Open, and leaves the Loader empty.
func (l *Loader) Open(ctx context.Context, store table.Reader, config Config) (_ *Set, err error) {
	s := l.attach(ctx, store, config)
	if s.whole {
		err = l.catchUp()
	} else {
		err = s.loadIfQuick()
	}
	*l, s.loaderBytes = Loader{}, 0
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Load catches up with store, which it does not keep. It holds nothing if even an index in files is past the limits.
func (l *Loader) Load(ctx context.Context, store table.Reader, config Config) (err error) {
	s := l.attach(ctx, store, config)
	s.idle = true
	if s.whole && !s.hasManyExpired() {
		err = l.catchUp()
	} else {
		s.Close()
		l.loaded = nil
		err = s.countAndLoad(l)
	}
	s.store, s.idle = nil, false
	if err != nil {
		l.Close()
	}
	return err
}

// Close drops what has been loaded.
func (l *Loader) Close() {
	if l.set != nil {
		l.set.Close()
	}
	*l = Loader{}
}

func (l *Loader) attach(ctx context.Context, store table.Reader, config Config) *Set {
	if l.set == nil {
		l.set = &Set{}
		l.set.resetIndex(0)
	}
	s := l.set
	s.ctx, s.store, s.config, s.stampMillis = ctx, store, config, stampWidth(config.Keep)
	return s
}

func (l *Loader) catchUp() error {
	if err := l.set.Fit(l.set.config.Limits); err != nil {
		return err
	}
	return l.set.indexStore(l)
}

// Load makes the Set FullyLoaded, if its limits allow that. All changes so far must be committed.
func (s *Set) Load() error {
	if s.whole {
		return nil
	}
	s.idle = true
	defer func() { s.idle = false }()
	return s.countAndLoad(nil)
}

func (s *Set) loadIfQuick() error {
	most := min(quickKeys, s.tableKeys())
	keys, err := s.count(most)
	if err != nil || keys > most {
		return err
	}
	return s.load(keys, nil)
}

func (s *Set) countAndLoad(l *Loader) error {
	if !s.mayLoad() {
		return nil
	}
	keys, err := s.count(s.tableKeys())
	if err != nil {
		return err
	}
	return s.load(keys, l)
}

// count counts the stored keys until they pass a most, as two passes cost less than a table that keeps growing.
func (s *Set) count(most int) (keys int, err error) {
	err = s.scan(func(r run, _, _ []byte) error {
		keys += int(r.keys)
		if keys > most {
			return table.ErrStop
		}
		return nil
	})
	return keys, err
}

// scan visits the stored runs in order.
func (s *Set) scan(visit func(r run, value, entries []byte) error) error {
	done := 0
	return s.store.Scan([]byte{table.StateDedupRun}, func(key, value []byte) error {
		r, entries, err := readRun(key, value)
		done += keysPerRun
		if err == nil {
			err = s.stopped(done)
		}
		if err != nil {
			return err
		}
		return visit(r, value, entries)
	})
}

// load builds the index from nothing, for at least that many keys. Until the end the table
// has all the memory, and is spilled to files that are then merged once.
func (s *Set) load(keys int, l *Loader) error {
	s.resetIndex(0)
	s.tags.resize(min(s.keysWithRoom(keys), s.tableKeys()), nil)
	s.whole, s.loading = true, true
	err := s.indexStore(l)
	if err != nil || len(s.files) == 0 {
		s.loading = false
		return err
	}
	if err := s.spill(); err != nil {
		return err
	}
	bytes := entryBytes * len(s.tags.slots)
	s.tags.reset(0)
	reclaim(bytes)
	s.loading = false
	return s.merge(0, nil)
}

// indexStore brings the index up to date with the store, or gives it up if it grows too large.
// The Loader, which may be nil, knows what is in it.
func (s *Set) indexStore(l *Loader) error {
	var before, after []loadedRun
	if l != nil {
		before, after, l.loaded = l.loaded, make([]loadedRun, 0, len(l.loaded)), nil
	}
	clear(s.open)
	clear(s.values)
	err := s.scan(func(r run, value, entries []byte) (err error) {
		var was loadedRun
		was, before = s.match(before, &r, entries)
		if was.number == 0 {
			if was.number, err = s.addRun(run{}); err != nil {
				return err
			}
		}
		added := entries[int(s.runs[was.number].keys)*r.entryBytes():]
		s.runs[was.number] = r
		s.nextSerial = max(s.nextSerial, r.serial+1)
		if r.keys < keysPerRun {
			s.reopen(was.number, value)
		}
		if l != nil {
			if len(added) > 0 {
				was.hash = xxh3.Hash(entries)
			}
			after = append(after, was)
			s.loaderBytes = 2 * len(s.runs) * loadedRunBytes // before and after
		}
		if s.outgrown() {
			return errOutgrown
		}
		return s.addTags(added, r.entryBytes(), was.number)
	})
	if errors.Is(err, errOutgrown) {
		s.giveUp()
		return nil
	}
	for _, gone := range before {
		s.forget(gone.number)
	}
	if l != nil {
		l.loaded = after
	}
	return err
}

// match passes over the loaded runs up to a stored one, and returns that as it was loaded if it has only
// grown since. The others are no longer stored as they were, and count as expired.
func (s *Set) match(loaded []loadedRun, r *run, entries []byte) (same loadedRun, rest []loadedRun) {
	for ; len(loaded) > 0; loaded = loaded[1:] {
		was := &s.runs[loaded[0].number]
		order := cmp.Or(cmp.Compare(was.stampMillis, r.stampMillis), cmp.Compare(was.serial, r.serial))
		if order > 0 {
			break
		}
		if order == 0 && was.layout == r.layout && was.keys <= r.keys &&
			loaded[0].hash == xxh3.Hash(entries[:int(was.keys)*r.entryBytes()]) {
			return loaded[0], loaded[1:]
		}
		s.forget(loaded[0].number)
	}
	return loadedRun{}, loaded
}

func (s *Set) addTags(entries []byte, width int, number uint32) error {
	keys := make([]Key, 0, keysPerRun)
	for k := range slices.Chunk(entries, width) {
		keys = append(keys, Key(k))
	}
	s.prefetchSlots(keys)
	for i := range keys {
		if err := s.makeRoom(); err != nil {
			return err
		}
		s.tags.insert(keys[i].tag() | uint64(number))
	}
	return nil
}

// giveUp leaves the Set to LoadMatching, until its keys are fewer or its limits higher.
func (s *Set) giveUp() {
	s.neededBytes, s.storedKeys = s.fixedBytes(s.entries()), s.entries()-s.expiredKeys
	s.Close()
}
