package queue_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/profiles"
	"example.com/weir/queue"
)

func (h *harness) setClock(text string) {
	at, err := time.Parse(time.RFC3339, text)
	h.Must(err)
	h.clock.Set(at)
}

func TestTheRecipeForHandlers(t *testing.T) {
	t.Setenv("HOOK_SECRET", "s3cret")
	h := &harness{Harness: testkit.New(t)}
	partner := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one would not match
		signed := hmac.New(sha256.New, []byte("s3cret"))
		for _, name := range strings.Fields("Timestamp Queue Job-Id Attempt Key Label Identity Enqueued-By") {
			signed.Write([]byte(r.Header.Get("Weir-"+name) + "\n"))
		}
		signed.Write(body)
		h.notes.Add(r.URL.Path, " ", string(body), " signed: ", r.Header.Get("Weir-Signature") == "sha256="+hex.EncodeToString(signed.Sum(nil)))
	}))
	defer partner.Close()
	h.Write("queues.yaml", testkit.Recipe(t, "docs/guide/jobs.md#write-a-handler", "https://partner.example.com", partner.URL)+"queues: {standard: {partitions: 1}}")
	h.Write("send-invoice", "#!/bin/sh\necho \"$1 $LANG $(cat)\" > sent\n")
	h.Must(os.Chmod(h.Path("send-invoice"), 0o777))
	n := h.open("a")
	n.work()
	for _, handler := range []string{"invoice", "partner"} {
		_, err := n.Add(t.Context(), queue.New{Handler: handler, Args: 7})
		h.Must(err)
	}
	h.notes.Await(h, "/hook 7 signed: true")
	testkit.Eventually(h, "what the command got", func() string {
		sent, _ := os.ReadFile(h.Path("sent")) // until it is there
		return string(sent)
	}, "--pdf de_DE.UTF-8 7\n")
}

// Half past one in Berlin is 23:30 UTC in summer.
func TestTheRecipeForASchedule(t *testing.T) {
	h := embedded(t)
	h.Write("queues.yaml", testkit.Recipe(t, "docs/guide/jobs.md#run-jobs-on-a-schedule")+"queues: {standard: {partitions: 1}, mail: {handler: h, partitions: 1}}")
	h.setClock("2026-07-01T23:00:00Z")
	n := h.open("a", queue.Handler("h", func(_ context.Context, j job) error {
		h.notes.Add(j.Queue, " ", j.ID, " ", j.Args)
		return nil
	}))
	n.work()
	_, err := n.Add(t.Context(), queue.New{Queue: "mail", ID: "first"}) // which shows that the queue runs
	h.Must(err)
	testkit.Eventually(h, "jobs run", func() int { return len(h.notes.All()) }, 1)
	h.setClock("2026-07-01T23:30:00Z")
	testkit.Eventually(h, "the ticks", func() string { return strings.Join(h.notes.All()[1:], ", ") }, "mail nightly@2026-07-01T23:30:00Z map[report:daily]")
}

// Berlin is an hour ahead of UTC, and Christmas Day is a Friday.
func TestTheRecipeForACalendar(t *testing.T) {
	h := embedded(t)
	h.Write("queues.yaml", testkit.Recipe(t, "docs/guide/jobs.md#keep-to-working-hours")+"  standard: {partitions: 1}")
	config, err := profiles.LoadQueues(h.file())
	h.Must(err)
	calls := config.Queues["calls"]
	for text, active := range map[string]bool{
		"2026-12-24T07:59:00Z": false,
		"2026-12-24T08:00:00Z": true,
		"2026-12-24T16:00:00Z": false,
		"2026-12-25T10:00:00Z": false,
		"2026-12-26T20:59:00Z": false,
		"2026-12-27T00:59:00Z": true,
		"2026-12-27T01:00:00Z": false,
	} {
		h.setClock(text)
		testkit.Equal(h, "active at "+text, calls.Calendar.Active(h.clock.Now().Add(time.Second)), active)
	}

	h.setClock("2026-12-25T10:00:00Z")
	n := h.open("a", queue.Handler("partner", func(_ context.Context, j job) error {
		h.notes.Add(j.Queue, " at ", h.clock.Now().UTC().Format("Jan 2 15h"))
		return nil
	}))
	n.work()
	for _, j := range []queue.New{{Queue: "calls"}, {Handler: "partner"}} {
		_, err := n.Add(t.Context(), j)
		h.Must(err)
	}
	h.notes.Await(h, "standard at Dec 25 10h")
	h.setClock("2026-12-26T21:00:01Z")
	h.notes.Await(h, "standard at Dec 25 10h calls at Dec 26 21h")
}
