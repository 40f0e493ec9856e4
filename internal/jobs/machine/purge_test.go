package machine

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAPurgeTakesOneRoundAndIsSweptLater(t *testing.T) {
	const n = 3 * jobsPerRound
	b := newBench(t)
	batch := []Job{{ID: "running", Key: "k"}, {ID: "behind", Key: "k"}, {ID: "large", Large: Large{Name: "x"}}}
	for i := len(batch); i <= n; i++ {
		batch = append(batch, Job{ID: fmt.Sprint(i), RunAt: b.round.Now.Add(time.Minute)})
	}
	b.add(batch...)
	running := b.lease(0)
	waiting := Filter{States: []State{Delayed, Ready, Retrying, Broken}}
	a := b.ask(Command{Filter: &waiting, Action: &Action{Verb: Delete}})
	equal(b, "deleted, and where to go on", fmt.Sprint(a.Changed, a.Next == Position{}), fmt.Sprint(n, true))
	equal(b, "whether they are still stored", len(b.store) > 2*n, true)

	b.crash()
	equal(b, "counts", b.table.Count(), Counts{Running: 1})
	equal(b, "listed", len(b.list(Filter{}, 10)), 1)
	equal(b, "found by id", len(b.list(Filter{ID: "7"}, 10)), 0)
	b.add(Job{ID: "behind", Key: "k"}, Job{ID: "8"})
	b.pass(time.Hour)
	equal(b, "while the key's job runs", b.drain(), "8")
	equal(b, "whether its lease was live", b.settle(running, Succeeded), true)
	equal(b, "after it", b.drain(), "behind")

	for range 10 {
		b.pass(0)
		b.crash()
	}
	equal(b, "keys for three jobs and the checkpoint", len(b.store), 7)
	equal(b, "unneeded", strings.Join(b.effects.Unneeded, " "), "x")
}

func TestADeletionThatPicksSomeOfManyJobsLeavesTheRest(t *testing.T) {
	for name, f := range map[string]Filter{"state": {States: []State{Delayed}}, "label": {Label: "late"}} {
		b := newBench(t)
		batch := []Job{{ID: "ready"}}
		for i := range jobsPerRound + 1 {
			batch = append(batch, Job{ID: fmt.Sprint(i), Label: "late", RunAt: b.round.Now.Add(time.Minute)})
		}
		b.add(batch...)
		equal(b, "deleted by "+name, b.act(f, Action{Verb: Delete}), jobsPerRound+1)
		equal(b, "left", b.drain(), "ready")
	}
}

func TestDelayedJobsAloneArePurgedAtOnceUnlessOneKeepsATurn(t *testing.T) {
	for outcome, wantRounds := range map[Outcome]int{Succeeded: 1, Snoozed: 2} {
		b := newBench(t)
		batch := []Job{{ID: "first", Key: "k"}, {ID: "second", Key: "k"}}
		for i := range jobsPerRound + 1 {
			batch = append(batch, Job{ID: fmt.Sprint(i), Key: "k", RunAt: b.round.Now.Add(time.Minute)})
		}
		b.add(batch...)
		b.table.Settle(Result{Token: b.lease(0).Token, Outcome: outcome, After: time.Hour})
		rounds := 1
		f := Filter{States: []State{Delayed}}
		for ; ; rounds++ {
			if f.From = b.ask(Command{Filter: &f, Action: &Action{Verb: Delete}}).Next; f.From == (Position{}) {
				break
			}
		}
		equal(b, "rounds", rounds, wantRounds)
		b.pass(2 * time.Hour)
		equal(b, "what ran", b.drain(), "second")
	}
}
