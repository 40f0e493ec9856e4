package aggregate

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// Timers find the keys that a batch must look at though it has no record for them,
// so that its cost does not depend on how many are open.
//
// A timer is never moved or taken back. It may fire early, and the key then sets
// another. A commit's timers of each kind are sorted by time and cut into packs:
//
//	key     't' | key space (4) | kind (1) | first time: seconds (8), nanoseconds (4) | hash of the value (8)
//	value   version (1) | time | bytes group's key | time | bytes group's key | ...
var timerFormat = codec.Format{Name: "a pack of session alarms", Version: 1}

const timersPerPack = 256

// The kinds of timer, and the time that each holds. Their numbers are stored.
const (
	recordTimer  = iota // when a session is due by record time; see Rules.due
	timeoutTimer        // entry.arrived, from which close.timeout counts
	forgetTimer         // entry.touched, from which remember counts
	timerKinds
)

type timer struct {
	at  time.Time
	key []byte // of a group
}

// timers sets and fires the timers of one key space.
type timers struct {
	space   KeySpace
	pending [timerKinds][]timer // set, and not yet written
}

// add sets a timer. It keeps the key's memory.
func (t *timers) add(kind int, at time.Time, key []byte) {
	t.pending[kind] = append(t.pending[kind], timer{at, key})
}

func (t *timers) prefix(kind int) []byte {
	return append(t.space.prefix(nil, table.StateTimers), byte(kind))
}

// flush writes the timers that have been set.
func (t *timers) flush(w table.Writer) {
	for kind, pending := range t.pending {
		slices.SortFunc(pending, func(a, b timer) int { return a.at.Compare(b.at) })
		for some := range slices.Chunk(pending, timersPerPack) {
			pack := []byte{timerFormat.Version}
			for _, one := range some {
				pack = appendTime(pack, one.at)
				pack = codec.AppendBytes(pack, one.key)
			}
			first := some[0].at
			key := binary.BigEndian.AppendUint64(t.prefix(kind), sortableSeconds(first))
			key = binary.BigEndian.AppendUint32(key, uint32(first.Nanosecond()))
			key = binary.BigEndian.AppendUint64(key, xxh3.Hash(pack))
			w.Put(key, pack)
		}
		t.pending[kind] = nil
	}
}

// sortableSeconds returns a Unix time with its sign flipped, so that those before 1970 sort first in a key.
func sortableSeconds(t time.Time) uint64 { return uint64(t.Unix()) ^ 1<<63 }

// scan visits the stored packs of a kind, earliest first.
func (t *timers) scan(state table.Reader, kind int, visit func(key []byte, first time.Time, pack []byte) error) error {
	return state.Scan(t.prefix(kind), func(key, value []byte) error {
		pack, err := timerFormat.Open(value)
		if err != nil {
			return err
		}
		r := newReader(pack)
		return visit(key, r.time(), pack)
	})
}

// fire deletes the stored timers of a kind up to a time, and returns the keys of their
// entries. It stops at the end of the pack that brings it to the limit.
func (t *timers) fire(state table.Reader, w table.Writer, kind int, until time.Time, limit int) ([][]byte, error) {
	var keys [][]byte
	err := t.scan(state, kind, func(packKey []byte, first time.Time, pack []byte) error {
		if first.After(until) || len(keys) >= limit {
			return table.ErrStop
		}
		w.Delete(slices.Clone(packKey))
		r := newReader(slices.Clone(pack))
		for len(r.Rest) > 0 {
			at := r.time()
			key := r.Bytes()
			if at.After(until) {
				t.add(kind, at, key) // its pack is gone
			} else {
				keys = append(keys, t.space.entryKey(key))
			}
		}
		return r.err()
	})
	return keys, err
}

// earliest returns the time of the first stored timer of a kind, or the zero time.
func (t *timers) earliest(state table.Reader, kind int) (at time.Time, err error) {
	err = t.scan(state, kind, func(_ []byte, first time.Time, _ []byte) error {
		at = first
		return table.ErrStop
	})
	return at, err
}
