package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/testkit/servertest"
)

const queueFile = "queues.yaml"

// Each attempt adds a line with its key and its arguments to the file ran.
const notingQueue = `
queues:
  standard: {partitions: 1}
  q:
    handler: {exec: [sh, -c, 'echo "$WEIR_JOB_KEY $(cat)" >> ran']}
    partitions: 3
    threads: 4
    max_attempts: 100
    backoff: {initial: 1ms, max: 1ms}
    lease: 3s
`

// server is `weir serve`.
type server struct {
	*node
	url string
}

func (s *site) serve(args ...string) server {
	s.Helper()
	n := &node{
		s.start("weir", slices.Concat([]string{"serve", queueFile}, args, []string{"--listen", ":0", "--admin-token", "t", "--log-format", "json"})...), s, "server",
	}
	s.until(func() error { return says(n.Stderr.String(), "listening") })
	return server{n, n.events("listening")[0].URL}
}

// post adds jobs to q, and returns the status.
func (v server) post(body string) int {
	v.site.Helper()
	request, err := http.NewRequestWithContext(v.site.Context(), http.MethodPost, v.url+"/api/v1/queues/q/jobs", strings.NewReader(body))
	v.site.must(err)
	request.Header.Set("Authorization", "Bearer t")
	response, err := http.DefaultClient.Do(request)
	v.site.must(err)
	v.site.must(response.Body.Close())
	return response.StatusCode
}

func (v server) awaitDone(want int64) {
	v.site.Helper()
	v.site.until(func() error {
		p := v.site.start("weir", "queue", "status", queueFile, "q", "--json", "--server", v.url, "--admin-token", "t")
		if err := p.Succeed(); err != nil {
			return err
		}
		got := decode[service.Status](v.site, p.Stdout.String()).Counts
		got.Failed = 0
		return expect(got == machine.Counts{Done: want, Succeeded: want}, "the counts are %+v, want %d done", got, want)
	})
}

func (s *site) ran() []string {
	text, _ := os.ReadFile(s.path("ran")) // none has yet
	return slices.Collect(strings.Lines(string(text)))
}

func TestAcknowledgedJobsOutliveKillsInOrder(t *testing.T) {
	onBoth(t, func(s *site) {
		const rounds, perRound, keys = 4, 100, 5
		s.write(queueFile, notingQueue)
		for round := range rounds {
			v := s.serve()
			var objects []string
			for i := round * perRound; i < (round+1)*perRound; i++ {
				objects = append(objects, fmt.Sprintf(`{"key": "%d", "args": %d}`, i%keys, i/keys))
			}
			before := len(s.ran())
			equal(s, "whether they were taken", v.post("["+strings.Join(objects, ",")+"]")/100, 2)
			s.until(func() error { return expect(round == 0 || len(s.ran()) > before, "nothing has run") })
			v.Kill()
		}
		s.serve().awaitDone(rounds * perRound)
		next := map[int]int{}
		for _, line := range s.ran() {
			var key, turn int
			if _, err := fmt.Sscan(line, &key, &turn); err == nil { // or it was killed before it had its arguments
				s.must(expect(turn == next[key] || turn == next[key]-1, "key %d ran %d when %d was next", key, turn, next[key]))
				next[key] = turn + 1
			}
		}
		for key := range keys {
			equal(s, "the jobs of a key", next[key], rounds*perRound/keys)
		}
	})
}

func TestASpoolKeepsJobsInOrderUntilTheBrokersAreBack(t *testing.T) {
	s := onKafka(t)
	s.write(queueFile, notingQueue+"spool: {max_size: 1MB}\n")
	proxy := servertest.NewProxy(t, s.cluster.Brokers[0])
	proxy.CutIf(func(int64) bool { return true })
	for i := range 2 {
		v := s.serve("--brokers", proxy.Address)
		equal(s, "status", v.post(fmt.Sprintf(`{"id": "%d", "key": "k", "args": %[1]d}`, i)), http.StatusAccepted)
		equal(s, "status of a repeat", v.post(`{"id": "0", "key": "k", "args": 9}`), http.StatusAccepted)
		v.Kill()
	}
	v := s.serve("--brokers", proxy.Address)
	equal(s, "status of a bad job", v.post(`{"as": "root"}`), http.StatusBadRequest)
	equal(s, "status when it is full",
		v.post(`{"args": "`+strings.Repeat("x", 1e6)+`"}`), http.StatusServiceUnavailable)
	proxy.CutIf(nil)
	equal(s, "whether it was taken", v.post(`{"key": "k", "args": 2}`)/100, 2)
	v.awaitDone(3)
	equal(s, "what ran", strings.Join(s.ran(), ""), "k 0\nk 1\nk 2\n")
	v.stop()
}

func TestEachRowMakesOneJobThroughKills(t *testing.T) {
	onBoth(t, func(s *site) {
		const files, rows = 4, 50
		s.write(queueFile, notingQueue)
		s.write(workflowFile, `
name: bills
partition: {max_scale_factor: 2}
collect: {from: in/*.csv, fields: {n: int}}
steps: [dedup: {fields: [n]}]
forward: {to: "queue://q", queues: queues.yaml, key: customer, columns: [n]}
`)
		var want []string
		for file := range files {
			text := "customer,n\n"
			for n := max(0, file*rows-10); n < (file+1)*rows; n++ {
				text, want = text+fmt.Sprintf("c%d,%d\n", n%7, n), append(want, fmt.Sprintf("c%d {\"n\":%d}\n", n%7, n))
			}
			s.write(fmt.Sprintf("in/%d.csv", file), text)
			p := s.start("weir", "run", workflowFile, "--max-rate", "100", "--commit-interval", "20ms")
			time.Sleep(time.Duration(file+1) * 300 * time.Millisecond) // any moment will do
			p.Kill()
		}
		s.run()
		s.serve().awaitDone(files * rows)
		slices.Sort(want)
		equal(s, "what ran", strings.Join(slices.Sorted(slices.Values(s.ran())), ""), strings.Join(slices.Compact(want), ""))
	})
}
