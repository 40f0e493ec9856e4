package machine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/base/calendar"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

func TestADelayedJobJoinsItsLineWhenItIsDue(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "later", Key: "k", RunAt: b.round.Now.Add(time.Hour)}, Job{ID: "1", Key: "k"}, Job{ID: "2", Key: "k", Priority: 9})
	b.pass(time.Hour)
	b.add(Job{ID: "3", Key: "k"})
	equal(b, "order", b.drain(), "1 2 later 3")
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	b := newBench(t)
	b.rules.MaxAttempts = 100
	b.crash()
	b.add(Job{ID: "a"})
	jitter := false
	for attempt := range 99 {
		b.settle(b.lease(0), Failed)
		most := min(time.Second<<min(attempt, 10), time.Minute)
		wait := b.jobA().RunAt.Sub(b.round.Now)
		equal(b, fmt.Sprint("whether ", wait, " is within a quarter of ", most), wait <= most && wait >= most*3/4, true)
		jitter = jitter || wait < most
		b.pass(wait - time.Microsecond)
		equal(b, "state", b.jobA().State, Retrying)
		b.pass(time.Microsecond)
	}
	b.settle(b.lease(0), Failed)
	j := b.jobA()
	equal(b, "the end", fmt.Sprint(j.State, " ", j.Attempts, len(j.Failures), jitter), "broken 100 100 true")
}

func TestAJobFailsJustAsItIsHandedBack(t *testing.T) {
	for _, order := range [][]Outcome{{Failed, Returned}, {Returned, Failed}} {
		b := newBench(t)
		b.add(Job{ID: "a"})
		a := b.lease(0)
		equal(b, "which counted", [2]bool{b.settle(a, order[0]), b.settle(a, order[1])}, [2]bool{true, false})
		b.pass(time.Minute)
		equal(b, "next attempts", b.drain(), "a")
	}
}

func TestAJobFinishesJustAsItsLeaseIsReclaimed(t *testing.T) {
	for _, resultFirst := range []bool{true, false} {
		b := newBench(t)
		b.add(Job{ID: "a"})
		a := b.lease(time.Second)
		result := Command{Results: []Result{{Token: a.Token, Outcome: Succeeded}}}
		if resultFirst { // in the stream, and not yet read
			b.stream = append(b.stream, result)
		}
		b.pass(time.Second)
		if !resultFirst {
			b.stream = append(b.stream, result)
		}
		b.readStream()
		equal(b, "outcomes", b.table.Count(), map[bool]Counts{true: {Done: 1, Succeeded: 1}, false: {Retrying: 1, Failed: 1}}[resultFirst])
	}
}

func TestAResultThatWaitedForItsPartitionKeepsItsOwnTime(t *testing.T) {
	for _, outcome := range []Outcome{Succeeded, Fatal, Failed, Snoozed} {
		b := newBench(t)
		b.add(Job{ID: "a"})
		a := b.lease(0)
		ended := b.round.Now.Add(2 * time.Second)
		b.round.Held = true // so that a job that is put off stays so
		b.pass(time.Hour)
		b.ask(Command{Results: []Result{{Token: a.Token, Outcome: outcome, After: time.Minute, Ended: ended}}})
		e, j := b.effects.Events[len(b.effects.Events)-1], b.jobA()
		equal(b, "the event", fmt.Sprint(e.Event, " ", e.At, e.Seconds), fmt.Sprint(outcome, " ", ended, 2))
		if j.finished() {
			equal(b, "finished", j.FinishedAt, ended)
		} else {
			equal(b, "due again", j.RunAt, ended.Add(time.Minute))
		}
		for _, f := range j.Failures {
			equal(b, "failed", f.At, ended)
		}
	}
}

func TestAJobRepeatsAtTheFirstTickAfterItsRunEnded(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "a", Schedule: "s", Recurrence: profiles.Recurrence{Cron: "@hourly", Zone: "UTC"}})
	result := Result{Token: b.lease(0).Token, Outcome: Succeeded, Ended: b.round.Now.Add(time.Minute)}
	b.pass(90 * time.Minute)
	b.ask(Command{Results: []Result{result}})
	a := b.lease(0)
	equal(b, "the run, and since when it is due", a.ID+time.UnixMicro(a.Due).UTC().Format(" 15:04"), "a@2026-03-01T13:00:00Z 13:00")
}

func TestAResultsTimeIsWithinItsLease(t *testing.T) {
	for off, want := range map[time.Duration]float64{-time.Hour: 0, time.Hour: 60} {
		b := newBench(t)
		b.add(Job{ID: "a"})
		a := b.lease(0)
		b.pass(time.Minute)
		b.ask(Command{Results: []Result{{Token: a.Token, Outcome: Succeeded, Ended: b.round.Now.Add(off)}}})
		equal(b, "seconds", b.jobA().FinishedAt.Sub(a.StartedAt).Seconds(), want)
	}
}

func TestAJobWhoseResultCameAfterLaterOnesExpiredExpiresToo(t *testing.T) {
	for _, outcome := range []Outcome{Succeeded, Fatal} {
		b := newBench(t)
		b.add(Job{ID: "late"}, Job{ID: "prompt"})
		late := Result{Token: b.lease(0).Token, Outcome: outcome, Ended: b.round.Now}
		b.pass(time.Second)
		b.settle(b.lease(0), outcome)
		b.pass(200 * 24 * time.Hour)
		equal(b, "jobs", b.summary(), "late running")
		b.ask(Command{Results: []Result{late}})
		b.pass(time.Minute)
		equal(b, "jobs", b.summary(), "")
	}
}

func TestALeaseLastsWhileItIsRenewedAndAcrossOwners(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "a"})
	a := b.lease(10 * time.Second)
	for i := range 10 {
		b.pass(9 * time.Second)
		b.readStream()
		if i%2 == 0 {
			b.table.Renew(a.Token)
		} else {
			b.crash()
			b.pass(0)
		}
	}
	equal(b, "state", b.jobA().State, Running)
	b.pass(10 * time.Second)
	b.readStream()
	equal(b, "error", b.jobA().Error, "w ended or fell silent while it ran the job")
}

func TestARenewalLengthensALeaseForLaterOwnersToo(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "a"}, Job{ID: "quick"})
	a := b.lease(5 * time.Second)
	b.lease(5 * time.Second)
	b.ask(Command{Renew: []uint64{a.Token}, Term: 30 * time.Second})
	b.crash()
	b.pass(0)
	for _, step := range []struct {
		after   time.Duration
		running int64
	}{{4 * time.Second, 2}, {time.Second, 1}, {24 * time.Second, 1}, {time.Second, 0}} {
		b.pass(step.after)
		b.readStream()
		equal(b, "running", b.table.Count().Running, step.running)
	}
}

func TestARestartEndsOnlyThatWorkersEarlierLeases(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "before"}, Job{ID: "elsewhere"}, Job{ID: "after"})
	b.lease(time.Hour)
	b.table.Lease("other", time.Hour)
	b.pass(time.Second)
	b.lease(time.Hour)
	b.ask(Command{Restart: &Restart{Worker: "w", At: b.round.Now}})
	equal(b, "jobs", b.summary(), "after running, before retrying, elsewhere running")
}

func TestAHoldParksJobsAndTheyThenRunInOrder(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "ready", Key: "k"}, Job{ID: "delayed", Key: "k", RunAt: b.round.Now.Add(time.Second)})
	b.round.Held = true
	b.pass(time.Minute)
	b.add(Job{ID: "1", Key: "k"}, Job{ID: "2", Key: "k"}, Job{ID: "urgent"})
	b.act(Filter{ID: "urgent"}, Action{Verb: Run})
	equal(b, "in the hold", b.drain(), "urgent ready")
	b.round.Held = false
	b.add(Job{ID: "3", Key: "k"})
	b.pass(0)
	equal(b, "after it", b.drain(), "delayed 1 2 3")
}

func TestMoreJobsThanARoundTakes(t *testing.T) {
	const n = 3*jobsPerRound + 1
	b := newBench(t)
	batch := make([]Job, n)
	for i := range batch {
		batch[i] = Job{ID: fmt.Sprint(i), Key: fmt.Sprint(i % 2 * i), RunAt: b.round.Now.Add(time.Second)}
	}
	b.add(batch...)
	b.pass(time.Second)
	equal(b, "ready after a round", b.table.Count().Ready, jobsPerRound)
	for range 4 {
		b.pass(0)
	}
	equal(b, "moved", b.act(Filter{}, Action{Verb: Move, To: Address{Stream: "other", Partitions: 1}}), n)
	last := -2
	for _, j := range b.moved {
		if j.Key == "0" {
			last += 2
			equal(b, "the next of one key", j.ID, fmt.Sprint(last))
		}
	}
	equal(b, "arrived, and keys left", [2]int{len(b.moved), len(b.store)}, [2]int{n, 1})
}

func TestHistoryAndBrokenJobsArePurgedInTime(t *testing.T) {
	const day = 24 * time.Hour
	b := newBench(t)
	b.add(Job{ID: "done", Large: Large{Name: "x"}}, Job{ID: "broken", Large: Large{Name: "y"}}, Job{ID: "done", Large: Large{Name: "repeat"}})
	b.settle(b.lease(0), Succeeded)
	b.settle(b.lease(0), Fatal)
	for _, step := range []struct {
		after    time.Duration
		left     int
		unneeded string
	}{{7*day - time.Hour, 2, "repeat x"}, {2 * time.Hour, 1, "repeat x"}, {172 * day, 1, "repeat x"}, {day, 0, "repeat x y"}} {
		b.pass(step.after)
		equal(b, "jobs", len(b.list(Filter{}, 10)), step.left)
		equal(b, "unneeded", strings.Join(b.effects.Unneeded, " "), step.unneeded)
		equal(b, "whether y is needed", len(b.ask(Command{Needed: []string{"x", "y"}}).Needed) == 1, step.left > 0)
	}
}

func TestSchedulePolicies(t *testing.T) {
	for _, c := range []struct {
		overlap, missed string
		step            time.Duration // of 3 hours in all
		want            string
	}{
		{"skip", "once", time.Hour, "13"}, {"allow", "once", time.Hour, "13 14 15"},
		{"allow", "once", 200 * time.Minute, "15"}, {"allow", "skip", 200 * time.Minute, ""},
		{"allow", "all", 200 * time.Minute, "13 14 15"},
	} {
		b := newBench(t, Schedule{Name: "s", Spec: "hourly", Overlap: c.overlap, Missed: c.missed, Next: func(after time.Time) time.Time {
			return after.Truncate(time.Hour).Add(time.Hour)
		}})
		b.pass(0)
		for passed := time.Duration(0); passed < 3*time.Hour; passed += c.step {
			b.pass(c.step)
			b.crash()
			b.pass(0)
		}
		equal(b, fmt.Sprint("ticks with ", c), strings.NewReplacer("s@2026-03-01T", "", ":00:00Z", "").Replace(b.drain()), c.want)
	}
}

func TestLocks(t *testing.T) {
	b := newBench(t)
	for args, want := range map[string]string{`{"c": "0046"}`: "0046", `{"c": 12345678901234567890}`: "12345678901234567890", `{"c": null}`: "", `{"c": {}}`: "", `[]`: "", ``: ""} {
		j := Job{Args: []byte(args)}
		err := Lock{Argument: "c"}.Apply(&j)
		equal(b, "the lock of "+args, fmt.Sprint(j.Key, err != nil), fmt.Sprint(want, want == ""))
	}
	equal(b, "whether a missing key is refused", Lock{Required: true}.Apply(&Job{}) != nil, true)
}

func TestADamagedOrNewerJobIsRefused(t *testing.T) {
	b := newBench(t)
	whole := (&Job{ID: "a", Args: []byte("{}"), RunAt: b.round.Now, Failures: []Failure{{Attempt: 1, Error: "no"}}}).marshal()
	b.must(new(Job).unmarshal(whole))
	for n := range whole {
		equal(b, fmt.Sprint("whether the first ", n, " bytes are refused"), new(Job).unmarshal(whole[:n]) != nil, true)
	}
	whole[0]++
	equal(b, "whether the error names it", strings.Contains(new(Job).unmarshal(whole).Error(), "a job"), true)
}

func TestMoreJobsThanAnIndexHeadHoldsRunOnceEachInOrder(t *testing.T) {
	for _, delay := range []time.Duration{0, time.Hour} {
		b := newBench(t)
		var want, got []string
		for range 5 {
			var batch []Job
			for range headEntries {
				want = append(want, fmt.Sprint(len(want)))
				batch = append(batch, Job{ID: want[len(want)-1], RunAt: b.round.Now.Add(delay)})
			}
			b.add(batch...)
		}
		for range 30 {
			b.pass(delay)
			for range 700 {
				if a := b.table.Lease("w", 0); a != nil {
					got = append(got, a.ID)
					b.table.Settle(Result{Token: a.Token, Outcome: Succeeded})
				}
			}
		}
		b.commit()
		equal(b, "counts", b.table.Count(), Counts{Done: int64(len(want)), Succeeded: int64(len(want))})
		equal(b, "whether they ran in order", slices.Equal(got, want), true)
	}
}

func TestABatchOfNewIDsThatComesAgainAddsOnlyWhatIsNew(t *testing.T) {
	b := newBench(t)
	var batch []Job
	for i := range 40 {
		batch = append(batch, Job{ID: fmt.Sprintf("019b5a3c-0000-7000-8000-%012d", i), Key: fmt.Sprint(i % 3)})
	}
	b.add(batch[10:30]...)
	a := b.ask(Command{Jobs: append(batch[5:15:15], batch[5])})
	equal(b, "added and refused", [2]int{a.Changed, a.Refused}, [2]int{5, 6})
	// More is stored between the first and the last than is worth a scan.
	a = b.ask(Command{Jobs: slices.Concat(batch[:4], batch[28:32])})
	equal(b, "added and refused", [2]int{a.Changed, a.Refused}, [2]int{6, 2})
}

// Taken for a free lock, it would let a second job of the key run beside the first.
func TestALockThatIsCutShortIsRefused(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "a", Key: "k"})
	key := string(lockPrefix) + "k"
	whole := b.store[key]
	equal(b, "the stored lock", string(whole), "\x02\x02\x02")
	for n := 1; n < len(whole); n++ {
		b.store[key] = whole[:n]
		b.crash()
		b.table.Enqueue(&Job{ID: "b", Key: "k", Locks: true})
		_, err := b.table.Flush(&txlog.Txn{})
		equal(b, fmt.Sprint("the error with ", n, " bytes"), fmt.Sprint(err), jobFormat.Damaged().Error())
	}
}

func TestAScheduleThatComesBackRepeatsNoTick(t *testing.T) {
	b := newBench(t)
	next, _ := calendar.Cron("@daily", time.UTC)
	s := []Schedule{{Name: "s", Spec: "d", Next: next, Job: Job{Key: "schedule:s", Locks: true}, Overlap: "queue", Missed: "all", From: b.round.Now}}
	b.round.Schedules, b.round.StoredSchedules = s, map[string]bool{"s": true}
	for range 30 {
		b.pass(24 * time.Hour)
		b.drain()
	}
	b.round.Schedules, b.round.Idle = nil, true
	b.pass(time.Minute)
	b.add(Job{ID: "x", RunAt: b.round.Now.AddDate(1, 0, 0)})
	b.round.Schedules, b.round.Idle = s, false
	b.crash()
	b.pass(time.Minute)
	equal(b, "ticks that ran again", b.drain(), "")
}
