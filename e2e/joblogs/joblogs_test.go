package joblogs

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/profiles"
)

// A job whose id ends in 0 breaks, and any other succeeds.
const queues = `
queues:
  standard: {partitions: 1}
  q:
    handler: {exec: [sh, -c, 'case $WEIR_JOB_ID in *0) exit 100;; esac']}
    partitions: 3
    threads: 4
    max_attempts: 100
    backoff: {initial: 1ms, max: 1ms}
    lease: 2s
    logs:
      success: logs/done.log
      failure: %s
      debug: {to: all, max_file_age: 100ms}
`

type server struct {
	*rig.Process
	h   *testkit.Harness
	url string
}

func serve(h *testkit.Harness, args ...string) server {
	h.Helper()
	args = append(args, "--listen", "127.0.0.1:0", "--admin-token", "t", "--log-format", "json")
	p := h.Start("weir", append([]string{"serve", "queues.yaml"}, args...)...)
	h.AwaitLog(p, "listening")
	s := server{Process: p, h: h}
	for _, line := range testkit.DecodeLines[struct{ URL string }](h, p.Stderr.String()) {
		s.url += line.URL
	}
	return s
}

func (s server) call(method, path, body string) string {
	s.h.Helper()
	status, answer, err := testkit.Request{Method: method, URL: s.url + "/api/v1/queues/q" + path, Token: "t", Body: body}.
		Do(s.h.Context())
	s.h.Assert(err == nil && status/100 == 2, "%s %s gave %d %s, %v", method, path, status, answer, err)
	return answer
}

func (s server) add(first, count int) {
	var jobs []string
	for id := first; id < first+count; id++ {
		jobs = append(jobs, fmt.Sprintf(`{"id": "%d"}`, id))
	}
	s.call(http.MethodPost, "/jobs", "["+strings.Join(jobs, ",")+"]")
}

func (s server) awaitEnded(jobs int) (counts machine.Counts) {
	s.h.Until(func() error {
		counts = testkit.Decode[service.Status](s.h, s.call(http.MethodGet, "", "")).Counts
		return testkit.Expect(counts.Done+counts.Broken == int64(jobs), "the counts are %+v", counts)
	})
	return counts
}

// events returns those in some files, which must have whole lines and nothing else.
func events(h *testkit.Harness, paths []string) (all []machine.Event) {
	for _, path := range paths {
		for line := range strings.Lines(h.Read(path)) {
			h.Assert(strings.HasSuffix(line, "}\n"), "%s has the torn line %q", path, line)
			all = append(all, testkit.Decode[machine.Event](h, line))
		}
	}
	return all
}

func idsOf(events []machine.Event, what string) (ids []string) {
	for _, e := range events {
		if e.Event == what {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

func TestEachLineArrivesOnceThroughKills(t *testing.T) {
	testkit.OnEvery(t, func(h *testkit.Harness) {
		const perRound = 60
		rounds := 8
		db := servertest.NewDatabase(h, profiles.Postgres)
		h.Write("queues.yaml", fmt.Sprintf(queues, fmt.Sprintf("{to: %q, table: failures}", db.URL.String())))
		if !h.IsEmbedded() {
			rounds = 4
		}
		for round := range rounds {
			s := serve(h)
			s.add(round*perRound, perRound)
			// Kills come just as a destination has had something, which is before that is committed.
			progress := func() int { return len(h.Published("all")) }
			if round%2 == 0 {
				progress = func() int {
					text, _ := os.ReadFile(h.Path("logs/done.log")) // it may not be there yet
					return len(text)
				}
			}
			before := progress()
			s.add((rounds+round)*perRound, perRound)
			for began := time.Now(); progress() == before; time.Sleep(100 * time.Microsecond) {
				h.Assert(time.Since(began) < testkit.Patience, "no line has come")
			}
			h.Kill(s.Process)
			if round%4 == 0 {
				h.Must(os.Rename(h.Path("logs/done.log"), h.Path("logs/done.log."+strconv.Itoa(round))))
			}
		}
		jobs := 2 * rounds * perRound
		s := serve(h)
		if !h.IsEmbedded() { // partitions move to a second worker, and back
			other := serve(h, "--data", "other")
			other.add(jobs, perRound)
			jobs += perRound
			other.awaitEnded(jobs)
			h.Stop(other.Process)
		}
		counts := s.awaitEnded(jobs)
		var done, broken []string
		for id := range jobs {
			if id%10 == 0 {
				broken = append(broken, strconv.Itoa(id))
			} else {
				done = append(done, strconv.Itoa(id))
			}
		}
		h.Until(func() error { return db.Has("SELECT id FROM failures WHERE event = 'broken'", broken...) })
		h.Until(func() error { return db.Has("SELECT count(*) FROM failures", fmt.Sprint(counts.Failed)) })
		h.Stop(s.Process)

		h.Must(testkit.SameLines("the success log", idsOf(events(h, h.Glob("logs/*")), "done"), done))
		debug := events(h, h.Published("all"))
		h.Must(testkit.EachOnce(idsOf(debug, "enqueued"), 0, jobs-1))
		h.Must(testkit.SameLines("the debug log", idsOf(debug, "done"), done))
		testkit.Equal(h, "the attempts that started", int64(len(idsOf(debug, "started"))), counts.Succeeded+counts.Failed)
	})
}

func TestCommandsAreLoggedWithNoWorker(t *testing.T) {
	testkit.OnEvery(t, func(h *testkit.Harness) {
		h.Write("queues.yaml", "queues: {q: {virtual: true, partitions: 1, logs: {debug: {to: all}}},"+
			`first: {virtual: true, partitions: 1, logs: {debug: "queue://second"}}, second: {virtual: true, partitions: 1}}`)
		for _, queue := range []string{"q", "first"} {
			h.Weir("queue", "add", "queues.yaml", queue, "{}", "--id", "a")
			h.Weir("queue", "cancel", "queues.yaml", queue, "a")
		}
		status := testkit.Decode[service.Status](h, h.Weir("queue", "status", "queues.yaml", "second", "--json"))
		testkit.Equal(h, "the jobs that a log has made", status.Counts.Ready, 2)
		var got []string
		for _, e := range events(h, h.Published("all")) {
			got = append(got, e.ID+" "+e.Event)
		}
		testkit.Equal(h, "the lines", strings.Join(got, ", "), "a enqueued, a cancelled")
	})
}

func TestABackupHasTheLinesThatWait(t *testing.T) {
	h := testkit.Embedded(t)
	h.Write("queues.yaml", "queues: {q: {virtual: true, partitions: 1, logs: {debug: {to: volume/all}}}}")
	h.Write("volume", "not mounted")
	h.Weir("queue", "add", "queues.yaml", "q", "{}", "--id", "a")
	h.Weir("backup", "queues.yaml", "backup.zip")
	h.RemoveAll(".weir")
	h.Remove("volume")
	h.Weir("restore", "queues.yaml", "backup.zip")
	h.Weir("queue", "status", "queues.yaml")
	testkit.Equal(t, "the lines", fmt.Sprint(idsOf(events(h, h.Published("volume/all")), "enqueued")), "[a]")
}

func TestTheManualsLogs(t *testing.T) {
	h := testkit.Embedded(t)
	db := servertest.NewDatabase(t, profiles.Postgres)
	address := db.URL
	password, _ := address.User.Password()
	address.User = url.User(address.User.Username())
	h.Env = append(h.Env, "DB_PASSWORD="+password)
	h.Write("queues.yaml", testkit.Recipe(t, "docs/reference/job-logs.md#job-logs",
		"postgres://weir@db.example.com/ops", address.String(), "./send-mail", `sh, -c, 'test $WEIR_JOB_ID = a || exit 100'`))
	testkit.MustContain(t, h.Weir("doctor", "queues.yaml"), "logs/sent.log: can be written", "archive: can be written",
		"job_failures: is not there yet, and can be made")
	for _, id := range []string{"a", "b"} {
		h.Weir("queue", "add", "queues.yaml", "mail", "{}", "--id", id)
	}
	s := serve(h)
	h.Until(func() error { return db.Has("SELECT id, event FROM job_failures", "b,broken") })
	h.Until(func() error {
		text, _ := os.ReadFile(h.Path("logs/sent.log")) // it may not be there yet
		return testkit.Contains(string(text), `"event":"done","queue":"mail","id":"a"`)
	})
	h.Stop(s.Process)
	testkit.Equal(t, "the rows: two jobs were enqueued, started and ended", len(h.Rows("archive")), 6)
}
