package httpapi_test

import (
	"strings"
	"testing"
)

func TestAnObserverOnlyReads(t *testing.T) {
	s := embedded(t)
	s.add("q", `{"id": "a", "delay": "1h"}`)
	s.token = "observer"
	for _, path := range []string{"", "/q", "/q/jobs", "/q/jobs/a", "/q/next"} {
		s.call("GET /queues"+path, "200")
	}
	for request := range strings.SplitSeq(`PUT /hold|DELETE /hold|PUT /queues/r {handler: h}|DELETE /queues/q|POST /queues/q/pause|POST /queues/q/disable|`+
		`POST /queues/q/jobs {}|PATCH /queues/q/jobs/a {"label": "x"}|DELETE /queues/q/jobs/a|DELETE /queues/q/jobs?all=true|POST /queues/q/jobs/a/run|`+
		`POST /queues/q/jobs/cancel?all=true|POST /queues/outside/leases|POST /queues/outside/leases/1`, "|") {
		s.call(request, "403 .*needs the role (admin|enqueue)")
	}
	s.call("GET /queues/q", `200 .*"state":"Running".*"delayed":1,"ready":0,"running":0,"retrying":0,"done":0`)
}

func TestBadRequestsAreRefusedWithTheReason(t *testing.T) {
	s := embedded(t)
	for request, want := range map[string]string{
		`GET /nothing`:                                                        `404 .*no route`,
		`POST /queues/mial/jobs {}`:                                           `404 .*mial`,
		`POST /queues/q/jobs {"args": }`:                                      `400 .*invalid character`,
		`POST /queues/q/jobs {"arg": 1}`:                                      `400 .*unknown field`,
		`POST /queues/q/jobs {"priority": "high"}`:                            `400 .*priority cannot be a JSON string`,
		`POST /queues/q/jobs {} {}`:                                           `400 .*more follows`,
		`POST /queues/q/jobs {"exec": ["true"]}`:                              `400 .*unknown field`,
		`POST /queues/q/jobs {"run_at": "03/04/2026"}`:                        `400 .*run_at`,
		`POST /queues/q/jobs {"delay": "soon"}`:                               `400 .*delay`,
		`POST /queues/q/jobs {"delay": "1h", "run_at": "2030-01-01"}`:         `400 .*either`,
		`POST /queues/q/jobs {"key": "a\nb"}`:                                 `400 .*control characters`,
		`POST /queues/q/jobs {"as": "root"}`:                                  `400 .*identities`,
		`POST /queues/q/jobs [{}, {"priority": 2000000}]`:                     `400 .*job 2: the priority`,
		`POST /queues/q/jobs [{}, {"delay": "soon"}]`:                         `400 .*job 2: .*delay`,
		`POST /queues/q/jobs [{}, {"arg": 1}]`:                                `400 .*job 2: .*unknown field`,
		`POST /queues/q/jobs [null]`:                                          `400 .*job 1: a job is an object`,
		`POST /queues/standard/jobs {}`:                                       `400 .*must name its handler`,
		`POST /queues/keyed/jobs {"args": {"client": 1}}`:                     `400 .*customer`,
		`POST /queues/q/jobs {"args": "` + strings.Repeat("x", 3e6) + `"}`:    `413 .*limit of 2.0 MB`,
		`POST /queues/q/jobs [` + strings.Repeat("{},", 100_000) + `{}]`:      `413 .*at most 100000`,
		`POST /queues/q/jobs {"args": ` + strings.Repeat("[", 20_000):         `400 .*max depth`,
		`POST /queues/q/pause {"reason": "` + strings.Repeat("x", 1e6) + `"}`: `413 .*limit of 1.0 MB`,
		`GET /queues/q/jobs/a`:                                                `404 .*no job`,
		`GET /queues/q/jobs?limit=1001`:                                       `400 .*1 to 1000`,
		`GET /queues/q/jobs?state=stuck`:                                      `400 .*stuck`,
		`DELETE /queues/q/jobs`:                                               `400 .*all=true`,
		`DELETE /queues/q/jobs?lable=x&all=true`:                              `400 .*lable`,
		`DELETE /queues/q/jobs?label=`:                                        `400 .*exactly one value`,
		`PUT /queues/r {handler: {exec: [touch, x]}}`:                         `400 .*queue file`,
		`PUT /queues/r {handler: {http: "http://127.0.0.1:1/"}}`:              `400 .*queue file`,
		`PUT /queues/r {handler: h, logs: {debug: x.log}}`:                    `400 .*queue file`,
		`PUT /queues/q {handler: h}`:                                          `409 .*in the queue file`,
		`POST /queues/q/leases`:                                               `4.. .*virtual`,
		`POST /queues/outside/leases {"max": 1001}`:                           `400 .*1 to 1000`,
	} {
		if _, err := s.try(request, want); err != nil {
			t.Error(err)
		}
	}
	s.call("GET /queues/q/jobs", `200 {"jobs":\[\]}`)
}

func TestUsersTextStaysText(t *testing.T) {
	s := embedded(t)
	s.add("q", `{"label": "<script>alert(1)</script>", "delay": "1h"}`)
	s.call("GET /queues/q/jobs", `200 [^<]*"label":"\\u003cscript\\u003e[^<]*$`)
	response := s.open("GET /queues/q/jobs")
	s.Must(response.Body.Close())
	if got := response.Header.Get("Content-Type") + " " + response.Header.Get("X-Content-Type-Options"); got != "application/json nosniff" {
		t.Errorf("the headers say %s", got)
	}
}
