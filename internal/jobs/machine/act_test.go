package machine

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestBrokenJobsAreRetriedAndMovedInTheirOrder(t *testing.T) {
	for _, verb := range []Verb{Retry, Run, Move} {
		b := newBench(t)
		var want []string
		for i := range jobsPerRound + 5 {
			want = append(want, fmt.Sprint(i))
			b.add(Job{ID: want[i], Key: "k"})
			b.settle(b.lease(0), Fatal)
			b.pass(time.Millisecond)
		}
		b.act(Filter{States: []State{Broken}}, Action{Verb: verb, To: Address{Stream: "other", Partitions: 1}})
		b.add(b.moved...)
		equal(b, "the order after "+string(verb), b.drain(), strings.Join(want, " "))
	}
}

func TestAnEditedSnoozeKeepsItsTurn(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "a", Key: "k"}, Job{ID: "b", Key: "k"})
	b.table.Settle(Result{Token: b.lease(0).Token, Outcome: Snoozed, After: time.Hour})
	b.act(Filter{ID: "a"}, Action{Verb: Edit, RunAt: new(b.round.Now.Add(time.Minute))})
	equal(b, "at once", b.drain(), "")
	b.pass(time.Minute)
	equal(b, "a minute later", b.drain(), "a b")
}

func TestABrokenJobHasNoTimeToEdit(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "a"})
	b.settle(b.lease(0), Fatal)
	a := b.ask(Command{Filter: &Filter{ID: "a"}, Action: &Action{Verb: Edit, Label: new("new"), RunAt: &b.round.Now}})
	equal(b, "the reason and the label",
		a.Reason+b.jobA().Label, "job a is broken, so it has no time to change; retry it")
}

func TestAJobThatArrivedBrokenKeepsItsTime(t *testing.T) {
	for verb, want := range map[Verb]string{Retry: "/a", Move: "/a", Run: "a/"} {
		b := newBench(t)
		b.add(Job{ID: "a", FinishedAt: b.round.Now})
		b.act(Filter{ID: "a"}, Action{Verb: Edit, RunAt: new(b.round.Now.Add(time.Hour))})
		equal(b, "after the edit", b.jobA().State, Broken)
		b.act(Filter{ID: "a"}, Action{Verb: verb, To: Address{Stream: "other", Partitions: 1}})
		b.add(b.moved...)
		atOnce := b.drain()
		b.pass(time.Hour)
		equal(b, "at once and later after "+string(verb), atOnce+"/"+b.drain(), want)
	}
}

func TestAJobThatArrivedWithNoKeyRunsWithoutOneOnlyIfForced(t *testing.T) {
	b := newBench(t)
	sealed := Address{Partitions: 1, Lock: Lock{Argument: "customer"}}
	b.add(Job{ID: "a", FinishedAt: b.round.Now}, Job{ID: "b", Args: []byte(`{"customer": 1}`), FinishedAt: b.round.Now})
	equal(b, "retried", b.act(Filter{}, Action{Verb: Retry, To: sealed}), 0)
	equal(b, "run", b.act(Filter{}, Action{Verb: Run, To: sealed}), 1)
	equal(b, "the jobs", b.drain(), "a")
}

func TestStartsAreGrantedOnlyWhenTheyAreNear(t *testing.T) {
	b := newBench(t)
	ask := func(spacing time.Duration) string {
		b.crash()
		a := b.ask(Command{Starts: 1, Spacing: spacing})
		return fmt.Sprint(a.Changed, " in ", a.StartsIn)
	}
	equal(b, "the first", ask(time.Hour), "1 in 0s")
	equal(b, "the second", ask(time.Hour), "0 in 1h0m0s")
	b.pass(time.Hour - time.Second)
	equal(b, "the second, when it is near", ask(time.Hour), "1 in 1s")
	equal(b, "the third, under a higher limit", ask(time.Second), "1 in 2s")
}

func TestARetriedJobIsDueFromThen(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "a", Key: "k"})
	b.table.Settle(Result{Token: b.lease(0).Token, Outcome: Failed, After: time.Hour})
	b.act(Filter{ID: "a"}, Action{Verb: Retry})
	b.pass(30 * time.Minute)
	b.add(Job{ID: "later"})
	equal(b, "order", b.drain(), "a later")
}
