package machine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/weir/profiles"
)

// mixture is two queues and a lock group, on which every feature is used at random beside every other.
type mixture struct {
	*testing.T
	random   *rand.Rand
	benches  map[string]*bench
	streams  map[string][]Command
	regroups bool // the queues join and leave the group
}

var (
	mixed      = []string{"p", "q", "g"}
	otherQueue = map[string]string{"p": "q", "q": "p"}
)

func TestNoMixtureOfFeaturesStrandsAJobOrALock(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := newMixture(t, seed)
			for range 700 {
				m.step(mixed[m.random.IntN(2)])
				m.route()
			}
			m.finish()
			m.check()
			for name, b := range m.benches {
				c := b.table.Count()
				equal(b, "the unfinished jobs of "+name, c.Ready+c.Delayed+c.Retrying+c.Running, 0)
				b.act(Filter{}, Action{Verb: Delete})
				for key := range b.store {
					equal(b, "what is left in "+name, key, "checkpoint")
				}
			}
		})
	}
}

func newMixture(t *testing.T, seed uint64) *mixture {
	m := &mixture{T: t, random: rand.New(rand.NewPCG(seed, 7)), benches: map[string]*bench{},
		streams: map[string][]Command{}, regroups: seed%3 == 0}
	for _, name := range mixed {
		b := newBench(t)
		b.random = rand.New(rand.NewPCG(seed, uint64(name[0])))
		b.rules.Queue, b.rules.Stream = name, name
		if name != "g" && seed%4 != 1 {
			b.rules.LockGroup = "g"
		}
		b.crash()
		b.pass(0)
		m.benches[name] = b
	}
	return m
}

func pick[T any](m *mixture, of ...T) T { return of[m.random.IntN(len(of))] }

func (m *mixture) oneIn(n int) bool { return m.random.IntN(n) == 0 }

func (m *mixture) seconds(from, below int) time.Duration {
	return time.Duration(from+m.random.IntN(below-from)) * time.Second
}

func (m *mixture) step(queue string) {
	b := m.benches[queue]
	n := m.random.IntN(10)
	id, key := fmt.Sprint("j", n), []string{"", "a", "b"}[n%3]
	switch percent := m.random.IntN(100); {
	case percent < 20:
		m.add(queue, id, key)
	case percent < 35:
		b.table.ReadAhead(m.random.IntN(3))
		b.table.Lease("w", 6*time.Second)
	case percent < 47:
		if tokens := b.tokens(); len(tokens) > 0 {
			b.table.Settle(Result{Token: pick(m, tokens...), After: m.seconds(0, 3),
				Outcome: pick(m, Succeeded, Failed, Fatal, Snoozed, Returned)})
		}
	case percent < 60:
		m.read(queue, 2)
	case percent < 70:
		m.read("g", 2)
		m.benches["g"].commit()
	case percent < 80:
		m.act(queue, pick(m, Filter{ID: id}, Filter{ID: id}, Filter{ID: id}, Filter{Key: key}))
	case percent < 82:
		b.commit()
		states := pick(m, []State{Delayed, Ready, Retrying, Broken}, []State{Done, Cancelled}, []State{Broken}, []State{Delayed})
		if !slices.Equal(states, []State{Delayed}) || b.table.DelayedTurns == 0 {
			b.table.purge(&Filter{States: states})
		}
	case percent < 85:
		m.restartWithOtherSettings(queue)
	case percent < 89:
		b.table.Advance()
	case percent < 94:
		for _, name := range mixed {
			m.benches[name].pass(time.Second)
		}
	default:
		m.check()
	}
}

func (m *mixture) add(queue, id, key string) {
	b := m.benches[queue]
	j := Job{ID: id, Key: key, Locks: key != "" && !m.oneIn(4), Priority: m.random.IntN(2), Due: b.round.Now.UnixMicro()}
	if m.oneIn(4) {
		j.RunAt = b.round.Now.Add(m.seconds(-2, 8))
	}
	if m.oneIn(2) {
		j.Replace, j.Submission = true, m.random.Uint64()|1
	}
	if m.oneIn(5) {
		j.Schedule, j.Recurrence = "s", profiles.Recurrence{Cron: "@every 5s", Zone: "UTC"}
	} else if m.oneIn(3) {
		j.Large.Name = fmt.Sprint(m.random.Uint64())
	}
	if j.Locks && b.rules.LockGroup != "" {
		m.send("g", reservation(queue, j))
	}
	b.table.Apply(&Command{Jobs: []Job{j}})
}

func (m *mixture) act(queue string, f Filter) {
	b := m.benches[queue]
	a := Action{Verb: pick(m, Cancel, Delete, Retry, Run, Move, Edit, Edit), Priority: new(m.random.IntN(3)),
		To: Address{Stream: otherQueue[queue], Partitions: 1}}
	if !m.oneIn(3) {
		a.RunAt = new(b.round.Now.Add(m.seconds(-2, 6)))
	}
	b.commit()
	b.table.Apply(&Command{Filter: &f, Action: &a})
}

func (m *mixture) restartWithOtherSettings(queue string) {
	b := m.benches[queue]
	b.commit()
	b.rules.KeySpacing = m.seconds(0, 3)
	if m.regroups {
		b.rules.LockGroup = pick(m, "", "g")
	}
	b.round.Held = m.oneIn(5)
	if b.table.SetRules(b.rules); m.oneIn(2) {
		b.crash()
	}
	b.commit()
	m.read(queue, 1)
	b.table.Advance() // as every real round does
}

func (m *mixture) send(to string, c Command) { m.streams[to] = append(m.streams[to], c) }

func (m *mixture) read(name string, most int) {
	for range min(most, len(m.streams[name])) {
		m.benches[name].table.Apply(&m.streams[name][0])
		m.streams[name] = m.streams[name][1:]
	}
}

// route sends on what the partitions have committed.
func (m *mixture) route() {
	for _, name := range mixed {
		b := m.benches[name]
		b.sendTurns(m.streams)
		for _, j := range b.moved {
			m.send(otherQueue[name], Command{Jobs: []Job{j}, Moved: true})
		}
		m.streams[name] = append(m.streams[name], b.stream...)
		b.effects, b.moved, b.stream = Effects{}, nil, nil
	}
}

func (b *bench) tokens() []uint64 { return slices.Sorted(maps.Keys(b.table.leases.byToken)) }

// check compares the counts with the jobs, and looks for two that run with one key.
func (m *mixture) check() {
	inGroup := map[string]bool{}
	for queue := range otherQueue {
		b := m.benches[queue]
		b.commit()
		counts, delayedTurns := [indexes]int64{nowhere: b.table.Counts[nowhere]}, int64(0)
		inQueue := map[string]bool{}
		for _, listed := range b.list(Filter{}, 1000) {
			j := b.table.find(listed.ref())
			counts[j.at.index]++
			if j.hasDelayedTurn() {
				delayedTurns++
			}
			equal(b, j.ID+" has finished with a turn", j.finished() && j.turn > 0, false)
			if j.Large.Name != "" {
				equal(b, "the large messages that "+j.ID+" needs", len(b.table.needed([]string{j.Large.Name})), 1)
			}
			if j.State == Running && j.Locks {
				equal(b, "another runs for key "+j.Key, inQueue[j.Key] || inGroup[j.Key], false)
				inQueue[j.Key], inGroup[j.Key] = true, !m.regroups && b.rules.LockGroup != ""
			}
		}
		equal(b, "the counts", b.table.Counts, counts)
		equal(b, "the delayed turns", b.table.DelayedTurns, delayedTurns)
	}
}

// finish lets every job succeed, and repeat no more.
func (m *mixture) finish() {
	for range 250 {
		for _, name := range mixed {
			b := m.benches[name]
			b.round.Held = false
			b.pass(3 * time.Second)
			m.read(name, len(m.streams[name]))
			for a := b.lease(time.Second); a != nil; {
				a = b.lease(time.Second)
			}
			for _, token := range b.tokens() {
				b.table.leases.byToken[token].job.Schedule = ""
				b.table.Settle(Result{Token: token, Outcome: Succeeded})
			}
			b.commit()
			m.route()
		}
	}
}
