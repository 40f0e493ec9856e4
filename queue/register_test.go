package queue_test

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/queue"
)

func TestRegisteredCodeReachesLaterClients(t *testing.T) {
	h := embedded(t)
	name := rand.Text() // the registry outlives the test
	var got atomic.Int64
	queue.Register(queue.Handler(name, func(_ context.Context, job queue.Job[int64]) error {
		got.Add(job.Args)
		return nil
	}))
	h.Write(h.file(), "queues: {standard: {partitions: 1}}")
	n := h.open("node")
	b := n.Batch()
	b.Add(queue.New{Handler: name, Args: 7})
	h.Must(b.Commit(t.Context()))
	n.work()
	testkit.Eventually(h, "the argument", got.Load, 7)
}
