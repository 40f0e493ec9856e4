package upgrade

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/queue"
	"example.com/weir/workflow"
)

const header = "id,session,status,ts,n,charge,note\n"

// The note is too long for the embedded log's index, so it waits in a segment.
var note, largeArgs = strings.Repeat("n", 70_000), strings.Repeat("a", 2000)

// The fixtures were made from these, so they must stay as they are.
var files = map[string]string{
	"calls.yaml": `
name: calls
partition: {max_scale_factor: 2}
collect: {from: in/*.csv, fields: {ts: timestamp, n: int, charge: decimal}}
audit: {totals: [charge]}
steps:
  - dedup: {fields: [id, ts, n, charge]}
  - route: {copy: true, inter_workflow: {topic: copies, partitions: 1}, columns: [id, note]}
  - aggregate:
      by: [session]
      time_field: ts
      close: {when: status == "Stop", timeout: 1d}
      values:
        opened: first(status)
        ended: max(ts)
        records: count()
        ids: count_distinct(id)
        grown: delta(n)
        charge: sum(charge)
  - route: {copy: true, to: out/sessions}
  - aggregate: {by: [opened], time_field: ended, window: 1d, values: {sessions: count(), charge: sum(charge)}}
forward: {to: out/days}`,
	"copies.yaml": `
name: copies
partition: {max_scale_factor: 1}
collect: {inter_workflow: {topic: copies, partitions: 1}}
forward: {to: out/copies}`,
	"queues.yaml": `
queues: {standard: {partitions: 2, max_attempts: 1}}
large_messages: {threshold: 1kB}`,
	"in/1.csv": header + "a,s1,Start,2026-03-01T10:00:00Z,1,0.10," + note + `
b,s1,Interim,2026-03-01T10:05:00Z,5,0.20,
b,s1,Interim,2026-03-01T10:05:00Z,5,0.20,
c,s2,Start,2026-03-01T10:00:00Z,2,1.00,
d,s2,Stop,2026-03-01T10:10:00Z,4,2.00,
e,s1,Interim,2026-03-01T10:06:00Z,six,0.40,
`,
}

const (
	secondFile = header + "f,s3,Start,2026-03-01T11:00:00Z,1,5.00,\na,s1,Start,2026-03-01T10:00:00Z,1,0.10,\n"
	thirdFile  = header + `b,s1,Interim,2026-03-01T10:05:00Z,5,0.20,
f,s3,Start,2026-03-01T11:00:00Z,1,5.00,
g,s1,Stop,2026-03-01T10:20:00Z,9,0.05,
h,s2,Interim,2026-03-01T10:07:00Z,3,9.00,
`
)

type story struct {
	*testkit.Harness
	options workflow.Options
}

func newStory(t *testing.T, kafka workflow.Kafka, hour int) *story {
	now := time.Date(2026, 3, 1, hour, 0, 0, 0, time.UTC)
	s := &story{testkit.New(t), workflow.Options{Kafka: kafka, Now: func() time.Time { return now }}}
	for name, text := range files {
		s.Write(name, text)
	}
	return s
}

func (s *story) equal(what string, got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("%s: got %.500s, want %.500s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (s *story) load(name string) *workflow.Workflow {
	w, err := workflow.Load(s.Path(name + ".yaml"))
	s.Must(err)
	return w
}

func (s *story) run(name string, b workflow.Batches) workflow.Summary {
	s.Helper()
	summary, err := s.load(name).Run(s.Context(), s.options, b)
	s.Must(err)
	return summary
}

// work runs jobs until the counts are as given, and returns their arguments in the order run.
func (s *story) work(c *queue.Client, done, broken int64) (ran []string) {
	var mu sync.Mutex
	s.Must(c.Register(queue.Handler("h", func(_ context.Context, job queue.Job[string]) error {
		mu.Lock()
		defer mu.Unlock()
		ran = append(ran, job.Args)
		if job.Args == "fail" {
			return errors.New("it failed")
		}
		return nil
	})))
	ctx, stop := context.WithCancel(s.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- c.Work(ctx) }()
	err := rig.Until(ctx, time.Minute, func() error {
		n, err := c.Count(ctx, queue.Standard)
		if n.Done != done || n.Broken != broken {
			return errors.Join(err, fmt.Errorf("the counts are %+v", n))
		}
		return nil
	})
	stop()
	s.Must(errors.Join(err, <-stopped))
	return ran
}

func (s *story) queue(jobs ...queue.New) *queue.Client {
	c, err := queue.Open(s.Context(), s.options, s.Path("queues.yaml"))
	s.Must(err)
	for _, job := range jobs {
		job.Handler, job.By = "h", "ana"
		_, err := c.Add(s.Context(), job)
		s.Must(err)
	}
	return c
}

// firstHalf leaves some of everything that Weir stores. On Kafka that includes a batch that no worker has seen.
func (s *story) firstHalf() {
	s.run("calls", workflow.Batches{})
	s.Write("in/2.csv", secondFile)
	if s.options.Kafka.Brokers == nil {
		s.run("calls", workflow.Batches{})
	} else {
		_, err := s.load("calls").Collect(s.Context(), s.options, workflow.Batches{NoWait: true})
		s.Must(err)
	}
	c := s.queue(queue.New{ID: "done", Args: "done"}, queue.New{ID: "broken", Args: "fail"},
		queue.New{Key: "k", Args: "first", Delay: time.Hour}, queue.New{Key: "k", Args: largeArgs, Delay: 2 * time.Hour})
	s.work(c, 1, 1)
	s.Must(c.Close())
}

func (s *story) secondHalf() {
	ctx := s.Context()
	o := s.options
	calls := s.load("calls")
	s.Write("in/2.csv", secondFile)
	s.run("calls", workflow.Batches{})
	audit, err := calls.Audit(ctx, o, 0)
	s.Must(err)
	s.equal("batches, with no file collected again", len(audit.Batches), 2)

	var duplicates []string
	s.Must(calls.Duplicates(ctx, o, workflow.Filter{}, func(d workflow.Duplicate) error {
		duplicates = append(duplicates, fmt.Sprint(d.File, ":", d.Line))
		return nil
	}))
	s.equal("duplicates", duplicates, "[in/1.csv:4 in/2.csv:3]")
	corrections := map[string][]byte{}
	s.Must(calls.Rejects(ctx, o, workflow.Filter{}, func(r workflow.Reject) error {
		corrections[r.ID] = []byte(strings.Replace(string(r.Raw), "six", "6", 1))
		return nil
	}))
	s.Must(calls.Correct(ctx, o, corrections, ""))
	_, replay, err := calls.Replay(ctx, o, workflow.Filter{}, "")
	s.Must(err)
	s.equal("accepted in the replay", replay.Accepted, 1)

	s.Write("in/3.csv", thirdFile)
	third := s.run("calls", workflow.Batches{Flush: true})
	s.equal("read, duplicates and late", []int64{third.Read, third.Duplicates, third.Rejected}, "[4 2 1]")
	s.equal("sessions", s.Rows("out/sessions"), "[s1,Start,2026-03-01T10:20:00Z,4,4,9,0.75 s3,Start,2026-03-01T11:00:00Z,1,1,1,5.00]")
	s.equal("days", s.Rows("out/days"), "[Start,2026-03-01T00:00:00Z,2026-03-02T00:00:00Z,3,8.75]")
	s.run("copies", workflow.Batches{})
	s.equal("copies", strings.Replace(fmt.Sprint(s.Rows("out/copies")), note, "note", 1), "[a,note b, c, d, e, f, g, h,]")

	c := s.queue(queue.New{ID: "done", Args: "again"})
	s.equal("jobs run", s.work(c, 3, 1), []string{"first", largeArgs})
	s.Must(c.Close())
}
