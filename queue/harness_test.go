package queue_test

import (
	"context"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/queue"
)

func TestMain(m *testing.M) {
	defer servertest.StopServers()
	m.Run()
}

// harness is one test's queue file, log and clock, and what its handlers have noted.
type harness struct {
	*testkit.Harness
	clock testkit.Clock
	notes testkit.Notes
}

func embedded(t *testing.T) *harness { return &harness{Harness: testkit.Embedded(t)} }
func onKafka(t *testing.T) *harness  { return &harness{Harness: testkit.OnKafka(t)} }

func onEvery(t *testing.T, test func(*harness)) {
	testkit.OnEvery(t, func(h *testkit.Harness) { test(&harness{Harness: h}) })
}

func onShared(t *testing.T, test func(*harness)) {
	testkit.OnShared(t, func(h *testkit.Harness) { test(&harness{Harness: h}) })
}

// options are those of the test's log.
func (h *harness) options() queue.Options {
	return queue.Options{Kafka: h.kafka(), Database: queue.Secret(h.Cluster.Database), Now: h.clock.Now}
}

func (h *harness) kafka() queue.Kafka {
	return queue.Kafka{Brokers: h.Cluster.Brokers, TopicPrefix: h.Cluster.Prefix}
}

func (h *harness) file() string { return h.Path("queues.yaml") }

// define writes a queue file with the queue q, whose handler is h, and more at its top level.
func (h *harness) define(settings string, more ...string) {
	text := "queues:\n  standard: {partitions: 1}\n  q: {handler: h, partitions: 4, " + settings + "}\n" + strings.Join(more, "\n")
	h.Write(h.file(), text)
}

// node is a Client with a data folder of its own.
type node struct {
	*queue.Client
	harness *harness
}

func (h *harness) open(name string, code ...queue.Code) node {
	h.Helper()
	o := h.options()
	o.Data = h.Path(name)
	c, err := queue.Open(h.Context(), o, h.file())
	h.Must(err)
	h.Cleanup(func() { h.Must(c.Close()) })
	h.Must(c.Register(code...))
	return node{c, h}
}

// work starts Work, and returns what stops it.
func (n node) work() (stop func()) { return n.harness.Go(n.Work) }

// add adds jobs to q.
func (n node) add(jobs ...queue.New) {
	n.harness.Helper()
	b := n.Batch()
	for _, j := range jobs {
		j.Queue = "q"
		b.Add(j)
	}
	n.harness.Must(b.Commit(n.harness.Context()))
}

// await returns a job once it is in a state.
func (n node) await(id string, state queue.State) (j queue.Info) {
	n.harness.Helper()
	testkit.Eventually(n.harness, "the state of "+id, func() queue.State {
		j, _ = n.Get(n.harness.Context(), queue.Ref{Queue: "q", ID: id})
		return j.State
	}, state)
	return j
}

func (n node) awaitCounts(want queue.Counts) {
	n.harness.Helper()
	testkit.Eventually(n.harness, "counts", func() queue.Counts {
		counts, _ := n.Count(n.harness.Context(), "q")
		return counts
	}, want)
}

type job = queue.Job[any]

// noting is a handler that notes each job's id.
func (h *harness) noting() queue.Code {
	return queue.Handler("h", func(_ context.Context, j job) error {
		h.notes.Add(j.ID)
		return nil
	})
}
