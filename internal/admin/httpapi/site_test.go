package httpapi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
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

// site is a server that runs the queues of queueFile. Its handler fails if the arguments say so.
type site struct {
	*testing.T
	dir, url, token string
	header          http.Header
	log             *observer.ObservedLogs // of a whole node
	stop            func()
	skipped         atomic.Int64 // by which the clock is ahead

	mu  sync.Mutex
	ran []string
}

func embedded(t *testing.T) *site { return start(t, backend.Kafka{}) }

func onBoth(t *testing.T, test func(*site)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(embedded(t)) })
	t.Run("kafka", func(t *testing.T) {
		cluster := testkit.Connect(t)
		test(start(t, backend.Kafka{Brokers: cluster.Brokers, TopicPrefix: cluster.Prefix}))
	})
}

func start(t *testing.T, kafka backend.Kafka) *site {
	t.Parallel()
	s := &site{T: t, dir: t.TempDir(), token: "admin"}
	s.must(os.WriteFile(filepath.Join(s.dir, "queues.yaml"), []byte(queueFile), 0o666))
	config, err := profiles.LoadQueues(filepath.Join(s.dir, "queues.yaml"))
	s.must(err)
	queues, err := service.New(config, backend.Options{Kafka: kafka, Now: func() time.Time { return time.Now().Add(time.Duration(s.skipped.Load())) }})
	s.must(err)
	s.must(queues.Register(service.Code{Name: "h", Handler: s.handle}))
	ended := make(chan error)
	go func() {
		ended <- backend.With(t.Context(), queues.Options(), "cache", true, func(h *backend.Backend) error {
			return queues.With(t.Context(), h, queues.Work)
		})
	}()
	listening, err := httpapi.Listen(":0", "", "", httpapi.Config{Queues: queues, Logger: zap.NewNop(), Guard: &auth.Guard{Tokens: []auth.Token{
		{Caller: auth.Caller{Name: "ana", Role: auth.Admin}, Secret: "admin"},
		{Caller: auth.Caller{Name: "ben", Role: auth.Observer}, Secret: "observer"},
		{Caller: auth.Caller{Name: "unset", Role: auth.Admin}},
	}}})
	s.must(err)
	s.url = listening.URL
	t.Cleanup(func() {
		listening.Close()
		s.must(<-ended)
	})
	_, err = queues.Status(t.Context(), "standard") // or a short test could end while the log is being opened
	s.must(err)
	return s
}

func (s *site) handle(_ context.Context, j *machine.Job) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ran = append(s.ran, j.ID)
	if strings.Contains(string(j.Args), "fail") {
		return fmt.Errorf("attempt %d failed", j.Attempts)
	}
	return nil
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// open makes a request such as "POST /queues/q/jobs {}".
func (s *site) open(request string) *http.Response {
	s.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	if !regexp.MustCompile(`^/(\w+z|metrics|assets/.*|log.*|)$`).MatchString(path) {
		path = "/api/v1" + path
	}
	r, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	s.must(err)
	r.Header = s.header.Clone()
	if r.Header == nil {
		r.Header = http.Header{"Content-Type": {"application/json"}}
	}
	if s.token != "" {
		r.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(r)
	s.must(err)
	return response
}

// try matches the status and the body, joined by a space, and returns the last group.
func (s *site) try(request, pattern string) (string, error) {
	s.Helper()
	response := s.open(request)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	s.must(err)
	s.must(conforms(response, body))
	got := fmt.Sprint(response.StatusCode, " ", string(body))
	groups := regexp.MustCompile("^" + pattern).FindStringSubmatch(got)
	if groups == nil {
		return "", fmt.Errorf("%.200s: got %.2000s want %s", request, got, pattern)
	}
	return groups[len(groups)-1], nil
}

func (s *site) call(request, pattern string) string {
	s.Helper()
	group, err := s.try(request, pattern)
	s.must(err)
	return group
}

func (s *site) until(condition func() error) {
	s.Helper()
	s.must(rig.Until(s.Context(), 2*time.Minute, condition))
}

func (s *site) await(request, pattern string) (group string) {
	s.Helper()
	s.until(func() (err error) {
		group, err = s.try(request, pattern)
		return err
	})
	return group
}

func (s *site) awaitState(queue, id, state string) {
	s.Helper()
	s.await("GET /queues/"+queue+"/jobs/"+id, `200 .*"state":"`+state+`"`)
}

func (s *site) awaitRan(want string) {
	s.Helper()
	s.until(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if got := strings.Join(s.ran, " "); got != want {
			return fmt.Errorf("%q ran, want %q", got, want)
		}
		return nil
	})
}

// add adds jobs, which are JSON objects, and waits until their partitions have them.
func (s *site) add(queue string, objects ...string) {
	s.Helper()
	id := s.call("POST /queues/"+queue+"/jobs ["+strings.Join(objects, ",")+"]", `201 .*"([^"]+)"\]`)
	s.await("GET /queues/"+queue+"/jobs/"+id, "200")
}

// readEvents reads up to the last one, or to the end.
func readEvents(s *site, lines io.Reader, last string) string {
	s.Helper()
	var events []string
	for decoder := json.NewDecoder(lines); !slices.Contains(events, last) && decoder.More(); {
		var e machine.Event
		s.must(decoder.Decode(&e))
		events = append(events, e.ID+" "+e.Event)
	}
	return strings.Join(events, ", ")
}
