package damage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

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
	problems: func(s site) []string { return s.examine("queues.yaml") },
}

func TestQueues(t *testing.T) {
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
func (s site) withQueues(use func(*queue.Client) error) error {
	c, err := queue.Open(s.Context(), queue.Options{}, s.path("queues.yaml"))
	if err != nil {
		return err
	}
	s.must(c.Register(queue.Handler("h", func(_ context.Context, j queue.Job[string]) error {
		if j.ID == "broken" || j.Args != argsOf(j.ID) {
			return errors.New("no good")
		}
		return nil
	})))
	err = use(c)
	return errors.Join(err, c.Close())
}

// drain works until no job is ready or running.
func (s site) drain(c *queue.Client) error {
	ctx, stop := context.WithCancel(s.Context())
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
func beginQueues(s site) {
	s.write("queues.yaml", queueFile)
	job := func(id string) queue.New { return queue.New{Queue: "q", ID: id, Args: argsOf(id)} }
	s.must(s.withQueues(func(c *queue.Client) error {
		delayed := job("delayed")
		delayed.Delay = 24 * time.Hour
		first := c.Batch()
		first.Add(job("broken"))
		first.Add(delayed)
		return errors.Join(first.Commit(s.Context()), s.drain(c))
	}))
	s.must(s.withQueues(func(c *queue.Client) error {
		_, err := c.Add(s.Context(), job("large-1"))
		return err
	}))
	s.must(s.withQueues(func(c *queue.Client) error {
		rest := c.Batch()
		rest.Add(job("large-2"))
		for n := range 100 {
			rest.Add(job(fmt.Sprint(n)))
		}
		return rest.Commit(s.Context())
	}))
}

func finishQueues(s site) error {
	large := []queue.Ref{{Queue: "q", ID: "large-1"}, {Queue: "q", ID: "large-2"}}
	return s.withQueues(func(c *queue.Client) error {
		for _, ref := range large {
			if j, _ := c.Get(s.Context(), ref); j.State == queue.Broken { // by an earlier refusal
				s.must(c.Retry(s.Context(), ref))
			}
		}
		if err := s.drain(c); err != nil {
			return err
		}
		for _, ref := range large {
			if j, _ := c.Get(s.Context(), ref); j.State == queue.Broken {
				return errors.New(j.Error)
			}
		}
		counts, err := c.Count(s.Context(), "q")
		if err != nil {
			return err
		}
		return expect("jobs done, delayed and broken", []int64{counts.Done, counts.Delayed, counts.Broken}, "[102 1 1]")
	})
}
