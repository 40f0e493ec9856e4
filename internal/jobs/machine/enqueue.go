package machine

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"example.com/weir/internal/storage/table"
)

// A round deletes, releases or changes at most this many jobs, so that others are not kept waiting.
const jobsPerRound = 2000

// A job's Due is by the clock of whoever added it, unless that is further ahead than this.
const clockTolerance = time.Second

// prefetchAbsent spares Enqueue a read for each job whose id is from NewID. Those lie close
// together, where little else is stored, so one scan shows which of them are new.
func (t *Table) prefetchAbsent(batch []Job) {
	const idBytes, minuteBytes = 36, 8
	if len(batch) < 8 {
		return
	}
	first, last := batch[0].ID, batch[0].ID
	for i := range batch {
		first, last = min(first, batch[i].ID), max(last, batch[i].ID)
	}
	if len(first) != idBytes || !strings.HasPrefix(last, first[:minuteBytes]) {
		return
	}
	stored := map[string]bool{}
	from, to := prefixed(jobPrefix, first), prefixed(jobPrefix, last+"\x01")
	t.fail(t.store.Range(from, to, false, func(key, _ []byte) error {
		stored[string(key[1:])] = true
		if len(stored) > len(batch) {
			return table.ErrStop
		}
		return nil
	}))
	if len(stored) > len(batch) { // the scan was cut short
		return
	}
	for i := range batch {
		if ref := batch[i].ref(); !stored[ref] {
			t.prefetched[ref] = nil
		}
	}
}

// Enqueue adds a job, and keeps the pointer, unless the Table has a job with that id and key which this does not
// replace. One that comes with a FinishedAt was refused on its way here, and is kept as broken.
func (t *Table) Enqueue(j *Job) (added bool) {
	same := t.find(j.ref())
	if same != nil && !j.replaces(same) {
		if j.Large.Name != "" && j.Large.Name != same.Large.Name {
			t.effects.Unneeded = append(t.effects.Unneeded, j.Large.Name)
			t.dirty = true
		}
		return false
	}
	j.Queue = t.rules.Queue
	if j.EnqueuedAt.IsZero() {
		j.EnqueuedAt = t.Now
	}
	j.Due = min(j.Due, t.Now.Add(clockTolerance).UnixMicro())
	if j.Schedule != "" && j.occurrence.IsZero() {
		j.occurrence = cmp.Or(j.RunAt, j.EnqueuedAt)
	}
	if same != nil && t.replace(same, j) {
		return true
	}
	t.willAdd(j)
	if !j.FinishedAt.IsZero() {
		j.at.serial = t.nextSerial()
		t.finish(j, broken, t.Now)
		t.emit("broken", j)
		return true
	}
	t.schedule(j)
	t.emit("enqueued", j)
	return true
}

// willAdd is willChange for a job that is not stored.
func (t *Table) willAdd(j *Job) {
	large := j.Large
	j.at, j.Large = Position{}, Large{} // as the store has it
	t.willChange(j)
	j.Large = large
}

// enqueueMoved adds a job that was moved here. If its id is taken, it gets a suffix.
func (t *Table) enqueueMoved(j *Job) {
	j.ID = t.freeID(j.ID, j.Key)
	t.Enqueue(j)
}

// freeID returns an id, with a suffix if a job with the key has it.
func (t *Table) freeID(wanted, key string) string {
	j := Job{ID: wanted, Key: key}
	for n := 2; t.find(j.ref()) != nil; n++ {
		j.ID = fmt.Sprint(wanted, "~", n)
	}
	return j.ID
}

// schedule makes a job that is in no key's line due at its RunAt. If that has passed, the job still
// waits behind any delayed job that is due by now.
func (t *Table) schedule(j *Job) {
	if j.at.index != nowhere {
		t.moveTo(j, nowhere) // its serial is about to change
	}
	j.at.serial = t.nextSerial()
	j.Due = cmp.Or(j.Due, t.Now.UnixMicro())
	if !j.RunAt.IsZero() {
		j.Due = max(j.Due, j.RunAt.UnixMicro())
	}
	if !j.RunAt.After(t.Now) {
		if j.Urgent || (!t.round.Held && !t.overdue(delayed)) {
			t.becomeDue(j)
			return
		}
		j.RunAt = t.Now
	}
	t.moveTo(j, delayed)
}
