package httpapi_test

import (
	"net/http"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
)

func TestAnActWithAKeyCountsOnce(t *testing.T) {
	s := embedded(t)
	s.call(`PUT /schedules/s {"cron": "@yearly", "queue": "outside"}`, "200")
	s.header = http.Header{"Idempotency-Key": {"first"}}
	id := s.call("POST /schedules/s/run", `200 {"id":"(.+)"}`)
	s.clock.Advance(time.Minute)
	testkit.Equal(t, "the job of a repeat", s.call("POST /schedules/s/run", `200 {"id":"(.+)"}`), id)

	const replacing = `POST /queues/outside/jobs {"id": "a", "replace": true, "label": "`
	s.call(replacing+`old"}`, "20[12]")
	s.header.Set("Idempotency-Key", "second")
	s.call("POST /schedules/s/run", "200")
	s.call(replacing+`new"}`, "20[12]") // not 200, which is for a repeat
	s.header.Set("Idempotency-Key", "first")
	s.await(replacing+`old"}`, "200")
	s.call("GET /queues/outside/jobs/a", `200 .*"label":"new"`)
	s.await("GET /queues/outside", `200 .*"ready":3,`)
}
