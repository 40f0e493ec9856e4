package machine

import (
	"encoding/binary"

	"example.com/weir/internal/base/codec"
)

// Jobs that share a key and lock by it run one at a time, in the order that they became
// due. They form a line, in which each has a turn: a number from 1. The job with the
// first turn holds the lock, and the others are blocked.
//
//	lockPrefix | key          ->  version byte | int: the first turn | int: the last
//	linePrefix | turn | key   ->  the ref of a blocked job
//
// Blocked jobs are looked up one by one, as a scan would cross all that were deleted.

// get returns the value of a key that is no job's, with the round's own writes. A missing one is empty.
func (t *Table) get(key string) []byte {
	value, written := t.writes[key]
	if !written {
		var err error
		value, err = t.store.Get(nil, []byte(key))
		t.fail(err)
	}
	return value
}

// line returns the first turn and the last of a key's line, which are 0 if its lock is free.
func (t *Table) line(key string) (first, last uint64) {
	value := t.get(string(lockPrefix) + key)
	if len(value) == 0 {
		return 0, 0
	}
	c, err := newReader(jobFormat, value)
	t.fail(err)
	first = uint64(c.in.Int())
	last = uint64(c.in.Int())
	t.fail(c.in.Err(jobFormat))
	return first, last
}

// setLine stores the ends of a key's line, or frees its lock if no turn is left between them.
func (t *Table) setLine(key string, first, last uint64) {
	var value []byte
	if first <= last {
		value = codec.AppendInt([]byte{jobFormat.Version}, first)
		value = codec.AppendInt(value, last)
	}
	t.writes[string(lockPrefix)+key] = value
}

func turnKey(key string, turn uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte{linePrefix}, turn)) + key
}

// becomeDue makes a job ready, or blocks it at the end of its key's line if another job holds the lock.
func (t *Table) becomeDue(j *Job) {
	to := ready
	if j.Locks && j.turn == 0 {
		ref := t.willChange(j)
		first, last := t.line(j.Key)
		j.turn = last + 1
		t.setLine(j.Key, max(first, 1), j.turn)
		if first > 0 {
			t.writes[turnKey(j.Key, j.turn)] = []byte(ref)
			to = blocked
		}
	}
	t.moveTo(j, to)
}

// leaveLine takes a job out of its key's line. If it held the lock, the next in line becomes ready, and is returned.
func (t *Table) leaveLine(j *Job) (next *Job) {
	if j.turn == 0 {
		return nil
	}
	t.willChange(j)
	turn := j.turn
	j.turn = 0
	first, last := t.line(j.Key)
	if turn != first {
		t.writes[turnKey(j.Key, turn)] = nil
		return nil
	}
	for first++; first <= last && t.err == nil; first++ {
		if ref := t.get(turnKey(j.Key, first)); len(ref) > 0 {
			t.writes[turnKey(j.Key, first)] = nil
			next = t.mustFind(string(ref))
			t.moveTo(next, ready)
			break
		}
	}
	t.setLine(j.Key, first, last)
	return next
}
