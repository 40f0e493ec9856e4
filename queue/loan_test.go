package queue_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/queue"
)

// startWorkers starts that many on a queue q that has one thread, and names no partition count.
func (h *harness) startWorkers(count int, run func(context.Context, job)) (first node, stops []func()) {
	h.Write(h.file(), "queues: {standard: {partitions: 1}, q: {handler: h, threads: 1, max_attempts: 1}}")
	for i := range count {
		name := fmt.Sprint("w", i)
		n := h.open(name, h.named(name, run))
		stops = append(stops, n.work())
		if i == 0 {
			first = n
		}
	}
	return first, stops
}

func TestMoreWorkersThanTheDefaultPartitionsAllHelp(t *testing.T) {
	const workers = 6
	h := onKafka(t)
	free := make(chan struct{})
	n, _ := h.startWorkers(workers, func(ctx context.Context, _ job) {
		select {
		case <-free:
		case <-ctx.Done():
		}
	})
	for i := range 8 {
		n.add(queue.New{ID: fmt.Sprint(i)})
	}
	n.awaitCounts(queue.Counts{Running: workers, Ready: 2})
	testkit.Eventually(h, "the workers that have started a job", func() string {
		return strings.Join(slices.Sorted(slices.Values(h.notes.All())), "")
	}, "w0:w1:w2:w3:w4:w5:")
	close(free)
	n.awaitCounts(queue.Counts{Done: 8, Succeeded: 8})
}

// With one attempt each, a job that was lent and never run would break.
func TestBorrowedJobsKeepTheirKeysOrderWhileWorkersStop(t *testing.T) {
	const workers, keys, perKey = 6, 30, 12
	h := onKafka(t)
	var mu sync.Mutex
	ran := map[string][]string{}
	free := make(chan struct{})
	n, stops := h.startWorkers(workers, func(_ context.Context, j job) {
		<-free
		mu.Lock()
		defer mu.Unlock()
		ran[j.Key] = append(ran[j.Key], j.Label)
	})
	var jobs []queue.New
	var want []string
	for turn := range perKey {
		want = append(want, fmt.Sprint(turn))
		for key := range keys {
			jobs = append(jobs, queue.New{Key: fmt.Sprint(key), Label: fmt.Sprint(turn)})
		}
	}
	n.add(jobs...)
	n.awaitCounts(queue.Counts{Running: workers, Ready: keys*perKey - workers})
	close(free)
	for _, stop := range stops[1:4] {
		stop()
	}
	n.awaitCounts(queue.Counts{Done: keys * perKey, Succeeded: keys * perKey})
	mu.Lock()
	defer mu.Unlock()
	for key := range keys {
		testkit.Equal(h, fmt.Sprint("the turns of key ", key), fmt.Sprint(ran[fmt.Sprint(key)]), fmt.Sprint(want))
	}
}
