package machine

import (
	"bytes"
	"slices"

	"example.com/weir/internal/storage/txlog"
)

// writeSet gathers the writes of a commit. Pebble takes keys in order several times as fast. Those of one kind
// come nearly in order, so they are kept apart until they are sorted.
type writeSet struct {
	entries      [indexes]txlog.Txn
	jobs, others txlog.Txn
	block        []byte // of which keys and values are cut, as there are many, and all are small
}

// room returns an empty slice that can take some bytes.
func (s *writeSet) room(size int) []byte {
	const blockBytes = 32 << 10
	if size > blockBytes/8 {
		return make([]byte, 0, size)
	}
	if size > len(s.block) {
		s.block = make([]byte, blockBytes)
	}
	room := s.block[:0:size]
	s.block = s.block[size:]
	return room
}

// addJob stores or deletes a job, and keeps its index entry and the note of its large message in step.
func (s *writeSet) addJob(c *change) {
	var at Position
	var large string
	key := append(append(s.room(1+len(c.ref)), jobPrefix), c.ref...)
	if c.job.at.index == nowhere {
		s.jobs.Delete(key)
	} else {
		s.jobs.Put(key, c.job.appendTo(s.room(c.job.storedBytes())))
		at, large = c.job.at, c.job.Large.Name
	}
	if at != c.wasAt && c.wasAt.index != nowhere {
		s.entries[c.wasAt.index].Delete(c.wasAt.appendKey(s.room(mostPositionBytes)))
	}
	if at != c.wasAt && at.index != nowhere {
		s.entries[at.index].Put(at.appendKey(s.room(mostPositionBytes)), key[1:])
	}
	if large != c.wasLarge && c.wasLarge != "" {
		s.others.Delete(prefixed(largePrefix, c.wasLarge))
	}
	if large != c.wasLarge && large != "" {
		s.others.Put(prefixed(largePrefix, large), []byte{jobFormat.Version})
	}
}

// moveTo adds all writes to txn, and empties the set.
func (s *writeSet) moveTo(txn *txlog.Txn) {
	kinds := make([]*txlog.Txn, 0, len(s.entries)+2)
	for i := range s.entries {
		kinds = append(kinds, &s.entries[i])
	}
	kinds = append(kinds, &s.jobs, &s.others)
	total := 0
	for _, kind := range kinds {
		total += len(kind.Writes)
	}
	txn.Writes = slices.Grow(txn.Writes, total)
	for _, kind := range kinds {
		slices.SortFunc(kind.Writes, func(a, b txlog.Write) int { return bytes.Compare(a.Key, b.Key) })
		txn.Writes = append(txn.Writes, kind.Writes...)
		clear(kind.Writes)
		kind.Writes = kind.Writes[:0]
	}
}
