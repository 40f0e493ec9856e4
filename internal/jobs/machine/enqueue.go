package machine

import (
	"cmp"
	"fmt"
	"strings"
	"time"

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
	t.fail(t.store.Range(prefixed(jobPrefix, first), prefixed(jobPrefix, last+"\x01"), false, func(key, _ []byte) error {
		stored[string(key[1:])] = true
		if len(stored) > len(batch) {
			return table.ErrStop
		}
		return nil
	}))
	for i := 0; i < len(batch) && len(stored) <= len(batch); i++ {
		if ref := batch[i].ref(); !stored[ref] {
			t.prefetched[ref] = nil
		}
	}
}

// Enqueue adds a job, which it keeps, unless it has one with that id and key. One
// that has finished already was refused on its way, and is kept as broken.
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

// schedule makes a job that is in no line due at RunAt, but not ahead of any that is due by now.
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

// overdue reports whether an index of times may have a job that is due.
func (t *Table) overdue(i index) bool {
	at, some := t.firstTime(i)
	return some && !at.After(t.Now)
}

func (t *Table) firstTime(i index) (at time.Time, some bool) {
	f := t.heads[i]
	if len(f.entries) > 0 {
		return time.UnixMicro(f.entries[0].at.order), true
	}
	return t.Now, !f.whole()
}

// Advance does what time has brought: ticks, due jobs, ended leases and purges. It
// returns when a job may next be due.
func (t *Table) Advance() (next time.Time) {
	soonest := func(at time.Time) {
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	t.watchLeases()
	for i := 0; i < len(t.rules.Schedules) && !t.round.Idle; i++ {
		soonest(t.tick(&t.rules.Schedules[i]))
	}
	for _, i := range []index{retrying, delayed} {
		if t.round.Held {
			break
		}
		t.releaseDue(i)
		if at, some := t.firstTime(i); some {
			soonest(at)
		}
	}
	if !t.Now.Before(t.purgeAt) {
		t.purgeAt = t.Now.Add(min(t.rules.KeepHistory, cmp.Or(t.rules.KeepBroken, time.Minute), time.Minute))
		t.purge(done, t.rules.KeepHistory)
		t.purge(cancelled, t.rules.KeepHistory)
		if t.rules.KeepBroken > 0 {
			t.purge(broken, t.rules.KeepBroken)
		}
	}
	soonest(t.purgeAt)
	return next
}

func (t *Table) releaseDue(i index) {
	f := t.heads[i]
	for n := 0; n < jobsPerRound && len(f.entries) > 0 && t.overdue(i) && t.err == nil; n++ {
		j := t.jobAt(f.entries[0])
		t.moveTo(j, nowhere)
		j.at.serial = t.nextSerial()
		t.becomeDue(j)
	}
}

// purge deletes the jobs that finished long enough ago, oldest first.
func (t *Table) purge(i index, keep time.Duration) {
	from := t.purged[i]
	to := Position{index: i, order: finishOrder(i, t.Now.Add(-keep))}
	n := 0
	backwards := i != broken
	if backwards {
		from, to = to, from
	}
	if t.Counts[i] == 0 || from.Compare(to) >= 0 {
		return
	}
	t.fail(scan(t.store, from, to, backwards, func(e entry) error {
		n++
		if n > jobsPerRound {
			t.purgeAt = t.Now
			return table.ErrStop
		}
		if j := t.find(e.ref); j != nil && j.at == e.at {
			t.dropLarge(j)
			t.moveTo(j, nowhere)
		}
		t.purged[i] = e.at
		return t.err
	}))
}
