package workflow_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/workflow"
)

// datedRuns runs one workflow, with a clock of its own, on records of id, ts, status and n.
type datedRuns struct {
	*testing.T
	dir   string
	now   time.Time
	files int
}

func newDatedRuns(t *testing.T, steps string) *datedRuns {
	t.Parallel()
	r := &datedRuns{T: t, dir: t.TempDir(), now: time.Date(2026, 11, 5, 0, 0, 0, 0, time.UTC)}
	r.write("w.yaml", `name: w
partition: {max_scale_factor: 3}
collect: {from: in, settle: 0s, fields: {ts: timestamp, n: int}}
forward: {to: out}
steps:`+steps)
	return r
}

func (r *datedRuns) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *datedRuns) write(name, text string) {
	path := filepath.Join(r.dir, name)
	r.must(os.MkdirAll(filepath.Dir(path), 0o777))
	r.must(os.WriteFile(path, []byte(text), 0o666))
}

func (r *datedRuns) load() (*workflow.Workflow, workflow.Options) {
	w, err := workflow.Load(filepath.Join(r.dir, "w.yaml"))
	r.must(err)
	return w, workflow.Options{Now: func() time.Time { return r.now }}
}

// run collects some records, if there are any, and checks how many are rejected.
func (r *datedRuns) run(rejected int64, records ...string) {
	r.Helper()
	if len(records) > 0 {
		r.files++
		r.write(fmt.Sprintf("in/%d.csv", r.files), "id,ts,status,n\n"+strings.Join(records, "\n")+"\n")
	}
	w, options := r.load()
	summary, err := w.Run(r.Context(), options, workflow.Batches{})
	r.must(err)
	if summary.Rejected != rejected {
		r.Errorf("%d records are rejected, want %d", summary.Rejected, rejected)
	}
}

func (r *datedRuns) replay(reason string, accepted int64) {
	r.Helper()
	w, options := r.load()
	_, summary, err := w.Replay(r.Context(), options, workflow.Filter{Reason: reason}, "")
	r.must(err)
	if summary.Read != 1 || summary.Accepted != accepted {
		r.Errorf("a replay of %s accepts %d of %d, want %d of 1", reason, summary.Accepted, summary.Read, accepted)
	}
}

func (r *datedRuns) hasRows(want ...string) {
	r.Helper()
	var got []string
	paths, err := filepath.Glob(filepath.Join(r.dir, "out", "*.csv"))
	r.must(err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		r.must(err)
		got = append(got, strings.Fields(string(text))[1:]...)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		r.Errorf("the rows are %q, want %q", got, want)
	}
}

func TestCounterOutlastsAnySilenceUntilItsSessionEnds(t *testing.T) {
	for function, rows := range map[string][]string{
		"delta": {"a,10", "a,1000", "b,1", "b,2"},
		"last":  {"a,1000", "b,1", "b,2"},
	} {
		t.Run(function, func(t *testing.T) {
			r := newDatedRuns(t, `
  - aggregate: {by: [id], time_field: ts, close: {when: status == "Stop", timeout: 1h}, values: {n: `+function+`(n)}}`)
			r.run(0, "a,2026-11-05T00:00:00Z,Interim,1000")
			r.now = r.now.Add(2 * time.Hour)
			r.run(0)
			r.now = r.now.AddDate(0, 0, 32)
			r.run(0, "b,2026-12-06T00:00:00Z,Stop,1")
			r.run(int64(4-len(rows)), "a,2026-12-07T00:00:00Z,Stop,1010", "b,2026-12-07T00:00:00Z,Stop,2")
			r.hasRows(rows...)
		})
	}
}

func TestStragglerOfAForgottenSessionIsNotBilledAgain(t *testing.T) {
	r := newDatedRuns(t, `
  - aggregate: {by: [id], time_field: ts, close: {when: status == "Stop"}, values: {n: delta(n)}}`)
	r.run(0, "a,2026-11-04T10:00:00Z,Stop,500")
	r.run(1, "a,2026-11-04T09:00:00Z,Interim,400")
	r.now = r.now.AddDate(0, 0, 32)
	r.run(0, "b,2026-12-06T00:00:00Z,Stop,1")

	// Session c is as old, but has never been billed. Only its sender can know that.
	r.run(1, "c,2026-11-04T08:00:00Z,Stop,30")
	r.replay("too_old", 1)
	r.replay("late", 0)
	r.hasRows("a,500", "b,1", "c,30")
}
