package queue_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"example.com/weir/queue"
)

func TestBadJobsAreRefusedWithTheirWholeBatch(t *testing.T) {
	onEvery(t, func(h *harness) {
		h.define("lock: {argument: customer}", "large_messages: {threshold: 1kB, limit: 2kB}")
		n := h.open("a")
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
			if err := b.Commit(h.Context()); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) {
				h.Errorf("%+v: got %v, want %v with %q", c.job, err, c.kind, c.says)
			}
		}
		n.add(queue.New{ID: "last", Args: good})
		testkit.Equal(h, "its key", n.await("last", queue.Ready).Key, "7")
		n.awaitCounts(queue.Counts{Ready: 1})
	})
}

func TestAnIDMakesAddingIdempotentAcrossRestarts(t *testing.T) {
	onEvery(t, func(h *harness) {
		h.define("")
		for _, other := range []string{"b", "c"} {
			n := h.open("a", h.noting())
			n.work()
			n.add(queue.New{ID: "a", Key: "k"}, queue.New{ID: "a", Key: "k"}, queue.New{ID: other, Key: "k"})
			n.await(other, queue.Done)
			h.Must(n.Close())
		}
		h.notes.Await(h, "a b c")
	})
}

func TestADelayedJobCanBeChangedUntilItStarts(t *testing.T) {
	onEvery(t, func(h *harness) {
		h.define("")
		n := h.open("a", queue.Handler("h", func(_ context.Context, j queue.Job[string]) error {
			h.notes.Add(j.Args)
			return nil
		}))
		n.work()
		n.add(queue.New{ID: "a", Args: "old", Delay: time.Hour}, queue.New{ID: "b", Args: "cancelled", Delay: time.Hour}, queue.New{ID: "c", Args: "kept", Delay: 2 * time.Hour})
		h.Must(n.Update(h.Context(), queue.Ref{Queue: "q", ID: "a"}, queue.Change{Args: "new", RunAt: h.clock.Now().Add(3 * time.Hour)}))
		h.Must(n.Cancel(h.Context(), queue.Ref{Queue: "q", ID: "b"}))
		h.clock.Advance(2 * time.Hour)
		n.awaitCounts(queue.Counts{Delayed: 1, Done: 1, Cancelled: 1, Succeeded: 1})
		h.clock.Advance(time.Hour)
		n.await("a", queue.Done)
		h.notes.Await(h, "kept new")
		testkit.Equal(h, "whether it is too late",
			errors.Is(n.Cancel(h.Context(), queue.Ref{Queue: "q", ID: "a"}), queue.ErrConflict), true)
		testkit.Equal(h, "whether an unknown id is told",
			errors.Is(n.Cancel(h.Context(), queue.Ref{Queue: "q", ID: "z"}), queue.ErrNotFound), true)
	})
}

func TestASnapshotStaysAndAReferenceIsReadFresh(t *testing.T) {
	onEvery(t, func(h *harness) {
		h.define("identities: [billing]")
		prices := map[string]int{"tea": 1}
		n := h.open("a",
			queue.Loader("price", func(_ context.Context, name string) (map[string]int, error) {
				return map[string]int{name: prices[name]}, nil
			}),
			queue.Handler("h", func(_ context.Context, j queue.Job[map[string]int]) error {
				h.notes.Add(j.EnqueuedBy, "/", j.Identity, ":", j.Args["tea"])
				return nil
			}))
		n.add(queue.New{Key: "k", Args: prices, By: "ana"}, queue.New{Key: "k", Args: "tea", Loader: "price", By: "ana", As: "billing"})
		prices["tea"] = 2
		n.work()
		h.notes.Await(h, "ana/ana:1 ana/billing:2")
	})
}

func TestAClientThatOnlyAdds(t *testing.T) {
	onShared(t, func(h *harness) {
		h.define("")
		c, err := queue.Connect(h.Context(), h.options(), h.file())
		h.Must(err)
		node{c, h}.add(queue.New{ID: "a"})
		testkit.Equal(h, "whether it refuses to work", c.Work(h.Context()) != nil, true)
		h.Must(c.Close())
		h.open("a", h.noting()).work()
		h.notes.Await(h, "a")
	})
}

func TestARefIsInTheStandardQueueByDefault(t *testing.T) {
	h := embedded(t)
	h.define("")
	n := h.open("a")
	id, err := n.Add(t.Context(), queue.New{Handler: "h"})
	h.Must(err)
	h.Must(n.Cancel(t.Context(), queue.Ref{ID: id}))
	j, err := n.Get(t.Context(), queue.Ref{ID: id})
	h.Must(err)
	testkit.Equal(h, "its state", j.State, queue.Cancelled)
}
