package moves

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/testkit"
)

// transferTo returns the command that transfers the queue to where a harness runs its programs.
func transferTo(to *testkit.Harness) []string {
	command := []string{"queue", "transfer", "queues.yaml", "q"}
	switch {
	case to.IsEmbedded():
		return append(command, "--to-data", ".weir")
	case to.Cluster.Database != "":
		return append(command, "--to-database", to.Cluster.Database, "--to-topic-prefix", to.Cluster.Prefix)
	}
	return append(command, "--to-brokers", strings.Join(to.Cluster.Brokers, ","), "--to-topic-prefix", to.Cluster.Prefix)
}

// listed returns all that is shown of the queue's jobs, but for where their large messages are.
func listed(h *testkit.Harness) string {
	var text strings.Builder
	for _, j := range testkit.DecodeLines[machine.Job](h, h.Weir("queue", "list", "queues.yaml", "q", "--json")) {
		j.Large.Name = ""
		fmt.Fprintf(&text, "%+v\n", j)
	}
	return sortedLines(text.String())
}

func TestJobsGoRoundAllBackEndsThroughKills(t *testing.T) {
	t.Parallel()
	for name, route := range map[string][2]int{"Kafka first": {0, 1}, "PostgreSQL first": {1, 0}} {
		t.Run(name, func(t *testing.T) {
			h := testkit.Embedded(t)
			shared := []*testkit.Harness{h.WithKafka(), h.WithPostgres()}
			jobs := newHandler(h)
			ctx := h.Context()
			s := serve(h)
			h.Must(s.add(ctx, "", args{Key: "done", N: 1}, args{Key: "broken", N: 2, Status: http.StatusUnprocessableEntity}))
			h.Must(s.add(ctx, "", args{Key: "stuck", N: 3, Status: http.StatusBadGateway}, args{Key: "stuck", N: 4}))
			h.Must(s.add(ctx, `, "delay": "1h", "priority": 5`, args{Key: "later", N: 5}))
			testkit.Eventually(h, "the counts", func() machine.Counts { return s.status().Counts },
				machine.Counts{Done: 1, Broken: 1, Retrying: 1, Ready: 1, Delayed: 1, Succeeded: 1, Failed: 2})
			h.Weir("queue", "pause", "queues.yaml", "q")
			want := map[string][]int{"done": {1}, "broken": {2}, "stuck": {3}}
			for n := 10; n < 40; n++ {
				a := args{Key: fmt.Sprint("k", n%4), N: n, Pad: strings.Repeat("x", n%3*600)}
				want[a.Key] = append(want[a.Key], n)
				h.Must(s.add(ctx, "", a))
			}
			h.Ends(h.Start("weir", transferTo(shared[0])...), 2, "stop it for the transfer")
			before, counts := listed(h), s.status().Counts
			testkit.Equal(h, "jobs", strings.Count(before, "\n"), 35)
			h.Kill(s.Process)

			from := h
			for _, to := range []*testkit.Harness{shared[route[0]], shared[route[1]], h} {
				killWhileCopying(from, transferTo(to)...)
				testkit.MustContain(h, from.Weir(transferTo(to)...), "They are now on")
				testkit.Equal(h, "the jobs", listed(to), before)
				from.Ends(from.Start("weir", "queue", "add", "queues.yaml", "q"), 2, "has been transferred to")
				from = to
			}

			s = serve(h)
			testkit.Equal(h, "the counts", s.status().Counts, counts)
			h.Must(s.add(ctx, "", args{Key: "done", N: 1})) // which is known, and so does not run again
			h.Weir("queue", "resume", "queues.yaml", "q")
			jobs.await(h, want)
			h.Until(func() error { return testkit.Expect(len(h.Glob(".weir/large/*")) == 0, "large messages are left") })
		})
	}
}

func TestAQueueIsTransferredWhileBothSidesWork(t *testing.T) {
	from := testkit.OnKafka(t)
	to := testkit.New(t)
	to.Folder = from.Folder
	to = to.WithPostgres()
	jobs := newHandler(from)
	source, target := serve(from, "--data", "source"), serve(to, "--data", "target")
	want := map[string][]int{}
	var batch []args
	for n := range 1500 {
		batch = append(batch, args{Key: fmt.Sprint("k", n%2), N: n})
		want[batch[n].Key] = append(want[batch[n].Key], n)
	}
	from.Must(source.add(from.Context(), "", batch...))
	from.Until(func() error { return testkit.Expect(source.status().Counts.Done > 0, "no job is done") })

	from.Weir(transferTo(to)...)
	late := args{Key: "k0", N: 2000}
	testkit.MustContain(t, fmt.Sprint(source.add(from.Context(), "", late)), "409", "transferred to PostgreSQL at")
	from.Must(target.add(from.Context(), "", late))
	want[late.Key] = append(want[late.Key], late.N)
	jobs.await(from, want)
	from.Stop(source.Process)
}
