package httpapi_test

import (
	"io"
	"strings"
	"testing"

	"example.com/weir/workflow"
)

const card = "4111222233"

// expectHidden checks that an administrator finds the card in each answer, and an observer does not.
func (s *server) expectHidden(observer string, requests ...string) {
	s.Helper()
	for _, request := range requests {
		s.await(request, "200 .*"+card)
		if body := s.as(observer).call(request, "200 .*"); strings.Contains(body, card) {
			s.Errorf("%s shows an observer %s", request, body)
		}
	}
}

func TestMarksGoWithAMovedJob(t *testing.T) {
	onEvery(t, func(s *server) {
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

func TestMarksGoWithRowsIntoJobsAndOtherWorkflows(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, o workflow.Options) {
		t.Parallel()
		s := newFolder(t)
		s.Deliver("queues.yaml", "queues: {standard: {partitions: 1}, near: {virtual: true, partitions: 1}, far: {virtual: true, partitions: 1}}")
		s.Deliver("w.yaml", `
name: w
partition: {max_scale_factor: 1}
collect: {from: in/*, format: jsonl, fields: {card: {from: pay.card, sensitive: true}}}
steps:
  - map: {ref: lower(card)}
  - route: {when: kind == "near", to: "queue://near", queues: queues.yaml, key: card}
forward: {inter_workflow: {topic: rows, partitions: 1}}`)
		s.Deliver("next.yaml", `
name: next
partition: {max_scale_factor: 1}
collect: {inter_workflow: {topic: rows, partitions: 1}, fields: {n: int}}
steps:
  - map: {account: upper(ref)}
  - route: {when: kind == "far", to: "queue://far", queues: queues.yaml}
  - aggregate: {by: [account], close: {timeout: 1h}, values: {total: sum(n), latest: last(ref)}}
forward: {to: out}`)
		s = s.node(workflow.Serve, o, "w.yaml", "next.yaml", "queues.yaml")
		row := func(kind, n string) string {
			return `{"pay": {"card": "` + card + `"}, "kind": "` + kind + `", "n": "` + n + `"}` + "\n"
		}
		s.await("POST /workflows/w/records "+row("near", "1")+row("far", "2")+row("stays", "7")+row("stays", "x"), "20[01]")

		s.expectHidden(watcher, "GET /queues/near/jobs", "GET /queues/far/jobs", "GET /workflows/next/sessions",
			"GET /workflows/next/rejects")
		observer := s.as(watcher)
		observer.call("GET /queues/near/jobs", `200 .*"key":"\[hidden\]".*"kind":"near"`)
		observer.call("GET /queues/far/jobs", `200 .*"kind":"far"`)
		observer.call("GET /workflows/next/sessions", `200 .*"name":"total","value":7,`)
		observer.call("GET /workflows/next/sessions?key="+card, "403")
	}
	t.Run("embedded", func(t *testing.T) { test(t, workflow.Options{}) })
	t.Run("kafka", func(t *testing.T) { test(t, onKafka(t)) })
}
