package machine

import "encoding/binary"

// The due jobs with one lock form a line, each with its turn. The lock holds the
// first turn and the last, and every job but the first has an entry under its own.
// Those are looked up one by one, as a scan would cross all that were deleted.

func (t *Table) get(key string) []byte {
	value, written := t.writes[key]
	if !written {
		var err error
		value, err = t.store.Get(nil, []byte(key))
		t.fail(err)
	}
	return value
}

func (t *Table) line(key string) (first, last uint64) {
	if value := t.get(string(lockPrefix) + key); len(value) > 0 {
		body, err := jobFormat.Open(value)
		c := coder{data: body, reading: true}
		number(&c, &first)
		number(&c, &last)
		t.fail(err)
		if c.damaged {
			t.fail(jobFormat.Damaged())
		}
	}
	return first, last
}

func (t *Table) setLine(key string, first, last uint64) {
	var c coder
	if first <= last {
		c.data = []byte{jobFormat.Version}
		number(&c, &first)
		number(&c, &last)
	}
	t.writes[string(lockPrefix)+key] = c.data
}

func turnKey(key string, turn uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte{linePrefix}, turn)) + key
}

// becomeDue makes a job ready, or puts it at the end of its line.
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

// leaveLine returns the job that it thereby makes ready, if any.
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
			t.writes[turnKey(j.Key, first)], next = nil, t.mustFind(string(ref))
			t.moveTo(next, ready)
			break
		}
	}
	t.setLine(j.Key, first, last)
	return next
}
