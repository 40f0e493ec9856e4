package handler

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

func sample() *machine.Job {
	return &machine.Job{
		ID:       "$(id) 1",
		Queue:    "mail",
		Key:      "é; *",
		Attempts: 2,
		By:       "ana",
		As:       "billing",
		Args:     []byte(`{"to": "` + "`x`" + `"}`),
	}
}

func TestCommandOutcomes(t *testing.T) {
	for script, want := range map[string]machine.Result{
		`exit 0`:                 {Outcome: machine.Succeeded},
		`echo full >&2; exit 3`:  {Outcome: machine.Failed, Error: "exit status 3: full"},
		`kill -9 $$`:             {Outcome: machine.Failed, Error: "signal: killed"},
		`exit 100`:               {Outcome: machine.Fatal, Error: "exit status 100"},
		`echo wait 15m; exit 99`: {Outcome: machine.Snoozed, Error: "snoozed", After: 15 * time.Minute},
		`echo 1d; exit 99`:       {Outcome: machine.Snoozed, Error: "snoozed", After: 24 * time.Hour},
		`exit 99`: {
			Outcome: machine.Failed, Error: "exit status 99; to snooze, end the output with a duration such as 15m",
		},
		`printf %09999d >&2; exit 1`: {
			Outcome: machine.Failed, Error: "exit status 1: " + strings.Repeat("0", tailBytes),
		},
		`echo "$WEIR_JOB_ID|$WEIR_ATTEMPT|$WEIR_JOB_KEY|$WEIR_JOB_IDENTITY|$WEIR_JOB_ENQUEUED_BY|$(cat)" >&2; exit 1`: {
			Outcome: machine.Failed, Error: "exit status 1: $(id) 1|2|é; *|billing|ana|" + string(sample().Args),
		},
	} {
		if got := Result(New(&profiles.Handler{Exec: []string{"sh", "-c", script}})(t.Context(), sample())); got != want {
			t.Errorf("%s: got %+v, want %+v", script, got, want)
		}
	}
}

func callEndpoint(t *testing.T, serve http.HandlerFunc) machine.Result {
	server := httptest.NewServer(serve)
	defer server.Close()
	return Result(New(&profiles.Handler{URL: secret.Text(server.URL), Secret: "key"})(t.Context(), sample()))
}

func TestEndpointOutcomes(t *testing.T) {
	for _, c := range []struct {
		status int
		header http.Header
		want   machine.Result
	}{
		{204, nil, machine.Result{Outcome: machine.Succeeded}},
		{
			429, http.Header{"Retry-After": {"120"}},
			machine.Result{Outcome: machine.Failed, Error: "HTTP 429: why", After: 2 * time.Minute},
		},
		{
			503, http.Header{"Retry-After": {"Fri, 01 Jan 2500 00:00:00 GMT"}},
			machine.Result{Outcome: machine.Failed, Error: "HTTP 503: why", After: MostWait},
		},
		{307, http.Header{"Location": {"/elsewhere"}}, machine.Result{Outcome: machine.Failed, Error: "HTTP 307: why"}},
		{
			200, http.Header{"Weir-Outcome": {"Snooze"}, "Retry-After": {"5"}},
			machine.Result{Outcome: machine.Snoozed, Error: "HTTP 200: why", After: 5 * time.Second},
		},
		{422, http.Header{"Weir-Outcome": {"broken"}}, machine.Result{Outcome: machine.Fatal, Error: "HTTP 422: why"}},
	} {
		got := callEndpoint(t, func(w http.ResponseWriter, _ *http.Request) {
			for name := range c.header {
				w.Header().Set(name, c.header.Get(name))
			}
			w.WriteHeader(c.status)
			fmt.Fprintln(w, "why")
		})
		if got != c.want {
			t.Errorf("%d %v: got %+v, want %+v", c.status, c.header, got, c.want)
		}
	}
}

func TestTheSignatureIsAsTheManualSays(t *testing.T) {
	got := callEndpoint(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte("key"))
		for name := range strings.FieldsSeq("Timestamp Queue Job-Id Attempt Key Label Identity Enqueued-By") {
			fmt.Fprintln(mac, r.Header.Get("Weir-"+name))
		}
		mac.Write(body)
		if r.Header.Get("Weir-Signature") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) || r.Header.Get("Weir-Key") != "%C3%A9%3B%20%2A" || string(body) != string(sample().Args) {
			http.Error(w, fmt.Sprint(r.Header, string(body)), http.StatusForbidden)
		}
	})
	if got.Outcome != machine.Succeeded {
		t.Error(got.Error)
	}
}

func TestAnErrorDoesNotShowTheURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	if err := New(&profiles.Handler{URL: secret.Text(server.URL + "/?token=hunter2")})(t.Context(), sample()); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}
