package machine

import (
	"cmp"
	"time"

	"example.com/weir/internal/storage/table"
)

// Advance does what time has brought: it runs schedules, releases due jobs, watches leases and deletes
// what is no longer kept. It returns when there may next be something to do.
func (t *Table) Advance() (next time.Time) {
	soonest := func(at time.Time) {
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	t.watchLeases()
	t.forgetSchedules()
	for i := range t.round.Schedules {
		if at, some := t.tick(&t.round.Schedules[i]); some {
			soonest(at)
		}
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
	if !t.Now.Before(t.expireAt) {
		t.expireAt = t.Now.Add(min(t.rules.KeepHistory, cmp.Or(t.rules.KeepBroken, time.Minute), time.Minute))
		t.expire(done, t.rules.KeepHistory)
		t.expire(cancelled, t.rules.KeepHistory)
		if t.rules.KeepBroken > 0 {
			t.expire(broken, t.rules.KeepBroken)
		}
	}
	soonest(t.expireAt)
	soonest(t.forgetStarts())
	t.sweep()
	t.recheck()
	if len(t.Purged) > 0 || t.Rechecking {
		return t.Now
	}
	return next
}

// releaseDue makes the delayed or retrying jobs whose time has come ready, or puts them in their key's line.
func (t *Table) releaseDue(i index) {
	head := t.heads[i]
	for n := 0; n < jobsPerRound && len(head.entries) > 0 && t.overdue(i) && t.err == nil; n++ {
		j := t.jobAt(head.entries[0])
		t.moveTo(j, nowhere)
		j.at.serial = t.nextSerial()
		j.Due = cmp.Or(j.Due, j.RunAt.UnixMicro())
		t.becomeDue(j)
	}
}

// expire deletes the jobs that finished long enough ago, oldest first.
func (t *Table) expire(i index, keep time.Duration) {
	from := t.expired[i]
	to := Position{index: i, order: finishOrder(i, t.Now.Add(-keep))}
	n := 0
	backwards := i != broken
	if backwards {
		from, to = to, from
	}
	if t.Counts[i] == 0 || from.Compare(to) >= 0 {
		return
	}
	t.fail(scan(t.store, t.Generations[i], from, to, backwards, func(e entry) error {
		n++
		if n > jobsPerRound {
			t.expireAt = t.Now
			return table.ErrStop
		}
		if j := t.find(e.ref); j != nil && j.at == e.at {
			t.dropLarge(j)
			t.moveTo(j, nowhere)
		}
		t.expired[i] = e.at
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
