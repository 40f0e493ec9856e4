package dedup

import (
	"bytes"
	"context"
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

var errFull = errors.New(
	"one partition holds too many dedup keys; raise partition.max_scale_factor or shorten dedup.keep")

// Config is what a Set is opened with.
type Config struct {
	// Keep is how long keys are remembered. New keys are grouped for expiry to suit it.
	Keep time.Duration
	Limits
	// Scratch makes a file for the tags that outgrow the table. If it is nil, such a Set is left to LoadMatching.
	Scratch func() (File, error)
}

// Set is the remembered keys of one partition. After any error it is good only for Close.
type Set struct {
	ctx         context.Context
	config      Config
	store       table.Reader
	stampMillis int64 // the width of one expiry group
	nextSerial  uint64

	index
	whole bool
	idle  bool // it is being loaded ahead of time
	scans int
	// While it is not whole, these are the keys as they were last counted, and the least memory for their index.
	storedKeys, neededBytes int

	dirty      []uint32
	deleted    [][]byte
	dirtyBytes int

	readValue []byte
	found     []uint32
}

// Close closes the Set's files.
func (s *Set) Close() {
	s.resetIndex(0)
	s.whole = false
}

// stopped returns the context's error, for work that has been through some keys. Giving up in a batch
// loses the changes since the last commit, so there short work is finished.
func (s *Set) stopped(keys int) error {
	const shortWork = 1 << 20
	if s.idle || keys > shortWork {
		return s.ctx.Err()
	}
	return nil
}

// Expect makes room for that many more keys, as one table is cheaper than several that double.
func (s *Set) Expect(keys int) {
	if wanted := s.tags.used + keys; s.whole && wanted >= s.tags.most() && wanted <= s.tableKeys() {
		s.tags.resize(max(wanted, s.keysWithRoom(s.tags.used)), nil)
	}
}

// Add remembers a key seen at the given Unix time and reports whether it is new.
func (s *Set) Add(k *Key, atMillis int64) (fresh bool, err error) {
	_, fresh, err = s.AddWithDigest(k, Digest{}, atMillis)
	return fresh, err
}

// AddWithDigest is like Add. A new key is stored with d, and a known one gives the Digest that it was stored with.
func (s *Set) AddWithDigest(k *Key, d Digest, atMillis int64) (first Digest, fresh bool, err error) {
	if first, held, err := s.Find(k); held || err != nil {
		return first, false, err
	}
	if err := s.makeRoom(); err != nil {
		return Digest{}, false, err
	}
	if err := s.KeepWithDigest(k, d, atMillis); err != nil {
		return Digest{}, false, err
	}
	s.tags.insert(k.tag() | uint64(s.latest))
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
	held := s.values[number]
	if held == nil { // the entry lies in readValue
		held, s.read = new(s.readValue), 0
		s.values[number] = held
		s.dirtyBytes += len(*held)
	}
	value := slices.Clone(*held) // as the log may still hold what Flush gave it
	clear(value[len(value)-len(entry):][fingerprintBytes/2 : fingerprintBytes])
	*held = value
	s.dirtyBytes += keyBytes
	s.markDirty(number)
	return nil
}

// locate returns the run that holds a key, and its entries from that key on. Those are nil if no run does.
func (s *Set) locate(k *Key) (number uint32, entry []byte, err error) {
	if s.followsLastFound(k) {
		entry, s.readRest = s.readRest, s.readRest[s.runs[s.read].entryBytes():]
		return s.read, entry, nil
	}
	numbers, err := s.runsWith(k.tag())
	if err != nil {
		return 0, nil, err
	}
	for _, number := range numbers {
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
	r, err := s.runFor(atMillis, layoutOf(d.Basis, d.Batch))
	if err != nil {
		return err
	}
	value := append(*s.latestValue, k[:]...)
	if d.Basis != 0 {
		value = binary.LittleEndian.AppendUint32(value, d.Sum)
	}
	*s.latestValue = value
	r.keys++
	s.dirtyBytes += r.entryBytes()
	return nil
}

// runFor makes the run that takes a key the latest.
func (s *Set) runFor(atMillis int64, as layout) (*run, error) {
	r := &s.runs[s.latest]
	sameStamp := atMillis <= r.stampMillis && atMillis > r.stampMillis-s.stampMillis
	if r.dirty && r.keys < keysPerRun && r.layout == as && sameStamp {
		return r, nil
	}
	return s.openRun(group{stampOf(atMillis, s.stampMillis), as})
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
		value := g.header()
		if ok { // a group that filled one run is likely to fill the next
			value = slices.Grow(value, keysPerRun*g.entryBytes())
		}
		var err error
		if number, err = s.addRun(run{stampMillis: g.stampMillis, serial: s.nextSerial, layout: g.layout}); err != nil {
			return nil, err
		}
		s.open[g], s.values[number] = number, &value
		s.nextSerial++
	}
	s.latest, s.latestValue = number, s.values[number]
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
	switch held := s.values[number]; {
	case r.keys == 0:
		return nil, nil
	case held != nil:
		return r.find(*held, k), nil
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
	entry := r.find(s.readValue, k)
	s.readRest = entry[min(len(entry), r.entryBytes()):]
	return entry, nil
}

// followsLastFound reports whether a key is the next in the run that was read last. A file
// that is sent again has one such after another, and so needs no page of the index.
func (s *Set) followsLastFound(k *Key) bool {
	return s.read != 0 && bytes.HasPrefix(s.readRest, k.Fingerprint()) && s.runs[s.read].keys > 0
}

// ExpireSome forgets about that many bytes of the runs whose keys are all older than the given Unix time.
// The Set must have no changes waiting for Flush. Until it reports done, commit and call it again.
func (s *Set) ExpireSome(beforeMillis int64, bytes int) (done bool, _ error) {
	if !s.whole {
		return s.expireStored(beforeMillis, bytes)
	}
	for i := range s.runs {
		r := &s.runs[i]
		if r.keys == 0 || r.stampMillis >= beforeMillis {
			continue
		}
		if bytes <= 0 {
			return false, nil
		}
		bytes -= int(r.keys) * r.entryBytes()
		s.delete(r)
		s.forget(uint32(i))
	}
	if s.hasManyExpired() {
		return true, s.dropExpired()
	}
	return true, nil
}

func (s *Set) expireStored(beforeMillis int64, bytes int) (done bool, _ error) {
	err := s.scan(func(r run, value, _ []byte) error {
		if r.stampMillis >= beforeMillis || bytes <= 0 {
			return table.ErrStop
		}
		bytes -= len(value)
		s.delete(&r)
		return nil
	})
	return bytes > 0, err
}

func (s *Set) delete(r *run) {
	s.deleted = append(s.deleted, r.appendStateKey(nil))
	s.dirtyBytes += runKeyBytes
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
		w.Put(r.appendStateKey(nil), *s.values[number])
		r.dirty = false
		s.release(number)
	}
	if len(s.dirty) >= runsOfBusyFlush {
		for g, number := range s.open {
			delete(s.open, g)
			s.release(number)
		}
	}
	s.evict()
	s.latest = 0 // as its value may have been released
	s.dirty = s.dirty[:0]
	s.deleted = nil
	s.dirtyBytes = 0
	switch {
	case !s.whole:
		s.resetIndex(0)
	case s.outgrown():
		s.giveUp()
	}
}

// evict leaves only the latest runs in memory. Most duplicates come soon after their originals, and then cost no read.
func (s *Set) evict() {
	for first := len(s.runs) - s.recentRuns(); s.firstRecent < first; {
		s.firstRecent++
		s.release(uint32(s.firstRecent - 1))
	}
}
