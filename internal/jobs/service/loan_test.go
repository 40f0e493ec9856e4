package service

import (
	"context"
	"fmt"
	"testing"
	"time"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/testkit"
)

// The test stands in for a borrower, beside a worker whose one thread is busy.
func TestNoJobIsLentToAWorkerThatWillNotHearOfIt(t *testing.T) {
	h := testkit.OnKafka(t)
	ctx := h.Context()
	h.Write("queues.yaml", "queues: {standard: {partitions: 1}, q: {handler: h, threads: 1, lease: 1h}}")
	kafka := backend.Kafka{Brokers: h.Cluster.Brokers, TopicPrefix: h.Cluster.Prefix}
	c, err := Open(ctx, backend.Options{Kafka: kafka}, h.Path("queues.yaml"))
	h.Must(err)
	h.Cleanup(func() { h.Must(c.Close()) })
	free := make(chan struct{})
	defer close(free)
	h.Must(c.Register(Code{Name: "h", Handler: func(context.Context, *machine.Job) error {
		<-free
		return nil
	}}))
	h.Go(c.Work)
	standard, err := c.queue(ctx, "standard")
	h.Must(err)
	testkit.Equal(h, "whether a queue that names its count lends", standard.lends(), false)

	q, err := c.queue(ctx, "q")
	h.Must(err)
	for i, added := 0, 0; added < 4; i++ {
		if job := (machine.Job{Queue: "q", ID: fmt.Sprint(i)}); q.address.Of(&job) == 0 {
			h.Must(c.Enqueue(ctx, []machine.Job{job}))
			added++
		}
	}
	awaitCounts := func(what string, want machine.Counts) {
		h.Helper()
		testkit.Eventually(h, what, func() machine.Counts {
			status, _ := c.Status(ctx, "q")
			return status.Counts
		}, want)
	}
	awaitCounts("at first", machine.Counts{Running: 1, Ready: 3})
	take := func(change func(*machine.Offer)) machine.Command {
		offer := q.runners[0].Load().newOffer()
		change(offer)
		return machine.Command{Take: &machine.Take{Most: 1, Worker: "other", Term: time.Hour, Offer: offer}}
	}
	lent := func(command machine.Command) int {
		a, err := q.ask(ctx, 0, command)
		h.Must(err)
		return len(a.Jobs)
	}
	neverOld := func(o *machine.Offer) { o.At += time.Hour }
	testkit.Equal(h, "jobs for an earlier owner's offer", lent(take(func(o *machine.Offer) { o.Owner = "earlier" })), 0)
	testkit.Equal(h, "jobs for an old offer", lent(take(func(o *machine.Offer) { o.At -= 2 * offerLife })), 0)

	unheard := take(neverOld)
	unheard.Asker = q.conn.asker + "who has given up"
	h.Must(q.tell(ctx, 0, unheard))
	testkit.Equal(h, "jobs for a good offer", lent(take(neverOld)), 1)
	awaitCounts("once the unheard job is back", machine.Counts{Running: 2, Ready: 2})

	h.Must(c.Switch(ctx, "q", "pause", "ana", ""))
	testkit.Eventually(h, "whether the worker may start jobs", q.worker.Load().threads.isOpen, false)
	testkit.Equal(h, "jobs of a paused queue", lent(take(neverOld)), 0)
}
