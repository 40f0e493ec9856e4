package workflow_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"example.com/weir/workflow"
)

// dated returns a harness for records of id, ts, status and n, on 5 November 2026.
func dated(t *testing.T, steps string) *harness {
	t.Parallel()
	h := newHarness(t, `name: w
partition: {max_scale_factor: 3}
collect: {from: in, settle: 0s, fields: {ts: timestamp, n: int}}
forward: {to: out}
steps:`+steps)
	h.now = time.Date(2026, 11, 5, 0, 0, 0, 0, time.UTC)
	return h
}

// runDated collects some such records, if there are any, and checks how many are rejected.
func (h *harness) runDated(rejected int64, records ...string) {
	h.Helper()
	if len(records) > 0 {
		name := fmt.Sprintf("in/%d.csv", 1+len(h.Glob("in/*")))
		h.Write(name, "id,ts,status,n\n"+strings.Join(records, "\n")+"\n")
	}
	testkit.Equal(h, "records rejected", h.run().Rejected, rejected)
}

// replayOne replays the one reject that has a reason.
func (h *harness) replayOne(reason string, accepted int64) {
	h.Helper()
	summary := h.replay(workflow.Filter{Reason: reason})
	testkit.Equal(h, "rejects replayed as "+reason, summary.Read, 1)
	testkit.Equal(h, "of those, accepted", summary.Accepted, accepted)
}

func TestCounterOutlastsAnySilenceUntilItsSessionEnds(t *testing.T) {
	for function, rows := range map[string][]string{
		"delta": {"a,10", "a,1000", "b,1", "b,2"},
		"last":  {"a,1000", "b,1", "b,2"},
	} {
		t.Run(function, func(t *testing.T) {
			h := dated(t, `
  - aggregate: {by: [id], time_field: ts, close: {when: status == "Stop", timeout: 1h}, values: {n: `+function+`(n)}}`)
			h.runDated(0, "a,2026-11-05T00:00:00Z,Interim,1000")
			h.now = h.now.Add(2 * time.Hour)
			h.runDated(0)
			h.now = h.now.AddDate(0, 0, 32)
			h.runDated(0, "b,2026-12-06T00:00:00Z,Stop,1")
			h.runDated(int64(4-len(rows)), "a,2026-12-07T00:00:00Z,Stop,1010", "b,2026-12-07T00:00:00Z,Stop,2")
			h.WantRows("out", rows...)
		})
	}
}

func TestStragglerOfAForgottenSessionIsNotBilledAgain(t *testing.T) {
	h := dated(t, `
  - aggregate: {by: [id], time_field: ts, close: {when: status == "Stop"}, values: {n: delta(n)}}`)
	h.runDated(0, "a,2026-11-04T10:00:00Z,Stop,500")
	h.runDated(1, "a,2026-11-04T09:00:00Z,Interim,400")
	h.now = h.now.AddDate(0, 0, 32)
	h.runDated(0, "b,2026-12-06T00:00:00Z,Stop,1")

	// Session c is as old, but has never been billed. Only its sender can know that.
	h.runDated(1, "c,2026-11-04T08:00:00Z,Stop,30")
	h.replayOne("too_old", 1)
	h.replayOne("late", 0)
	h.WantRows("out", "a,500", "b,1", "c,30")
}
