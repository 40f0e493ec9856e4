package machine

import (
	"encoding/binary"
	"slices"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// While a queue is moved, the streams that its turns are for may be sealed. So it stores them, and the
// partitions that take its jobs send them first of all.
//
//	table.QueueUnsent | serial (8 bytes)  ->  the Turn

var unsentFormat = codec.Format{Name: "a turn that is not yet sent", Version: 1}

// KeepTurns stores the round's turns, so that Flush does not return them. It reports whether another round
// must follow, as an Export leaves out purged jobs, whose claims would then stand for good.
func (t *Table) KeepTurns() (more bool) {
	if t.inGroup() {
		t.sweep()
		t.updateClaims()
	}
	for _, turn := range t.effects.Turns {
		key := binary.BigEndian.AppendUint64([]byte{table.QueueUnsent}, t.nextSerial())
		t.writes[string(key)] = unsentFormat.Marshal(turn)
	}
	t.effects.Turns = nil
	return t.inGroup() && len(t.Purged) > 0
}

// ReleaseTurns gives the round some of the stored turns, starting with nil. It returns where to go on, or nil
// after the last. The partition must do nothing else until then.
func (t *Table) ReleaseTurns(from []byte) (next []byte) {
	prefix := []byte{table.QueueUnsent}
	if from == nil {
		from = prefix
	}
	t.fail(t.store.Range(from, table.End(prefix), false, func(key, value []byte) error {
		if len(t.effects.Turns) == jobsPerRound {
			next = slices.Clone(key)
			return table.ErrStop
		}
		var turn Turn
		err := unsentFormat.Unmarshal(value, &turn)
		t.effects.Turns = append(t.effects.Turns, turn)
		t.writes[string(key)] = nil
		t.dirty = true
		return err
	}))
	return next
}
