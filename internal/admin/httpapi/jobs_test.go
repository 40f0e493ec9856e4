package httpapi_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
)

func TestARepeatedIDAddsNothing(t *testing.T) {
	onEvery(t, func(s *server) {
		s.add("q", `{"id": "first"}`)
		s.ran.Await(s, "first")
		s.call(`POST /queues/q/jobs {"id": "a/b c", "args": {"n": 12345678901234567890.10}}`, `20[12] {"id":"a/b c"}`)
		s.await(`POST /queues/q/jobs {"id": "a/b c", "args": 2}`, `200 {"id":"a/b c"}`)
		s.await("GET /queues/q/jobs/a%2Fb%20c",
			`200 .*"args":{"n":12345678901234567890.10},"enqueued_by":"ana","state":"done"`)
		s.ran.Await(s, "first a/b c")
	})
}

func TestABrokenJobCanBeEditedRetriedAndMoved(t *testing.T) {
	onEvery(t, func(s *server) {
		s.add("q", `{"id": "a", "args": "fail"}`, `{"id": "b", "args": "fail", "label": "partner"}`,
			`{"id": "c", "args": "fail"}`)
		s.await("GET /queues/q", `200 .*"broken":3`)
		s.call("GET /queues/q/jobs/a", `200 .*"attempts":2.*attempt 1 failed.*attempt 2 failed`)
		s.call(`PATCH /queues/q/jobs/a {"args": "mended"}`, `200 {"changed":1}`)
		s.call("POST /queues/q/jobs/a/retry", `200 {"changed":1}`)
		s.awaitState("q", "a", "done")
		s.call("POST /queues/q/jobs/a/retry", `409 .*done`)
		s.call(`POST /queues/q/jobs/move?label=partner {"to": "outside"}`, `200 {"changed":1}`)
		s.awaitState("outside", "b", "ready")
		s.call("GET /queues/q/jobs/b", "404")
		s.call("DELETE /queues/q/jobs?state=broken&text=2+failed", `200 {"changed":1}`)
		s.call("GET /queues/q", `200 .*"done":1,"broken":0`)
	})
}

func TestPagesHoldEachJobOnce(t *testing.T) {
	s := embedded(t)
	var objects, want, got []string
	for i := range 25 {
		objects, want = append(objects, fmt.Sprintf(`{"id": "%02d", "delay": "%dh"}`, i, i+1)), append(want, fmt.Sprintf("%02d", i))
	}
	s.add("q", objects...)
	s.await("GET /queues/q", `200 .*"delayed":25`)
	for from := ""; ; {
		page := s.call("GET /queues/q/jobs?limit=4"+from, "200 (.*)")
		for _, id := range regexp.MustCompile(`"id":"(..)"`).FindAllStringSubmatch(page, -1) {
			got = append(got, id[1])
		}
		_, next, more := strings.Cut(page, `"next":"`)
		from = "&from=" + strings.TrimSuffix(next, `"}`)
		if !more {
			break
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pages hold %v", got)
	}
}

func TestOutsideConsumersLeaseAndFinishJobs(t *testing.T) {
	onEvery(t, func(s *server) {
		take := func(id string) string {
			s.Helper()
			return "POST /queues/outside/leases/" + s.await(
				`POST /queues/outside/leases {"max": 5, "wait": "1s", "lease": "1h", "consumer": "crm"}`,
				`200 {"jobs":\[{"id":"`+id+`".*"worker":"crm".*"lease":"([^"]+)"}\]}`)
		}
		s.add("outside", `{"id": "a", "key": "k"}`, `{"id": "b", "key": "k"}`)
		s.call("GET /queues/outside", `200 .*"state":"Virtual"`)
		lease := take("a")
		s.call("POST /queues/outside/leases", `200 {"jobs":\[\]}`)
		s.call(lease+` {"outcome": "finished"}`, "400")
		s.call(lease+` {"outcome": "renew"}`, "200")
		s.call(lease+` {"outcome": "returned"}`, "200")
		s.call(lease+` {"outcome": "done"}`, "409")
		s.call(take("a")+` {"outcome": "done"}`, "200")
		s.call("GET /queues/outside/jobs/a", `200 .*"state":"done".*"attempts":1`)

		lease = take("b")
		s.Until(func() error {
			s.clock.Advance(time.Hour)
			_, err := s.try("GET /queues/outside/jobs/b", `200 .*crm ended or fell silent`)
			return err
		})
		s.call(lease+` {"outcome": "done"}`, "409")
		s.call(take("b")+` {"outcome": "failed", "error": "no such address"}`, "200")
		s.call("GET /queues/outside/jobs/b", `200 .*"state":"broken".*"attempts":2,"error":"no such address"`)
	})
}

func TestLogsAndTraces(t *testing.T) {
	onEvery(t, func(s *server) {
		trace := s.open("GET /events?queue=q")
		defer func() { _ = trace.Body.Close() }()
		s.add("keyed", `{"id": "elsewhere", "args": {"customer": 1}}`)
		s.add("q", `{"id": "bad", "key": "k", "args": "fail"}`, `{"id": "good", "key": "k"}`)
		if got, want := readEvents(s, trace.Body, "good done"),
			"bad enqueued, good enqueued, bad started, bad failed, bad started, bad broken, good started, good done"; got != want {
			s.Errorf("the trace is %s", got)
		}
		for file, want := range map[string]string{"ok.log": "good done", "bad.log": "bad failed, bad broken"} {
			testkit.Eventually(s, file, func() string {
				log, _ := os.ReadFile(s.Path(file)) // it may not be there yet
				return readEvents(s, strings.NewReader(string(log)), "")
			}, want)
		}
	})
}

func TestABrokenJobIsKeptUntilSomeoneSettlesIt(t *testing.T) {
	onEvery(t, func(s *server) {
		s.add("touchy", `{"id": "bad", "args": "fail"}`, `{"id": "good"}`)
		s.await("GET /queues/touchy", `200 .*"done":1,"broken":1`)
		s.clock.Advance(20 * 366 * 24 * time.Hour)
		s.await("GET /queues/touchy", `200 .*"done":0`) // the same pass would have purged both
		s.call("GET /queues/touchy/jobs/bad", `200 .*"state":"broken"`)
	})
}
