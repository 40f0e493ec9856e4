package simulation

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// The rest of the simulation takes fencing for granted. This is a model of how package kafka gets
// it from the brokers when partitions share a session: its takeover.go, a step for each request.

// entry is a record in a table's partition.
type entry struct {
	claim     int // its number, or 0 for the count
	withdrawn bool
	session   *session
	count     int
	compacted bool
}

type session struct{ fenced bool }

// table is one partition, whose owners add one to a count.
type table struct {
	entries []entry
	count   int
}

// compact removes any record whose key has a later one.
func (t *table) compact(r *rand.Rand) {
	if len(t.entries) > 0 {
		i := r.IntN(len(t.entries))
		sameKey := func(later entry) bool { return later.claim == t.entries[i].claim }
		t.entries[i].compacted = slices.ContainsFunc(t.entries[i+1:], sameKey)
	}
}

// replica is a process's cache of a table.
type replica struct {
	next   int
	count  int
	claims map[int]*session
}

func (c *replica) read(t *table) {
	switch e := t.entries[c.next]; {
	case e.compacted:
	case e.claim == 0:
		c.count = e.count
	case e.withdrawn:
		delete(c.claims, e.claim)
	default:
		c.claims[e.claim] = e.session
	}
	c.next++
}

// flaws are what the protocol must not do.
type flaws struct{ skipsOwnCommits, trustsBeforeFence, withdrawsEarly bool }

type contender struct {
	flaws
	session *session
	random  *rand.Rand
	claims  *int // made by all
}

var errTwoOwners = errors.New("a commit went by an old count")

// own takes a table, commits a few times and withdraws. After each request it pauses for any length of time.
func (p *contender) own(t *table, c *replica, pause func()) error {
	if p.session == nil || p.session.fenced {
		p.session = &session{}
	}
	s := p.session
	*p.claims++
	mine := *p.claims
	commit := func(entries ...entry) bool {
		pause()
		if !s.fenced {
			t.entries = append(t.entries, entries...)
		}
		return !s.fenced
	}
	readAll := func() {
		for end := len(t.entries); c.next < end; c.read(t) {
			pause()
		}
	}
	t.entries = append(t.entries, entry{claim: mine, session: s})
	readAll()
	var withdrawals []entry
	for _, claim := range slices.Sorted(maps.Keys(c.claims)) {
		if other := c.claims[claim]; claim != mine {
			pause()
			other.fenced = other.fenced || other != s
			withdrawals = append(withdrawals, entry{claim: claim, withdrawn: true})
		}
	}
	if !commit(withdrawals...) {
		return nil
	}
	if !p.trustsBeforeFence {
		readAll()
	}
	for left := p.random.IntN(4); left > 0; left-- {
		if p.withdrawsEarly && left == 1 {
			commit(entry{claim: mine, withdrawn: true})
		}
		if !commit(entry{count: c.count + 1}) {
			return nil
		}
		if c.count != t.count {
			return errTwoOwners
		}
		t.count++
		if p.skipsOwnCommits {
			c.next, c.count = len(t.entries), t.count
		}
		readAll()
	}
	if p.random.IntN(4) > 0 { // or else it has crashed
		commit(entry{claim: mine, withdrawn: true})
	}
	return nil
}

// contend returns how many commits three processes make to two tables.
func contend(seed uint64, with flaws) (commits int, err error) {
	random := rand.New(rand.NewPCG(seed, 1))
	tables := []*table{{}, {}}
	var steps []func() (struct{}, bool)
	claims := 0
	for range 3 {
		p := &contender{flaws: with, random: random, claims: &claims}
		for _, t := range tables {
			next, stop := iter.Pull(func(yield func(struct{}) bool) {
				goesOn := true
				for c := (&replica{claims: map[int]*session{}}); goesOn; {
					pause := func() { goesOn = goesOn && yield(struct{}{}) }
					if failure := p.own(t, c, pause); failure != nil {
						err = failure
					}
					pause()
				}
			})
			defer stop()
			steps = append(steps, next)
		}
	}
	for range 200 {
		step := steps[random.IntN(len(steps))]
		for range 1 << random.IntN(6) {
			step()
		}
		tables[random.IntN(2)].compact(random)
	}
	return tables[0].count + tables[1].count, err
}

func TestClaimsLeaveOneOwner(t *testing.T) {
	const seeds = 1000
	for _, with := range []flaws{{}, {skipsOwnCommits: true}, {trustsBeforeFence: true}, {withdrawsEarly: true}} {
		t.Run(fmt.Sprintf("%+v", with), func(t *testing.T) {
			total, failed := 0, 0
			for seed := range uint64(seeds) {
				commits, err := contend(seed, with)
				total += commits
				if err != nil {
					failed++
				}
			}
			if isRight := with == (flaws{}); (failed == 0) != isRight || total < seeds {
				t.Errorf("%d runs failed, in %d commits", failed, total)
			}
		})
	}
}
