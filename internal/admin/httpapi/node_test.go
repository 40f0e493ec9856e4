package httpapi_test

import (
	"context"
	"path/filepath"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

var nodeFiles = map[string]string{
	"w.yaml": `
name: w
partition: {max_scale_factor: 3}
collect:
  from: in/*.csv
  settle: 0s
  fields: {n: int, phone: {sensitive: true}}
steps:
  - dedup: {fields: all}
  - map: {prefix: lower(phone)}
  - aggregate:
      by: [prefix, kind]
      close: {when: kind == "end"}
      values: {total: sum(n), last: last(phone)}
forward: {to: out}`,
	"queues.yaml": `
queues:
  standard: {partitions: 1}
  q: {virtual: true, partitions: 2, max_attempts: 1, lock: {argument: card}, sensitive: [card]}`,
	"access.yaml": `
tokens:
  ana: {role: admin, secret: admin-0123456789}
  ben: {role: observer, secret: observer-0123456789}
  shop: {role: enqueue, secret: enqueue-0123456789}`,
}

const admin, watcher, enqueuer = "admin-0123456789", "observer-0123456789", "enqueue-0123456789"

// newFolder returns a server that has nodeFiles, and is yet to be started.
func newFolder(t *testing.T) *server {
	s := &server{Harness: testkit.New(t), token: admin}
	s.Mkdir("in")
	for name, text := range nodeFiles {
		s.Deliver(name, text)
	}
	return s
}

// node runs workflow.Serve or workflow.WorkOn on the folder's files, and returns its API.
func (s *server) node(
	run func(context.Context, workflow.Options, ...string) error, o workflow.Options, files ...string,
) *server {
	core, log := observer.New(zap.InfoLevel)
	n := &server{Harness: s.Harness, token: admin, log: log}
	urls := make(chan string, 1)
	ended := make(chan error, 1)
	o.Logger, o.Node.Listen, o.Node.Access = zap.New(core), ":0", s.Path("access.yaml")
	o.Node.Listening = func(url string) { urls <- url }
	if o.Kafka.Brokers != nil {
		o.Data = s.TempDir()
	}
	for i := range files {
		files[i] = filepath.Join(s.Dir, files[i])
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() { ended <- run(ctx, o, files...) }()
	select {
	case n.url = <-urls:
	case err := <-ended:
		s.Fatal(err)
	}
	n.stop = sync.OnceFunc(func() {
		stop()
		if <-ended != nil {
			s.Error("the node failed")
		}
	})
	s.Cleanup(n.stop)
	return n
}

func (s *server) serve(o workflow.Options) *server {
	n := s.node(workflow.Serve, o, "w.yaml", "queues.yaml")
	n.await("GET /workflows/w", `200 .*"state":"(idle|flowing)"`)
	return n
}

func served(t *testing.T) *server {
	t.Parallel()
	return newFolder(t).serve(workflow.Options{})
}

func onKafka(t *testing.T) workflow.Options {
	cluster := testkit.Connect(t)
	return workflow.Options{Kafka: workflow.Kafka{Brokers: cluster.Brokers, TopicPrefix: cluster.Prefix}}
}

func servedOnBoth(t *testing.T, test func(*server, workflow.Options)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(served(t), workflow.Options{}) })
	t.Run("kafka", func(t *testing.T) {
		o := onKafka(t)
		t.Parallel()
		test(newFolder(t).serve(o), o)
	})
}

// as returns the same server, for another token.
func (s *server) as(token string) *server {
	return &server{Harness: s.Harness, url: s.url, token: token}
}

func (s *server) awaitBatch(number string) {
	s.Helper()
	s.await("GET /workflows/w/batches/"+number, `200 .*"finished":true`)
}
