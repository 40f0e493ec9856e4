package queue_test

import (
	"context"
	"crypto/rand"
	"os"
	"sync/atomic"
	"testing"

	"example.com/weir/queue"
)

func TestRegisteredCodeReachesLaterClients(t *testing.T) {
	s := embedded(t)
	name := rand.Text() // the registry outlives the test
	var got atomic.Int64
	queue.Register(queue.Handler(name, func(_ context.Context, job queue.Job[int64]) error {
		got.Add(job.Args)
		return nil
	}))
	s.must(os.WriteFile(s.file(), []byte("queues: {standard: {partitions: 1}}"), 0o666))
	n := s.open("node")
	b := n.Batch()
	b.Add(queue.New{Handler: name, Args: 7})
	s.must(b.Commit(t.Context()))
	n.work()
	eventually(s, "the argument", got.Load, 7)
}
