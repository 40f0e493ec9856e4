package httpapi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/testkit"
	"example.com/weir/profiles"
)

const queueFile = `
queues:
  standard: {partitions: 1}
  q: {handler: h, partitions: 2, max_attempts: 2, backoff: {initial: 1ms}, logs: {success: ok.log, failure: bad.log}}
  touchy: {handler: h, partitions: 1, threads: 1, max_attempts: 1, pause_after: 2}
  keyed: {handler: h, partitions: 1, lock: {argument: customer}}
  outside: {virtual: true, partitions: 2, max_attempts: 2, backoff: {initial: 1ms}}
large_messages: {limit: 2MB}
`

// server is the API of a node under test, as one caller sees it.
type server struct {
	*testkit.Harness
	url, token string
	header     http.Header
	log        *observer.ObservedLogs // of a whole node
	stop       func()
	clock      testkit.Clock
	ran        testkit.Notes // the ids of the jobs
}

func embedded(t *testing.T) *server { return startQueues(testkit.Embedded(t)) }

func onEvery(t *testing.T, test func(*server)) {
	testkit.OnEvery(t, func(h *testkit.Harness) { test(startQueues(h)) })
}

// startQueues starts a server that runs the queues of queueFile. Its handler fails if the arguments say so.
func startQueues(h *testkit.Harness) *server {
	s := &server{Harness: h, token: "admin"}
	s.Write("queues.yaml", queueFile)
	kafka := backend.Kafka{Brokers: h.Cluster.Brokers, TopicPrefix: h.Cluster.Prefix}
	config, err := profiles.LoadQueues(s.Path("queues.yaml"))
	s.Must(err)
	queues, err := service.New(config, backend.Options{Kafka: kafka, Database: secret.Text(h.Cluster.Database), Now: s.clock.Now})
	s.Must(err)
	s.Must(queues.Register(service.Code{Name: "h", Handler: s.handle}))
	ended := make(chan error)
	go func() {
		ended <- backend.With(s.Context(), queues.Options(), "cache", true, func(h *backend.Backend) error {
			return queues.With(s.Context(), h, queues.Work)
		})
	}()
	listening, err := httpapi.Listen(":0", "", "", httpapi.Config{Queues: queues, Logger: zap.NewNop(), Guard: &auth.Guard{Tokens: []auth.Token{
		{Caller: auth.Caller{Name: "ana", Role: auth.Admin}, Secret: "admin"},
		{Caller: auth.Caller{Name: "ben", Role: auth.Observer}, Secret: "observer"},
		{Caller: auth.Caller{Name: "unset", Role: auth.Admin}},
	}}})
	s.Must(err)
	s.url = listening.URL
	s.Cleanup(func() {
		listening.Close()
		s.Must(<-ended)
	})
	_, err = queues.Status(s.Context(), "standard") // or a short test could end while the log is being opened
	s.Must(err)
	return s
}

func (s *server) handle(_ context.Context, j *machine.Job) error {
	s.ran.Add(j.ID)
	if strings.Contains(string(j.Args), "fail") {
		return fmt.Errorf("attempt %d failed", j.Attempts)
	}
	return nil
}

// open makes a request such as "POST /queues/q/jobs {}".
func (s *server) open(request string) *http.Response {
	s.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	if !regexp.MustCompile(`^/(\w+z|metrics|assets/.*|log.*|)$`).MatchString(path) {
		path = "/api/v1" + path
	}
	r, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	s.Must(err)
	r.Header = s.header.Clone()
	if r.Header == nil {
		r.Header = http.Header{"Content-Type": {"application/json"}}
	}
	if s.token != "" {
		r.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(r)
	s.Must(err)
	return response
}

// try matches the status and the body, joined by a space, and returns the last group.
func (s *server) try(request, pattern string) (string, error) {
	s.Helper()
	response := s.open(request)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	s.Must(err)
	s.Must(conforms(response, body))
	got := fmt.Sprint(response.StatusCode, " ", string(body))
	groups := regexp.MustCompile("^" + pattern).FindStringSubmatch(got)
	if groups == nil {
		return "", fmt.Errorf("%.200s: got %.2000s want %s", request, got, pattern)
	}
	return groups[len(groups)-1], nil
}

func (s *server) call(request, pattern string) string {
	s.Helper()
	group, err := s.try(request, pattern)
	s.Must(err)
	return group
}

func (s *server) await(request, pattern string) (group string) {
	s.Helper()
	s.Until(func() (err error) {
		group, err = s.try(request, pattern)
		return err
	})
	return group
}

func (s *server) awaitState(queue, id, state string) {
	s.Helper()
	s.await("GET /queues/"+queue+"/jobs/"+id, `200 .*"state":"`+state+`"`)
}

// add adds jobs, which are JSON objects, and waits until their partitions have them.
func (s *server) add(queue string, objects ...string) {
	s.Helper()
	id := s.call("POST /queues/"+queue+"/jobs ["+strings.Join(objects, ",")+"]", `201 .*"([^"]+)"\]`)
	s.await("GET /queues/"+queue+"/jobs/"+id, "200")
}

// readEvents reads up to the last one, or to the end.
func readEvents(s *server, lines io.Reader, last string) string {
	s.Helper()
	var events []string
	for decoder := json.NewDecoder(lines); !slices.Contains(events, last) && decoder.More(); {
		var e machine.Event
		s.Must(decoder.Decode(&e))
		events = append(events, e.ID+" "+e.Event)
	}
	return strings.Join(events, ", ")
}
