package machine

import (
	"fmt"
	"testing"
	"time"
)

func TestARateForEachKeyHoldsBackOnlyThatKey(t *testing.T) {
	for _, locks := range []bool{true, false} {
		b := newBench(t)
		var batch []Job
		for _, id := range []string{"a1", "a2", "a3", "a4", "b1", "b2"} {
			batch = append(batch, Job{ID: id, Key: id[:1], Locks: locks})
		}
		b.ask(Command{Jobs: append(batch, Job{ID: "x"}, Job{ID: "y"})})
		b.rules.KeySpacing = time.Minute // it holds for the jobs that were ready before
		b.crash()
		equal(b, "at once", b.drain(), "a1 b1 x y")
		b.pass(time.Minute - time.Microsecond)
		equal(b, "too soon", b.drain(), "")
		b.crash()
		b.pass(time.Hour)
		equal(b, "after a wait, with no burst", b.drain(), "a2 b2")
		b.pass(time.Minute)
		b.settle(b.lease(0), Failed)
		b.pass(30 * time.Second)
		equal(b, "a retry, which is a start too", b.drain(), "")
		ran := ""
		for range 2 {
			b.pass(time.Minute)
			ran += b.drain()
		}
		equal(b, "the rest", ran, map[bool]string{true: "a3a4", false: "a4a3"}[locks])
		b.pass(2 * time.Minute)
		equal(b, "keys for the jobs and the checkpoint", len(b.store), 2*8+1)
	}
}

func TestJobsThatDoNotLockRunSideBySideAtTheirKeysRate(t *testing.T) {
	b := newBench(t)
	b.rules.KeySpacing = time.Second
	b.crash()
	for i := range 3 {
		b.ask(Command{Jobs: []Job{{ID: fmt.Sprint(i), Key: "k"}}})
	}
	for i := range 3 {
		equal(b, "the job that starts", b.lease(0).ID, fmt.Sprint(i))
		equal(b, "another", b.lease(0), nil)
		b.pass(time.Second)
	}
	equal(b, "counts", b.table.Count(), Counts{Running: 3})
}

func TestNoKeyWaitsForARateThatWasTakenOff(t *testing.T) {
	b := newBench(t)
	b.rules.KeySpacing = 24 * time.Hour
	b.crash()
	b.pass(0)
	b.add(Job{ID: "a", Key: "k"}, Job{ID: "b", Key: "k"}, Job{ID: "c", Key: "k"})
	equal(b, "first", b.drain(), "a")
	b.rules.KeySpacing = 0
	b.crash()
	b.pass(time.Hour)
	equal(b, "an hour after the rate was taken off", b.drain(), "b c")
}

func TestAPostponedJobDoesNotKeepItsKeysNextStart(t *testing.T) {
	b := newBench(t)
	b.rules.KeySpacing = time.Second
	b.crash()
	b.ask(Command{Jobs: []Job{{ID: "a", Key: "k"}, {ID: "b", Key: "k"}, {ID: "c", Key: "k"}}}) // lock: none
	equal(b, "first", b.drain(), "a")
	b.act(Filter{ID: "b"}, Action{Verb: Edit, RunAt: new(b.round.Now.AddDate(0, 1, 0))})
	b.pass(time.Hour)
	equal(b, "an hour later", b.drain(), "c")
}
