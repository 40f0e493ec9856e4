package workflow_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/weir/workflow"
)

// backlog is 200 records of 1 October, of which one is mistyped as 1 November.
func backlog() (records []string) {
	for i := range 199 {
		records = append(records, fmt.Sprintf("a,2026-10-01T10:%02d:%02dZ,%d,1", i/60, i%60, i))
	}
	return slices.Insert(records, 77, "b,2026-11-01T10:00:00Z,mistyped,1")
}

func TestOutlierDoesNotMoveRecordTime(t *testing.T) {
	const (
		months  = "\n  - aggregate: {by: [id], time_field: ts, window: 1mo, values: {n: sum(n)}}"
		october = "a,2026-10-01T00:00:00Z,2026-11-01T00:00:00Z,200"
	)
	for name, c := range map[string]struct{ steps, row string }{
		"window": {months, october},
		"session": {`
  - aggregate: {by: [id], time_field: ts, close: {idle: 3d}, values: {n: sum(n)}}`, "a,200"},
		"dedup": {`
  - dedup: {fields: [status], time_field: ts, keep: 10d}` + months, october},
		"after sessions": {`
  - aggregate: {by: [id, status], time_field: ts, close: {when: n > 0}, values: {ts: max(ts), n: sum(n)}}` + months,
			october},
		"as one row of two": {`
  - aggregate: {by: [id], values: {ts: max(ts), n: sum(n)}}` + months, october},
		"in a time that is computed from rows": {`
  - aggregate: {by: [id, status], values: {at: max(ts), n: sum(n)}}
  - map: {ts: 'n > 0 ? at : at'}` + months, october},
	} {
		t.Run(name, func(t *testing.T) {
			h := dated(t, c.steps)
			h.runDated(0, backlog()...)
			h.WantRows("out")
			h.runDated(0, "a,2026-10-02T10:00:00Z,next,1")
			h.WantRows("out")
			h.runDated(0, "b,2026-11-02T10:00:00Z,last,1")
			h.WantRows("out", c.row)
		})
	}
}

func TestOutlierIsNotTakenForAResetOfItsCounter(t *testing.T) {
	h := dated(t, `
  - aggregate: {by: [id], time_field: ts, values: {n: delta(n)}}`)
	records := []string{"a,2026-11-01T10:00:30Z,,30"}
	for i := range 200 {
		records = append(records, fmt.Sprintf("a,2026-10-01T10:%02d:%02dZ,,%d", i/60, i%60, i))
	}
	h.runDated(1, records...)
	h.WantRows("out", "a,199")
}

func TestOutlierDoesNotMoveAFeedersRecordTime(t *testing.T) {
	h := dated(t, "")
	h.Write("feeder.yaml", `name: feeder
partition: {max_scale_factor: 2}
collect: {from: in, settle: 0s}
forward: {inter_workflow: {topic: calls, partitions: 2}}`)
	h.Must(h.load(`name: w
partition: {max_scale_factor: 2}
collect: {inter_workflow: {topic: calls, partitions: 2}, fields: {ts: timestamp, n: int}}
steps: [{aggregate: {by: [id], time_field: ts, window: 1mo, values: {n: sum(n)}}}]
forward: {to: out}`))
	feeder, err := workflow.Load(h.Path("feeder.yaml"))
	h.Must(err)
	for i, records := range [][]string{backlog(), {"a,2026-10-02T10:00:00Z,,1"}, {"b,2026-11-02T10:00:00Z,,1"}} {
		h.Write(fmt.Sprintf("in/%d.csv", i), "id,ts,status,n\n"+strings.Join(records, "\n")+"\n")
		_, err := feeder.Run(h.Context(), h.options(), workflow.Batches{})
		h.Must(err)
		h.runDated(0)
	}
	h.WantRows("out", "a,2026-10-01T00:00:00Z,2026-11-01T00:00:00Z,200")
}
