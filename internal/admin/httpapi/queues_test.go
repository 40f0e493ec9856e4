package httpapi_test

import (
	"testing"
	"time"
)

func TestAPausedQueueRunsOnlyWhatItIsToldTo(t *testing.T) {
	onEvery(t, func(s *server) {
		s.call(`POST /queues/touchy/pause {"reason": "partner is down"}`, "200")
		s.add("touchy", `{"id": "a"}`, `{"id": "b", "priority": 1}`, `{"id": "c"}`)
		s.call("GET /queues/touchy", `200 .*"state":"Paused","because":{"by":"ana".*partner is down.*"ready":3`)
		s.call("GET /queues/touchy/next", `200 {"id":"b"`)
		s.call("POST /queues/touchy/jobs/c/run", "200")
		s.ran.Await(s, "c")
		s.call("POST /queues/touchy/disable", "200")
		s.call("POST /queues/touchy/resume", "200")
		s.call("GET /queues/touchy", `200 .*"state":"Disabled".*"ready":2`)
		s.call("POST /queues/touchy/enable", "200")
		s.ran.Await(s, "c b a")
	})
}

func TestFailuresInARowPauseAQueue(t *testing.T) {
	onEvery(t, func(s *server) {
		s.add("touchy", `{"id": "a", "args": "fail"}`, `{"id": "b"}`, `{"id": "c", "args": "fail"}`,
			`{"id": "d", "args": "fail"}`, `{"id": "e"}`)
		s.await("GET /queues/touchy", `200 .*"state":"Paused".*in a row.*"ready":1,"running":0`)
		s.ran.Await(s, "a b c d")
		s.call("POST /queues/touchy/resume", "200")
		s.ran.Await(s, "a b c d e")
	})
}

func TestAHoldParksJobsAndAReleaseRunsThemInOrder(t *testing.T) {
	onEvery(t, func(s *server) {
		s.add("touchy", `{"id": "due", "delay": "1h"}`)
		s.call(`PUT /hold {"reason": "upgrade"}`, "200")
		s.clock.Advance(2 * time.Hour)
		s.add("touchy", `{"id": "b"}`)
		s.add("touchy", `{"id": "a"}`)
		s.call("GET /queues/touchy", `200 .*"held":.*upgrade.*"delayed":3,"ready":0`)
		s.ran.Await(s, "")
		s.call("DELETE /hold", "200")
		s.ran.Await(s, "due b a")
	})
}

func TestAQueueIsCreatedAndDroppedOnceEmpty(t *testing.T) {
	onEvery(t, func(s *server) {
		for _, ran := range []string{"a", "a a"} {
			s.call(`PUT /queues/r {"handler": "h", "threads": 2, "partitions": 2}`, "200")
			s.add("r", `{"id": "a"}`, `{"id": "b", "delay": "1h"}`)
			s.ran.Await(s, ran)
			s.await("GET /queues", `200 .*"name":"r","state":"Running","created":{"by":"ana"[^}]*},"given":{[^}]*}[^}]*"threads":2[^}]*"delayed":1[^}]*"done":1`)
			s.call("DELETE /queues/r", `409 .*1 waiting`)
			s.call("POST /queues/r/jobs/b/cancel", "200")
			s.call("DELETE /queues/r", "200")
			s.call("POST /queues/r/jobs {}", "404")
		}
		s.call("DELETE /queues/standard", "409")
	})
}

func TestCreatingAQueueNeverReplacesOne(t *testing.T) {
	onEvery(t, func(s *server) {
		s.call(`PUT /queues/r {"virtual": true, "partitions": 1, "threads": 2, "sensitive": ["card"]}`, "200")
		s.add("r", `{"id": "a", "args": {"card": "4111"}}`)
		s.call(`PUT /queues/r {"virtual": true, "partitions": 1}`, "409 .*already a queue r")
		s.call(`PATCH /queues/r {"max_attempts": 7, "threads": null}`, "200")
		s.call("GET /queues/r", `200 .*"threads":10,"max_attempts":7`)
		s.as("observer").call("GET /queues/r/jobs/a", `200 .*"card":"\[hidden\]"`)

		s.call(`PATCH /queues/r {"thread": 1}`, "400 .*nearest")
		s.call(`PATCH /queues/r [1]`, "400 .*settings to change")
		s.call(`PATCH /queues/none {"threads": 1}`, "404")
		s.call(`PATCH /queues/q {"handler": "other"}`, "400 .*queue file")
		s.call(`PATCH /queues/r {"sensitive": null}`, "200")
		s.as("observer").call("GET /queues/r/jobs/a", `200 .*"card":"4111"`)
	})
}
