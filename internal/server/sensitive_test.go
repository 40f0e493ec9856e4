package server_test

import (
	"io"
	"strings"
	"testing"
)

const card = "4111222233"

// expectHidden checks that an administrator finds the card in each answer, and an observer does not.
func (s *site) expectHidden(observer string, requests ...string) {
	s.Helper()
	for _, request := range requests {
		s.await(request, "200 .*"+card)
		if body := s.as(observer).call(request, "200 .*"); strings.Contains(body, card) {
			s.Errorf("%s shows an observer %s", request, body)
		}
	}
}

func TestMarksGoWithAMovedJob(t *testing.T) {
	onBoth(t, func(s *site) {
		s.call(`PUT /queues/cards {"virtual": true, "partitions": 1, "lock": {"argument": "card"}, "sensitive": ["card", "customer"]}`, "200")
		s.add("cards", `{"id": "a", "args": {"card": "`+card+`", "customer": "c`+card+`", "sum": 12}}`)
		s.add("outside", `{"id": "plain", "args": {"card": "none"}, "delay": "1h"}`)
		s.call(`POST /queues/cards/jobs/a/move {"to": "outside"}`, "200")
		s.awaitState("outside", "a", "ready")
		observer := s.as("observer")
		trace := observer.open("GET /events")
		defer func() { _ = trace.Body.Close() }()
		lease := s.call("POST /queues/outside/leases", `200 .*"card":"`+card+`".*"lease":"([^"]+)"`)
		s.call("POST /queues/outside/leases/"+lease+` {"outcome": "broken", "error": "declined `+card+`"}`, "200")
		s.awaitState("outside", "a", "broken")
		var events strings.Builder
		readEvents(s, io.TeeReader(trace.Body, &events), "a broken")
		if strings.Contains(events.String(), card) || !strings.Contains(events.String(), `"error":"[hidden]"`) {
			s.Errorf("the trace has %s", &events)
		}
		s.expectHidden("observer", "GET /queues/outside/jobs/a", "GET /queues/outside/jobs")
		observer.call("GET /queues/outside/jobs/a", `200 .*"sum":12`)

		// No search tells a right guess from a wrong one, and the queue's own jobs stay open.
		observer.call("GET /queues/outside/jobs?text=4111", `200 {"jobs":\[\]}`)
		observer.call("GET /queues/outside/jobs?text=declined", `200 {"jobs":\[\]}`)
		observer.call("GET /queues/outside/jobs?key="+card, `200 {"jobs":\[\]}`)
		observer.call("GET /queues/outside/jobs/a?key="+card, "404")
		observer.call("GET /queues/outside/jobs?text=none", `200 .*"card":"none"`)
		s.call("GET /queues/outside/jobs?text=4111", `200 .*"id":"a"`)

		// The next queue takes its key from another hidden argument.
		s.call(`POST /queues/outside/jobs/a/move {"to": "keyed"}`, "200")
		s.await("GET /queues/keyed/jobs/a", `200 .*"key":"c`+card)
		s.expectHidden("observer", "GET /queues/keyed/jobs/a")
	})
}
