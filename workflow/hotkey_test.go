package workflow_test

import (
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

const dailyWorkflow = `name: w
collect: {from: in, fields: {ts: timestamp}}
partition: {max_scale_factor: 2}
steps:
  - aggregate: {by: [who], time_field: ts, window: 1d, values: {records: count()}}
forward: {to: out}
`

// The collector combines these records, unless it knows that they may be late.
func TestAHotKeysRecordsStayLate(t *testing.T) {
	records := func(day string) string { return strings.Repeat("hot,2024-03-0"+day+"T12:00:00Z\n", 100) }
	for name, change := range map[string]func(*harness){
		"after a rescale": func(h *harness) { h.Must(h.Rescale(h.Context(), h.options(), 5)) },
		"after an adoption": func(h *harness) {
			h.RemoveAll(".weir")
			_, err := h.Adopt(h.Context(), h.options(), "")
			h.Must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, dailyWorkflow)
			h.Write("in/1.csv", "who,ts\n"+records("3"))
			h.run()
			change(h)
			h.Write("in/2.csv", "who,ts\n"+records("2")+records("4")+records("4"))
			got := h.run()
			testkit.Equal(h, "rejected and accepted", [2]int64{got.Rejected, got.Accepted}, [2]int64{100, 200})
			status, err := h.Status(h.Context(), h.options())
			h.Must(err)
			h.Assert(status.Backlog == 0 && slices.Min(status.Load) == 0, "the status is %+v", status)
		})
	}
}
