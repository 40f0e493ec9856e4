package aggregate

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// Alarms find the keys that a batch must look at though it has no record for them,
// so that its cost does not depend on how many are open.
//
// An alarm is never moved or taken back. It may ring early, and the key then sets
// another. A commit's alarms are sorted and cut into packs, each stored under 't',
// the aggregate's space, the kind, its first time and its hash.
const (
	timersPerPack = 256
)

// The kinds of alarm, and the time that each holds.
const (
	recordTimer  = iota // see Rules.due
	timeoutTimer        // entry.arrived
	forgetTimer         // entry.touched
	timerKinds
)

var timerFormat = codec.Format{Name: "a pack of session alarms", Version: 1}

type timer struct {
	at  time.Time
	key []byte
}

// timers holds those that are not yet written.
type timers struct {
	space   KeySpace
	pending [timerKinds][]timer
}

// add keeps the key.
func (a *timers) add(kind int, at time.Time, key []byte) {
	a.pending[kind] = append(a.pending[kind], timer{at, key})
}

func (a *timers) prefix(kind int) []byte {
	return append(a.space.prefix(nil, table.StateTimers), byte(kind))
}

func (a *timers) flush(w table.Writer) {
	for kind, set := range a.pending {
		slices.SortFunc(set, func(a, b timer) int { return a.at.Compare(b.at) })
		for chunk := range slices.Chunk(set, timersPerPack) {
			pack := []byte{timerFormat.Version}
			for _, one := range chunk {
				pack = appendBytes(appendTime(pack, one.at), one.key)
			}
			key := binary.BigEndian.AppendUint64(a.prefix(kind), uint64(chunk[0].at.Unix())^1<<63)
			key = binary.BigEndian.AppendUint32(key, uint32(chunk[0].at.Nanosecond()))
			w.Put(binary.BigEndian.AppendUint64(key, xxh3.Hash(pack)), pack)
		}
		a.pending[kind] = nil
	}
}

// scan visits the stored packs of a kind, earliest first.
func (a *timers) scan(state table.Reader, kind int, visit func(key []byte, first time.Time, pack []byte) error) error {
	return state.Scan(a.prefix(kind), func(key, value []byte) error {
		pack, err := timerFormat.Open(value)
		if err != nil {
			return err
		}
		return visit(key, (&reader{rest: pack}).time(), pack)
	})
}

// fire takes stored alarms up to a time, until it has about limit keys.
func (a *timers) fire(
	state table.Reader, w table.Writer, kind int, until time.Time, keys [][]byte, limit int,
) (_ [][]byte, err error) {
	err = a.scan(state, kind, func(key []byte, first time.Time, pack []byte) error {
		if first.After(until) || len(keys) >= limit {
			return table.ErrStop
		}
		w.Delete(slices.Clone(key))
		r := reader{rest: slices.Clone(pack)}
		for len(r.rest) > 0 {
			if at, key := r.time(), r.bytes(); at.After(until) {
				a.add(kind, at, key)
			} else {
				keys = append(keys, a.space.entryKey(key))
			}
		}
		return r.err
	})
	return keys, err
}

// earliest returns the time of the first stored alarm of a kind, or the zero time.
func (a *timers) earliest(state table.Reader, kind int) (at time.Time, err error) {
	err = a.scan(state, kind, func(_ []byte, first time.Time, _ []byte) error {
		at = first
		return table.ErrStop
	})
	return at, err
}
