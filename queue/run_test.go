package queue_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"example.com/weir/queue"
)

func TestJobsOfOneKeyRunOneAtATimeInOrder(t *testing.T) {
	onEvery(t, func(h *harness) {
		const keys, each = 30, 20
		h.define("threads: 50, backoff: {initial: 1ms}")
		var next, running [keys]atomic.Int64
		n := h.open("a", queue.Handler("h", func(_ context.Context, j queue.Job[[2]int64]) error {
			key, serial := j.Args[0], j.Args[1]
			defer running[key].Add(-1)
			if running[key].Add(1) > 1 || next[key].Load() != serial {
				h.Errorf("job %v ran out of turn", j.Args)
			}
			runtime.Gosched()
			if serial%5 == 0 && j.Attempt == 1 {
				return errors.New("once")
			}
			next[key].Add(1)
			return nil
		}))
		n.work()
		for serial := range each {
			var batch []queue.New
			for key := range keys {
				batch = append(batch, queue.New{Key: fmt.Sprint(key), Args: [2]int{key, serial}, Priority: serial % 3})
			}
			n.add(batch...)
		}
		n.awaitCounts(queue.Counts{Done: keys * each, Succeeded: keys * each, Failed: keys * each / 5})
	})
}

func TestThreadsExceedPartitionsAndASlowJobBlocksOnlyItsKey(t *testing.T) {
	onEvery(t, func(h *harness) {
		h.define("threads: 40")
		free := make(chan struct{})
		defer sync.OnceFunc(func() { close(free) })()
		n := h.open("a", queue.Handler("h", func(_ context.Context, j job) error {
			if j.Label == "slow" {
				<-free
			}
			return nil
		}))
		n.work()
		var batch []queue.New
		for i := range 39 {
			batch = append(batch, queue.New{Key: fmt.Sprint(i), Label: "slow"}, queue.New{Key: fmt.Sprint(i)}, queue.New{Key: "quick"})
		}
		n.add(batch...)
		n.awaitCounts(queue.Counts{Running: 39, Ready: 39, Done: 39, Succeeded: 39})
		n.add(queue.New{Label: "slow"}, queue.New{Label: "slow"})
		n.awaitCounts(queue.Counts{Running: 40, Ready: 40, Done: 39, Succeeded: 39})
	})
}

func TestTheHighestPriorityStartsFirst(t *testing.T) {
	h := embedded(t)
	h.define("threads: 1")
	n := h.open("a", h.noting())
	for _, priority := range []int{3, -1, 9, 0, 5, 7, 1, 8} {
		n.add(queue.New{ID: fmt.Sprint(priority), Priority: priority})
	}
	n.work()
	h.notes.Await(h, "9 8 7 5 3 1 0 -1")
}

func TestHowAnAttemptCanEnd(t *testing.T) {
	onEvery(t, func(h *harness) {
		h.define("timeout: 500ms, max_attempts: 2, backoff: {initial: 1ms}")
		n := h.open("a", queue.Handler("h", func(ctx context.Context, j queue.Job[struct{ N int }]) error {
			switch {
			case j.ID == "fails":
				return fmt.Errorf("attempt %d", j.Attempt)
			case j.ID == "fatal":
				return queue.Fail(errors.New("no such customer"))
			case j.ID == "snoozes" && h.clock.Ahead() == 0:
				return queue.Snooze(time.Hour)
			case j.Attempt > 1:
			case j.ID == "panics":
				panic("oh")
			case j.ID == "exits":
				runtime.Goexit()
			case j.ID == "slow":
				<-ctx.Done()
				return ctx.Err()
			case j.ID == "hangs":
				<-h.Context().Done()
			}
			return nil
		}))
		n.work()
		for id := range strings.FieldsSeq("fails fatal snoozes panics exits slow hangs") {
			n.add(queue.New{ID: id})
		}
		n.add(queue.New{ID: "misfit", Args: map[string]string{"N": "x"}})
		n.awaitCounts(queue.Counts{Delayed: 1, Done: 4, Broken: 3, Succeeded: 4, Failed: 8})
		h.clock.Advance(time.Hour) // only now, or it would end the leases of the others
		for id, want := range map[string]struct {
			state    queue.State
			attempts int
			reason   string
		}{
			"fails":   {queue.Broken, 2, "attempt 1 attempt 2"},
			"fatal":   {queue.Broken, 1, "no such customer"},
			"misfit":  {queue.Broken, 1, "do not fit"},
			"snoozes": {queue.Done, 1, ""},
			"panics":  {queue.Done, 2, "panic: oh"},
			"exits":   {queue.Done, 2, "ended its goroutine"},
			"slow":    {queue.Done, 2, "timed out after 500ms"},
			"hangs":   {queue.Done, 2, "did not return"},
		} {
			j := n.await(id, want.state)
			reasons := ""
			for _, f := range j.Failures {
				reasons += f.Error + " "
			}
			if j.Attempts != want.attempts || !strings.Contains(reasons, want.reason) {
				h.Errorf("%s: %d attempts and %q, want %+v", id, j.Attempts, reasons, want)
			}
		}
		h.Must(n.Retry(h.Context(), queue.Ref{Queue: "q", ID: "fails"}))
		testkit.Equal(h, "the last error after a retry", n.await("fails", queue.Broken).Error, "attempt 4")
	})
}

func TestAStoppedWorkerHandsItsJobBackAtNoCost(t *testing.T) {
	onEvery(t, func(h *harness) {
		h.define("stop_grace: 0s, max_attempts: 1")
		n := h.open("a", queue.Handler("h", func(ctx context.Context, _ job) error {
			h.notes.Add("begun")
			<-ctx.Done()
			return errors.New("it fails as it is stopped")
		}))
		n.work()
		n.add(queue.New{ID: "a"})
		h.notes.Await(h, "begun")
		h.Must(n.Close())
		n = h.open("a", h.noting())
		n.work()
		n.awaitCounts(queue.Counts{Done: 1, Succeeded: 1})
		h.notes.Await(h, "begun a")
	})
}

func TestACalendarHoldsJobsOutsideItsHours(t *testing.T) {
	onEvery(t, func(h *harness) {
		h.define("calendar: {zone: Europe/Berlin, hours: [Mon-Fri 09:00-17:00]}")
		h.clock.Set(time.Date(2100, 1, 2, 12, 0, 0, 0, time.UTC)) // a Saturday
		n := h.open("a", queue.Handler("h", func(context.Context, job) error {
			h.notes.Add(h.clock.Now().UTC().Weekday())
			return nil
		}))
		n.work()
		n.add(queue.New{Delay: time.Hour})
		n.awaitCounts(queue.Counts{Delayed: 1})
		h.clock.Advance(time.Hour)
		n.awaitCounts(queue.Counts{Ready: 1})
		h.clock.Advance(47 * time.Hour)
		h.notes.Await(h, "Monday")
	})
}
