package queue_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/queue"
)

func TestMain(m *testing.M) {
	defer servertest.StopServers()
	m.Run()
}

// site is one test's queue file, log and clock.
type site struct {
	*testing.T
	dir     string
	kafka   queue.Kafka
	skipped atomic.Int64 // by which the clock is ahead

	mu    sync.Mutex
	notes []string
}

func embedded(t *testing.T) *site {
	t.Parallel()
	return &site{T: t, dir: t.TempDir()}
}

func onKafka(t *testing.T) *site {
	testkit.Brokers(t)
	s := embedded(t)
	cluster := testkit.Connect(t)
	s.kafka = queue.Kafka{Brokers: cluster.Brokers, TopicPrefix: cluster.Prefix}
	return s
}

func onBoth(t *testing.T, test func(*site)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(embedded(t)) })
	t.Run("kafka", func(t *testing.T) { test(onKafka(t)) })
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func equal[T comparable](s *site, what string, got, want T) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func eventually[T comparable](s *site, what string, get func() T, want T) {
	s.Helper()
	s.must(rig.Until(s.Context(), 2*time.Minute, func() error {
		if got := get(); got != want {
			return fmt.Errorf("%s: got %+v, want %+v", what, got, want)
		}
		return nil
	}))
}

func (s *site) now() time.Time       { return time.Now().Add(time.Duration(s.skipped.Load())) }
func (s *site) skip(d time.Duration) { s.skipped.Add(int64(d)) }
func (s *site) file() string         { return filepath.Join(s.dir, "queues.yaml") }

// define writes a queue file with the queue q, whose handler is h, and more at its top level.
func (s *site) define(settings string, more ...string) {
	text := "queues:\n  standard: {partitions: 1}\n  q: {handler: h, partitions: 4, " + settings + "}\n" + strings.Join(more, "\n")
	s.must(os.WriteFile(s.file(), []byte(text), 0o666))
}

// node is a Client with a data folder of its own.
type node struct {
	*queue.Client
	site *site
}

func (s *site) open(name string, code ...queue.Code) node {
	s.Helper()
	c, err := queue.Open(s.Context(), queue.Options{Data: filepath.Join(s.dir, name), Kafka: s.kafka, Now: s.now}, s.file())
	s.must(err)
	s.Cleanup(func() { s.must(c.Close()) })
	s.must(c.Register(code...))
	return node{c, s}
}

// work starts Work, and returns what stops it.
func (n node) work() (stop func()) {
	ctx, cancel := context.WithCancel(n.site.Context())
	ended := make(chan error)
	go func() { ended <- n.Work(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		n.site.must(<-ended)
	})
	n.site.Cleanup(stop)
	return stop
}

// add adds jobs to q.
func (n node) add(jobs ...queue.New) {
	n.site.Helper()
	b := n.Batch()
	for _, j := range jobs {
		j.Queue = "q"
		b.Add(j)
	}
	n.site.must(b.Commit(n.site.Context()))
}

// await returns a job once it is in a state.
func (n node) await(id string, state queue.State) (j queue.Info) {
	n.site.Helper()
	eventually(n.site, "the state of "+id, func() queue.State {
		j, _ = n.Get(n.site.Context(), queue.Ref{Queue: "q", ID: id})
		return j.State
	}, state)
	return j
}

func (n node) awaitCounts(want queue.Counts) {
	n.site.Helper()
	eventually(n.site, "counts", func() queue.Counts {
		counts, _ := n.Count(n.site.Context(), "q")
		return counts
	}, want)
}

func (s *site) note(text ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = append(s.notes, fmt.Sprint(text...))
}

func (s *site) noted() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.notes)
}

func (s *site) awaitNotes(want string) {
	s.Helper()
	eventually(s, "what ran", func() string { return strings.Join(s.noted(), " ") }, want)
}

type job = queue.Job[any]

// noting is a handler that notes each job's id.
func (s *site) noting() queue.Code {
	return queue.Handler("h", func(_ context.Context, j job) error {
		s.note(j.ID)
		return nil
	})
}
