package httpapi_test

import (
	"net/http"
	"strings"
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

func TestARepeatGetsTheFirstAnswerAndAFailureIsTriedAgain(t *testing.T) {
	s := embedded(t)
	s.header = http.Header{"Idempotency-Key": {"k"}}
	s.call("DELETE /queues/outside/jobs/a", "404")
	s.add("outside", `{"id": "a"}`)
	s.call("DELETE /queues/outside/jobs/a", `200 {"changed":1}`)
	s.add("outside", `{"id": "a"}`)
	s.call("DELETE /queues/outside/jobs/a", `200 {"changed":1}`)
	s.call("GET /queues/outside/jobs/a", "200")
	s.header.Set("Idempotency-Key", "another")
	s.call("DELETE /queues/outside/jobs/a", `200 {"changed":1}`)
	s.call("GET /queues/outside/jobs/a", "404")
}

// So many are deleted by starting a new index, which must not take those that came after the count.
func TestAPurgeKeepsToTheJobsThatWereCounted(t *testing.T) {
	s := embedded(t)
	const many = 30_000
	s.call("POST /queues/outside/jobs ["+strings.Repeat("{},", many-1)+"{}]", "20[12]")
	asOf := s.await("GET /queues/outside/tally?verb=delete", `200 {"jobs":30000,"as_of":"([^"]+)"`)
	s.add("outside", `{"id": "later"}`)
	s.call("DELETE /queues/outside/jobs?all=true&as_of="+asOf, `200 {"changed":30000}`)
	s.call("GET /queues/outside/jobs", `200 {"jobs":\[{"id":"later"`)
}
