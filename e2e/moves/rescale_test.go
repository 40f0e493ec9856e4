package moves

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/testkit"
)

func rescale(partitions string) []string {
	return []string{"queue", "rescale", "queues.yaml", "q", "--partitions", partitions}
}

// produce adds jobs until stop is called. None may be refused.
func produce(h *testkit.Harness, want map[string][]int, s server) (stop func() (added int)) {
	n := 0
	end := h.Go(func(ctx context.Context) error {
		for turn := 0; retry.Sleep(ctx, 10*time.Millisecond) == nil; turn++ {
			var some []args
			for range 1 + turn%3 {
				a := args{Key: fmt.Sprint("k", n%7), N: n}
				some = append(some, a)
				want[a.Key] = append(want[a.Key], n)
				n++
			}
			if err := s.add(context.WithoutCancel(ctx), "", some...); err != nil {
				return err
			}
		}
		return nil
	})
	return func() int {
		end()
		return n
	}
}

func TestARescaleUnderLoadRunsEachJobOnceAndInOrder(t *testing.T) {
	testkit.OnEvery(t, func(h *testkit.Harness) {
		jobs := newHandler(h)
		want := map[string][]int{}
		s := serve(h)
		if !h.IsEmbedded() {
			serve(h, "--data", "second")
		}
		stop := produce(h, want, s)
		awaitMore := func() {
			least := s.status().Counts.Done + 20
			h.Until(func() error { return testkit.Expect(s.status().Counts.Done > least, "too few jobs are done") })
		}
		awaitMore()
		if !h.IsEmbedded() { // where the server does it
			killWhileCopying(h, rescale("5")...)
		}
		moved := testkit.Decode[service.Moved](h, h.Weir(append(rescale("5"), "--json")...))
		testkit.Equal(h, "partitions", moved.Partitions, 5)
		awaitMore()
		status, answer, err := s.call(h.Context(), http.MethodPost, "/rescale", `{"partitions": 3}`)
		h.Assert(err == nil && status == http.StatusOK, "the route gave %d %s, %v", status, answer, err)
		awaitMore()
		added := int64(stop())

		jobs.await(h, want)
		testkit.Eventually(h, "the counts", func() machine.Counts { return s.status().Counts },
			machine.Counts{Done: added, Succeeded: added})
		testkit.Equal(h, "partitions", s.status().Partitions, 3)
	})
}

func TestAServerThatSleptThroughARescaleLosesNoJob(t *testing.T) {
	testkit.OnShared(t, func(h *testkit.Harness) {
		jobs := newHandler(h)
		s := serve(h)
		h.Must(s.add(h.Context(), "", args{Key: "k", N: 1}))
		testkit.Eventually(h, "done", func() int64 { return s.status().Counts.Done }, 1)
		s.Signal(syscall.SIGSTOP)
		h.Weir(rescale("3")...)
		h.Weir("queue", "add", "queues.yaml", "q", "--key", "k", `{"key": "k", "n": 2}`)
		added := make(chan error)
		go func() { added <- s.add(h.Context(), "", args{Key: "k", N: 3}, args{Key: "k", N: 4}) }()
		s.Signal(syscall.SIGCONT)
		h.Must(<-added)
		jobs.await(h, map[string][]int{"k": {1, 2, 3, 4}})
	})
}

func TestAWorkflowFeedsAQueueThroughARescale(t *testing.T) {
	h := testkit.OnKafka(t)
	jobs := newHandler(h)
	h.Write("workflow.yaml", `
name: feed
partition: {max_scale_factor: 1}
collect: {from: in/*.csv, fields: {n: int}}
forward: {to: "queue://q", queues: queues.yaml, key: key, columns: [key, n]}
`)
	const rows = 600
	want := map[string][]int{}
	var text strings.Builder
	for n := range rows {
		key := fmt.Sprint("k", n%7)
		want[key] = append(want[key], n)
		fmt.Fprintf(&text, "%s,%d\n", key, n)
	}
	h.Write("in/1.csv", "key,n\n"+text.String())
	s := serve(h, "--data", "server")
	run := h.Start("weir", "run", "workflow.yaml", "--max-rate", "100", "--commit-interval", "20ms")
	h.Until(func() error { return testkit.Expect(s.status().Counts.Done > 0, "no job is done") })
	run.Signal(syscall.SIGSTOP) // so that it is in mid-batch with the old address, however slow the rescale is
	h.Weir(rescale("3")...)
	run.Signal(syscall.SIGCONT)
	h.Ends(run, 0)
	jobs.await(h, want)
}
