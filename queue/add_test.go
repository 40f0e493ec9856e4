package queue_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/weir/queue"
)

func TestBadJobsAreRefusedWithTheirWholeBatch(t *testing.T) {
	onBoth(t, func(s *site) {
		s.define("lock: {argument: customer}", "large_messages: {threshold: 1kB, limit: 2kB}")
		n := s.open("a")
		good := map[string]any{"customer": 7}
		for _, c := range []struct {
			job  queue.New
			kind error
			says string
		}{
			{queue.New{Queue: "qq"}, queue.ErrNotFound, `the nearest is "q"`},
			{queue.New{}, queue.ErrInvalid, "must name its handler"},
			{queue.New{Queue: "q"}, queue.ErrInvalid, `locks by the argument "customer"`},
			{queue.New{Queue: "q", Args: func() {}}, queue.ErrInvalid, "arguments"},
			{queue.New{Queue: "q", Args: strings.Repeat("x", 2000)}, queue.ErrTooLarge, "limit of 2.0 kB"},
			{queue.New{Queue: "q", Args: good, Handler: "other"}, queue.ErrInvalid, "has its own handler"},
			{queue.New{Queue: "q", Args: good, As: "root"}, queue.ErrInvalid, "not among the identities"},
			{queue.New{Queue: "q", Args: good, ID: "a\nb"}, queue.ErrInvalid, "control characters"},
			{queue.New{Queue: "q", Args: good, Delay: time.Hour, RunAt: time.Now()}, queue.ErrInvalid, "either"},
		} {
			b := n.Batch()
			b.Add(queue.New{Queue: "q", Args: good})
			b.Add(c.job)
			if err := b.Commit(s.Context()); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) {
				s.Errorf("%+v: got %v, want %v with %q", c.job, err, c.kind, c.says)
			}
		}
		n.add(queue.New{ID: "last", Args: good})
		equal(s, "its key", n.await("last", queue.Ready).Key, "7")
		n.awaitCounts(queue.Counts{Ready: 1})
	})
}

func TestAnIDMakesAddingIdempotentAcrossRestarts(t *testing.T) {
	onBoth(t, func(s *site) {
		s.define("")
		for _, other := range []string{"b", "c"} {
			n := s.open("a", s.noting())
			n.work()
			n.add(queue.New{ID: "a", Key: "k"}, queue.New{ID: "a", Key: "k"}, queue.New{ID: other, Key: "k"})
			n.await(other, queue.Done)
			s.must(n.Close())
		}
		s.awaitNotes("a b c")
	})
}

func TestADelayedJobCanBeChangedUntilItStarts(t *testing.T) {
	onBoth(t, func(s *site) {
		s.define("")
		n := s.open("a", queue.Handler("h", func(_ context.Context, j queue.Job[string]) error {
			s.note(j.Args)
			return nil
		}))
		n.work()
		n.add(queue.New{ID: "a", Args: "old", Delay: time.Hour}, queue.New{ID: "b", Args: "cancelled", Delay: time.Hour}, queue.New{ID: "c", Args: "kept", Delay: 2 * time.Hour})
		s.must(n.Update(s.Context(), queue.Ref{Queue: "q", ID: "a"}, queue.Change{Args: "new", RunAt: s.now().Add(3 * time.Hour)}))
		s.must(n.Cancel(s.Context(), queue.Ref{Queue: "q", ID: "b"}))
		s.skip(2 * time.Hour)
		n.awaitCounts(queue.Counts{Delayed: 1, Done: 1, Cancelled: 1, Succeeded: 1})
		s.skip(time.Hour)
		n.await("a", queue.Done)
		s.awaitNotes("kept new")
		equal(s, "whether it is too late",
			errors.Is(n.Cancel(s.Context(), queue.Ref{Queue: "q", ID: "a"}), queue.ErrConflict), true)
		equal(s, "whether an unknown id is told",
			errors.Is(n.Cancel(s.Context(), queue.Ref{Queue: "q", ID: "z"}), queue.ErrNotFound), true)
	})
}

func TestASnapshotStaysAndAReferenceIsReadFresh(t *testing.T) {
	onBoth(t, func(s *site) {
		s.define("identities: [billing]")
		prices := map[string]int{"tea": 1}
		n := s.open("a",
			queue.Loader("price", func(_ context.Context, name string) (map[string]int, error) {
				return map[string]int{name: prices[name]}, nil
			}),
			queue.Handler("h", func(_ context.Context, j queue.Job[map[string]int]) error {
				s.note(j.EnqueuedBy, "/", j.Identity, ":", j.Args["tea"])
				return nil
			}))
		n.add(queue.New{Key: "k", Args: prices, By: "ana"}, queue.New{Key: "k", Args: "tea", Loader: "price", By: "ana", As: "billing"})
		prices["tea"] = 2
		n.work()
		s.awaitNotes("ana/ana:1 ana/billing:2")
	})
}

func TestAClientThatOnlyAdds(t *testing.T) {
	s := onKafka(t)
	s.define("")
	c, err := queue.Connect(s.Context(), queue.Options{Kafka: s.kafka}, s.file())
	s.must(err)
	node{c, s}.add(queue.New{ID: "a"})
	equal(s, "whether it refuses to work", c.Work(s.Context()) != nil, true)
	s.must(c.Close())
	s.open("a", s.noting()).work()
	s.awaitNotes("a")
}

func TestARefIsInTheStandardQueueByDefault(t *testing.T) {
	s := embedded(t)
	s.define("")
	n := s.open("a")
	id, err := n.Add(t.Context(), queue.New{Handler: "h"})
	s.must(err)
	s.must(n.Cancel(t.Context(), queue.Ref{ID: id}))
	j, err := n.Get(t.Context(), queue.Ref{ID: id})
	s.must(err)
	equal(s, "its state", j.State, queue.Cancelled)
}
