package moves

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
)

const queueFile = `
large_messages: {threshold: 1KB}
queues:
  standard: {partitions: 1}
  q:
    handler: {http: "%s"}
    partitions: 2
    threads: 4
    max_attempts: 2
    backoff: {initial: 1h, max: 1h}
`

// args are a job's.
type args struct {
	Key    string `json:"key"`
	N      int    `json:"n"`
	Status int    `json:"status,omitempty"` // that the handler answers with
	Pad    string `json:"pad,omitempty"`
}

// handler runs the jobs of the queue file that it writes, and notes them.
type handler struct {
	mu  sync.Mutex
	ran map[string][]int // by key
}

func newHandler(h *testkit.Harness) *handler {
	n := &handler{ran: map[string][]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var a args
		if err := json.NewDecoder(r.Body).Decode(&a); err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		n.mu.Lock()
		n.ran[a.Key] = append(n.ran[a.Key], a.N)
		n.mu.Unlock()
		time.Sleep(5 * time.Millisecond) // so that a move finds jobs running
		if a.Status == http.StatusUnprocessableEntity {
			w.Header().Set("Weir-Outcome", "broken")
		}
		w.WriteHeader(max(http.StatusOK, a.Status))
	}))
	h.Cleanup(server.Close)
	h.Write("queues.yaml", fmt.Sprintf(queueFile, server.URL))
	return n
}

// await waits until each key's jobs have run once each, in order.
func (n *handler) await(h *testkit.Harness, want map[string][]int) {
	h.Helper()
	testkit.Eventually(h, "what has run", func() string {
		n.mu.Lock()
		defer n.mu.Unlock()
		return fmt.Sprint(n.ran)
	}, fmt.Sprint(want))
}

type server struct {
	*rig.Process
	h   *testkit.Harness
	url string
}

func serve(h *testkit.Harness, flags ...string) server {
	h.Helper()
	flags = append(flags, "--listen", "127.0.0.1:0", "--admin-token", "t", "--log-format", "json")
	p := h.Start("weir", append([]string{"serve", "queues.yaml"}, flags...)...)
	h.AwaitLog(p, "listening")
	s := server{Process: p, h: h}
	for _, line := range testkit.DecodeLines[struct{ URL string }](h, p.Stderr.String()) {
		s.url += line.URL
	}
	return s
}

func (s server) call(ctx context.Context, method, path, body string) (status int, answer string, _ error) {
	return testkit.Request{Method: method, URL: s.url + "/api/v1/queues/q" + path, Token: "t", Body: body}.Do(ctx)
}

// add adds some jobs, whose ids are their numbers. Any further members of a job are in extra.
func (s server) add(ctx context.Context, extra string, all ...args) error {
	var jobs []string
	for _, a := range all {
		text, _ := json.Marshal(a) // of plain fields
		jobs = append(jobs, fmt.Sprintf(`{"id": "%d", "key": %q, "args": %s%s}`, a.N, a.Key, text, extra))
	}
	status, answer, err := s.call(ctx, http.MethodPost, "/jobs", "["+strings.Join(jobs, ",")+"]")
	return testkit.Expect(err == nil && status/100 == 2, "adding gave %d %s, %v", status, answer, err)
}

func (s server) status() service.Status {
	s.h.Helper()
	status, answer, err := s.call(s.h.Context(), http.MethodGet, "", "")
	s.h.Assert(err == nil && status == http.StatusOK, "the status gave %d %s, %v", status, answer, err)
	return testkit.Decode[service.Status](s.h, answer)
}

// killWhileCopying runs a command until it says that it copies, and kills it there unless it is quicker.
func killWhileCopying(h *testkit.Harness, command ...string) {
	h.Helper()
	p := h.Start("weir", command...)
	h.AwaitLog(p, "copying jobs")
	p.Kill()
}

func sortedLines(text string) string {
	return strings.Join(slices.Sorted(strings.Lines(text)), "")
}
