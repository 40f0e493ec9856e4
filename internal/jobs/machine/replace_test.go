package machine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/profiles"
)

func replacing(submission uint64, label string) Job {
	return Job{ID: "a", Key: "k", Label: label, Replace: true, Submission: submission}
}

// summary lists each job's id up to any ~, its label and its state, in order of those.
func (b *bench) summary() string {
	var all []string
	for _, j := range b.list(Filter{}, 100) {
		id, _, aside := strings.Cut(j.ID, "~")
		if aside {
			id += "~"
		}
		all = append(all, strings.Join(strings.Fields(fmt.Sprint(id, " ", j.Label, " ", j.State)), " "))
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

func TestAJobThatReplacesKeepsThePlaceUnlessItIsForLater(t *testing.T) {
	for delay, want := range map[time.Duration]string{0: "first a last", time.Minute: "first last a"} {
		b := newBench(t)
		b.add(Job{ID: "first", Key: "k"}, Job{ID: "a", Key: "k", Large: Large{Name: "old"}}, Job{ID: "last", Key: "k"})
		j := replacing(1, "new")
		j.RunAt = b.round.Now.Add(delay)
		b.add(j)
		b.pass(time.Minute)
		equal(b, "order", b.drain(), want)
		equal(b, "jobs", b.summary(), "a new done, first done, last done")
		equal(b, "unneeded", fmt.Sprint(b.effects.Unneeded), "[old]")
	}
}

func TestAJobThatReplacesOneThatHasStartedRunsAfterIt(t *testing.T) {
	for outcome, want := range map[Outcome]string{Succeeded: "done", Failed: "cancelled", Fatal: "cancelled", Returned: "cancelled"} {
		b := newBench(t)
		b.add(replacing(1, "old"))
		running := b.lease(0)
		b.add(replacing(2, "new"))
		b.crash()
		equal(b, "beside it", b.drain(), "")
		b.settle(running, outcome)
		equal(b, "after it", b.drain(), "a")
		equal(b, "jobs", b.summary(), "a new done, a~ old "+want)
	}
}

func TestABrokenJobThatIsReplacedKeepsItsLargeMessage(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "a", Key: "k", Large: Large{Name: "x"}})
	b.settle(b.lease(0), Fatal)
	b.add(replacing(1, "new"))
	equal(b, "jobs", b.summary(), "a new ready, a~ broken")
	equal(b, "needed and not", fmt.Sprint(b.ask(Command{Needed: []string{"x"}}).Needed, b.effects.Unneeded), "[x] []")
}

func TestReplacementsThatAreSentAgainChangeNothing(t *testing.T) {
	b := newBench(t)
	b.add(replacing(1, "one"), replacing(2, "two"), replacing(3, "three"))
	equal(b, "first", b.drain(), "a")
	b.add(replacing(1, "one"), replacing(2, "two"), replacing(3, "three"))
	equal(b, "again", b.drain(), "")
	equal(b, "jobs", b.summary(), "a three done")
}

func TestAJobRepeatsUnderItsIDUntilItIsCancelled(t *testing.T) {
	b := newBench(t) // at 13:00 in Berlin
	daily := Job{ID: "a", Schedule: "daily", Recurrence: profiles.Recurrence{Cron: "0 8 * * *", Zone: "Europe/Berlin"}}
	b.add(daily)
	equal(b, "at once", b.drain(), "a@2026-03-01T12:00:00Z")
	b.add(daily)
	b.pass(19*time.Hour - time.Second)
	equal(b, "before the tick", b.drain(), "")
	b.pass(time.Second)
	first := b.lease(0)
	b.settle(first, Failed)
	b.crash()
	b.pass(time.Minute)
	second := b.lease(0)
	equal(b, "the ids of two attempts", first.ID+" "+second.ID, "a@2026-03-02T07:00:00Z a@2026-03-02T07:00:00Z")
	b.settle(second, Fatal)

	b.act(Filter{States: []State{Broken}}, Action{Verb: Retry})
	equal(b, "the broken run, retried", b.drain(), "a@2026-03-02T07:00:00Z")
	b.act(Filter{ID: "a"}, Action{Verb: Run})
	equal(b, "run early", b.drain(), "a@2026-03-03T07:00:00Z")
	b.pass(4 * 24 * time.Hour)
	equal(b, "after days with no worker", b.drain(), "a@2026-03-04T07:00:00Z")
	equal(b, "the next", b.jobA().RunAt.Format(time.RFC3339), "2026-03-07T07:00:00Z")
	b.act(Filter{ID: "a"}, Action{Verb: Cancel})
	b.pass(2 * 24 * time.Hour)
	equal(b, "counts", b.table.Count(), Counts{Done: 4, Cancelled: 1, Succeeded: 4, Failed: 2})
}

func TestAJobThatReplacesKeepsThePlaceUnderAHold(t *testing.T) {
	b := newBench(t)
	b.round.Held = true
	b.pass(0)
	b.add(Job{ID: "a", Key: "k"}, Job{ID: "b", Key: "k"})
	b.pass(time.Second)
	b.add(Job{ID: "a", Key: "k", Replace: true, Submission: 1})
	b.round.Held = false
	b.pass(time.Second)
	equal(b, "order", b.drain(), "a b")
}

func TestARepeatingJobGoesOnFromTheTimeThatItIsGiven(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "a", Schedule: "hourly", Recurrence: profiles.Recurrence{Cron: "@hourly", Zone: "UTC"}, RunAt: b.round.Now.AddDate(1, 0, 0)})
	b.act(Filter{ID: "a"}, Action{Verb: Edit, RunAt: new(b.round.Now.Add(time.Minute))})
	b.pass(time.Minute)
	equal(b, "what runs", b.drain(), "a@2026-03-01T12:01:00Z")
	equal(b, "next", b.jobA().RunAt, b.round.Now.Truncate(time.Hour).Add(time.Hour))
}
