package queue_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/queue"
)

func payload(sizeBytes int) string { return strings.Repeat(rand.Text()[:25], sizeBytes/25) }

// comparing is a handler that fails unless it gets the text.
func comparing(want string) queue.Code {
	return queue.Handler("h", func(_ context.Context, j queue.Job[string]) error {
		if j.Args != want {
			return fmt.Errorf("%d other bytes arrived", len(j.Args))
		}
		return nil
	})
}

func TestFiftyMegabytesArriveWholeAndLeaveNothing(t *testing.T) {
	onEvery(t, func(h *harness) {
		folder := testkit.NewFolder(h)
		text := payload(50_000_000)
		h.define("", "large_messages: {repository: "+folder.Dir+", base_path: weir/jobs}")
		n := h.open("a", comparing(text))
		n.add(queue.New{ID: "a", Args: text})
		testkit.Equal(h, "where it is", filepath.Dir(folder.Names()[0]), "weir/jobs")
		n.work()
		n.awaitCounts(queue.Counts{Done: 1, Succeeded: 1})
		testkit.Eventually(h, "files", func() int { return len(folder.Names()) }, 0)
	})
}

func TestLargeMessagesInS3(t *testing.T) {
	h := embedded(t)
	bucket := servertest.S3(h)
	text := payload(1_000_000)
	h.define("", "large_messages:\n  repository: "+bucket.URL("large")+"\n  "+bucket.YAML())
	n := h.open("a", comparing(text))
	n.add(queue.New{ID: "a", Args: text}, queue.New{ID: "b", Args: text})
	testkit.Equal(h, "objects", len(bucket.Names()), 2)
	h.Must(n.Cancel(h.Context(), queue.Ref{Queue: "q", ID: "b"}))
	n.work()
	n.awaitCounts(queue.Counts{Done: 1, Cancelled: 1, Succeeded: 1})
	testkit.Eventually(h, "objects", func() int { return len(bucket.Names()) }, 0)
}

func TestAnUnavailableRepositoryBreaksTheJobAndOrphansAreSwept(t *testing.T) {
	onEvery(t, func(h *harness) {
		folder := testkit.NewFolder(h)
		text := payload(300_000)
		h.define("backoff: {initial: 1ms}", "large_messages: {repository: "+folder.Dir+", orphan_age: 3s}")
		n := h.open("a", comparing(text))
		n.add(queue.New{ID: "a", Args: text})
		name := folder.Names()[0]
		h.Must(os.Rename(folder.Path(name), folder.Path("away")))
		n.work()
		j := n.await("a", queue.Broken)
		testkit.Equal(h, "whether "+j.Error+" names the cause", j.Attempts == 3 && strings.Contains(j.Error, "the repository of large messages"), true)

		h.Must(os.Rename(folder.Path("away"), folder.Path(name)))
		folder.Write(name+"orphan", "{}")
		folder.Write("other-1-log", "{}")
		testkit.Eventually(h, "files", func() int { return len(folder.Names()) }, 2)
		h.Must(n.Retry(h.Context(), queue.Ref{Queue: "q", ID: "a"}))
		n.await("a", queue.Done)
		testkit.Eventually(h, "files", func() string { return strings.Join(folder.Names(), " ") }, "other-1-log")
	})
}
