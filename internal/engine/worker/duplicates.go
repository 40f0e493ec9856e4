package worker

import (
	"fmt"
	"slices"

	"example.com/weir/dedup"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

// The key of a record with no date is stored as of the year 9999, as nothing could tell its repeat from a new record.
const forGoodMillis = 253402300799_000

// keyOf returns a row's dedup key. One that did not travel is worked out in room.
func (s *stage) keyOf(row []record.Value, room *dedup.Key) *dedup.Key {
	slot := &row[s.Plan.KeySlot()]
	if !s.Plan.Dedup.Rehashed {
		return (*dedup.Key)(slot.Text)
	}
	s.text = room.FillFrom(row, s.Plan.Dedup.Slots, s.begin.Seed, s.text)
	slot.SetText(room[:])
	return room
}

// takeKey gives a record its key, unless an earlier one has it: then it returns that one's
// digest, and true. A record that is to be rejected leaves the key free, for its correction to take.
func (s *stage) takeKey(
	key *dedup.Key, verdict frame.Verdict, row []record.Value, t frame.Trailer, atMillis int64,
) (dedup.Digest, bool, error) {
	if verdict.Fate() == tally.Rejected {
		return s.dedup.Find(key)
	}
	var own dedup.Digest
	if bases := s.begin.Bases; len(bases) > 0 {
		own = dedup.Digest{Basis: bases[0], Sum: t.Sum(0)}
	}
	if slot := s.Plan.Dedup.TimeSlot; slot >= 0 {
		atMillis = row[slot].Time().UnixMilli()
	} else if t.Undated() {
		atMillis = forGoodMillis
	}
	first, fresh, err := s.dedup.AddWithDigest(key, own, atMillis)
	return first, !fresh, err
}

// dropDuplicate settles a record whose key an earlier one has.
func (s *stage) dropDuplicate(verdict frame.Verdict, origin record.Origin, row []record.Value, differs bool) error {
	if err := s.carryOut(frame.NewVerdict(tally.Duplicate, 0), origin, row); err != nil {
		return err
	}
	// A replay that fails again has been overtaken by its correction, and is kept among the rejects.
	overtaken := s.begin.Replay && verdict.Fate() == tally.Rejected
	if !overtaken && differs {
		s.noteConflict(origin, row)
	}
	return s.noteDuplicate(origin, row)
}

// differs reports whether a record is known to differ from the record that was kept.
func (s *stage) differs(t frame.Trailer, first dedup.Digest) bool {
	i := slices.Index(s.begin.Bases, first.Basis)
	return i >= 0 && t.Sum(i) != first.Sum
}

func (s *stage) noteConflict(origin record.Origin, row []record.Value) {
	s.checkpoint.Report.Settle(origin.File, tally.Conflict, 1)
	e := rejectlog.Entry{Origin: origin, Raw: row[s.Plan.RawSlot()].Text}
	if len(e.Raw) == 0 { // its fields stand in until the collector has read it again
		var slots []int
		for slot, c := range s.Plan.Segments[0].Columns {
			if c.Name != "" && row[slot].Type != record.Null {
				slots = append(slots, slot)
			}
		}
		e.Raw = s.spell(row, slots)
		e.Flags = rejectlog.Truncated
	}
	s.conflicts.Add(&e)
}

func (s *stage) noteDuplicate(origin record.Origin, row []record.Value) error {
	p := s.Plan
	if !p.ListsDuplicates() {
		return nil
	}
	e := rejectlog.Entry{Origin: origin, Raw: row[p.RawSlot()].Text}
	if !p.KeepsRaw {
		e.Raw = s.spell(row, p.Dedup.Slots)
	}
	return s.listDuplicate(&e)
}

func (s *stage) listDuplicate(e *rejectlog.Entry) error {
	if s.Plan.Duplicates.Keep > 0 {
		s.duplicates.Add(e)
	}
	return s.forwardEntry(s.duplicatesFile, s.Plan.Duplicates, e)
}

// spell writes some fields as name=value. The text is valid until the next call.
func (s *stage) spell(row []record.Value, slots []int) []byte {
	s.text = s.text[:0]
	for _, slot := range slots {
		s.text = row[slot].AppendText(fmt.Appendf(s.text, " %s=", s.Plan.Segments[0].Columns[slot].Name))
	}
	return s.text[min(1, len(s.text)):]
}

// freedKeys returns the keys in a message of frame.KindFree.
func freedKeys(message frame.Message) (keys []dedup.Key, err error) {
	var packed []byte
	err = message.Marker(frame.KindFree, &packed)
	for key := range slices.Chunk(packed, len(dedup.Key{})) {
		keys = append(keys, dedup.Key(key))
	}
	return keys, err
}

func (s *stage) freeKeys(message frame.Message) error {
	keys, err := freedKeys(message)
	for i := 0; err == nil && i < len(keys); i++ {
		err = s.dedup.Free(&keys[i])
	}
	return err
}
