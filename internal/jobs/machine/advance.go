package machine

import (
	"cmp"
	"time"

	"example.com/weir/internal/storage/table"
)

// Advance does what time has brought: it runs schedules, releases due jobs, watches leases and purges
// history. It returns when there may next be something to do.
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

// releaseDue makes the delayed or retrying jobs whose time has come ready, or puts them in their key's line.
func (t *Table) releaseDue(i index) {
	head := t.heads[i]
	for n := 0; n < jobsPerRound && len(head.entries) > 0 && t.overdue(i) && t.err == nil; n++ {
		j := t.jobAt(head.entries[0])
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

// overdue reports whether an index of times may have a job that is due.
func (t *Table) overdue(i index) bool {
	at, some := t.firstTime(i)
	return some && !at.After(t.Now)
}

// firstTime returns when the first job of the delayed or retrying index is due. If the head has run
// out before the index has, that may be now.
func (t *Table) firstTime(i index) (at time.Time, some bool) {
	head := t.heads[i]
	if len(head.entries) > 0 {
		return time.UnixMicro(head.entries[0].at.order), true
	}
	return t.Now, !head.whole()
}
