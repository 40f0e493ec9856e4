package machine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// lockGroup is three queues and their group, each of which reads its stream when it likes.
type lockGroup struct {
	*testing.T
	random  *rand.Rand
	benches map[string]*bench
	streams map[string][]Command
	running map[string]*Attempt // by key
	waiting map[string][]string // ids by key, in the order that they are due
	due     map[string]int64    // by id
	added   int64
}

var groupMembers = []string{"p", "q", "r"}

func newLockGroup(t *testing.T, seed uint64) *lockGroup {
	g := &lockGroup{
		T: t, random: rand.New(rand.NewPCG(seed, 1)), benches: map[string]*bench{},
		streams: map[string][]Command{}, running: map[string]*Attempt{}, waiting: map[string][]string{}, due: map[string]int64{},
	}
	for _, name := range append([]string{"g"}, groupMembers...) {
		b := newBench(t)
		if name != "g" {
			b.rules.Queue, b.rules.LockGroup, b.rules.MaxAttempts = name, "g", 100
		}
		b.crash()
		b.pass(0)
		g.benches[name] = b
	}
	return g
}

func (g *lockGroup) add(queue, key string) { g.addIn(0, queue, key) }

func (g *lockGroup) addIn(delay time.Duration, queue, key string) {
	g.added++
	now := g.benches[queue].round.Now
	j := Job{ID: fmt.Sprint(g.added), Key: key, Locks: true, Due: now.UnixMicro()}
	if delay > 0 {
		j.RunAt = now.Add(delay + time.Duration(g.added)*time.Microsecond) // so that no two are due at once
	}
	g.due[j.ID] = max(j.Due, j.RunAt.UnixMicro())
	g.pass(time.Millisecond)
	g.waiting[key] = append(g.waiting[key], j.ID)
	slices.SortFunc(g.waiting[key], func(a, b string) int { return int(g.due[a] - g.due[b]) })
	g.streams[queue] = append(g.streams[queue], Command{Jobs: []Job{j}})
	g.streams["g"] = append(g.streams["g"], reservation(queue, j))
}

// reservation is what the sender of a job tells the group.
func reservation(queue string, j Job) Command {
	turn, _ := Reservation("g", queue, &j, time.UnixMicro(j.Due))
	return Command{Turns: []Turn{turn}}
}

func (g *lockGroup) pass(d time.Duration) {
	for _, b := range g.benches {
		b.pass(d)
	}
}

// read has a partition take in its next command, and sends on what all have committed.
func (g *lockGroup) read(name string) {
	if len(g.streams[name]) > 0 {
		g.benches[name].ask(g.streams[name][0])
		g.streams[name] = g.streams[name][1:]
	}
	for _, from := range append([]string{"g"}, groupMembers...) {
		g.benches[from].sendTurns(g.streams)
	}
}

// sendTurns adds the turns that were committed to their streams, in one command for each.
func (b *bench) sendTurns(streams map[string][]Command) {
	turns := map[string][]Turn{}
	for _, turn := range b.effects.Turns {
		to := turn.Group
		if turn.IsForQueue() {
			to = turn.Queue
		}
		turns[to] = append(turns[to], turn)
	}
	for to, some := range turns {
		streams[to] = append(streams[to], Command{Turns: some})
	}
	b.effects.Turns = nil
}

func (g *lockGroup) start(queue string) {
	b := g.benches[queue]
	if a := b.lease(0); a != nil {
		equal(b, "what else runs for key "+a.Key, g.running[a.Key], nil)
		equal(b, "the job of key "+a.Key, a.ID, g.waiting[a.Key][0])
		g.running[a.Key] = a
	}
}

func (g *lockGroup) end(key string, outcome Outcome) {
	if a := g.running[key]; a != nil {
		g.benches[a.Queue].settle(a, outcome)
		delete(g.running, key)
		if outcome == Succeeded || outcome == Fatal {
			g.waiting[key] = g.waiting[key][1:]
		}
	}
}

// remove cancels one of a queue's jobs, or purges them all.
func (g *lockGroup) remove(queue string, all bool) {
	b := g.benches[queue]
	f := Filter{States: []State{Delayed, Ready, Retrying}}
	gone := b.list(f, 1000)
	if all {
		b.table.purge(&f)
		b.commit()
	} else if len(gone) > 0 {
		gone = gone[g.random.IntN(len(gone)):][:1]
		b.act(Filter{ID: gone[0].ID}, Action{Verb: Cancel})
	}
	for _, j := range gone {
		g.waiting[j.Key] = slices.DeleteFunc(g.waiting[j.Key], func(id string) bool { return id == j.ID })
	}
}

func (g *lockGroup) step() {
	queue, key := groupMembers[g.random.IntN(3)], fmt.Sprint(g.random.IntN(3))
	switch n := g.random.IntN(100); {
	case n < 8:
		g.add(queue, key)
	case n < 20:
		g.read("g")
	case n < 65:
		g.read(queue)
	case n < 80:
		g.start(queue)
	case n < 95:
		g.end(key, []Outcome{Succeeded, Succeeded, Succeeded, Fatal, Failed, Snoozed, Returned}[g.random.IntN(7)])
	case n < 97:
		g.benches[queue].crash()
		g.benches["g"].crash()
		g.catchUp()
		g.pass(time.Second)
	case n < 99:
		g.remove(queue, g.random.IntN(5) == 0)
	}
}

// catchUp comes before time passes. Within a queue, a job that is read late goes behind any that has fallen due
// meanwhile, so a queue may leave a job unread only if no other can.
func (g *lockGroup) catchUp() {
	for _, queue := range groupMembers {
		for {
			unread := 0
			for _, c := range g.streams[queue] {
				unread += len(c.Jobs)
			}
			if unread == 0 || unread+int(g.benches[queue].table.Counts[delayed]) == 1 {
				break
			}
			g.read(queue)
		}
	}
}

// finish runs all that is left, and fails if any job or lock stays.
func (g *lockGroup) finish() {
	for _, b := range g.benches {
		b.round.Held = false
	}
	g.catchUp()
	for range 400 {
		g.pass(time.Minute)
		for i, queue := range groupMembers {
			for range 3 {
				g.read("g")
				g.read(queue)
			}
			g.start(queue)
			g.end(fmt.Sprint(i), Succeeded)
		}
	}
	for name, b := range g.benches {
		equal(b, "jobs that never ran", len(slices.Concat(g.waiting["0"], g.waiting["1"], g.waiting["2"])), 0)
		for key := range b.store {
			equal(b, fmt.Sprintf("whether %s keeps a lock under %q", name, key), strings.ContainsAny(key[:1], "atkwde"), false)
		}
	}
}

func TestTheQueuesOfALockGroupRunEachKeysJobsOneAtATimeInOrder(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := newLockGroup(t, seed)
			for range 1000 {
				g.step()
			}
			g.finish()
		})
	}
}

func TestJobsThatAreDelayedOrParkedKeepTheirPlaceInALockGroup(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := newLockGroup(t, seed)
			for range 1000 {
				queue := groupMembers[g.random.IntN(3)]
				b := g.benches[queue]
				switch n := g.random.IntN(100); {
				case n < 4:
					g.addIn(time.Duration(500+1000*g.random.IntN(3))*time.Millisecond, queue, fmt.Sprint(g.random.IntN(3)))
				case n < 6:
					b.round.Held = !b.round.Held
				default:
					g.step()
				}
			}
			g.finish()
		})
	}
}

func TestALockGroupForgetsAQueueThatIsGone(t *testing.T) {
	g := newLockGroup(t, 1)
	g.add("p", "0")
	g.add("q", "0")
	g.streams["g"] = append(g.streams["g"], Command{Turns: []Turn{{Kind: Forget, Group: "g", Queue: "p"}}})
	for range 3 {
		g.read("g")
		g.read("q")
	}
	g.read("q")
	equal(g.benches["q"], "what ran", g.benches["q"].drain(), "2")
}

func TestNoJobWaitsForAGroupThatItsQueueHasLeft(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "before", Key: "k"})
	b.rules.LockGroup = "g"
	b.crash()
	b.add(Job{ID: "after", Key: "k"})
	b.pass(0)
	equal(b, "with no grant", b.drain(), "")
	b.rules.LockGroup = ""
	b.crash()
	b.pass(0)
	equal(b, "with no group", b.drain(), "before after")
	b.effects.Turns = nil
	b.ask(Command{Turns: []Turn{{Grant, "g", "q", "k", 1}}})
	equal(b, "the answer to a late grant", fmt.Sprint(b.effects.Turns), "[{release g q k 0}]")
}

// readAll has the group and its first two queues take in what they send each other.
func (g *lockGroup) readAll() {
	for range 6 {
		g.read("g")
		g.read("p")
		g.read("q")
	}
}

func TestAQueueThatJoinsAGroupAsksForTheKeysThatBackOff(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "a", Key: "k"})
	b.table.Settle(Result{Token: b.lease(0).Token, Outcome: Failed, After: time.Hour})
	b.commit()
	b.rules.LockGroup = "g"
	b.crash()
	b.pass(time.Second)
	equal(b, "wants for a key whose job backs off", len(b.effects.Turns), 1)
}

func TestAQueueThatJoinsAGroupAsksForTheKeysThatRun(t *testing.T) {
	g := newLockGroup(t, 1)
	p := g.benches["p"]
	p.rules.LockGroup = ""
	p.crash()
	p.pass(0)
	p.add(Job{ID: "long", Key: "0"})
	p.lease(time.Hour)
	p.rules.LockGroup = "g"
	p.crash()
	p.pass(0)
	g.readAll()
	g.add("q", "0")
	g.readAll()
	equal(p, "what q runs beside p's job", g.benches["q"].drain(), "")
}

func TestAQueueThatLeavesAGroupGivesItsLocksBack(t *testing.T) {
	g := newLockGroup(t, 1)
	g.add("p", "0")
	g.add("q", "0")
	g.readAll()
	p := g.benches["p"]
	p.table.Settle(Result{Token: p.lease(0).Token, Outcome: Snoozed, After: 30 * 24 * time.Hour})
	p.commit()
	p.rules.LockGroup = ""
	p.crash()
	g.pass(time.Hour)
	g.readAll()
	equal(p, "what q runs once p has left", g.benches["q"].drain(), "2")
}

func TestAClaimOutlastsAMoveAndEndsWithItsJobOrItsGroup(t *testing.T) {
	for name, end := range map[string]func(p *bench){
		"cancel": func(p *bench) { p.act(Filter{ID: "1"}, Action{Verb: Cancel}) },
		"leave": func(p *bench) {
			p.rules.LockGroup = ""
			p.crash()
			p.pass(0)
		},
		"purge as a move begins": func(p *bench) {
			p.table.purge(&Filter{States: []State{Delayed}})
			for more := true; more; p.commit() {
				more = p.table.KeepTurns()
			}
			p.roundTrip()
			p.table.ReleaseTurns(nil)
			p.commit()
		},
	} {
		g := newLockGroup(t, 1)
		p, q := g.benches["p"], g.benches["q"]
		p.rules.LockGroup, p.round.Held = "", true
		p.crash()
		p.pass(0)
		p.add(Job{ID: "1", Key: "0"})
		p.rules.LockGroup = "g"
		p.crash()
		g.pass(time.Second)
		p.roundTrip()
		g.readAll()
		g.added = 1
		g.add("q", "0")
		g.readAll()
		equal(q, "what runs ahead of a parked job", q.drain(), "")
		end(p)
		g.readAll()
		equal(q, "what runs after a "+name, q.drain(), "2")
	}
}

func TestABookingHoldsAKeyUntilItsQueueHasReadTheJob(t *testing.T) {
	for _, isRepeat := range []bool{false, true} {
		g := newLockGroup(t, 1)
		p, q := g.benches["p"], g.benches["q"]
		if isRepeat { // so that the queue drops the job, and never claims the key
			p.add(Job{ID: "1", Key: "0", RunAt: p.round.Now.Add(time.Hour)})
			p.act(Filter{ID: "1"}, Action{Verb: Cancel})
		}
		g.addIn(time.Second, "p", "0")
		g.pass(time.Minute)
		g.add("q", "0")
		for range 6 {
			g.read("g")
			g.read("q")
		}
		equal(q, "what runs while the first queue is down", q.drain(), "")
		g.readAll()
		first := p.drain()
		g.readAll()
		equal(q, "what runs then", first+q.drain(), map[bool]string{false: "12", true: "2"}[isRepeat])
	}
}

// parked returns a group in which p is held with job 1, and q's job 2 waits for that.
func parked(t *testing.T) (g *lockGroup, p, q *bench) {
	g = newLockGroup(t, 1)
	p, q = g.benches["p"], g.benches["q"]
	p.round.Held = true
	p.pass(0)
	g.add("p", "0")
	g.add("q", "0")
	g.readAll()
	equal(q, "what runs ahead of a parked job", q.drain(), "")
	return g, p, q
}

func TestAJobThatIsRunNowGoesAheadOfItsGroupsParkedJobs(t *testing.T) {
	g, _, q := parked(t)
	q.round.Held = true
	q.pass(0)
	g.add("q", "0")
	g.add("q", "0")
	g.readAll()
	for _, id := range []string{"2", "4"} { // the first is in its line, and the second is parked
		q.act(Filter{ID: id}, Action{Verb: Run})
		g.readAll()
		equal(q, "what runs", q.drain(), id)
	}
}

func TestAQueueWhoseSettingsAreNotKnownKeepsItsTurns(t *testing.T) {
	g, p, q := parked(t)
	p.rules.LockGroup, p.rules.Unknown = "", true
	p.crash()
	g.pass(time.Second)
	g.readAll()
	equal(q, "what runs", q.drain(), "")
	p.act(Filter{}, Action{Verb: Delete})
	g.readAll()
	equal(q, "what runs after a purge", q.drain(), "2")
}

func TestAJobThatIsMovedKeepsItsPlaceBeforeItsNewQueueHasReadIt(t *testing.T) {
	g, p, q := parked(t)
	p.act(Filter{ID: "1"}, Action{Verb: Move, To: Address{Stream: "r", Partitions: 1}, Queue: "r", LockGroup: "g"})
	g.readAll()
	equal(q, "what runs", q.drain(), "")
}
