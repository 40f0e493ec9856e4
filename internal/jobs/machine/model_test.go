package machine

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

// plain is a job in the reference, which keeps no index and goes through all jobs for everything.
type plain struct {
	id, key            string
	priority           int
	state              State
	runAt              time.Time
	order              int // of its scheduling, and then of its becoming due
	inLine, superseded bool
	attempts, forgiven int
	token              uint64
}

type reference struct {
	jobs  map[string]plain
	order int
}

func (r *reference) sorted() []plain {
	return slices.SortedFunc(maps.Values(r.jobs), func(a, b plain) int { return a.order - b.order })
}

func (r *reference) schedule(j plain, now time.Time) {
	r.order++
	j.order = r.order
	j.state = Ready
	j.inLine = true
	if j.runAt.After(now) {
		j.state, j.inLine = Delayed, false
	}
	r.jobs[j.id] = j
}

func (r *reference) advance(now time.Time) {
	for _, state := range []State{Retrying, Delayed} {
		all := r.sorted()
		slices.SortStableFunc(all, func(a, b plain) int { return a.runAt.Compare(b.runAt) })
		for _, j := range all {
			if j.state == state && !j.runAt.After(now) && j.inLine {
				j.state = Ready
				r.jobs[j.id] = j
			} else if j.state == state && !j.runAt.After(now) {
				r.schedule(j, now)
			}
		}
	}
}

// startable returns the ready jobs that nothing with their key is ahead of.
func (r *reference) startable() (all []plain) {
	taken := map[string]bool{}
	for _, j := range r.sorted() {
		if j.state == Ready && !taken[j.key] {
			all = append(all, j)
		}
		taken[j.key] = j.key != "" && (taken[j.key] || j.inLine)
	}
	return all
}

// duel does the same to a Table and to the reference.
type duel struct {
	*bench
	reference
	tokens []uint64 // all that were ever given
}

func (d *duel) step() {
	id := fmt.Sprint("j", d.random.IntN(40))
	now := d.round.Now
	j, known := d.jobs[id]
	if d.random.IntN(100) == 0 {
		d.purge()
		return
	}
	switch d.random.IntN(10) {
	case 0, 1, 2:
		j = plain{id: id, key: []string{"", "a", "b", "c"}[len(id)%2+int(id[1])%3], priority: d.random.IntN(3)}
		if d.random.IntN(3) == 0 {
			j.runAt = now.Add(time.Duration(d.random.IntN(20)) * time.Second)
		}
		job := &Job{ID: id, Key: j.key, Locks: j.key != "", Priority: j.priority, RunAt: j.runAt}
		if known && d.random.IntN(3) == 0 {
			d.replace(j, job)
			return
		}
		added := d.table.Enqueue(job)
		equal(d.bench, "added", added, !known)
		if added {
			d.schedule(j, now)
		}
	case 3, 4, 5:
		d.start()
	case 6, 7, 8:
		if len(d.tokens) > 0 {
			d.end(d.tokens[len(d.tokens)-1-d.random.IntN(min(8, len(d.tokens)))])
		}
	default:
		verb := []Verb{Cancel, Delete, Delete, Retry}[d.random.IntN(4)]
		d.commit()
		applies := known && slices.Contains(verb.AppliesTo(), j.state)
		equal(d.bench, "whether "+string(verb)+" applied", d.act(Filter{ID: id}, Action{Verb: verb}) == 1, applies)
		switch {
		case !applies:
		case verb == Delete:
			delete(d.jobs, id)
		case verb == Cancel:
			j.state, j.inLine = Cancelled, false
			d.jobs[id] = j
		case j.state == Broken:
			j.forgiven, j.runAt = j.attempts, now
			d.schedule(j, now)
		default:
			j.state = Ready
			d.jobs[id] = j
		}
	}
}

func (d *duel) purge() {
	d.commit()
	states := [][]State{{Delayed, Ready, Retrying, Broken}, {Done, Cancelled}, {Broken}, {Delayed}}[d.random.IntN(4)]
	if len(states) == 1 && states[0] == Delayed && d.table.DelayedTurns > 0 {
		return
	}
	before := len(d.jobs)
	maps.DeleteFunc(d.jobs, func(_ string, j plain) bool { return slices.Contains(states, j.state) })
	equal(d.bench, "purged", d.table.purge(&Filter{States: states}), before-len(d.jobs))
}

func (d *duel) replace(j plain, job *Job) {
	old := d.jobs[j.id]
	switch {
	case !slices.Contains([]State{Delayed, Ready, Retrying}, old.state):
		old.id += "~" + strconv.FormatUint(d.table.find(job.ref()).at.serial, 36)
		old.superseded = true
		d.jobs[old.id] = old
		d.schedule(j, d.round.Now)
	case !j.runAt.After(d.round.Now) && (old.state == Ready || (old.inLine && old.key != "")):
		j.state, j.order, j.inLine = Ready, old.order, true
		d.jobs[j.id] = j
	default:
		d.schedule(j, d.round.Now)
	}
	job.Replace, job.Submission = true, d.random.Uint64()|1
	again := *job
	equal(d.bench, "whether it replaced, and did again", [2]bool{d.table.Enqueue(job), d.table.Enqueue(&again)}, [2]bool{true, false})
}

func (d *duel) start() {
	d.table.ReadAhead(d.random.IntN(4))
	could := d.startable()
	a := d.table.Lease("w", 0)
	equal(d.bench, "whether a job started", a != nil, could != nil)
	if a == nil {
		return
	}
	j := d.jobs[a.ID]
	equal(d.bench, "whether it was the turn of "+a.ID, slices.Contains(could, j), true)
	equal(d.bench, "its priority", j.priority, slices.MaxFunc(could, func(a, b plain) int { return cmp.Compare(a.priority, b.priority) }).priority)
	j.state = Running
	j.attempts++
	j.token = a.Token
	d.jobs[a.ID], d.tokens = j, append(d.tokens, a.Token)
}

func (d *duel) end(token uint64) {
	// The waits are longer than any backoff, which has jitter.
	r := Result{
		Token:   token,
		Outcome: []Outcome{Succeeded, Succeeded, Failed, Failed, Failed, Fatal, Snoozed, Returned}[d.random.IntN(8)],
		After:   5 * time.Second,
	}
	all := d.sorted()
	i := slices.IndexFunc(all, func(j plain) bool { return j.state == Running && j.token == token })
	equal(d.bench, "whether the lease was live", d.table.Settle(r), i >= 0)
	if i < 0 {
		return
	}
	j := all[i]
	j.runAt = d.round.Now.Add(r.After)
	switch {
	case r.Outcome == Succeeded:
		j.state, j.inLine = Done, false
	case r.Outcome == Snoozed:
		j.state = Delayed
		j.attempts--
		j.inLine = j.key != ""
	case r.Outcome == Returned:
		j.state, j.attempts = Ready, j.attempts-1
	case r.Outcome == Fatal || j.attempts-j.forgiven == 3:
		j.state, j.inLine = Broken, false
	default:
		j.state = Retrying
	}
	if j.superseded && j.state != Done {
		j.state, j.inLine = Cancelled, false
	}
	d.jobs[j.id] = j
}

func (d *duel) compare() {
	listed := d.list(Filter{}, 7)
	counts := map[State]int64{}
	var delayedTurns int64
	equal(d.bench, "jobs", len(listed), len(d.jobs))
	for _, j := range listed {
		want := d.jobs[j.ID]
		equal(d.bench, "state of "+j.ID, j.State, want.state)
		equal(d.bench, "attempts of "+j.ID, j.Attempts, want.attempts)
		counts[j.State]++
		if want.state == Delayed && want.inLine {
			delayedTurns++
		}
	}
	equal(d.bench, "delayed jobs with a turn", d.table.DelayedTurns, delayedTurns)
	c := d.table.Count()
	equal(d.bench, "counts", c, Counts{
		counts[Delayed], counts[Ready], counts[Running], counts[Retrying], counts[Done], counts[Broken],
		counts[Cancelled], c.Succeeded, c.Failed,
	})
}

func TestATableAgreesWithTheReference(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := &duel{bench: newBench(t), reference: reference{jobs: map[string]plain{}}}
			d.random = rand.New(rand.NewPCG(seed, seed))
			for range 150 {
				for range d.random.IntN(12) {
					d.step()
				}
				d.commit()
				if d.random.IntN(4) == 0 {
					d.table.Lease("lost", 0)
					d.table.Enqueue(&Job{ID: "lost"})
					d.crash()
				}
				d.pass(time.Duration(d.random.IntN(3)) * time.Second)
				d.advance(d.round.Now)
				d.compare()
			}
			for _, token := range d.tokens {
				d.table.Settle(Result{Token: token, Outcome: Returned})
			}
			for len(d.table.Purged) > 0 {
				d.pass(0)
			}
			equal(d.bench, "deleted", d.act(Filter{}, Action{Verb: Delete}), len(d.jobs))
			equal(d.bench, "keys that are left", fmt.Sprint(slices.Collect(maps.Keys(d.store))), "[checkpoint]")
		})
	}
}
