package worker

import (
	"slices"

	"example.com/weir/dedup"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

// The key of a record with no date is stored as of the year 9999, as nothing could tell its repeat from a new record.
const forGoodMillis = 253402300799_000

// keysOf returns the dedup keys of a chunk, which are valid until the next call. If they
// did not travel, it works them out, and gives them their slot.
func (s *stage) keysOf(c *record.Chunk) []dedup.Key {
	a, slot := &s.inbox.arrivals, &c.Vectors[s.Plan.KeySlot()]
	a.Keys = slices.Grow(a.Keys[:0], c.Len)[:c.Len]
	texts := slot.Texts()
	if !s.Plan.Dedup.Rehashed {
		for i := range a.Keys {
			a.Keys[i] = dedup.Key(texts[i])
		}
		return a.Keys
	}
	dedup.FillAll(a.Keys, c, c.All(), s.Plan.Dedup.Slots, s.begin.Seed, &s.inbox.packedKeys)
	for i := range a.Keys {
		slot.Tags[i], texts[i] = record.TagString, a.Keys[i][:]
	}
	return a.Keys
}

// noteArrivals readies a chunk's keys for dedup.
func (s *stage) noteArrivals(c *record.Chunk) {
	a := &s.inbox.arrivals
	s.keysOf(c)
	a.Ahead, a.Batch = 0, s.batchFor(s.Plan.Dedup)
	if bases := s.begin.Bases; len(bases) > 0 {
		a.Basis, a.Sums = bases[0], c.Vectors[s.shape.Sums[0]].Numbers()
	}
	a.AtMillis = slices.Grow(a.AtMillis[:0], c.Len)[:c.Len]
	if slot := s.Plan.Dedup.TimeSlot; slot >= 0 {
		for i := range a.AtMillis {
			a.AtMillis[i] = c.Vectors[slot].Time(i).UnixMilli()
		}
		return
	}
	now := s.begin.Clock.UnixMilli()
	for i := range a.AtMillis {
		a.AtMillis[i] = now
	}
	if s.shape.Undated < 0 {
		return
	}
	for i, tag := range c.Vectors[s.shape.Undated].Tags[:c.Len] {
		if tag != record.TagNull {
			a.AtMillis[i] = forGoodMillis
		}
	}
}

// takeKey gives one of the arrivals its key, unless another record has it: then the record repeats that one,
// and may differ from it. A record that is to be rejected leaves the key free, for its repair to take.
func (s *stage) takeKey(c *record.Chunk, i int, verdict frame.Verdict) (repeats, differs bool, _ error) {
	a, claimed := &s.inbox.arrivals, verdict&frame.Claimed != 0
	if verdict.Fate() == tally.Rejected {
		first, held, err := s.dedup.Find(&a.Keys[i])
		return held && !claimed, s.differs(c, i, first), err
	}
	contest := s.contestAt(FirstDedup, &a.Keys[i], c.Origin(i))
	contest.bases = s.begin.Bases
	sum := func(basis int) uint32 { return uint32(c.Vectors[s.shape.Sums[basis]].Numbers()[i]) }
	if contest.beaten {
		s.claimKey(contest, s.Plan.Dedup, sum, nil, false)
		return true, false, nil
	}
	var own dedup.Digest
	if a.Basis != 0 {
		own = dedup.Digest{Basis: a.Basis, Sum: uint32(a.Sums[i]), Batch: a.Batch}
	}
	first, fresh, err := s.dedup.AddWithDigest(&a.Keys[i], own, a.AtMillis[i])
	if fresh || claimed {
		s.claimKey(contest, s.Plan.Dedup, sum, nil, false)
		return false, false, err
	}
	differs = s.differs(c, i, first)
	s.claimKey(contest, s.Plan.Dedup, sum, &first, differs)
	return true, differs, err
}

// dropDuplicate settles a record whose key an earlier one has.
func (s *stage) dropDuplicate(verdict frame.Verdict, origin record.Origin, row []record.Value, differs bool) error {
	if err := s.carryOut(frame.NewVerdict(tally.Duplicate, 0), origin, row); err != nil {
		return err
	}
	s.recorder.addDuplicate(origin)

	// A replay that fails again has been overtaken by its correction, and is kept among the rejects.
	overtaken := s.begin.Replay && verdict.Fate() == tally.Rejected
	if !overtaken && differs {
		s.noteConflict(origin, row)
	}
	return s.noteDuplicate(origin, row)
}

// differs reports whether a record is known to differ from the record that was kept.
func (s *stage) differs(c *record.Chunk, row int, first dedup.Digest) bool {
	i := slices.Index(s.begin.Bases, first.Basis)
	return i >= 0 && uint32(c.Vectors[s.shape.Sums[i]].Numbers()[row]) != first.Sum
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
		s.text = append(append(append(s.text, ' '), s.Plan.Segments[0].Columns[slot].Name...), '=')
		s.text = row[slot].AppendText(s.text)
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
	for i := 0; err == nil && s.dedup != nil && i < len(keys); i++ {
		err = s.dedup.Free(&keys[i])
	}
	return err
}
