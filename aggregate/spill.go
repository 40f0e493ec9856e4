package aggregate

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// A key can have more records in a batch than fit in memory. When the table is written
// back, those of a key that would fill a pack are spilled: sorted, and cut into packs
// of their own. Each is stored under 'e', the hash of the key, the moment of its first
// record and a serial number. Read in that order, they merge themselves: once the next
// pack starts at a moment, every record before that moment has been read.

func spillKey(key []byte) []byte {
	hash := xxh3.Hash128(key).Bytes()
	return append([]byte{table.StateSpill}, hash[:]...)
}

// appendMoment appends bytes that sort as compareMoments does.
func appendMoment(dst []byte, at *stamp, timed bool) []byte {
	words := []uint64{uint64(at.time.Unix()) ^ 1<<63, uint64(at.time.Nanosecond())}
	if !timed {
		words = append(words, at.rank, uint64(at.origin.File), uint64(at.origin.Line))
	}
	for _, word := range words {
		dst = binary.BigEndian.AppendUint64(dst, word)
	}
	return dst
}

// spill writes out the records of the table's large groups, and leaves a note of that in each.
func (s *sessions) spill(w table.Writer) {
	t := s.arrivals
	held := s.arrivals.columns[0].(*eventBuffer)
	for group := range t.index.len() {
		if held.bytesOf(group) < packBytes {
			continue
		}
		events, _, _ := readEvents(nil, held.of(group)) // they have never left memory
		slices.SortFunc(events, func(a, b event) int { return compareMoments(&a.at, &b.at, s.Time >= 0) })
		for len(events) > 0 {
			key := appendMoment(spillKey(t.index.key(group)), &events[0].at, s.Time >= 0)
			pack := append(make([]byte, 0, packBytes+packBytes/16), packFormat.Version)
			for ; len(events) > 0 && len(pack) < packBytes; events = events[1:] {
				pack = append(pack, events[0].packed...)
			}
			w.Put(binary.BigEndian.AppendUint64(key, t.nextSerial), pack)
			t.nextSerial++
		}
		held.last[group] = 0
		held.add(group, &record.Value{Text: append(new(stamp).append(nil), spilled, 0, 0, 0, 0)}, nil)
	}
}

// mergeSpilled merges a key's spilled records with some others. It returns the last of them, which it has not woven in.
func (s *sessions) mergeSpilled(w table.Writer, key []byte, events []event) ([]event, error) {
	carried := len(events)
	err := s.state.Scan(spillKey(key), func(key, value []byte) error {
		w.Delete(slices.Clone(key))
		pack, err := packFormat.Open(slices.Clone(value))
		if err != nil {
			return err
		}
		held := len(events)
		events, _, err = readEvents(events, pack)
		// Wait for as many records as were carried over, so that none is sorted many times.
		if err != nil || len(events) == held || len(events) < 2*carried {
			return err
		}
		start := events[held].at
		events, err = s.mergeEventsBefore(events, &start)
		carried = len(events)
		return err
	})
	return events, err
}
