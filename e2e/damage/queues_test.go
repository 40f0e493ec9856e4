package damage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/queue"
)

const queueFile = `queues:
  standard: {partitions: 1}
  q: {handler: h, partitions: 2, max_attempts: 1}
large_messages: {threshold: 1kB}
`

var queuesStory = story{
	begin: beginQueues, finish: finishQueues, embedded: true,
	problems: func(h harness) []string { return h.examine("queues.yaml") },
}

func TestQueues(t *testing.T) {
	testkit.Long(t)
	queuesStory.tell(t, ".log", ".sst", "MANIFEST", "marker.manifest", "inventory", "segments/", "large/")
}

// argsOf makes the jobs named large go to the repository, and the rest fill a segment.
func argsOf(id string) string {
	if strings.HasPrefix(id, "large") {
		return strings.Repeat(id, 1000)
	}
	return id + strings.Repeat(".", 900)
}

// withQueues opens the queues, with a handler that fails the job named broken and any with wrong arguments.
func (h harness) withQueues(use func(*queue.Client) error) error {
	c, err := queue.Open(h.Context(), queue.Options{}, h.Path("queues.yaml"))
	if err != nil {
		return err
	}
	h.Must(c.Register(queue.Handler("h", func(_ context.Context, j queue.Job[string]) error {
		if j.ID == "broken" || j.Args != argsOf(j.ID) {
			return errors.New("no good")
		}
		return nil
	})))
	err = use(c)
	return errors.Join(err, c.Close())
}

// drain works until no job is ready or running.
func (h harness) drain(c *queue.Client) error {
	ctx, stop := context.WithCancel(h.Context())
	var workErr, countErr error
	var working sync.WaitGroup
	working.Go(func() {
		defer stop()
		workErr = c.Work(ctx)
	})
	waitErr := rig.Until(ctx, time.Minute, func() error {
		var counts queue.Counts
		counts, countErr = c.Count(ctx, "q")
		return expect("jobs left", counts.Ready+counts.Running, 0)
	})
	stop()
	working.Wait()
	if workErr != nil || countErr != nil {
		return errors.Join(workErr, countErr)
	}
	return waitErr
}

// beginQueues leaves a broken job, a delayed one, and 102 that wait, of which two are large.
func beginQueues(h harness) {
	h.Write("queues.yaml", queueFile)
	job := func(id string) queue.New { return queue.New{Queue: "q", ID: id, Args: argsOf(id)} }
	h.Must(h.withQueues(func(c *queue.Client) error {
		delayed := job("delayed")
		delayed.Delay = 24 * time.Hour
		first := c.Batch()
		first.Add(job("broken"))
		first.Add(delayed)
		return errors.Join(first.Commit(h.Context()), h.drain(c))
	}))
	h.Must(h.withQueues(func(c *queue.Client) error {
		_, err := c.Add(h.Context(), job("large-1"))
		return err
	}))
	h.Must(h.withQueues(func(c *queue.Client) error {
		rest := c.Batch()
		rest.Add(job("large-2"))
		for n := range 100 {
			rest.Add(job(fmt.Sprint(n)))
		}
		return rest.Commit(h.Context())
	}))
}

func finishQueues(h harness) error {
	large := []queue.Ref{{Queue: "q", ID: "large-1"}, {Queue: "q", ID: "large-2"}}
	return h.withQueues(func(c *queue.Client) error {
		for _, ref := range large {
			if j, _ := c.Get(h.Context(), ref); j.State == queue.Broken { // by an earlier refusal
				h.Must(c.Retry(h.Context(), ref))
			}
		}
		if err := h.drain(c); err != nil {
			return err
		}
		for _, ref := range large {
			if j, _ := c.Get(h.Context(), ref); j.State == queue.Broken {
				return errors.New(j.Error)
			}
		}
		counts, err := c.Count(h.Context(), "q")
		if err != nil {
			return err
		}
		return expect("jobs done, delayed and broken", []int64{counts.Done, counts.Delayed, counts.Broken}, "[102 1 1]")
	})
}
