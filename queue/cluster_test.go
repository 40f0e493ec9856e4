package queue_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"example.com/weir/queue"
)

// named is a handler that notes which worker ran a job.
func (h *harness) named(worker string, run func(context.Context, job)) queue.Code {
	return queue.Handler("h", func(ctx context.Context, j job) error {
		h.notes.Add(worker, ":", j.Label)
		run(ctx, j)
		return nil
	})
}

// awaitWorker adds jobs until the worker has run one.
func (n node) awaitWorker(worker string) {
	testkit.Eventually(n.harness, "whether "+worker+" has partitions", func() bool {
		n.add(queue.New{Label: "probe"})
		return slices.Contains(n.harness.notes.All(), worker+":probe")
	}, true)
}

func TestLongJobsOutliveARebalanceAndTheirLeases(t *testing.T) {
	onShared(t, func(h *harness) {
		h.define("threads: 40, lease: 4s")
		free := make(chan struct{})
		run := func(ctx context.Context, j job) {
			if j.Label == "long" {
				select {
				case <-free:
				case <-ctx.Done():
					h.notes.Add("cut short:long")
				}
			}
		}
		a := h.open("a", h.named("a", run))
		a.work()
		for i := range 20 { // enough to be in every partition
			a.add(queue.New{ID: fmt.Sprint(i), Label: "long"})
		}
		a.awaitCounts(queue.Counts{Running: 20})
		h.open("b", h.named("b", run)).work()
		a.awaitWorker("b")
		time.Sleep(5 * time.Second)
		close(free)
		for i := range 20 {
			testkit.Equal(h, "attempts", a.await(fmt.Sprint(i), queue.Done).Attempts, 1)
		}
		testkit.Equal(h, "starts", strings.Count(h.notes.String(), ":long"), 20)
	})
}

func TestTwoWorkersShareOneRate(t *testing.T) {
	onShared(t, func(h *harness) {
		h.define("rate: 3/s")
		a := h.open("a", h.named("a", func(context.Context, job) {}))
		a.work()
		h.open("b", h.named("b", func(context.Context, job) {})).work()
		for i := 0; !slices.Contains(h.notes.All(), "b:") || !slices.Contains(h.notes.All(), "a:"); i++ {
			a.add(queue.New{ID: fmt.Sprint("probe", i)})
			a.await(fmt.Sprint("probe", i), queue.Done)
		}
		var batch []queue.New
		for i := range 13 {
			batch = append(batch, queue.New{ID: fmt.Sprint(i), Label: "counted"})
		}
		began := time.Now()
		a.add(batch...)
		for _, j := range batch {
			a.await(j.ID, queue.Done)
		}
		// Load can only make it take longer. With a limit each, the two would take about 2 s.
		testkit.Equal(h, "whether 13 starts took 4 s", time.Since(began) >= 4*time.Second, true)
		testkit.Equal(h, "whether both had some",
			slices.Contains(h.notes.All(), "a:counted") && slices.Contains(h.notes.All(), "b:counted"), true)
	})
}

func TestTwoWorkersMakeOneJobForEachTick(t *testing.T) {
	onShared(t, func(h *harness) {
		h.define("", "schedules:\n  s: {cron: '@hourly', queue: q, overlap: queue, missed: all, label: tick}")
		h.clock.Set(time.Date(2100, 1, 1, 0, 1, 0, 0, time.UTC))
		a := h.open("a", h.named("a", func(context.Context, job) {}))
		b := h.open("b", h.named("b", func(context.Context, job) {}))
		stopA := a.work()
		b.work()
		b.awaitWorker("a")
		b.awaitWorker("b")
		for hour := 1; hour <= 4; hour++ {
			h.clock.Advance(time.Hour)
			if hour == 3 {
				stopA()
			}
			b.await(fmt.Sprintf("s@2100-01-01T%02d:00:00Z", hour), queue.Done)
		}
		testkit.Equal(h, "ticks", strings.Count(h.notes.String(), ":tick"), 4)
	})
}
