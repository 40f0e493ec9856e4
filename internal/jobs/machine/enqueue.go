package machine

import (
	"fmt"
	"strings"

	"example.com/weir/internal/storage/table"
)

// A round purges, releases or changes at most this many jobs, so that others are not kept waiting.
const jobsPerRound = 2000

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

// Enqueue adds a job, and keeps the pointer, unless the Table has a job with that id and key. One that
// comes with a FinishedAt was refused on its way here, and is kept as broken.
func (t *Table) Enqueue(j *Job) (added bool) {
	if same := t.find(j.ref()); same != nil {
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
	large := j.Large
	j.at, j.Large = Position{}, Large{} // as the store has it
	t.willChange(j)
	j.Large = large
	if !j.FinishedAt.IsZero() {
		j.at.serial = t.nextSerial()
		t.finish(j, broken)
		t.emit("broken", j)
		return true
	}
	t.schedule(j)
	t.emit("enqueued", j)
	return true
}

// enqueueMoved adds a job that was moved here. If its id is taken, it gets a suffix.
func (t *Table) enqueueMoved(j *Job) {
	for id, n := j.ID, 2; t.find(j.ref()) != nil; n++ {
		j.ID = fmt.Sprint(id, "~", n)
	}
	t.Enqueue(j)
}

// schedule makes a job that is in no key's line due at its RunAt. If that has passed, the job still
// waits behind any delayed job that is due by now.
func (t *Table) schedule(j *Job) {
	if j.at.index != nowhere {
		t.moveTo(j, nowhere) // its serial is about to change
	}
	j.at.serial = t.nextSerial()
	if !j.RunAt.After(t.Now) {
		if j.Urgent || (!t.round.Held && !t.overdue(delayed)) {
			t.becomeDue(j)
			return
		}
		j.RunAt = t.Now
	}
	t.moveTo(j, delayed)
}
