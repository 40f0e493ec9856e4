package aggregate

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// A key can have more records in a batch than fit in memory. When the arrivals are written
// back, those of a key that would fill a pack are spilled: sorted, and cut into packs of
// their own. Read in key order, these merge themselves: once the next pack starts at a
// moment, every record before that moment has been read.
//
//	key     'e' | the hash of the group's key (16) | its first record's moment | serial number (8)
//	value   version (1) | records, as events.go draws them

// spillPrefix returns the start of the keys of a group's spilled records.
func spillPrefix(groupKey []byte) []byte {
	hash := xxh3.Hash128(groupKey).Bytes()
	return append([]byte{table.StateSpill}, hash[:]...)
}

// appendMoment appends bytes that sort as compareMoments does.
func appendMoment(dst []byte, at *stamp, timed bool) []byte {
	words := []uint64{sortableSeconds(at.time), uint64(at.time.Nanosecond())}
	if !timed {
		words = append(words, at.rank, uint64(at.origin.File), uint64(at.origin.Line))
	}
	if !timed && at.origin.Part > 0 { // as it is in all of an aggregate's records, or in none
		words = append(words, uint64(at.origin.Part))
	}
	for _, word := range words {
		dst = binary.BigEndian.AppendUint64(dst, word)
	}
	return dst
}

// spill writes out the records of the large groups of arrivals, and leaves a note of that in each.
func (s *sessions) spill(w table.Writer) {
	t := s.arrivals
	buffered := s.events()
	timed := s.Time >= 0
	for group := range t.index.len() {
		if buffered.bytesOf(group) < packBytes {
			continue
		}
		events, _, _ := readEvents(nil, buffered.of(group)) // they have never left memory
		slices.SortFunc(events, func(a, b event) int { return compareMoments(&a.at, &b.at, timed) })
		for len(events) > 0 {
			key := appendMoment(spillPrefix(t.index.key(group)), &events[0].at, timed)
			pack := append(make([]byte, 0, packBytes+packBytes/16), packFormat.Version)
			for ; len(events) > 0 && len(pack) < packBytes; events = events[1:] {
				pack = append(pack, events[0].packed...)
			}
			w.Put(binary.BigEndian.AppendUint64(key, t.nextSerial), pack)
			t.nextSerial++
		}
		buffered.last[group] = 0
		buffered.add(group, &record.Value{Text: appendEventHead(nil, &stamp{}, spilled)}, nil)
	}
}

// mergeSpilled reads and deletes a group's spilled records, and merges them and some others into
// sessions a few packs at a time. It returns the last of them, which it has not merged.
func (s *sessions) mergeSpilled(w table.Writer, groupKey []byte, events []event) ([]event, error) {
	carried := len(events)
	err := s.state.Scan(spillPrefix(groupKey), func(key, value []byte) error {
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
		packStart := events[held].at
		events, err = s.mergeEventsBefore(events, &packStart)
		carried = len(events)
		return err
	})
	return events, err
}
