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

// lockKey returns the key of a line's ends.
func lockKey(generation uint64, key string) string {
	return string(append(appendGeneration(nil, generation), lockPrefix)) + key
}

// turnKey returns the key of a turn in a line.
func turnKey(generation uint64, key string, turn uint64) string {
	return string(binary.BigEndian.AppendUint64(append(appendGeneration(nil, generation), linePrefix), turn)) + key
}

// line returns the first turn and the last of a key's line, which are 0 if its lock is free.
func (t *Table) line(key string) (first, last uint64) {
	value := t.get(lockKey(t.Generations[ready], key))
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
	t.writes[lockKey(t.Generations[ready], key)] = lineEnds(first, last)
}

func lineEnds(first, last uint64) []byte {
	if first > last {
		return nil
	}
	return codec.AppendInt(codec.AppendInt([]byte{jobFormat.Version}, first), last)
}

// block has a job wait for its turn.
func (t *Table) block(j *Job) {
	t.writes[turnKey(t.Generations[ready], j.Key, j.turn)] = []byte(j.ref())
	t.moveTo(j, blocked)
}

// unblock returns the job that is blocked at a turn, or nil, and forgets that it is. The caller must move it.
func (t *Table) unblock(key string, turn uint64) *Job {
	stored := turnKey(t.Generations[ready], key, turn)
	ref := t.get(stored)
	if len(ref) == 0 {
		return nil
	}
	t.writes[stored] = nil
	return t.mustFind(string(ref))
}

// needsTurn reports whether a job has yet to join its key's line. Under a rate for each key, one that
// does not lock joins it too, and leaves as it starts.
func (t *Table) needsTurn(j *Job) bool {
	return j.turn == 0 && (j.Locks || (j.Key != "" && t.rules.KeySpacing > 0))
}

// becomeDue makes a job ready, or has it wait: for those ahead in its key's line, then for its lock
// group, and then for its key's rate.
func (t *Table) becomeDue(j *Job) {
	if t.needsTurn(j) {
		t.willChange(j)
		first, last := t.line(j.Key)
		j.turn = last + 1
		t.setLine(j.Key, max(first, 1), j.turn)
		if first > 0 {
			t.block(j)
			return
		}
	}
	if t.lacksGrant(j) {
		t.block(j)
		t.want(j)
	} else if at := t.earliestStart(j); at.After(t.Now) {
		t.putOff(j, delayed, at)
		j.paced = true
	} else {
		t.moveTo(j, ready)
	}
}

// mayStart reports whether a ready job has nothing left to wait for. Settings may have changed since it became ready.
func (t *Table) mayStart(j *Job) bool {
	return !t.needsTurn(j) && !t.lacksGrant(j) && !t.earliestStart(j).After(t.Now)
}

// leaveLine takes a job out of its key's line. If it was the first, the next in line takes over, and is returned.
func (t *Table) leaveLine(j *Job) (next *Job) {
	if j.turn == 0 {
		return nil
	}
	t.willChange(j)
	turn := j.turn
	j.turn = 0
	first, last := t.line(j.Key)
	if turn != first || t.inGroup() { // where the first can be blocked too
		t.writes[turnKey(t.Generations[ready], j.Key, turn)] = nil
	}
	if turn != first {
		return nil
	}
	for first++; first <= last && t.err == nil; first++ {
		if next = t.unblock(j.Key, first); next != nil {
			break
		}
	}
	t.setLine(j.Key, first, last)
	t.passGrantOn(j.Key, next)
	return next
}
